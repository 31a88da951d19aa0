//! Merges live records, upserts and deletions, which all come in the order of their hashes.

use std::io;

use quoth_merkle_commit::Digest;

use super::{Applied, Changes, FieldOrder};
use crate::keyed::{KeyedRecords, KeyedWriter};
use crate::places::Lines;
use crate::{Content, Record};

/// The line of a record that comes from the live version. A file's lines count from 1.
pub(crate) const LIVE: u64 = 0;

pub(super) struct Merge<'a> {
    upserts: Ahead<'a>,
    deletions: Ahead<'a>,
    order: Option<FieldOrder>,
    merged: KeyedWriter,
    applied: Applied,
    /// The deletions that found nothing.
    absent: Lines,
}

/// Records, of which the next has been read already.
pub(super) struct Ahead<'a> {
    next: Option<Record>,
    rest: Box<dyn Iterator<Item = io::Result<Record>> + 'a>,
}

impl<'a> Merge<'a> {
    pub(super) fn new(changes: &'a Changes, order: Option<FieldOrder>) -> io::Result<Self> {
        let upserts = Ahead::new(changes.upserts.as_ref())?;
        let deletions = Ahead::new(changes.deletions.as_ref())?;
        let (merged, applied, absent) = Default::default();
        Ok(Self { upserts, deletions, order, merged, applied, absent })
    }

    /// Takes the live version's next record.
    pub(super) fn take_live(&mut self, hash: Digest, value: &[u8]) -> io::Result<()> {
        self.take_unmatched(|other| other < hash)?;
        if self.deletions.take_if(|other| other == hash)?.is_some() {
            self.applied.deleted += 1;
            return Ok(());
        }
        let Some(upsert) = self.next_upsert(|other| other == hash)? else {
            return self.merged.push(hash, LIVE, value);
        };
        match upsert.value == value {
            true => self.applied.same += 1,
            false => self.applied.replaced += 1,
        }
        self.merged.push(hash, upsert.line, &upsert.value)
    }

    pub(super) fn finish(mut self) -> io::Result<(KeyedRecords, Applied, Lines)> {
        self.take_unmatched(|_| true)?;
        Ok((self.merged.finish(), self.applied, self.absent))
    }

    /// Takes the changes whose keys the live records have passed by.
    fn take_unmatched(&mut self, is_passed: impl Fn(Digest) -> bool) -> io::Result<()> {
        while let Some(upsert) = self.next_upsert(&is_passed)? {
            self.applied.added += 1;
            self.merged.push(upsert.hash, upsert.line, &upsert.value)?;
        }
        while let Some(deletion) = self.deletions.take_if(&is_passed)? {
            self.applied.absent += 1;
            self.absent.add(deletion.line)?;
        }
        Ok(())
    }

    fn next_upsert(&mut self, is_due: impl Fn(Digest) -> bool) -> io::Result<Option<Record>> {
        let mut next = self.upserts.take_if(is_due)?;
        if let (Some(upsert), Some(order)) = (&mut next, &self.order) {
            upsert.value = order.apply(&upsert.value);
        }
        Ok(next)
    }
}

impl<'a> Ahead<'a> {
    pub(super) fn new(content: Option<&'a Content>) -> io::Result<Self> {
        let mut rest = Box::new(content.into_iter().flat_map(Content::records));
        Ok(Self { next: rest.next().transpose()?, rest })
    }

    /// The next record, if its hash passes the test.
    pub(super) fn take_if(&mut self, test: impl Fn(Digest) -> bool) -> io::Result<Option<Record>> {
        let taken = self.next.take_if(|next| test(next.hash));
        if taken.is_some() {
            self.next = self.rest.next().transpose()?;
        }
        Ok(taken)
    }
}
