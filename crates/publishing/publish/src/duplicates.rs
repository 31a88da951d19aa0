//! Sorts a source's records by the hashes of their keys, and leaves one for each key.

use std::collections::BTreeSet;
use std::io;

use quoth_merkle_commit::Digest;
use quoth_records::{Duplicates, ValueFormat};
use quoth_rows::MAX_VALUE_BYTES;
use quoth_spool::Sorter;

use crate::keyed::{KeyedRecords, KeyedWriter, split_line};
use crate::{Files, SourceError};

const SHOWN_CHARACTERS: usize = 60;

/// The first key of a source, with its line and its value. Both texts are shortened.
pub(crate) type Sample = (u64, String, String);

/// Records in the order of their source, where a key may come any number of times.
pub(crate) struct Unresolved {
    policy: Duplicates,
    /// Each payload is the line, a length as a u8, so much of the key, and the value.
    sorter: Sorter<32>,
    first_key: Option<(Digest, String)>,
}

/// What the records of one key have come to so far.
#[derive(Default)]
struct Resolved {
    line: u64,
    value: Vec<u8>,
    /// The distinct values, if all are kept and there has been a second record.
    list: BTreeSet<Vec<u8>>,
    list_bytes: usize,
}

impl Unresolved {
    pub(crate) fn new(policy: Duplicates) -> Self {
        Self { policy, sorter: Sorter::new(), first_key: None }
    }

    pub(crate) fn push(&mut self, line: u64, key: &[u8], value: &[u8]) -> io::Result<()> {
        let hash = Digest::of(key);
        self.first_key.get_or_insert_with(|| (hash, shown(key)));
        // Only the message about a conflict needs a key, and only its start.
        let kept = if self.policy == Duplicates::Error { key.len().min(255) } else { 0 };
        self.sorter.push(&hash.0, &[&line.to_le_bytes(), &[kept as u8], &key[..kept], value])
    }

    pub(crate) fn resolve(
        self,
        format: &ValueFormat,
        files: &Files,
    ) -> Result<(KeyedRecords, Option<Sample>), SourceError> {
        let (mut sorted, mut writer) = (self.sorter.finish(), KeyedWriter::default());
        let (mut resolved, mut sample) = (Resolved::default(), None);
        let mut next = sorted.read()?;
        while let Some((hash, payload)) = next {
            let (line, _, value) = split(payload);
            resolved.replace(line, value);
            next = sorted.read()?;
            while let Some((_, payload)) = next.filter(|(other, _)| *other == hash) {
                resolved.add(self.policy, payload, files)?;
                next = sorted.read()?;
            }
            resolved.join_list(format, files)?;
            writer.push(Digest(hash), resolved.line, &resolved.value)?;
            if let Some((_, key)) = self.first_key.as_ref().filter(|(first, _)| first.0 == hash) {
                sample = Some((resolved.line, key.clone(), shown(&resolved.value)));
            }
        }
        Ok((writer.finish(), sample))
    }
}

impl Resolved {
    fn replace(&mut self, line: u64, value: &[u8]) {
        self.line = line;
        value.clone_into(&mut self.value);
    }

    /// Takes a further record with the same key.
    fn add(
        &mut self,
        policy: Duplicates,
        payload: &[u8],
        files: &Files,
    ) -> Result<(), SourceError> {
        let (line, key, value) = split(payload);
        match policy {
            Duplicates::Error if value != self.value => {
                let lines = match files.are_several() {
                    true => format!("{} and {}", files.place(self.line), files.place(line)),
                    false => format!("lines {} and {line}", self.line),
                };
                let values = [&self.value, value].map(shown);
                return Err(SourceError::Conflict { key: shown(key), lines, values });
            }
            Duplicates::Error | Duplicates::First => {}
            Duplicates::Last => self.replace(line, value),
            Duplicates::All => {
                for value in [&self.value, value] {
                    if !self.list.contains(value) {
                        self.list.insert(value.to_vec());
                        self.list_bytes += value.len() + 1;
                    }
                }
                if self.list_bytes > MAX_VALUE_BYTES + 1 {
                    return Err(SourceError::ListTooLong(files.place(self.line)));
                }
            }
        }
        Ok(())
    }

    /// A list's values are sorted, so that the order of the file does not change the commitment.
    fn join_list(&mut self, format: &ValueFormat, files: &Files) -> Result<(), SourceError> {
        if self.list.is_empty() {
            return Ok(());
        }
        let values: Vec<_> = self.list.iter().map(Vec::as_slice).collect();
        self.value = ValueFormat::encode_list(&values);
        (self.list, self.list_bytes) = Default::default();
        let checked = format.check(Duplicates::All, &self.value);
        checked.map_err(|cause| SourceError::BadList { line: files.place(self.line), cause })
    }
}

/// A record's line, the start of its key, and its value.
fn split(payload: &[u8]) -> (u64, &[u8], &[u8]) {
    let (line, rest) = split_line(payload);
    let (key, value) = rest[1..].split_at(rest[0].into());
    (line, key, value)
}

/// The start of a key or a value, with commas for the bytes that separate its fields.
fn shown(stored: &[u8]) -> String {
    let text = String::from_utf8_lossy(stored).replace(char::REPLACEMENT_CHARACTER, ",");
    text.chars().take(SHOWN_CHARACTERS).collect()
}
