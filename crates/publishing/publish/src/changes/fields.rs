//! Values are stored without their fields' names, so upserts must take the live version's order.

use quoth_records::{Duplicates, Value, ValueFormat};

/// How to put the fields of one format in the order of another.
pub(super) struct FieldOrder {
    from: ValueFormat,
    /// For each field of the result, where it was.
    sources: Vec<usize>,
}

impl FieldOrder {
    /// `None` unless the formats have the same fields.
    pub(super) fn new(from: &ValueFormat, to: &ValueFormat) -> Option<Self> {
        let (ValueFormat::Fields(old), ValueFormat::Fields(new)) = (from, to) else { return None };
        let sources = new.iter().map(|name| old.iter().position(|it| it == name));
        let sources = sources.collect::<Option<_>>().filter(|_| old.len() == new.len())?;
        Some(Self { from: from.clone(), sources })
    }

    /// A single value is stored as a list of one would be, so this treats every value as a list.
    pub(super) fn apply(&self, stored: &[u8]) -> Vec<u8> {
        let Ok(Value::List(values)) = self.from.decode(Duplicates::All, stored) else {
            unreachable!("the value was read in this format")
        };
        let reorder = |value: &Value| {
            let Value::Fields(fields) = value else { unreachable!("the format has fields") };
            ValueFormat::encode(self.sources.iter().map(|&source| &fields[source].1[..]))
        };
        let mut values: Vec<_> = values.iter().map(reorder).collect();
        values.sort_unstable();
        ValueFormat::encode_list(&values.iter().map(Vec::as_slice).collect::<Vec<_>>())
    }
}
