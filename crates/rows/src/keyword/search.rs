//! Looks up any number of keys in one pass over the rows.

use std::io;

use quoth_merkle_commit::Digest;
use quoth_spool::Sorter;

use super::{KEY_BYTES, PLACE_BYTES, Streams};
use crate::order::scale;
use crate::plan::{Layout, RowPlan};
use crate::stream::Stream;

/// Keys to look up, for someone who holds every shard in the clear.
pub struct Search<'a> {
    plan: &'a RowPlan,
    streams: Streams,
    sorter: Sorter<KEY_BYTES>,
}

impl<'a> Search<'a> {
    /// `None` unless the rows are in the keyword layout.
    pub fn new(plan: &'a RowPlan) -> Option<Self> {
        let Layout::Keyword { salt, .. } = plan.layout else { return None };
        let mut streams = Streams::new(salt, plan.tiling.map(|it| it.batch), plan.roots.len());
        // A single lookup reads only the first copy.
        streams.orders.truncate(1);
        Some(Self { plan, streams, sorter: Sorter::new() })
    }

    /// Adds the key that has this SHA-256. The parts of the `note` come back with its answer.
    pub fn add(&mut self, key: Digest, note: &[&[u8]]) -> io::Result<()> {
        self.streams.keys(key).try_for_each(|key| self.sorter.push(&key, note))
    }

    /// Gives `answer` each key's note, and the value that a lookup would find, in the order of the
    /// rows. `read` fills a buffer with a shard's bytes from an offset on.
    pub fn run(
        self,
        read: impl Fn(usize, u64, &mut [u8]) -> io::Result<()>,
        mut answer: impl FnMut(&[u8], Option<&[u8]>) -> io::Result<()>,
    ) -> io::Result<()> {
        let Self { plan, streams, sorter } = self;
        let (mut sorted, mut rows) = (sorter.finish(), vec![0; plan.span * plan.row_bytes]);
        let (mut fetched, mut records, mut last_found) = (None, Vec::new(), 0);
        while let Some((key, note)) = sorted.read()? {
            let (shard, position) = streams.locate(&key);
            let home = scale(position, plan.homes());
            if fetched.replace((shard, home)) != Some((shard, home)) {
                read(shard, (home * plan.row_bytes) as u64, &mut rows)?;
                records.clear();
                records.extend(Stream::new(&rows, plan.row_bytes).records());
                last_found = 0;
            }
            // Keys come in the order of the records, so the next one is seldom far from the last.
            let mut candidates = (last_found..records.len()).chain(0..last_found);
            let found = candidates.find(|&index| records[index].tag == key[PLACE_BYTES..]);
            last_found = found.unwrap_or(last_found);
            let stream = Stream::new(&rows, plan.row_bytes);
            answer(note, found.map(|index| stream.value(records[index])).as_deref())?;
        }
        Ok(())
    }
}
