//! What a plan costs, for publishers who have not built it yet.

use quoth_lattice::seal;

use crate::{DEGREE, Layout, PRIMES, Plan};

/// A plaintext in the enclave: 36 bits for each coefficient modulo each of two primes.
const PLAINTEXT_MEMORY_BYTES: u64 = DEGREE as u64 * 9;

/// The enclave itself, and the ciphertexts of one query.
const WORKING_MEMORY_BYTES: u64 = 96 << 20;

/// SEAL's fields, and a count for every Galois element.
const KEYS_OVERHEAD_BYTES: usize = 56 + 8 * DEGREE;

/// On one core of the machine in `docs/design/performance.md`.
const SECONDS_PER_PLAINTEXT: f64 = 3e-6;
const SECONDS_PER_LINE: f64 = 270e-6;

impl Plan {
    /// The number of records.
    pub fn records(&self) -> u64 {
        let (Layout::Keyword { records, .. }
        | Layout::Index { records, .. }
        | Layout::Sealpir { records, .. }) = self.layout;
        records
    }

    /// About the most memory that one shard's enclave takes, which is while it loads.
    pub fn memory_bytes(&self) -> u64 {
        let plaintexts =
            (self.sides[0].next_multiple_of(2) * self.columns() * self.copies()) as u64;
        plaintexts * PLAINTEXT_MEMORY_BYTES
            + (self.rows * self.row_bytes) as u64
            + self.checking_bytes()
            + WORKING_MEMORY_BYTES
    }

    /// The size of the evaluation keys in SEAL's format.
    pub fn keys_bytes(&self) -> usize {
        let part = seal::seeded_bytes(DEGREE, PRIMES.len());
        KEYS_OVERHEAD_BYTES + self.expansion_rounds() * (PRIMES.len() - 1) * part
    }

    /// The size of one query in SEAL's format.
    pub fn query_bytes(&self) -> usize {
        self.sides.len() * seal::seeded_bytes(DEGREE, PRIMES.len() - 1)
    }

    /// A rough figure for one shard's time to answer it on one core.
    pub fn estimated_seconds(&self) -> f64 {
        self.seconds_for(None)
    }

    /// The same for a whole batch, or 0.
    pub fn estimated_batch_seconds(&self) -> f64 {
        self.buckets() as f64 * self.seconds_for(Some(0))
    }

    fn seconds_for(&self, bucket: Option<usize>) -> f64 {
        let [lines, homes] = self.window(bucket).sides();
        let (lines, columns) = (lines as f64, (homes + self.span - 1) as f64);
        lines * columns * SECONDS_PER_PLAINTEXT + (lines + columns) * SECONDS_PER_LINE
    }

    fn columns(&self) -> usize {
        self.stride() + self.span - 1
    }
}
