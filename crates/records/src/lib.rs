//! How a dataset's keys are normalised and its values encoded. Publishers and clients must agree
//! to the byte, so the rules are named, with a version, in the manifest's `records`.

mod columns;
mod key;
mod opaque;
mod phone;

use serde::{Deserialize, Serialize};

pub use columns::{Column, Columns, Format, Found, Given};
pub use key::{BadKey, Normalization, UnknownRule};
pub use opaque::Opaque;
pub use phone::Region;
pub use quoth_values::{BadValue, Duplicates, Value, ValueFormat};

/// A manifest's `records`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schema {
    /// What is done to a key before it is stored or looked up.
    pub normalization: Normalization,
    /// What a value holds.
    pub values: ValueFormat,
    /// What was done with records that share a key.
    pub duplicates: Duplicates,
    /// Which columns of the source were used, so that an auditor can read it the same way.
    pub columns: Columns,
}

impl Schema {
    /// For raw records, looked up by number.
    pub fn raw() -> Self {
        let (duplicates, columns) = Default::default();
        Self { normalization: Normalization::Index, values: ValueFormat::Raw, duplicates, columns }
    }

    /// Reads a manifest's `records`, apart from the buckets of a set.
    pub fn from_json(records: &serde_json::Value) -> Result<Self, serde_json::Error> {
        let mut records = records.clone();
        records.as_object_mut().map(|fields| fields.remove("set"));
        Self::deserialize(records)
    }

    /// What goes in a manifest's `records`.
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(self).expect("a schema has only string keys")
    }

    /// Reads a stored value.
    pub fn decode(&self, stored: &[u8]) -> Result<Value, BadValue> {
        self.values.decode(self.duplicates, stored)
    }
}
