//! The numbers that shape a set, what follows from them, and the checks that they must pass.

use quoth_lattice::{Backend, BatchEncoder, ParameterError, Parameters, packed};
use serde::{Deserialize, Serialize};

use crate::member::{LABEL_OVERHEAD, MAX_HASHES, MAX_LABEL_BYTES, MAX_TAG_BITS};
use crate::powers::{self, Step};
use crate::{cuckoo, noise};

pub(crate) const MAX_BATCH: usize = 1 << 16;
pub(crate) const MAX_BUNDLE_SIZE: usize = 8192;
const MAX_POWERS: usize = 1024;
const MAX_QUERIES_PER_CALL: usize = 64;

/// Both leave room within the API's own limits.
const MAX_REQUEST_BYTES: usize = 31 << 20;
const MAX_REPLY_BYTES: usize = 48 << 20;

const MAX_MEMORY_BYTES: u64 = 16 << 30;

/// A ciphertext's slots are cut into bins, and the ciphertexts that hold one group of bins are a
/// *strip*. A bin's members are split into bundles. Each bundle answers with the slots of a tag,
/// which are zero for a member, and then of its label, in as many *layers* of ciphertexts as it takes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// BFV's `N`.
    pub degree: usize,
    /// The last is the special prime, unless it is the only one.
    pub primes: Vec<u64>,
    /// BFV's `t`.
    pub plain_modulus: u64,
    /// The most items in one query.
    pub batch: usize,
    /// How many bins a member has.
    pub hashes: usize,
    /// The size of the hash table.
    pub bins: usize,
    /// The slots of one bin. A client repeats its tag across them.
    pub bin_slots: usize,
    /// The slots of one tag.
    pub tag_slots: usize,
    /// The size of every sealed label, or 0 for a set without labels.
    pub label_bytes: usize,
    /// The bundles of one bin in one shard.
    pub bundles: usize,
    /// The entries of one bundle, and so the degree of its polynomials.
    pub bundle_size: usize,
    /// Paterson and Stockmeyer's `l`. At `bundle_size`, there are no high powers.
    pub low_degree: usize,
    /// The powers that the client encrypts, in ascending order.
    pub source_powers: Vec<usize>,
}

/// Why settings were refused.
#[derive(Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum SettingsError {
    #[error(transparent)]
    Encryption(#[from] ParameterError),
    #[error("the plaintext modulus is not a prime below 2^32 that is 1 modulo twice the degree")]
    NoSlots,
    #[error("the parameters' {0} is out of range")]
    OutOfRange(&'static str),
    #[error("the query's powers do not give all those that the polynomials need")]
    Powers,
    #[error(
        "a query of {batch} items has a false positive with probability 2^{log2:.1}, above 2^-40"
    )]
    FalsePositives { batch: usize, log2: f64 },
    #[error("the noise budget could run out: it is an estimated {missing_bits:.1} bits short")]
    Noise { missing_bits: f64 },
    #[error("{what} would take {} MiB, and the limit is {} MiB", bytes.div_ceil(1 << 20), limit >> 20)]
    TooLarge { what: &'static str, bytes: u64, limit: u64 },
}

/// What checked settings are evaluated with.
pub(crate) struct Engine {
    pub(crate) bfv: Parameters,
    pub(crate) encoder: BatchEncoder,
    pub(crate) rounds: Vec<Vec<Step>>,
}

impl Settings {
    /// The chance that some item of a full batch matches some bundle that does not hold it, as a
    /// power of 2. Each slot of a tag may match a different entry of the bundle.
    pub fn false_positive_log2(&self, shards: usize) -> f64 {
        let one_slot = (self.bundle_size as f64).log2() - f64::from(self.slot_bits());
        let trials = self.batch as f64 * self.bundles as f64 * shards as f64;
        trials.log2() + self.tag_slots as f64 * one_slot
    }

    /// The size of the evaluation keys.
    pub fn keys_bytes(&self) -> usize {
        let relin_key = packed::relin_key_bytes(self.degree, &self.primes);
        1 + if self.multiplies() { relin_key } else { 0 }
    }

