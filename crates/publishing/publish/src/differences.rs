//! Finds the records in which a file and a published version disagree, one partition at a time.

use std::io;

use quoth_merkle_commit::Manifest;
use quoth_records::Normalization;
use quoth_rows::{RowPlan, Search};
use quoth_sets::oprf::Key;
use quoth_store::Store;

use crate::keyed::split_line;
use crate::places::Lines;
use crate::set::Published;
use crate::stored_rows::{self, StoredRows};
use crate::{Content, Files, Places, Plan, PublishError, SetOutputs, SourceError};

/// The records in which a file and a published version disagree.
#[derive(serde::Serialize)]
pub struct Differences {
    /// The records that are only in the file.
    pub added: Places,
    /// The records that were published with another value.
    pub changed: Places,
    /// How many published records are not in the file. For a set, counting them takes its OPRF key.
    pub removed: Option<u64>,
}

impl Differences {
    pub(crate) fn none(files: &Files) -> Self {
        Self { added: Places::none(files), changed: Places::none(files), removed: Some(0) }
    }
}

impl Content {
    /// Looks each record up in a version's stored rows. A set needs its OPRF's outputs.
    pub(crate) fn differences(
        &self,
        published: &Manifest,
        store: &Store,
        outputs: Option<&SetOutputs>,
        oprf_key: Option<&Key>,
    ) -> Result<Differences, PublishError> {
        let partitioned = published.partitions.map(|it| self.partitioned(it.count)).transpose()?;
        let (mut added, mut changed, mut before) = (Lines::default(), Lines::default(), Some(0));
        stored_rows::for_each_table(published, store, |number, table| {
            let partition = partitioned.as_ref().zip(number).map(|(all, number)| all.get(number));
            let (records, rows) =
                (partition.as_ref().unwrap_or(self), StoredRows::fetch(store, table, number)?);
            let read = |shard, start, buffer: &mut [u8]| rows.read(shard, start, buffer);
            let judge = |line, own: &[u8], published: Option<&[u8]>| match published {
                None => added.add(line),
                Some(value) if value != own => changed.add(line),
                Some(_) => Ok(()),
            };
            match &Plan::from_manifest(table).map_err(SourceError::from)? {
                Plan::Lookup(plan) => {
                    records.look_up(plan.table(), read, judge)?;
                    before = before.map(|others| others + plan.table().records());
                }
                Plan::Set(plan) => {
                    let set = Published { plan, read: &read };
                    let outputs = outputs.ok_or(SourceError::OprfNotAsked)?;
                    set.look_up(records, outputs, judge)?;
                    // Every partition holds the size of the whole set.
                    before = set.size(oprf_key, outputs.padding)?;
                }
                Plan::Circuit(_) | Plan::Outside(_) => return Err(SourceError::NoRecords.into()),
            }
            Ok(())
        })?;
        let (added, changed) = (added.finish(&self.files)?, changed.finish(&self.files)?);
        let kept = self.count() - added.count();
        Ok(Differences { added, changed, removed: before.map(|it| it.saturating_sub(kept)) })
    }

    /// Gives `answer` each record's line and value, and the value that its key has in some rows.
    /// `read` fills a buffer with a shard's bytes from an offset on.
    fn look_up(
        &self,
        table: &RowPlan,
        read: impl Fn(usize, u64, &mut [u8]) -> io::Result<()>,
        mut answer: impl FnMut(u64, &[u8], Option<&[u8]>) -> io::Result<()>,
    ) -> io::Result<()> {
        if let Some(mut search) = Search::new(table) {
            self.scan(|hash, line, value| search.add(hash, &[&line.to_le_bytes(), value]))?;
            return search.run(read, |note, published| {
                let (line, value) = split_line(note);
                answer(line, value, published)
            });
        }
        let mut value_of = stored_rows::value_reader(table, read);
        self.scan(|_, number, value| {
            answer(number, value, value_of(&Normalization::index_key(number))?.as_deref())
        })
    }
}
