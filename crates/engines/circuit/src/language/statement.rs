//! The syntax: one statement a line, or several lines if each but the last ends in a comma.

use std::fmt;

use super::{CircuitError, require};

const MAX_NAME_BYTES: usize = 40;

/// As much of a word as an error quotes.
const SHOWN_CHARACTERS: usize = 48;

pub(super) struct Statement<'a> {
    pub(super) line: u64,
    pub(super) name: &'a str,
    pub(super) body: Body<'a>,
}

pub(super) enum Body<'a> {
    /// `name N`
    Setting(u64),
    /// `arithmetic modular`
    Modular,
    /// `input name`, `input name[N]` or `input name = column, …`
    Input { length: Option<usize>, columns: Vec<&'a str> },
    /// `plain name = N` or `plain name[N] = N, …`. A manifest leaves the numbers out.
    Plain { length: Option<usize>, numbers: Vec<Word<'a>> },
    /// `name = operator operand …`
    Step { operator: &'a str, operands: Vec<Word<'a>> },
    /// `output name` or `output name[N]`
    Output { length: Option<usize> },
}

#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub(super) line: u64,
    pub(super) text: &'a str,
}

/// Takes numbered lines.
pub(super) fn statements<'a>(
    lines: impl IntoIterator<Item = (u64, &'a str)>,
) -> impl Iterator<Item = Result<Statement<'a>, CircuitError>> {
    let uncommented = |(line, text): (u64, &'a str)| {
        let text = text.split_once('#').map_or(text, |(code, _)| code).trim();
        (!text.is_empty()).then_some((line, text))
    };
    let mut lines = lines.into_iter().filter_map(uncommented);
    std::iter::from_fn(move || {
        let mut words = Vec::new();
        for (line, text) in &mut lines {
            words.extend(split(text).map(|text| Word { line, text }));
            if !text.ends_with(',') && !words.is_empty() {
                break;
            }
        }
        words.split_first().map(|(&first, rest)| Statement::parse(first, rest))
    })
}

/// Commas count as spaces, and `=`, `[` and `]` are words by themselves.
fn split(text: &str) -> impl Iterator<Item = &str> {
    const MARKS: [char; 3] = ['=', '[', ']'];
    text.split(|c: char| c == ',' || c.is_whitespace())
        .flat_map(|part| part.split_inclusive(MARKS))
        .flat_map(|part| {
            let (word, mark) = part.split_at(part.trim_end_matches(MARKS).len());
            [word, mark]
        })
        .filter(|word| !word.is_empty())
}

impl<'a> Statement<'a> {
    fn parse(first: Word<'a>, rest: &[Word<'a>]) -> Result<Self, CircuitError> {
        let line = first.line;
        let (name, body) = match (first.text, rest) {
            (_, [Word { text: "=", .. }, operator, operands @ ..]) => {
                (first, Body::Step { operator: operator.text, operands: operands.to_vec() })
            }
            ("format" | "bits" | "modulus" | "slots" | "degree", [number]) => {
                (first, Body::Setting(number.count()?))
            }
            ("arithmetic", [Word { text: "modular", .. }]) => (first, Body::Modular),
            (keyword @ ("input" | "plain" | "output"), [name, rest @ ..]) => {
                (*name, Self::declaration(keyword, *name, rest)?)
            }
            _ => {
                let expected =
                    "`NAME = OPERATION OPERAND…`, an input, a plain, an output or a setting";
                return Err(CircuitError::at(
                    line,
                    format_args!("expected {expected}, at {first}"),
                ));
            }
        };
        Ok(Self { line, name: name.name()?, body })
    }

    fn declaration(keyword: &str, name: Word, rest: &[Word<'a>]) -> Result<Body<'a>, CircuitError> {
        let (length, rest) = match rest {
            [Word { text: "[", .. }, length, Word { text: "]", .. }, rest @ ..] => {
                (Some(length.count()?.try_into().unwrap_or(usize::MAX)), rest)
            }
            _ => (None, rest),
        };
        let list = match rest {
            [] => rest,
            [Word { text: "=", .. }, list @ ..] if keyword != "output" && !list.is_empty() => list,
            [word, ..] => {
                return Err(CircuitError::at(word.line, format_args!("{word} is out of place")));
            }
        };
        Ok(match keyword {
            "input" => {
                let is_consistent = list.is_empty() || length.is_none_or(|it| it == list.len());
                require!(is_consistent, name.line, "{name} names {} columns", list.len());
                let columns = list.iter().map(|word| word.name()).collect::<Result<_, _>>()?;
                Body::Input { length, columns }
            }
            "plain" => Body::Plain { length, numbers: list.to_vec() },
            _ => Body::Output { length },
        })
    }
}

impl<'a> Word<'a> {
    pub(super) fn is_name(self) -> bool {
        self.text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
    }

    /// A number that is at most `largest` in magnitude.
    pub(super) fn number(self, largest: i64) -> Result<i64, CircuitError> {
        let digits = self.text.strip_prefix(['-', '+']).unwrap_or(self.text);
        let is_whole = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        // `1,000` must not pass for two numbers.
        let is_plain = digits == "0" || !digits.starts_with('0');
        require!(is_whole && is_plain, self.line, "{self} is not a whole number in plain digits");
        let number = self.text.parse().ok().filter(|number| (-largest..=largest).contains(number));
        number.ok_or_else(|| {
            CircuitError::at(self.line, format_args!("{self} is not from -{largest} to {largest}"))
        })
    }

    fn count(self) -> Result<u64, CircuitError> {
        let number = self.number(i64::MAX)?;
        require!(number > 0, self.line, "{self} is not above 0");
        Ok(number as u64)
    }

    fn name(self) -> Result<&'a str, CircuitError> {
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
}

impl fmt::Display for Word<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.text.chars().take(SHOWN_CHARACTERS).collect::<String>())
    }
}

/// As a manifest has it.
impl fmt::Display for Statement<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name;
        let (keyword, length) = match &self.body {
            Body::Setting(number) => return write!(f, "{name} {number}"),
            Body::Modular => return write!(f, "{name} modular"),
            Body::Step { operator, operands } => {
                write!(f, "{name} = {operator}")?;
                return operands.iter().try_for_each(|operand| write!(f, " {}", operand.text));
            }
            Body::Input { columns, .. } if !columns.is_empty() => {
                return write!(f, "input {name} = {}", columns.join(", "));
            }
            Body::Input { length, .. } => ("input", length),
            Body::Plain { length, .. } => ("plain", length),
            Body::Output { length } => ("output", length),
        };
        write!(f, "{keyword} {name}")?;
        length.iter().try_for_each(|length| write!(f, "[{length}]"))
    }
}
