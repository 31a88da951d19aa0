//! What someone who has a set's rows, and can apply its OPRF, may read from them in the clear.

use std::io;

use quoth_apsi::tags;
use quoth_registry::SetPlan;
use quoth_sets::oprf::{Key, Output};
use quoth_sets::{Findings, Membership, Search};

use super::outputs::Evaluated;
use super::{SORT_BYTES, SetOutputs};
use crate::Content;
use crate::stored_rows::value_reader;

/// One version of a set, or one of its partitions, with its shards.
#[derive(Clone, Copy)]
pub(crate) struct Published<'a> {
    pub(crate) plan: &'a SetPlan,
    pub(crate) read: ReadShard<'a>,
}

/// Fills a buffer with a shard's bytes from an offset on.
type ReadShard<'a> = &'a dyn Fn(usize, u64, &mut [u8]) -> io::Result<()>;

/// What was found of some items, to be read in their order.
pub(super) enum Found<'a> {
    InBuckets(Findings<'a>),
    /// APSI's own layout is searched in memory.
    InRows(&'a tags::Plan, Vec<Vec<u8>>),
}

/// Takes some items' outputs, a batch at a time.
type Visit<'a> = &'a mut dyn FnMut(&[Output]) -> io::Result<()>;

impl<'a> Published<'a> {
    /// Gives `answer` each record's line and label, and the label that its item has in the rows.
    pub(crate) fn look_up(
        self,
        content: &Content,
        outputs: &SetOutputs,
        mut answer: impl FnMut(u64, &[u8], Option<&[u8]>) -> io::Result<()>,
    ) -> io::Result<()> {
        let evaluated = Evaluated { content, outputs };
        let mut found = self.search(|visit| evaluated.batches(|_, outputs| visit(outputs)))?;
        evaluated.batches(|records, outputs| {
            let mut labeled = records.iter().zip(found.labels(outputs)?);
            labeled.try_for_each(|(it, label)| answer(it.line, &it.value, label.as_deref()))
        })
    }

    /// The number of members in the whole set, even if this is a partition. Buckets show it only to
    /// the holder of the OPRF key. APSI's own layout shows it to anyone who has the padding's output.
    pub(crate) fn size(
        self,
        key: Option<&Key>,
        padding: Option<Output>,
    ) -> io::Result<Option<u64>> {
        Ok(match (self.plan, padding) {
            (SetPlan::Buckets(buckets, _), _) => key.map(|key| buckets.size(key)),
            (SetPlan::Tags(plan), Some(it)) => Some(plan.count_members(&self.all_rows()?, &it)),
            (SetPlan::Tags(_), None) => None,
        })
    }

    /// Looks for the items whose outputs `scan` passes on.
    pub(super) fn search(
        self,
        scan: impl FnOnce(Visit) -> io::Result<()>,
    ) -> io::Result<Found<'a>> {
        match self.plan {
            SetPlan::Tags(plan) => Ok(Found::InRows(plan, self.all_rows()?)),
            SetPlan::Buckets(buckets, engine) => {
                let mut search = Search::new(buckets, SORT_BYTES);
                scan(&mut |outputs| search.add(outputs))?;
                let mut value_of = value_reader(engine.table(), self.read);
                let bucket =
                    |number: u64| value_of(&number.to_be_bytes()).map(Option::unwrap_or_default);
                search.run(bucket).map(Found::InBuckets)
            }
        }
    }

    fn all_rows(self) -> io::Result<Vec<Vec<u8>>> {
        let (row_bytes, (_, shards)) = (self.plan.cost().row_bytes, self.plan.scheme_and_shards());
        let read = |(number, rows): (usize, u64)| {
            let mut bytes = vec![0; rows as usize * row_bytes];
            (self.read)(number, 0, &mut bytes).map(|()| bytes)
        };
        shards.iter().map(|shard| shard.rows).enumerate().map(read).collect()
    }
}

impl Found<'_> {
    /// The labels of the next items, given their outputs again. An item that is absent has `None`,
    /// and a member of a set without labels has an empty one.
    pub(super) fn labels(&mut self, outputs: &[Output]) -> io::Result<Vec<Option<Vec<u8>>>> {
        match self {
            Self::InBuckets(findings) => findings.labels(outputs),
            Self::InRows(plan, shards) => {
                let label = |output| match plan.find_in_rows(shards, &plan.member(output)) {
                    Membership::Found(label) => Some(label.unwrap_or_default()),
                    _ => None,
                };
                Ok(outputs.iter().map(label).collect())
            }
        }
    }
}
