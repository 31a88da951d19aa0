//! The sizes of a plan's messages, and estimates of its time and memory.

use quoth_lattice::seal;
use quoth_scheme::{Cost, Sizes};

use crate::{DEGREE, Database, PRIMES, Plan};

/// A plaintext in the enclave: 36 bits for each coefficient modulo each of two primes.
const PLAINTEXT_MEMORY_BYTES: u64 = DEGREE as u64 * 9;

/// Two polynomials at two primes.
const CIPHERTEXT_MEMORY_BYTES: u64 = DEGREE as u64 * 32;

/// The enclave itself, and the ciphertexts of one query.
const WORKING_MEMORY_BYTES: u64 = 96 << 20;

/// SEAL's fields, and a count for every Galois element.
const KEYS_OVERHEAD_BYTES: usize = 56 + 8 * DEGREE;

/// Rough figures for one core with AVX2.
const SECONDS_PER_PLAINTEXT: f64 = 3e-6;
const SECONDS_PER_LINE: f64 = 270e-6;

impl quoth_scheme::Plan for Plan {
    fn sizes(&self) -> Sizes {
        let queries_per_call = self.queries_per_call();
        Sizes { query_bytes: self.query_bytes(), reply_bytes: self.reply_bytes(), queries_per_call }
    }

    /// The cost is that of a whole batch, if the dataset takes them. Microsoft's layout is priced in SEAL's
    /// format, which its clients use.
    fn cost(&self) -> Cost {
        let [keys_bytes, query_bytes, reply_bytes] = match self.table.has_paths() {
            true => {
                [self.compact_keys_bytes(), self.compact_query_bytes(), self.compact_reply_bytes()]
            }
            false => [self.keys_bytes(), self.query_bytes(), self.reply_bytes()],
        };
        let queries = self.buckets().max(1);
        Cost {
            shards: self.table.roots().len(),
            rows: self.table.rows() as u64,
            row_bytes: self.table.row_bytes(),
            memory_bytes: self.memory_bytes(),
            held_bytes: self.held_bytes(),
            batch: self.batch().map_or(1, |batch| batch.keys()),
            keys_bytes,
            query_bytes: queries * query_bytes,
            reply_bytes: queries * reply_bytes,
            seconds: queries as f64 * self.seconds_for(self.batch().map(|_| 0)),
        }
    }

    fn to_parameters(&self) -> serde_json::Value {
        serde_json::to_value(self.stored()).expect("the parameters have only string keys")
    }
}

impl Plan {
    /// The size of the evaluation keys in SEAL's format.
    pub fn keys_bytes(&self) -> usize {
        let part = seal::seeded_bytes(DEGREE, PRIMES.len());
        KEYS_OVERHEAD_BYTES + self.expansion_rounds() * (PRIMES.len() - 1) * part
    }

    /// The size of one query in SEAL's format.
    pub fn query_bytes(&self) -> usize {
        self.sides.len() * seal::seeded_bytes(DEGREE, PRIMES.len() - 1)
    }

    /// A rough figure for one shard's time to answer one query on one core.
    pub(crate) fn seconds_for(&self, bucket: Option<usize>) -> f64 {
        let [lines, homes] = self.window(bucket).sides();
        let (lines, columns) = (lines as f64, (homes + self.table.span() - 1) as f64);
        lines * columns * SECONDS_PER_PLAINTEXT + (lines + columns) * SECONDS_PER_LINE
    }

    /// The queries of a pass hold their ciphertexts at once, in the room that the rows took while
    /// they loaded. A shard that has little such room is quick to read anyway.
    pub(crate) fn queries_per_pass(&self) -> usize {
        let room = self.table.rows() as u64 * self.table.row_bytes() as u64;
        let ciphertexts = self.sides[0].max(self.stride() + self.table.span() - 1) as u64;
        (room / (ciphertexts * CIPHERTEXT_MEMORY_BYTES)).clamp(1, Database::PASS.into()) as usize
    }

    /// An enclave takes the most while it loads, when it holds the rows and their plaintexts.
    fn memory_bytes(&self) -> u64 {
        let table = &self.table;
        self.held_bytes()
            + table.rows() as u64 * table.row_bytes() as u64
            + table.checking_bytes()
            + WORKING_MEMORY_BYTES
    }

    fn held_bytes(&self) -> u64 {
        let (table, lines) = (&self.table, self.sides[0].next_multiple_of(2));
        let plaintexts = lines * (self.stride() + table.span() - 1) * table.copies();
        plaintexts as u64 * PLAINTEXT_MEMORY_BYTES
    }
}
