//! The checked reading of a manifest, which publisher, enclave and client share, and its costs.

use quoth_merkle_commit::{Digest, Manifest};
use quoth_rows::{Layout, RowPlan};
use quoth_scheme::{Cost, PlanError, Sizes};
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

/// The enclave itself, and the preprocessing of one block.
const WORKING_MEMORY_BYTES: u64 = 68 << 20;

/// Rough figures for one core with AVX2.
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

impl quoth_scheme::Plan for Plan {
    /// A query comes with its keys, and a reply with `c1`.
    fn sizes(&self) -> Sizes {
        let span = self.table.span();
        Sizes {
            query_bytes: 1 + span * self.selection_bytes(),
            reply_bytes: 1 + self.blocks * (C1_BYTES + span * C2_BYTES),
            queries_per_call: MAX_SELECTIONS / span,
        }
    }

    /// The cost is that of a query which shares its pass with no other.
    fn cost(&self) -> Cost {
        let (table, Sizes { query_bytes, reply_bytes, .. }) = (&self.table, self.sizes());
        let (rows, scanned) = (table.rows() as u64, scanned_bytes(table.rows(), self.blocks));
        // Further selections share the pass, at about half the price.
        let passes = (1 + table.span()) as f64 / 2.0;
        Cost {
            shards: table.roots().len(),
            rows,
            row_bytes: table.row_bytes(),
            // An enclave takes the most while it loads, when it also holds the rows.
            memory_bytes: rows * table.row_bytes() as u64 + scanned + WORKING_MEMORY_BYTES,
            held_bytes: scanned,
            batch: 1,
            keys_bytes: 0,
            query_bytes,
            reply_bytes,
            seconds: passes * scanned as f64 / BYTES_SCANNED_A_SECOND,
        }
    }

    fn to_parameters(&self) -> serde_json::Value {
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
}

impl Plan {
    pub(crate) fn read(manifest: &Manifest) -> Result<Self, PlanError> {
        let Stored { profile, seed, blocks, span, layout, .. } =
            quoth_scheme::parameters(manifest, SCHEME, &[FORMAT.into()])?;
        if profile != PROFILE.id() {
            return Err(PlanError::not_safe("the profile is not known to be safe"));
        }
        let plan = Self { table: RowPlan::new(manifest, layout, span)?, blocks };
        if plan.table.rows() > MAX_ROWS {
            return Err(PlanError::Unsafe(format!(
                "a shard has over {MAX_ROWS} rows, the most for which decryption is known to succeed"
            )));
        }
        if blocks > MAX_BLOCKS || plan.table.entry_bytes() > plan.line_bytes() {
            return Err(PlanError::OutsidePlaintextSpace);
        }
        match (span <= MAX_SELECTIONS, seed == plan.seed()) {
            (false, _) => Err(PlanError::Inconsistent("span")),
            (_, false) => Err(PlanError::Inconsistent("seed")),
            _ => Ok(plan),
        }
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
