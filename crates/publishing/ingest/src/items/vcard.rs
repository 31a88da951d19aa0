//! Address books in vCard 2.1, 3.0 (RFC 2426) and 4.0 (RFC 6350).
//!
//! The libraries for this format do not say on which line a property was, and an item needs that.

use encoding_rs::Encoding;
use quoted_printable::ParseMode;
use quoth_records::Normalization;

use super::{Item, ItemsError};
use crate::text::{Line, Lines};
use crate::{Fault, MAX_LINE_BYTES, ReadError, Reading};

/// `group.NAME;PARAMETER="a:b":value`, with the name and the parameters in upper case.
struct Property<'a> {
    name: String,
    parameters: Vec<String>,
    value: &'a str,
}

pub(super) fn recognises(lines: &mut Lines) -> Result<bool, ReadError> {
    let sample = lines.sample(|_| true)?;
    Ok(sample.first().is_some_and(|line| line.text.trim().eq_ignore_ascii_case("BEGIN:VCARD")))
}

/// Every value of the chosen properties, which by default are those that the dataset's rule is for.
pub(super) fn items(mut lines: Lines, reading: &Reading) -> Result<Vec<Item>, ItemsError> {
    let wanted: Vec<String> = match (&reading.columns.keys[..], reading.normalization) {
        ([], Normalization::E164(_)) => vec!["TEL".into()],
        ([], Normalization::Email) => vec!["EMAIL".into()],
        ([], _) => return Err(ItemsError::UnchosenProperty),
        (keys, _) => keys.iter().map(|key| property_for(key)).collect(),
    };
    let (mut line, mut unfolded, mut items) = (Line::default(), Line::default(), Vec::new());
    let mut is_in_a_card = false;
    loop {
        let is_more = lines.read(&mut line)?;
        if let Some(rest) = continuation(&unfolded.text, &line.text).filter(|_| is_more) {
            // Only a photo is this long, and nobody asks for that.
            if unfolded.text.len() < MAX_LINE_BYTES {
                unfolded.text.push_str(&rest);
            }
            continue;
        }
        match Property::parse(&unfolded.text) {
            Some(it) if it.name == "BEGIN" || it.name == "END" => is_in_a_card = it.name == "BEGIN",
            Some(it) if wanted.contains(&it.name) && !it.value.trim().is_empty() => {
                items.push(it.item(unfolded.number));
            }
            _ => {}
        }
        if !is_more {
            break;
        }
        std::mem::swap(&mut unfolded, &mut line);
    }
    if is_in_a_card {
        return Err(Fault::UnendedCard.at(unfolded.number).into());
    }
    if items.is_empty() { Err(ItemsError::NoSuchProperty(wanted.join(" or "))) } else { Ok(items) }
}

/// A property's own name, given that or the name that a table's column would have.
fn property_for(key: &str) -> String {
    match key.to_ascii_uppercase() {
        key if key == "PHONE" => "TEL".into(),
        key if key == "NAME" => "FN".into(),
        key => key,
    }
}

/// What a line adds to the property so far, if it continues that.
fn continuation(so_far: &str, line: &str) -> Option<String> {
    if so_far.ends_with('=') && Property::parse(so_far).is_some_and(|it| it.is_quoted_printable()) {
        return Some(format!("\r\n{line}"));
    }
    line.strip_prefix([' ', '\t']).map(str::to_owned)
}

impl<'a> Property<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut is_quoted = false;
        let (head, value) = line.split_once(|c| {
            is_quoted ^= c == '"';
            c == ':' && !is_quoted
        })?;
        let mut pieces = head.split(';').map(|piece| piece.trim().to_ascii_uppercase());
        let name = pieces.next()?.rsplit('.').next()?.to_owned();
        Some(Self { name, parameters: pieces.collect(), value })
    }

    /// Android writes vCard 2.1, which encodes any text beyond ASCII in this way.
    fn is_quoted_printable(&self) -> bool {
        self.parameters.iter().any(|it| it.ends_with("QUOTED-PRINTABLE"))
    }

    fn item(&self, line: u64) -> Item {
        let text =
            if self.is_quoted_printable() { self.decoded() } else { Some(self.value.into()) };
        match text {
            Some(text) => Item::new(line, unescaped(&text)),
            None => Item { fault: Some(Fault::Undecodable), ..Item::new(line, self.value) },
        }
    }

    fn decoded(&self) -> Option<String> {
        let label = self.parameters.iter().find_map(|it| it.strip_prefix("CHARSET="));
        let encoding = Encoding::for_label(label.unwrap_or("UTF-8").as_bytes())?;
        let bytes = quoted_printable::decode(self.value, ParseMode::Robust).ok()?;
        Some(encoding.decode_without_bom_handling_and_without_replacement(&bytes)?.into())
    }
}

fn unescaped(value: &str) -> String {
    let piece = |it: &str| it.replace("\\,", ",").replace("\\;", ";").replace("\\n", "\n");
    value.split("\\\\").map(piece).collect::<Vec<_>>().join("\\")
}
