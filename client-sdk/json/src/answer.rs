//! What became of one key or item.

use quoth_client_core::{Level, Membership, Proof, Value};
use serde::{Serialize, Serializer};

use crate::Base64;

/// One key or item, and what became of it.
pub struct Answer<'a> {
    /// As it was given.
    pub key: &'a str,
    /// Its line, if it came from a file.
    pub line: Option<u64>,
    /// See [`Membership::status`].
    pub status: &'static str,
    /// Its value, or its label in a set.
    pub value: Option<&'a Value>,
    /// The listed domain that covers it.
    pub matched: Option<&'a str>,
    /// Why it is invalid.
    pub cause: Option<String>,
}

/// An [`Answer`] as JSON, with enough of its proof to stand alone on a line.
#[derive(Serialize)]
pub struct Item<'a> {
    key: &'a str,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Json<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value_base64: Option<Json<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    matched: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u64>,
    version: u64,
    level: Level,
    proven: bool,
    revealed_bits: u32,
}

/// A value as JSON, with its fields in the publisher's order.
pub struct Json<'a>(pub &'a Value);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Raw(bytes) => Base64(bytes).serialize(serializer),
            Value::Text(text) => serializer.serialize_str(text),
            Value::Fields(fields) => {
                serializer.collect_map(fields.iter().map(|(name, text)| (name, text)))
            }
            Value::List(values) => serializer.collect_seq(values.iter().map(Json)),
        }
    }
}

impl<'a> Answer<'a> {
    /// With no line and no matched domain.
    pub fn new(key: &'a str, outcome: &'a Membership<Value>) -> Self {
        let (status, value) = (outcome.status(), outcome.value());
        let cause = outcome.cause().map(|cause| cause.to_string());
        Self { key, line: None, status, value, matched: None, cause }
    }

    /// For a key that is invalid whatever the dataset said of it.
    pub fn invalid(key: &'a str, cause: String) -> Self {
        Self { key, line: None, status: "invalid", value: None, matched: None, cause: Some(cause) }
    }

    /// Whether it is in the dataset.
    pub fn is_found(&self) -> bool {
        self.status == "found"
    }

    /// Whether it is found or absent.
    pub fn is_answered(&self) -> bool {
        self.is_found() || self.status == "absent"
    }

    /// Its JSON, under the proof that it came with.
    pub fn fields(&self, proof: &Proof) -> Item<'a> {
        let is_raw = |value: &&Value| matches!(value, Value::Raw(_));
        Item {
            key: self.key,
            status: self.status,
            value: self.value.filter(|value| !is_raw(value)).map(Json),
            value_base64: self.value.filter(is_raw).map(Json),
            matched: self.matched,
            cause: self.cause.clone(),
            line: self.line.filter(|_| !self.is_answered()),
            version: proof.version(),
            level: proof.level,
            proven: proof.proven,
            revealed_bits: proof.revealed_bits,
        }
    }
}