    /// The size of one query.
    pub fn query_bytes(&self) -> usize {
        self.strips() * self.source_powers.len() * self.power_bytes()
    }

    /// The size of one shard's reply to it.
    pub fn reply_bytes(&self) -> usize {
        self.reply_ciphertexts() * packed::rounded_bytes(self.degree, self.reply_bits())
    }

    /// About the most memory that one shard's enclave takes. Loading needs the rows, and an eighth
    /// more than the polynomials; the rest is the program and the ciphertexts of one query.
    pub fn enclave_bytes(&self) -> u64 {
        let rows = self.bins as u64 * self.bundles as u64 * self.row_bytes() as u64;
        self.memory_bytes() / 8 * 9 + rows + (128 << 20)
    }

    /// The size of the polynomials that one shard's enclave holds.
    pub fn memory_bytes(&self) -> u64 {
        self.reply_ciphertexts() as u64
            * (self.bundle_size as u64 + 1)
            * self.plaintext_bytes() as u64
    }

    /// The most queries that one call may hold.
    pub fn queries_per_call(&self) -> usize {
        let by_request = MAX_REQUEST_BYTES.saturating_sub(self.keys_bytes()) / self.query_bytes();
        by_request.min(MAX_REPLY_BYTES / self.reply_bytes()).min(MAX_QUERIES_PER_CALL)
    }

    /// Whether a full batch leaves an item unresolved with probability below `2^-40`.
    pub fn has_room(&self) -> bool {
        self.batch == 1 || (self.hashes == MAX_HASHES && cuckoo::has_room(self.batch, self.bins))
    }

    /// Whether members have labels.
    pub fn is_labeled(&self) -> bool {
        self.label_bytes > 0
    }

    pub(crate) fn check(&self, shards: usize) -> Result<Engine, SettingsError> {
        let bfv = Parameters::new(self.degree, &self.primes, self.plain_modulus, Backend::Fastest)?;
        let encoder = BatchEncoder::new(&bfv).filter(|_| self.plain_modulus < 1 << 32);
        let encoder = encoder.ok_or(SettingsError::NoSlots)?;
        self.check_shape(shards)?;
        let needed = || powers::needed(self.low_degree, self.bundle_size);
        let is_needed = |&source: &usize| needed().any(|power| power == source);
        let sources = &self.source_powers;
        let rounds = (sources.is_sorted_by(|a, b| a < b) && sources.iter().all(is_needed))
            .then(|| powers::rounds(sources, self.low_degree, self.bundle_size))
            .flatten()
            .filter(|_| self.primes.len() > 1 || !self.multiplies())
            .ok_or(SettingsError::Powers)?;
        match noise::budget(self, &rounds, shards) {
            0.0.. => Ok(Engine { bfv, encoder, rounds }),
            budget => Err(SettingsError::Noise { missing_bits: -budget }),
        }
    }

