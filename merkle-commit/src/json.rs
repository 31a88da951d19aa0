//! JSON of no fixed shape, read the same way in every build.
//!
//! How `serde_json` reads a [`Value`] depends on its features, which any crate in a program can
//! turn on: some give a meaning to certain keys, and others change which numbers fit. So here it
//! checks only the grammar and the strings.

use serde::de::{Error as _, IgnoredAny};
use serde_json::{Error, Map, Number, Value};

/// The deepest nesting, which is what `serde_json` allows in a whole document.
const MAX_DEPTH: usize = 127;
const PUNCTUATION: &[u8] = b"[]{},:";

/// Reads a whole document.
pub fn parse(text: &str) -> Result<Value, Error> {
    parse_within(text, MAX_DEPTH)
}

/// Reads a document that has at most `depth` arrays and objects inside one another.
pub(crate) fn parse_within(text: &str, depth: usize) -> Result<Value, Error> {
    serde_json::from_str::<IgnoredAny>(text)?;
    let mut tokens = tokens(text).filter(|token| !matches!(*token, "," | ":"));
    Ok(next_value(&mut tokens, depth)?.expect("valid JSON holds a value"))
}

/// The punctuation, strings, numbers and literals of valid JSON, as they are spelt.
pub(crate) fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_ascii_start();
        let mut is_escaped = false;
        let length = match text.bytes().next()? {
            byte if PUNCTUATION.contains(&byte) => 1,
            b'"' => {
                2 + text.bytes().skip(1).position(|byte| {
                    let is_last = byte == b'"' && !is_escaped;
                    is_escaped = byte == b'\\' && !is_escaped;
                    is_last
                })?
            }
            _ => (text.bytes())
                .take_while(|byte| !PUNCTUATION.contains(byte) && !byte.is_ascii_whitespace())
                .count(),
        };
        let (token, rest) = text.split_at(length);
        text = rest;
        Some(token)
    })
}

/// Reads the next value, or returns `None` at the end of an array or an object.
fn next_value<'a>(
    tokens: &mut impl Iterator<Item = &'a str>,
    depth: usize,
) -> Result<Option<Value>, Error> {
    Ok(Some(match tokens.next() {
        None | Some("]" | "}") => return Ok(None),
        Some("[" | "{") if depth == 0 => return Err(Error::custom("it is nested too deeply")),
        Some("[") => {
            let mut items = Vec::new();
            while let Some(item) = next_value(tokens, depth - 1)? {
                items.push(item);
            }
            Value::Array(items)
        }
        Some("{") => {
            let mut members = Map::new();
            while let Some(Value::String(key)) = next_value(tokens, 0)? {
                members.insert(key, next_value(tokens, depth - 1)?.expect("a key has a value"));
            }
            Value::Object(members)
        }
        Some(token) if token.starts_with(['"', 't', 'f', 'n']) => serde_json::from_str(token)?,
        Some(token) => {
            Value::Number(number(token).ok_or_else(|| Error::custom("a number is out of range"))?)
        }
    }))
}

/// An integer if it is spelt as one and fits 64 bits, and otherwise the nearest finite double.
fn number(token: &str) -> Option<Number> {
    match (token.parse::<u64>(), token.parse::<i64>()) {
        (Ok(unsigned), _) => Some(unsigned.into()),
        (_, Ok(negative @ ..0)) => Some(negative.into()),
        _ => Number::from_f64(token.parse().ok()?),
    }
}
