//! Records in a temporary file, with 48 bytes of each in memory.
//!
//! The file has no name, so not even a killed publisher leaves it behind. It holds, for each record,
//! its value, its line, the length of its key, and its key.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

use quoth_merkle_commit::Digest;
use quoth_records::{Duplicates, ValueFormat};
use quoth_rows::{Keyed, MAX_VALUE_BYTES};
use rayon::prelude::*;

use crate::{Files, SourceError};

const SHOWN_CHARACTERS: usize = 60;

/// A normalised key and its encoded value.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// Where it starts in the source, as [`Files::place`] reads it. For a raw record, its number from 0.
    pub line: u64,
    /// The key, as it is stored.
    pub key: Vec<u8>,
    /// The value, as it is stored.
    pub value: Vec<u8>,
}

pub(crate) struct Spool {
    file: BufWriter<File>,
    pub(crate) length: u64,
    /// After [`Spool::resolve`], one for each key, in the order of their hashes.
    pub(crate) records: Vec<Keyed>,
}

impl Spool {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { file: BufWriter::new(tempfile::tempfile()?), length: 0, records: Vec::new() })
    }

    pub(crate) fn push(&mut self, record: &Record) -> io::Result<()> {
        let keyed = self.append(record)?;
        self.records.push(keyed);
        Ok(())
    }

    /// Leaves one record for each key.
    pub(crate) fn resolve(
        &mut self,
        policy: Duplicates,
        format: &ValueFormat,
        files: &Files,
    ) -> Result<(), SourceError> {
        self.flush()?;
        let mut records = std::mem::take(&mut self.records);
        records.par_sort_unstable_by_key(|record| (record.key, record.start));
        for same_key in records.chunk_by_mut(|a, b| a.key == b.key).filter(|same| same.len() > 1) {
            same_key[0] = match policy {
                Duplicates::Error => self.agreed(same_key, files)?,
                Duplicates::First => same_key[0],
                Duplicates::Last => same_key[same_key.len() - 1],
                Duplicates::All => self.listed(same_key, format, files)?,
            };
        }
        records.dedup_by_key(|record| record.key);
        self.records = records;
        Ok(self.flush()?)
    }

    pub(crate) fn read(&self, start: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.get_ref().read_exact_at(buffer, start)
    }

    pub(crate) fn value(&self, keyed: &Keyed) -> io::Result<Vec<u8>> {
        let mut value = vec![0; keyed.length];
        self.read(keyed.start, &mut value).map(|()| value)
    }

    pub(crate) fn record(&self, keyed: &Keyed) -> io::Result<Record> {
        let (mut numbers, start) = ([[0; 8]; 2], keyed.start + keyed.length as u64);
        self.read(start, numbers.as_flattened_mut())?;
        let [line, key_bytes] = numbers.map(u64::from_le_bytes);
        let mut key = vec![0; key_bytes as usize];
        self.read(start + size_of_val(&numbers) as u64, &mut key)?;
        Ok(Record { line, key, value: self.value(keyed)? })
    }

    fn append(&mut self, Record { line, key, value }: &Record) -> io::Result<Keyed> {
        let keyed = Keyed { key: Digest::of(key), start: self.length, length: value.len() };
        let numbers = [*line, key.len() as u64].map(u64::to_le_bytes);
        [value, numbers.as_flattened(), key]
            .into_iter()
            .try_for_each(|part| self.write_all(part))?;
        Ok(keyed)
    }

    fn agreed(&self, same_key: &[Keyed], files: &Files) -> Result<Keyed, SourceError> {
        let value = self.value(&same_key[0])?;
        for other in &same_key[1..] {
            if self.value(other)? != value {
                let [first, second] = [self.record(&same_key[0])?, self.record(other)?];
                let lines = match files.are_several() {
                    true => format!("{} and {}", files.place(first.line), files.place(second.line)),
                    false => format!("lines {} and {}", first.line, second.line),
                };
                let values = [&first.value, &second.value].map(|value| shown(value));
                return Err(SourceError::Conflict { key: shown(&first.key), lines, values });
            }
        }
        Ok(same_key[0])
    }

    /// Joins a key's values in a list. They are sorted, so that the order of the file does not
    /// change the commitment.
    fn listed(
        &mut self,
        same_key: &[Keyed],
        format: &ValueFormat,
        files: &Files,
    ) -> Result<Keyed, SourceError> {
        let (first, mut values, mut bytes) = (self.record(&same_key[0])?, BTreeSet::new(), 0);
        for keyed in same_key {
            bytes += if values.insert(self.value(keyed)?) { keyed.length + 1 } else { 0 };
            if bytes > MAX_VALUE_BYTES + 1 {
                return Err(SourceError::ListTooLong(files.place(first.line)));
            }
        }
        let value = ValueFormat::encode_list(&values.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let checked = format.check(Duplicates::All, &value);
        checked.map_err(|cause| SourceError::BadList { line: files.place(first.line), cause })?;
        Ok(self.append(&Record { value, ..first })?)
    }
}

/// Raw records go in as they are.
impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).inspect(|&written| self.length += written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// The start of a key or a value, with commas for the bytes that separate its fields.
pub(crate) fn shown(stored: &[u8]) -> String {
    let text = String::from_utf8_lossy(stored).replace(char::REPLACEMENT_CHARACTER, ",");
    text.chars().take(SHOWN_CHARACTERS).collect()
}