    /// The checks that take no time, given valid encryption parameters.
    pub(crate) fn check_shape(&self, shards: usize) -> Result<(), SettingsError> {
        let within = |value: usize, range: std::ops::RangeInclusive<usize>, what| {
            range.contains(&value).then_some(()).ok_or(SettingsError::OutOfRange(what))
        };
        within(self.hashes, 1..=MAX_HASHES, "number of hash functions")?;
        within(self.bins, self.hashes..=1 << 20, "table size")?;
        within(self.batch, 1..=self.bins.min(MAX_BATCH), "batch")?;
        within(self.tag_slots, 1..=MAX_TAG_BITS / self.slot_bits() as usize, "tag size")?;
        within(self.bin_slots, self.tag_slots..=self.degree, "bin width")?;
        if self.is_labeled() {
            within(
                self.label_bytes,
                LABEL_OVERHEAD..=LABEL_OVERHEAD + MAX_LABEL_BYTES,
                "label size",
            )?;
        }
        within(self.bundle_size, 1..=MAX_BUNDLE_SIZE, "bundle size")?;
        within(self.bundles, 1..=1 << 20, "number of bundles")?;
        within(self.low_degree, 1..=self.bundle_size, "low degree")?;
        within(self.power_count(), 1..=MAX_POWERS, "number of powers")?;
        within(self.source_powers.len(), 1..=self.power_count(), "number of query powers")?;

        let log2 = self.false_positive_log2(shards);
        if log2 > -40.0 {
            return Err(SettingsError::FalsePositives { batch: self.batch, log2 });
        }
        let fits = |what, factors: &[usize], limit: u64| {
            let bytes = factors.iter().fold(1u64, |bytes, &n| bytes.saturating_mul(n as u64));
            (bytes <= limit).then_some(()).ok_or(SettingsError::TooLarge { what, bytes, limit })
        };
        let query = [self.strips(), self.source_powers.len(), self.power_bytes()];
        fits("a query", &query, MAX_REQUEST_BYTES.saturating_sub(self.keys_bytes()) as u64)?;
        let ciphertext = packed::rounded_bytes(self.degree, self.reply_bits());
        let reply = [self.strips(), self.bundles, self.layers(), ciphertext];
        fits("a shard's reply", &reply, MAX_REPLY_BYTES as u64)?;
        let polynomials = [self.reply_ciphertexts(), self.bundle_size + 1, self.plaintext_bytes()];
        fits("a shard's memory", &polynomials, MAX_MEMORY_BYTES)
    }

    /// Any value of this many bits lies in the plaintext space.
    pub(crate) fn slot_bits(&self) -> u32 {
        self.plain_modulus.ilog2()
    }

    pub(crate) fn tag_bytes(&self) -> usize {
        (self.tag_slots * self.slot_bits() as usize).div_ceil(8)
    }

    pub(crate) fn entry_bytes(&self) -> usize {
        self.tag_bytes() + self.label_bytes
    }

    /// The size of a row, which is one bundle of one bin.
    pub fn row_bytes(&self) -> usize {
        self.bundle_size * self.entry_bytes()
    }

    /// The slots of a tag and a label.
    pub(crate) fn answer_slots(&self) -> usize {
        self.tag_slots + (8 * self.label_bytes).div_ceil(self.slot_bits() as usize)
    }

    /// What a member puts in this slot of its bin.
    pub(crate) fn tag_slot(&self, tag: &[u8], slot: usize) -> u64 {
        packed::word(tag, self.slot_bits(), slot % self.tag_slots)
    }

    pub(crate) fn bins_per_strip(&self) -> usize {
        self.degree / self.bin_slots
    }

    pub(crate) fn strips(&self) -> usize {
        self.bins.div_ceil(self.bins_per_strip())
    }

    pub(crate) fn layers(&self) -> usize {
        self.answer_slots().div_ceil(self.bin_slots)
    }

    pub(crate) fn reply_ciphertexts(&self) -> usize {
        self.strips() * self.bundles * self.layers()
    }

    /// Rounding `c0` then takes at most a quarter of the room for noise, and `c1` about as much.
    pub(crate) fn reply_bits(&self) -> [u32; 2] {
        let bits = self.slot_bits() + 3;
        [bits, bits + 1 + self.degree.ilog2().div_ceil(2)]
    }

    pub(crate) fn fresh_primes(&self) -> &[u64] {
        &self.primes[..(self.primes.len() - 1).max(1)]
    }

    pub(crate) fn plaintext_bytes(&self) -> usize {
        8 * self.degree * self.fresh_primes().len()
    }

    pub(crate) fn power_bytes(&self) -> usize {
        packed::seeded_bytes(self.degree, self.fresh_primes())
    }

    pub(crate) fn high_count(&self) -> usize {
        self.bundle_size / (self.low_degree + 1)
    }

    pub(crate) fn power_count(&self) -> usize {
        self.low_degree + self.high_count()
    }

    pub(crate) fn multiplies(&self) -> bool {
        self.source_powers.len() < self.bundle_size || self.high_count() > 0
    }
}
