//! Leaves one record for each key.

use quoth_records::{Duplicates, ValueFormat};

use crate::{Record, SourceError};

/// `records` must be in the order of the file.
pub(crate) fn resolve(
    mut records: Vec<Record>,
    policy: Duplicates,
) -> Result<Vec<Record>, SourceError> {
    records.sort_by(|a, b| a.key.cmp(&b.key));
    let merge = |same_key: &mut [Record]| {
        let (first, last) = (&same_key[0], same_key.len() - 1);
        let kept = match (policy, same_key.iter().find(|record| record.value != first.value)) {
            (Duplicates::Error, Some(second)) => {
                let key = String::from_utf8_lossy(&first.key).chars().take(80).collect();
                return Err(SourceError::Conflict { key, first: first.line, second: second.line });
            }
            (Duplicates::Error | Duplicates::First, _) => &mut same_key[0],
            (Duplicates::Last, _) => &mut same_key[last],
            (Duplicates::All, _) => {
                // Sorted, so that the order of the file does not change the commitment.
                let mut values: Vec<&[u8]> =
                    same_key.iter().map(|record| &record.value[..]).collect();
                values.sort_unstable();
                values.dedup();
                same_key[0].value = ValueFormat::encode_list(&values);
                &mut same_key[0]
            }
        };
        Ok(std::mem::take(kept))
    };
    records.chunk_by_mut(|a, b| a.key == b.key).map(merge).collect()
}
