//! The numbers that shape a shard, what follows from them, and the checks that they must pass.

use quoth_lattice::packed;
use quoth_merkle_commit::{Digest, tree};
use quoth_scheme::{Cost, Sizes};
use serde::{Deserialize, Serialize};

use super::{FORMAT, noise};
use crate::SettingsError;
use crate::messages::{
    self, MAX_BATCH, MAX_MEMORY_BYTES, MAX_REPLY_BYTES, MAX_REQUEST_BYTES, fits, within,
};

/// BFV's `N`, and its one prime: the largest that the vectorised kernels take.
pub(super) const DEGREE: usize = 2048;
pub(super) const PRIME: u64 = 35_184_372_060_161;

/// A larger one holds more bits in a slot, and leaves room for the noise of fewer positions.
pub(super) const PLAIN_MODULI: [u64; 3] = [65_537, 40_961, 12_289];

/// The number of hash functions in cuckoo hashing.
pub(super) const CUCKOO_COPIES: usize = 3;

const PLAINTEXT_BYTES: usize = 6 * DEGREE;

/// Rough figures for one core with AVX2.
const SECONDS_PER_PLAINTEXT: f64 = 3e-6;
const SECONDS_PER_CIPHERTEXT: f64 = 60e-6;

/// A manifest's `parameters`. The slots of all the bins lie end to end, and each `N` of them are a
/// *strip*. A bin answers with an *entry*, in as many *layers* of ciphertexts as that takes: a row,
/// the lower part of its Merkle path, and zeros.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    pub(super) format: u8,
    /// BFV's `t`.
    pub plain_modulus: u64,
    /// The most rows that one query asks for.
    pub batch: usize,
    /// How many bins each row is in. Each copy of the rows has bins of its own.
    pub copies: usize,
    /// The bins of one copy.
    pub bins: usize,
    /// The rows of one bin.
    pub positions: usize,
    /// The slots of one bin.
    pub bin_slots: usize,
    /// The size of a row.
    pub row_bytes: usize,
    /// The levels of the Merkle tree that an entry holds. A reply has the next level whole.
    pub path_levels: usize,
}

impl Settings {
    /// The rows of one shard.
    pub fn rows(&self) -> usize {
        self.bins * self.positions
    }

    /// The limits on a call.
    pub fn sizes(&self) -> Sizes {
        messages::sizes(size_of_val(&FORMAT), self.query_bytes(), self.reply_bytes())
    }

    /// What a set costs that has so many shards of this shape.
    pub fn cost(&self, shards: usize) -> Cost {
        let plaintexts = self.selectors() as f64 * self.layers() as f64;
        let ciphertexts = (self.selectors() + self.reply_ciphertexts()) as f64;
        // Loading also holds the rows and their tree. Answering holds its messages a few times over.
        let loading = self.rows() as u64 * (self.row_bytes + 2 * size_of::<Digest>()) as u64;
        let answering = 4 * (self.query_bytes() + self.reply_bytes()) as u64;
        let held_bytes = plaintexts as u64 * PLAINTEXT_BYTES as u64;
        Cost {
            shards,
            rows: self.rows() as u64,
            row_bytes: self.row_bytes,
            memory_bytes: held_bytes + loading.max(answering) + (96 << 20),
            held_bytes,
            batch: self.batch,
            keys_bytes: size_of_val(&FORMAT),
            query_bytes: self.query_bytes(),
            reply_bytes: self.reply_bytes(),
            seconds: messages::oprf_seconds(self.batch)
                + plaintexts * SECONDS_PER_PLAINTEXT
                + ciphertexts * SECONDS_PER_CIPHERTEXT,
        }
    }

    /// The chance that any reply to one query decrypts wrongly is at most 2 to this power.
    pub fn failure_log2(&self, shards: usize) -> f64 {
        noise::failure_log2(self, shards)
    }

