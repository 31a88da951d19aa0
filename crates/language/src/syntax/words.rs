//! The two ways to cut a line up: into words, for settings, declarations and steps, and into tokens,
//! for expressions.

use std::fmt;

use crate::decimal::Decimal;
use crate::{CircuitError, require};

const MAX_NAME_BYTES: usize = 40;

/// As much of a word as an error quotes.
const SHOWN_CHARACTERS: usize = 48;

const TWO_MARKS: [&str; 5] = ["<=", ">=", "==", "!=", "//"];

/// After one of these, a minus sign belongs to what follows.
const KEYWORDS: [&str; 6] = ["and", "from", "if", "not", "or", "to"];

#[derive(Clone, Copy)]
pub(crate) struct Word<'a> {
    pub(crate) line: u64,
    pub(crate) text: &'a str,
}

/// Commas count as spaces, and `=`, `[` and `]` are words by themselves.
pub(super) fn words(Word { line, text }: Word<'_>) -> impl Iterator<Item = Word<'_>> {
    const MARKS: [char; 3] = ['=', '[', ']'];
    text.split(|c: char| c == ',' || c.is_whitespace())
        .flat_map(|part| part.split_inclusive(MARKS))
        .flat_map(|part| {
            let (word, mark) = part.split_at(part.trim_end_matches(MARKS).len());
            [word, mark]
        })
        .filter(|word| !word.is_empty())
        .map(move |text| Word { line, text })
}

/// Names, numbers without their signs, and marks.
pub(super) fn tokens(Word { line, mut text }: Word<'_>) -> impl Iterator<Item = Word<'_>> {
    std::iter::from_fn(move || {
        text = text.trim_start();
        let first = text.chars().next()?;
        let continues = |at: usize, c: char| {
            let is_exponent = first.is_ascii_digit() && text[..at].ends_with(['e', 'E']);
            c.is_alphanumeric() || c == '_' || c == '.' || (is_exponent && "+-".contains(c))
        };
        let end = match text.char_indices().find(|&(at, c)| !continues(at, c)) {
            Some((0, _)) if TWO_MARKS.iter().any(|marks| text.starts_with(marks)) => 2,
            Some((0, _)) => first.len_utf8(),
            Some((end, _)) => end,
            None => text.len(),
        };
        let token;
        (token, text) = text.split_at(end);
        Some(Word { line, text: token })
    })
}

/// Tokens with the spacing that a manifest gives them.
pub(super) fn spaced(tokens: &[Word]) -> String {
    let (mut text, mut is_attached, mut follows_operand) = (String::new(), true, false);
    for token in tokens {
        let closes = matches!(token.text, ")" | "]");
        let opens = matches!(token.text, "(" | "[");
        let is_call = opens && (follows_operand || text.ends_with(" if"));
        if !(is_attached || closes || is_call || token.text == ",") {
            text.push(' ');
        }
        text.push_str(token.text);
        is_attached = opens || (token.text == "-" && !follows_operand);
        follows_operand =
            closes || token.is_number() || (token.is_name() && !KEYWORDS.contains(&token.text));
    }
    text
}

impl<'a> Word<'a> {
    pub(crate) fn is_name(self) -> bool {
        self.text.starts_with(|c: char| c.is_alphabetic() || c == '_')
    }

    pub(crate) fn is_number(self) -> bool {
        self.unsigned().starts_with(|c: char| c.is_ascii_digit() || c == '.')
    }

    /// Whether it is a number with neither a point nor an exponent.
    pub(crate) fn is_whole(self) -> bool {
        is_digits(self.unsigned())
    }

    pub(crate) fn float(self) -> Result<f64, CircuitError> {
        let digits = self.unsigned().split(['e', 'E']).next().unwrap_or_default();
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, "0"));
        // `1,000` must not pass for two numbers.
        let is_plain = whole == "0" || !whole.starts_with('0');
        let number = self.text.parse().ok().filter(|number: &f64| number.is_finite());
        let number = number.filter(|_| is_plain && is_digits(whole) && is_digits(fraction));
        number.ok_or_else(|| {
            let cause = format_args!("{self} is not a number in plain digits, such as 1000 or 0.5");
            CircuitError::at(self.line, cause)
        })
    }

    pub(crate) fn decimal(self) -> Result<Decimal, CircuitError> {
        self.float()?;
        let too_long = || CircuitError::at(self.line, format_args!("{self} has over 18 digits"));
        Decimal::parse(self.text).ok_or_else(too_long)
    }

    /// A whole number from `least` up.
    pub(crate) fn count(self, least: i64) -> Result<u64, CircuitError> {
        let number = self.decimal()?.units;
        let is_count = self.is_whole() && number >= least;
        require!(is_count, self.line, "{self} is not a whole number from {least} up");
        Ok(number as u64)
    }

    pub(crate) fn name(self) -> Result<&'a str, CircuitError> {
        let is_valid = self.is_name()
            && self.text.len() <= MAX_NAME_BYTES
            && self.text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        require!(
            is_valid,
            self.line,
            "{self} is not a name: up to {MAX_NAME_BYTES} of a-z, A-Z, 0-9 and _, with no digit first"
        );
        Ok(self.text)
    }

    pub(crate) fn out_of_place(self) -> CircuitError {
        CircuitError::at(self.line, format_args!("{self} is out of place"))
    }

    fn unsigned(self) -> &'a str {
        self.text.strip_prefix(['-', '+']).unwrap_or(self.text)
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl fmt::Display for Word<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.text.chars().take(SHOWN_CHARACTERS).collect::<String>())
    }
}
