//! The part of a deployment that one replica serves.

use std::ops::Range;

use quoth_merkle_commit::{Manifest, Name};

#[derive(clap::Args)]
pub struct Share {
    /// Serve this dataset only [default: all of the scheme]
    #[arg(long, value_name = "NAME")]
    pub dataset: Option<Name>,
    /// Serve this shard of it only.
    #[arg(long, requires = "dataset")]
    pub shard: Option<u32>,
    /// Serve only range I of N equal ranges of its partitions, counted from 0.
    #[arg(long, value_name = "I/N", requires = "dataset", value_parser = parse_range)]
    range: Option<(u32, u32)>,
    /// Memory for all the enclaves. A version that does not fit waits [default: no limit]
    #[arg(long, value_name = "MIB")]
    pub enclave_memory: Option<u32>,
}

impl Share {
    /// The partitions to hold. A dataset that has none counts as one, which every range holds.
    pub fn partitions_of(&self, manifest: &Manifest) -> Range<u32> {
        let (range, ranges) = self.range.unwrap_or((0, 1));
        manifest.partitions.map_or(0..1, |partitions| partitions.in_part(range, ranges))
    }
}

fn parse_range(text: &str) -> Result<(u32, u32), &'static str> {
    let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
    numbers
        .filter(|(range, ranges)| range < ranges)
        .ok_or("give a range as in 0/4, 1/4, 2/4 or 3/4")
}
