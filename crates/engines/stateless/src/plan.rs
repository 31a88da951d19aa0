//! The checked reading of a manifest, which publisher, enclave and client share, and its costs.

use quoth_merkle_commit::{Digest, Manifest};
use quoth_sealpir::{Layout, PlanError, RowPlan};
use serde::{Deserialize, Serialize};

use crate::packer::WEIGHTS_BYTES;
use crate::{
    BLOCK_BYTES, C1_BYTES, C2_BYTES, DEGREE, FORMAT, PACKING_KEYS_BYTES, PROFILE, QUERY_BITS,
    SCHEME,
};

/// With more, the worst data would leave too little room for the packing's noise.
pub(crate) const MAX_ROWS: usize = 1 << 15;
/// A keyword row counts its bytes in a u16.
pub(crate) const MAX_BLOCKS: usize = 16;
/// The most selections in a call, and so in a query. They are at most 18 MB.
pub(crate) const MAX_SELECTIONS: usize = 64;

/// The enclave itself, and `ipir-sp`'s preprocessing of one block.
const WORKING_MEMORY_BYTES: u64 = 352 << 20;

/// On one core of the machine in `docs/design/performance.md`.
const BYTES_SCANNED_A_SECOND: f64 = 15e9;

/// The shape of a dataset, known to use the pinned profile and a seed that nobody chose.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub(crate) table: RowPlan,
    pub(crate) blocks: usize,
}

/// A manifest's `parameters`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    format: u8,
    profile: String,
    seed: Digest,
    blocks: usize,
    span: usize,
    layout: Layout,
}

impl Plan {
    /// Reads and checks a manifest.
    pub fn from_manifest(manifest: &Manifest) -> Result<Self, PlanError> {
        let malformed = |reason: String| Err(PlanError::Malformed(reason));
        if manifest.scheme.as_str() != SCHEME {
            return malformed(format!("they are for {}, not {SCHEME}", manifest.scheme));
        }
        if let Some(format) = manifest.parameters.get("format").filter(|&it| it != FORMAT) {
            return malformed(format!("this release does not know their format, {format}"));
        }
        let Stored { profile, seed, blocks, span, layout, .. } =
            Stored::deserialize(&manifest.parameters)
                .map_err(|error| PlanError::Malformed(error.to_string()))?;
        if profile != PROFILE.id() {
            return Err(PlanError::UnsafeParameters);
        }
        let plan = Self { table: RowPlan::new(manifest, layout, span)?, blocks };
        let table = &plan.table;
        if table.rows() > MAX_ROWS {
            return Err(PlanError::SideTooLong { side: table.rows(), limit: MAX_ROWS });
        }
        let entry_bytes = table.row_bytes().saturating_add(table.longest_path_bytes());
        if blocks > MAX_BLOCKS || entry_bytes > plan.line_bytes() {
            return Err(PlanError::OutsidePlaintextSpace);
        }
        match (span <= MAX_SELECTIONS, seed == plan.seed()) {
            (false, _) => Err(PlanError::Inconsistent("span")),
            (_, false) => Err(PlanError::Inconsistent("seed")),
            _ => Ok(plan),
        }
    }

    /// What goes in the manifest's `parameters`.
    pub fn to_parameters(&self) -> serde_json::Value {
        let stored = Stored {
            format: FORMAT,
            profile: PROFILE.id().to_owned(),
            seed: self.seed(),
            blocks: self.blocks,
            span: self.table.span(),
            layout: self.table.layout(),
        };
        serde_json::to_value(stored).expect("the parameters have only string keys")
    }

    /// Where records lie, and what commits to them.
    pub fn table(&self) -> &RowPlan {
        &self.table
    }

    /// The number of 4 KiB blocks in a line.
    pub fn blocks(&self) -> usize {
        self.blocks
    }

    /// What every query's masks are expanded from. It is a hash of the roots, so a publisher can
    /// pick neither a seed, nor data to suit one.
    pub fn seed(&self) -> Digest {
        Digest::tagged("stateless-seed", &[&Digest::of_parts(self.table.roots().iter().copied()).0])
    }

    /// The size of one query, with its keys.
    pub fn query_bytes(&self) -> usize {
        1 + self.table.span() * self.selection_bytes()
    }

    /// The size of its reply, with `c1`.
    pub fn reply_bytes(&self) -> usize {
        1 + self.blocks * (C1_BYTES + self.table.span() * C2_BYTES)
    }

    /// The most queries that one call may hold.
    pub fn queries_per_call(&self) -> usize {
        MAX_SELECTIONS / self.table.span()
    }

    /// About the most memory that one shard's enclave takes, which is while it loads.
    pub fn memory_bytes(&self) -> u64 {
        let rows = self.table.rows() as u64 * self.table.row_bytes() as u64;
        rows + scanned_bytes(self.table.rows(), self.blocks) + WORKING_MEMORY_BYTES
    }

    /// A rough figure for one shard's time to answer a query that comes alone, on one core.
    pub fn estimated_seconds(&self) -> f64 {
        // Further selections share the pass, at about half the price.
        let passes = (1 + self.table.span()) as f64 / 2.0;
        passes * scanned_bytes(self.table.rows(), self.blocks) as f64 / BYTES_SCANNED_A_SECOND
    }

    /// The rows, and then lines of zeros up to a whole number of polynomials.
    pub(crate) fn lines(&self) -> usize {
        self.table.rows().next_multiple_of(DEGREE)
    }

    pub(crate) fn line_bytes(&self) -> usize {
        self.blocks * BLOCK_BYTES
    }

    pub(crate) fn selection_bytes(&self) -> usize {
        PACKING_KEYS_BYTES + self.lines() * QUERY_BITS / 8
    }
}

/// What one selection is multiplied by: the lines, and each block's packing weights.
pub(crate) fn scanned_bytes(rows: usize, blocks: usize) -> u64 {
    blocks as u64 * (rows.next_multiple_of(DEGREE) * BLOCK_BYTES + WEIGHTS_BYTES) as u64
}
