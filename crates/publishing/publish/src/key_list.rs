//! The list of a keyword dataset's keys, which `--upsert` and `--delete` start from.
//!
//! Rows hold only salted tags, and any change to the keys changes the salt. So the store also keeps
//! each key's SHA-256, in ascending order. The file is named by the salt, which commits to exactly
//! that list, so the store need not be trusted with it.

use std::io::{self, BufRead, BufReader, Read};

use quoth_merkle_commit::{Digest, Manifest};
use quoth_records::Normalization;
use quoth_rows::{Layout, RowPlan, Salt};
use quoth_store::Store;

use crate::keyed::{Cursor, KeyedRecords};
use crate::{Plan, Source};

/// The keys of a dataset or of one partition.
pub struct KeyList {
    salt: Digest,
    records: KeyedRecords,
}

/// The hashes of some records, laid end to end.
struct Hashes<'a> {
    cursor: Cursor<'a>,
    hash: Digest,
    /// How much of that hash has been read.
    done: usize,
}

impl KeyList {
    /// `None` if the records are looked up by number.
    pub(crate) fn new(
        table: &RowPlan,
        rule: Normalization,
        records: &KeyedRecords,
    ) -> Option<Self> {
        Some(Self { salt: name(table, rule)?, records: records.clone() })
    }

    /// The name of the list of a dataset without partitions, or of one partition, if it is of a kind
    /// that has one. The store lacks it if an older release published the version.
    pub fn name_in(manifest: &Manifest) -> Option<Digest> {
        Self::name_and_count_in(manifest).map(|(name, _)| name)
    }

    /// The same, with the number of keys in the list.
    pub(crate) fn name_and_count_in(manifest: &Manifest) -> Option<(Digest, u64)> {
        let Plan::Lookup(plan) = Plan::from_manifest(manifest).ok()? else { return None };
        let name = name(plan.table(), Source::of(manifest).ok()?.normalization)?;
        Some((name, plan.table().records()))
    }

    /// Its name in a store.
    pub fn name(&self) -> Digest {
        self.salt
    }

    /// Its content.
    pub fn reader(&self) -> impl Read {
        Hashes { cursor: self.records.cursor(), hash: Digest([0; 32]), done: size_of::<Digest>() }
    }

    /// Whether a store holds it, undamaged.
    pub fn is_in(&self, store: &Store) -> bool {
        let count = self.records.count();
        let check = |file| Self::read(file, self.salt, count, |_| Ok(()));
        store.open(self.salt).is_ok_and(|file| check(file).unwrap_or(false))
    }

    /// Gives `visit` the hashes in a stored list, and then says whether they were the `count` that
    /// this salt commits to.
    pub(crate) fn read(
        file: impl Read,
        salt: Digest,
        count: u64,
        mut visit: impl FnMut(Digest) -> io::Result<()>,
    ) -> io::Result<bool> {
        let (mut file, mut found) = (BufReader::with_capacity(1 << 16, file), Salt::default());
        for _ in 0..count {
            let mut hash = Digest([0; 32]);
            match file.read_exact(&mut hash.0) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(false),
                outcome => outcome?,
            }
            found.add(hash);
            visit(hash)?;
        }
        Ok(file.fill_buf()?.is_empty() && found.finish() == salt)
    }
}

fn name(table: &RowPlan, rule: Normalization) -> Option<Digest> {
    match table.layout() {
        Layout::Keyword { salt, .. } if rule != Normalization::Index => Some(salt),
        _ => None,
    }
}

impl Read for Hashes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            if self.done == size_of::<Digest>() {
                let Some((hash, ..)) = self.cursor.read()? else { break };
                (self.hash, self.done) = (hash, 0);
            }
            let length = (&self.hash.0[self.done..]).read(&mut buffer[filled..])?;
            (self.done, filled) = (self.done + length, filled + length);
        }
        Ok(filled)
    }
}
