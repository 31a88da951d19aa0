//! Values as they are stored. The separators are bytes that UTF-8 never uses, so nothing is escaped.

use serde::{Deserialize, Serialize};

const BETWEEN_FIELDS: u8 = 0xff;
const BETWEEN_VALUES: u8 = 0xfe;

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

/// A stored value does not have its dataset's format.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the publisher committed to a value that does not have the dataset's format")]
pub struct BadValue;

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

    pub(crate) fn decode(&self, stored: &[u8]) -> Result<Value, BadValue> {
        let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).map_err(|_| BadValue);
        match self {
            Self::Raw => Ok(Value::Raw(stored.to_vec())),
            Self::Text => text(stored).map(Value::Text),
            Self::Fields(names) => {
                let texts: Vec<String> = stored
                    .split(|&byte| byte == BETWEEN_FIELDS)
                    .map(text)
                    .collect::<Result<_, _>>()?;
                if texts.len() != names.len().max(1) {
                    return Err(BadValue);
                }
                Ok(Value::Fields(names.iter().cloned().zip(texts).collect()))
            }
        }
    }

    pub(crate) fn decode_list(&self, stored: &[u8]) -> Result<Value, BadValue> {
        let values = stored.split(|&byte| byte == BETWEEN_VALUES).map(|value| self.decode(value));
        values.collect::<Result<_, _>>().map(Value::List)
    }
}

#[test]
fn fields_and_lists_come_back_as_they_went_in() {
    let format = ValueFormat::Fields(vec!["b".into(), "a".into()]);
    let fields =
        |b: &str, a: &str| Value::Fields(vec![("b".into(), b.into()), ("a".into(), a.into())]);
    let (first, second) = (ValueFormat::encode(["ÿ,\n", ""]), ValueFormat::encode(["", "þ"]));
    let list = ValueFormat::encode_list(&[&first, &second]);
    assert_eq!(
        format.decode_list(&list),
        Ok(Value::List(vec![fields("ÿ,\n", ""), fields("", "þ")]))
    );
    assert_eq!(format.decode(b"one field"), Err(BadValue));
    assert_eq!(ValueFormat::Text.decode(&first), Err(BadValue));
    assert_eq!(ValueFormat::Fields(Vec::new()).decode(&[]), Ok(Value::Fields(Vec::new())));
}
