//! Values as they are stored. The separators are bytes that UTF-8 never uses, so nothing is escaped.
//!
//! This is apart from `quoth-records` so that enclaves can check values without Unicode's tables.

use serde::{Deserialize, Serialize};

const BETWEEN_FIELDS: u8 = 0xff;
const BETWEEN_VALUES: u8 = 0xfe;

/// A decoded list repeats the names of the fields for each of its values. Without this limit, one
/// stored megabyte could exhaust the memory of just those clients that ask for it.
const MAX_NAME_BYTES_IN_A_LIST: usize = 64 << 20;

/// What every value of a dataset holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ValueFormat {
    /// Any bytes.
    Raw,
    /// One text.
    Text,
    /// One text for each of these names.
    Fields(Vec<String>),
}

/// What to do with records that share a key and differ. Identical ones always merge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Duplicates {
    /// Refuse the file.
    #[default]
    Error,
    /// Keep the earliest.
    First,
    /// Keep the latest.
    Last,
    /// Keep them all. Every value of the dataset is then a list.
    All,
}

/// A value that was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// Any bytes.
    Raw(Vec<u8>),
    /// One text.
    Text(String),
    /// Names and texts, in the publisher's order.
    Fields(Vec<(String, String)>),
    /// Every value that the key has, in a dataset that keeps duplicates.
    List(Vec<Value>),
}

/// Why stored bytes are not a value of their dataset's format.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum BadValue {
    #[error("a value is not UTF-8")]
    NotText,
    #[error("a value does not have one field for each of the dataset's columns")]
    FieldCount,
    #[error(
        "a key has so many values that their columns' names come to over {} MiB",
        MAX_NAME_BYTES_IN_A_LIST >> 20
    )]
    TooManyNames,
}

impl ValueFormat {
    /// Stores one text, or one for each field.
    pub fn encode<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
        let mut stored = Vec::new();
        for (position, text) in texts.into_iter().enumerate() {
            stored.extend((position > 0).then_some(BETWEEN_FIELDS));
            stored.extend_from_slice(text.as_bytes());
        }
        stored
    }

    /// Stores several encoded values as one.
    pub fn encode_list(values: &[&[u8]]) -> Vec<u8> {
        values.join(&BETWEEN_VALUES)
    }

    /// Whether [`ValueFormat::decode`] takes these bytes. It allocates nothing.
    pub fn check(&self, duplicates: Duplicates, stored: &[u8]) -> Result<(), BadValue> {
        let names = match self {
            Self::Raw => return Ok(()),
            Self::Text => &[][..],
            Self::Fields(names) => names,
        };
        let (mut rest, mut values, mut fields) = (stored, 1usize, 1);
        let is_whole =
            |fields| (fields == names.len().max(1)).then_some(()).ok_or(BadValue::FieldCount);
        // Each separator ends a run of valid text, so one pass finds them and checks the text.
        while let Err(error) = str::from_utf8(rest) {
            match rest[error.valid_up_to()] {
                BETWEEN_FIELDS if !names.is_empty() => fields += 1,
                BETWEEN_VALUES if duplicates == Duplicates::All => {
                    is_whole(fields)?;
                    (values, fields) = (values + 1, 1);
                }
                _ => return Err(BadValue::NotText),
            }
            rest = &rest[error.valid_up_to() + 1..];
        }
        is_whole(fields)?;
        let name_bytes = values.saturating_mul(names.iter().map(String::len).sum());
        if name_bytes > MAX_NAME_BYTES_IN_A_LIST {
            return Err(BadValue::TooManyNames);
        }
        Ok(())
    }

    /// Reads a stored value, which is a list if the dataset keeps all duplicates.
    pub fn decode(&self, duplicates: Duplicates, stored: &[u8]) -> Result<Value, BadValue> {
        self.check(duplicates, stored)?;
        if duplicates != Duplicates::All {
            return Ok(self.decode_checked(stored));
        }
        let values = stored.split(|&byte| byte == BETWEEN_VALUES);
        Ok(Value::List(values.map(|value| self.decode_checked(value)).collect()))
    }

    fn decode_checked(&self, stored: &[u8]) -> Value {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        match self {
            Self::Raw => Value::Raw(stored.to_vec()),
            Self::Text => Value::Text(text(stored)),
            Self::Fields(names) => {
                let texts = stored.split(|&byte| byte == BETWEEN_FIELDS).map(text);
                Value::Fields(names.iter().cloned().zip(texts).collect())
            }
        }
    }
}
