//! What `quoth publish` and `quoth plan` say of partitions.

use std::io;

use bytesize::ByteSize;
use quoth_merkle_commit::Manifest;
use quoth_publish::Cost;
use serde::Serialize;

use crate::output;

/// A number of partitions, and what asking one of them shows the server.
#[derive(Clone, Copy, Serialize)]
pub struct Partitioning {
    partitions: u32,
    revealed_bits: u32,
}

/// What one query would cost with some number of partitions, in all the shards that it goes to.
#[derive(Serialize)]
pub struct Estimate {
    #[serde(flatten)]
    partitioning: Partitioning,
    shards: usize,
    seconds: f64,
    query_bytes: usize,
    reply_bytes: usize,
    total_memory_bytes: u64,
}

impl Partitioning {
    pub fn new(partitions: u32) -> Self {
        Self { partitions, revealed_bits: partitions.ilog2() }
    }

    pub fn of(manifest: &Manifest) -> Self {
        Self::new(manifest.partitions.map_or(1, |partitions| partitions.count))
    }

    /// Comes before the cost of one partition. Nothing is printed if there are none.
    pub fn print(self) -> io::Result<()> {
        let Self { partitions, revealed_bits: bits @ 1.. } = self else { return Ok(()) };
        let noun = if bits == 1 { "bit" } else { "bits" };
        output::print(&format!(
            "partitions: {partitions}; the server learns {bits} {noun} of each key's hash, so clients must set max_revealed_bits to {bits} or more\nin the largest partition:"
        ))
    }
}

impl Estimate {
    /// Takes the cost of one of the partitions.
    pub fn new((partitions, cost): (u32, Cost)) -> Self {
        let Cost { shards, seconds, query_bytes, reply_bytes, .. } = cost;
        Self {
            partitioning: Partitioning::new(partitions),
            shards,
            seconds: shards as f64 * seconds,
            query_bytes: shards * query_bytes,
            reply_bytes: shards * reply_bytes,
            total_memory_bytes: shards as u64 * cost.memory_for(partitions),
        }
    }
}

/// Nothing is printed if the dataset leaves no choice.
pub fn print_trade(estimates: &[Estimate]) -> io::Result<()> {
    if estimates.len() < 2 {
        return Ok(());
    }
    let line =
        |cells: [String; 7]| output::print(&cells.map(|cell| format!("{cell:>11}")).concat());
    output::print(
        "\nestimates for one query with each --partitions, and the bits of a key's hash that it reveals:",
    )?;
    line(["partitions", "bits", "shards", "one core", "up", "down", "memory"].map(String::from))?;
    estimates.iter().try_for_each(|it| {
        line([
            it.partitioning.partitions.to_string(),
            it.partitioning.revealed_bits.to_string(),
            it.shards.to_string(),
            format!("{:.0} ms", (it.seconds * 1000.0).ceil()),
            ByteSize(it.query_bytes as u64).to_string(),
            ByteSize(it.reply_bytes as u64).to_string(),
            ByteSize(it.total_memory_bytes).to_string(),
        ])
    })
}