    /// Refuses settings that are too large, or too noisy, for so many shards. Each check keeps the
    /// sizes that later ones compute from overflowing, in 32 bits too.
    pub fn check(&self, shards: usize) -> Result<(), SettingsError> {
        if !PLAIN_MODULI.contains(&self.plain_modulus) {
            return Err(SettingsError::OutOfRange("plaintext modulus"));
        }
        within(self.batch, 1..=MAX_BATCH, "batch")?;
        within(self.copies, 1..=CUCKOO_COPIES, "number of copies")?;
        within(self.bins, 1..=MAX_BATCH, "table size")?;
        within(self.bin_slots, 1..=DEGREE, "bin width")?;
        within(self.positions, 1..=usize::MAX, "bin size")?;
        let query = [self.strips(), self.positions, selector_bytes()];
        fits("a query", &query, MAX_REQUEST_BYTES - size_of_val(&FORMAT) as u64)?;
        fits("a bucket", &[self.row_bytes], MAX_REPLY_BYTES)?;
        within(self.row_bytes, 1..=usize::MAX, "row size")?;
        within(self.path_levels, 0..=tree::depth(self.rows() as u64), "path length")?;
        let reply = [self.strips(), self.layers(), self.rounded_bytes()];
        fits("a shard's reply", &reply, MAX_REPLY_BYTES)?;
        fits("a shard's reply", &[self.reply_bytes()], MAX_REPLY_BYTES)?;
        let plaintexts = [self.selectors(), self.layers(), PLAINTEXT_BYTES];
        fits("a shard's memory", &plaintexts, MAX_MEMORY_BYTES)?;
        match self.failure_log2(shards) {
            ..=-40.0 => Ok(()),
            log2 => Err(SettingsError::NoiseBound { log2 }),
        }
    }

    pub(super) fn query_bytes(&self) -> usize {
        self.selectors() * selector_bytes()
    }

    pub(super) fn reply_bytes(&self) -> usize {
        self.reply_ciphertexts() * self.rounded_bytes() + self.top_nodes() * size_of::<Digest>()
    }

    /// The bins of all the copies.
    pub(super) fn all_bins(&self) -> usize {
        self.copies * self.bins
    }

    pub(super) fn strips(&self) -> usize {
        (self.all_bins() * self.bin_slots).div_ceil(DEGREE)
    }

    pub(super) fn layers(&self) -> usize {
        let entry_bytes = self.row_bytes + self.path_levels * size_of::<Digest>();
        (8 * entry_bytes).div_ceil(self.bin_slots * self.slot_bits() as usize)
    }

    /// Any value of this many bits lies in the plaintext space.
    pub(super) fn slot_bits(&self) -> u32 {
        self.plain_modulus.ilog2()
    }

    pub(super) fn reply_ciphertexts(&self) -> usize {
        self.strips() * self.layers()
    }

    pub(super) fn reply_bits(&self) -> [u32; 2] {
        messages::reply_bits(DEGREE, self.plain_modulus)
    }

    pub(super) fn rounded_bytes(&self) -> usize {
        messages::rounded_bytes(DEGREE, self.plain_modulus)
    }

    /// The width of the level of the Merkle tree that a reply has whole.
    pub(super) fn top_nodes(&self) -> usize {
        self.rows().div_ceil(1 << self.path_levels)
    }

    /// The size of the part of a row's path that its entry holds.
    pub(super) fn lower_path_bytes(&self, row: usize) -> usize {
        let whole = tree::path_length(row as u64, self.rows() as u64);
        let upper = tree::path_length((row >> self.path_levels) as u64, self.top_nodes() as u64);
        (whole - upper) * size_of::<Digest>()
    }

    /// One for each position of each strip.
    pub(super) fn selectors(&self) -> usize {
        self.strips() * self.positions
    }
}

pub(super) fn selector_bytes() -> usize {
    packed::seeded_bytes(DEGREE, &[PRIME])
}
