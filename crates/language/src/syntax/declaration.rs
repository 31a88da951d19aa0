//! Inputs, plains and outputs.
//!
//! ```text
//! input  [float] NAME[[N]] [= COLUMN, …] [from A to B] [decimals P]
//! plain  [float] NAME[[N]] [decimals P] [= NUMBER, …]
//! output NAME[[N]]
//! ```

use std::fmt;

use super::Word;
use crate::decimal::MAX_PLACES;
use crate::{CircuitError, Kind, Number, refuse, require};

pub(crate) struct Declaration<'a> {
    pub(crate) role: Role,
    pub(crate) name: Word<'a>,
    pub(crate) length: Option<usize>,
    pub(crate) kind: Kind,
    /// An input's columns, or a plain's numbers. A manifest leaves the numbers out.
    pub(crate) list: Vec<Word<'a>>,
    range: Option<[Word<'a>; 2]>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Input,
    Plain,
    Output,
}

impl<'a> Declaration<'a> {
    /// Takes the words after the keyword, of which there is at least one.
    pub(super) fn parse(role: Role, words: &[Word<'a>]) -> Result<Self, CircuitError> {
        // In `plain float decimals 1`, the name is `float`.
        let is_float = role != Role::Output
            && !words.get(2).is_some_and(|word| word.is_number())
            && matches!(words, [Word { text: "float", .. }, name, ..] if name.is_name());
        let (name, mut rest) = (words[usize::from(is_float)], &words[usize::from(is_float) + 1..]);
        name.name()?;
        let (mut length, mut places, mut range, mut list) = (None, None, None, Vec::new());
        if let [Word { text: "[", .. }, count, Word { text: "]", .. }, after @ ..] = rest {
            (length, rest) = (Some(count.count(1)?.try_into().unwrap_or(usize::MAX)), after);
        }
        // A column may be called `from` or `decimals`, but no number follows a column.
        let mut is_listing = false;
        while role != Role::Output && !rest.is_empty() {
            rest = match rest {
                [Word { text: "decimals", .. }, count, after @ ..]
                    if count.is_number() && places.is_none() && !is_float =>
                {
                    places = Some(count.count(0)?);
                    after
                }
                [
                    Word { text: "from", .. },
                    least,
                    Word { text: "to", .. },
                    greatest,
                    after @ ..,
                ] if least.is_number() && range.is_none() && role == Role::Input => {
                    range = Some([*least, *greatest]);
                    after
                }
                [Word { text: "=", .. }, after @ ..] if !is_listing && !after.is_empty() => {
                    is_listing = true;
                    after
                }
                [word, after @ ..] if is_listing => {
                    list.push(*word);
                    after
                }
                _ => break,
            };
        }
        if let [word, ..] = rest {
            return Err(word.out_of_place());
        }
        let mut declaration = Self { role, name, length, kind: Kind::Float, list, range };
        if !is_float {
            declaration.kind = Kind::Fixed(declaration.places(places)?);
        }
        declaration.check_list().map(|()| declaration)
    }

    /// Those that were given, or else the most that any of its numbers is written with.
    fn places(&self, given: Option<u64>) -> Result<u8, CircuitError> {
        let Some(given) = given else {
            let plains = self.list.iter().filter(|_| self.role == Role::Plain);
            let mut numbers = self.range.iter().flatten().chain(plains);
            return numbers.try_fold(0, |most, word| Ok(word.decimal()?.places.max(most)));
        };
        require!(given <= MAX_PLACES.into(), self.name.line, "decimals is at most {MAX_PLACES}");
        Ok(given as u8)
    }

    fn check_list(&self) -> Result<(), CircuitError> {
        let (Word { line, text: name }, found) = (self.name, self.list.len());
        match (self.role, self.length) {
            (Role::Input, _) => self.list.iter().try_for_each(|column| column.name().map(drop))?,
            (_, None) if found > 1 => {
                refuse!(line, "{name} has {found} numbers; write `plain {name}[{found}]`")
            }
            _ => {}
        }
        let (length, what) =
            (self.length.unwrap_or(found), ["numbers", "columns"][self.has_columns() as usize]);
        require!(found == 0 || found == length, line, "{name}[{length}] has {found} {what}");
        Ok(())
    }

    pub(crate) fn has_columns(&self) -> bool {
        self.role == Role::Input && !self.list.is_empty()
    }

    /// The number of elements that it gives or shows, if it says so.
    pub(crate) fn elements(&self) -> Option<usize> {
        if self.has_columns() { Some(self.list.len()) } else { self.length }
    }

    /// Whether it declares whole numbers, and nothing about their size.
    pub(crate) fn is_bare(&self) -> bool {
        self.kind == Kind::WHOLE && self.range.is_none()
    }

    pub(crate) fn range(&self) -> Result<Option<[Number; 2]>, CircuitError> {
        let Some([least, greatest]) = self.range else { return Ok(None) };
        let range = [self.word(least)?, self.word(greatest)?].map(|word| self.kind.number(word));
        let is_ordered = range[0].to_f64() <= range[1].to_f64();
        require!(is_ordered, least.line, "there is no number from {least} to {greatest}");
        Ok(Some(range))
    }

    /// One of its numbers, as a word of its kind.
    pub(crate) fn word(&self, number: Word) -> Result<i64, CircuitError> {
        let Kind::Fixed(places) = self.kind else { return Ok(number.float()?.to_bits() as i64) };
        let Some(decimal) = number.decimal()?.with_places(places) else {
            refuse!(number.line, "{number} does not fit {} of 18 digits", self.kind);
        };
        Ok(decimal.units)
    }
}

/// As a manifest has it.
impl fmt::Display for Declaration<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keyword = ["input", "plain", "output"][self.role as usize];
        let float = if self.kind == Kind::Float { " float" } else { "" };
        write!(f, "{keyword}{float} {}", self.name.text)?;
        if self.has_columns() {
            write!(f, " = {}", Vec::from_iter(self.list.iter().map(|it| it.text)).join(", "))?;
        } else if let Some(length) = self.length {
            write!(f, "[{length}]")?;
        }
        if let Some([least, greatest]) = self.range {
            write!(f, " from {} to {}", least.text, greatest.text)?;
        }
        // Without this, a range such as `from 0.0 to 1.0` would bring its own places.
        let has_points = self.range.iter().flatten().any(|limit| !limit.is_whole());
        match self.kind {
            Kind::Fixed(places) if places > 0 || has_points => write!(f, " decimals {places}"),
            _ => Ok(()),
        }
    }
}
