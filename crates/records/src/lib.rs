//! How a dataset's keys are normalised and its values encoded. Publishers and clients must agree
//! to the byte, so the rules are named, with a version, in the manifest's `records`.

mod columns;
mod key;
mod opaque;
mod parents;
mod parts;
mod phone;
mod rule_names;

use serde::{Deserialize, Serialize, de};

pub use columns::{Column, Columns, Format, Found, Given, Reader, Totals};
pub use key::{BadKey, Normalization};
pub use opaque::Opaque;
pub use parents::Lineage;
pub use parts::join_key;
pub use phone::{PhoneRule, Region, UnknownRegion};
pub use quoth_values::{BadValue, Duplicates, Value, ValueFormat};
pub use rule_names::{ChosenRule, UnknownRule};

/// A manifest's `records`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schema {
    /// What is done to a key before it is stored or looked up.
    pub normalization: Normalization,
    /// How many columns make up a key. The rule applies to each, and [`join_key`] joins them.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub key_parts: usize,
    /// What a value holds.
    pub values: ValueFormat,
    /// The size of every value, if these are raw records in a layout that does not say it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record_bytes: Option<usize>,
    /// What was done with records that share a key.
    pub duplicates: Duplicates,
    /// Which columns of the source were used, so that an auditor can read it the same way.
    pub columns: Columns,
}

impl Schema {
    /// For raw records, looked up by number.
    pub fn raw() -> Self {
        let (duplicates, columns) = Default::default();
        let (normalization, values) = (Normalization::Index, ValueFormat::Raw);
        Self { normalization, key_parts: 1, values, record_bytes: None, duplicates, columns }
    }

    /// Reads a manifest's `records`, apart from the buckets of a set.
    pub fn from_json(records: &serde_json::Value) -> Result<Self, serde_json::Error> {
        let mut records = records.clone();
        records.as_object_mut().map(|fields| fields.remove("set"));
        let schema = Self::deserialize(records)?;
        (schema.key_parts > 0).then_some(schema).ok_or(de::Error::custom("a key has no parts"))
    }

    /// What goes in a manifest's `records`.
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(self).expect("a schema has only string keys")
    }

    /// The stored bytes that a key stands for. A national phone number is read as the publisher's
    /// would be, so a caller's key goes through [`Self::spell_out`] first.
    pub fn stored_key(&self, key: &str) -> Result<Vec<u8>, BadKey> {
        match self.key_parts {
            1 => self.normalization.apply(key),
            count => parts::map(key, count, |part| self.normalization.apply_as_text(part))
                .map(String::into_bytes),
        }
    }

    /// A caller's key, written so that it means the same everywhere. Only a phone number without a
    /// calling code changes, and it is refused unless the caller says which `region` it is from.
    pub fn spell_out(&self, key: &str, region: Option<Region>) -> Result<String, BadKey> {
        let Normalization::E164(rule) = self.normalization else { return Ok(key.to_owned()) };
        match self.key_parts {
            1 => rule.spell_out(key, region),
            count => parts::map(key, count, |part| rule.spell_out(part, region)),
        }
    }

    /// Reads a stored value.
    pub fn decode(&self, stored: &[u8]) -> Result<Value, BadValue> {
        self.values.decode(self.duplicates, stored)
    }
}

fn one() -> usize {
    1
}

fn is_one(count: &usize) -> bool {
    *count == 1
}
