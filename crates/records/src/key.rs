//! Keys, from the text that a person typed to the bytes that are stored.

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// A rule never changes once released. A better one gets a new version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Normalization {
    /// Outer white space is dropped and the rest is put in Unicode's NFC.
    #[serde(rename = "text/v1")]
    Text,
    /// The key's UTF-8, as it is.
    #[serde(rename = "exact/v1")]
    Exact,
    /// A decimal number from 0, stored as eight big-endian bytes.
    #[serde(rename = "index/v1")]
    Index,
}

/// The text cannot be a key of this dataset. The message does not repeat it, as it may be secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the keys of an index dataset are whole numbers from 0")]
pub struct BadKey;

impl Normalization {
    /// The bytes under which this key is stored.
    pub fn apply(self, key: &str) -> Result<Vec<u8>, BadKey> {
        match self {
            Self::Text => Ok(key.trim().nfc().collect::<String>().into_bytes()),
            Self::Exact => Ok(key.into()),
            Self::Index => key.trim().parse().map(Self::index_key).map_err(|_| BadKey),
        }
    }

    /// The bytes under which the record with this number is stored.
    pub fn index_key(index: u64) -> Vec<u8> {
        index.to_be_bytes().to_vec()
    }
}

#[test]
fn each_rule_changes_only_what_it_promises() {
    use Normalization::*;
    assert_eq!(Text.apply(" Cafe\u{301}  00123\u{a0}").unwrap(), "Café  00123".as_bytes());
    assert_eq!(Exact.apply(" e\u{301}").unwrap(), " e\u{301}".as_bytes());
    assert_eq!(Index.apply(" 0258 ").unwrap(), [0, 0, 0, 0, 0, 0, 1, 2]);
    for bad in ["", "-1", "1.0", "1E5", "18446744073709551616"] {
        assert_eq!(Index.apply(bad), Err(BadKey));
    }
}
