//! Address books in vCard 2.1, 3.0 (RFC 2426) and 4.0 (RFC 6350).
//!
//! The libraries for this format do not say on which line a property was, and an item needs that.

use quoth_records::Normalization;

use super::{Item, ItemsError};
use crate::text::{Line, Lines};
use crate::{Fault, MAX_LINE_BYTES, ReadError, Reading};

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
        if let Some(rest) = line.text.strip_prefix([' ', '\t']).filter(|_| is_more) {
            // Only a photo is this long, and nobody asks for that.
            if unfolded.text.len() < MAX_LINE_BYTES {
                unfolded.text.push_str(rest);
            }
            continue;
        }
        match property(&unfolded.text) {
            Some((name, _)) if name == "BEGIN" || name == "END" => is_in_a_card = name == "BEGIN",
            Some((name, value)) if wanted.contains(&name) && !value.trim().is_empty() => {
                items.push(Item::new(unfolded.number, unescaped(value)));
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

/// The name and the value in `group.NAME;PARAMETER="a:b":value`.
fn property(line: &str) -> Option<(String, &str)> {
    let mut is_quoted = false;
    let (head, value) = line.split_once(|c| {
        is_quoted ^= c == '"';
        c == ':' && !is_quoted
    })?;
    let name = head.split(';').next()?.rsplit('.').next()?;
    Some((name.trim().to_ascii_uppercase(), value))
}

fn unescaped(value: &str) -> String {
    let piece = |it: &str| it.replace("\\,", ",").replace("\\;", ";").replace("\\n", "\n");
    value.split("\\\\").map(piece).collect::<Vec<_>>().join("\\")
}
