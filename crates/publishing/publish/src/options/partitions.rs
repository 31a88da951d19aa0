//! `--partitions`: which datasets can have them, and how large one may be.

use std::ops::RangeInclusive;

use bytesize::ByteSize;
use quoth_merkle_commit::Partitions;

use super::Options;
use crate::publish_error::{refuse, require};
use crate::{Content, Cost, PublishError, Share, Sizing};

const COMPARED: [u32; 7] = [1, 4, 16, 64, 256, 4096, Partitions::MAX];
/// The sizes of partition that are compared. A larger one would take long to pack.
const COMPARED_RECORDS: RangeInclusive<u64> = 1..=16_000_000;

const VALID: &str = "the number of partitions is a power of two, from 1 to 65536";

pub(super) fn parse(text: &str) -> Result<u32, &'static str> {
    text.parse().ok().filter(|&count| is_valid(count)).ok_or(VALID)
}

fn is_valid(count: u32) -> bool {
    count == 1 || Partitions::is_valid_count(count)
}

impl Options {
    /// How many partitions there are to be. One means that there are none.
    pub fn partitions(&self) -> u32 {
        self.partitions.unwrap_or(1)
    }

    /// The cost of one partition, for several numbers of them that could hold these records. The
    /// number that was chosen has the `chosen` cost.
    pub fn cost_by_partitions(&self, content: &Content, chosen: &Cost) -> Vec<(u32, Cost)> {
        let limit = Sizing::Memory { limit: self.memory(), fewest_shards: 1 };
        let sizing = self.shards.map_or(limit, Sizing::Shards);
        let is_compared = |&count: &u32| {
            count != self.partitions()
                && COMPARED_RECORDS.contains(&(content.count() / u64::from(count)))
        };
        let keyed = content.with_keys().ok();
        let cost = |count| {
            let content = if count == 1 { content } else { keyed.as_ref()? };
            Some((count, self.cost_in(&self.engine(), content, count, sizing).ok()?))
        };
        let others = COMPARED.into_iter().filter(is_compared).filter_map(cost);
        let mut costs: Vec<_> = others.chain([(self.partitions(), chosen.clone())]).collect();
        costs.sort_by_key(|&(count, _)| count);
        costs
    }

    /// The shards in each partition. Memory does not decide this, since all must have as many, and a
    /// worker sees only some.
    pub(crate) fn shards_per_partition(&self) -> usize {
        self.shards.or(self.inherited.fewest_shards).unwrap_or(1)
    }

    /// Refuses what cannot be partitioned, or shared among workers, before any file is read.
    pub(crate) fn check_partitions(&self, share: Option<Share>) -> Result<(), PublishError> {
        let count = self.partitions();
        require(is_valid(count), VALID)?;
        let workers = share.map_or(1, Share::workers);
        require(workers <= count, format!("{workers} workers need at least as many --partitions"))?;
        let obstacles = [
            (self.is_whole(), "a circuit, or an outside scheme's file, has no keys"),
            (self.layout.is_some(), "Microsoft's layout is one matrix"),
            (self.params.is_some(), "APSI's own layout, which --params gives, is one table"),
        ];
        match obstacles.into_iter().find(|&(applies, _)| applies && count > 1) {
            Some((_, why)) => {
                refuse(format!("{why}, so it cannot be partitioned; give --partitions 1"))
            }
            None => Ok(()),
        }
    }

    /// Refuses a partition that would not fit in an enclave, unless the shards were chosen by hand,
    /// for this version or for an earlier one.
    pub(crate) fn check_memory(&self, partition: &Cost) -> Result<(), PublishError> {
        require(
            self.partitions() == 1
                || self.shards.or(self.inherited.fewest_shards).is_some()
                || partition.memory_bytes <= self.memory(),
            format!(
                "one partition would take about {} in an enclave, which is over --memory; give more --partitions, or --shards",
                ByteSize(partition.memory_bytes)
            ),
        )
    }
}
