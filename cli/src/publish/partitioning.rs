//! What `publish` and `plan` say of partitions.

use std::io;

use quoth_merkle_commit::Manifest;
use serde::Serialize;

use crate::output;

/// A number of partitions, and what asking one of them shows the server.
#[derive(Clone, Copy, Serialize)]
pub struct Partitioning {
    partitions: u32,
    revealed_bits: u32,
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
