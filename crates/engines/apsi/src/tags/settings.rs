//! The numbers that shape a set, what follows from them, and the checks that they must pass.

use quoth_lattice::{Backend, BatchEncoder, Parameters, packed};
use quoth_scheme::Sizes;
use quoth_sets::{MAX_FALSE_POSITIVE_LOG2, label};
use serde::{Deserialize, Serialize};

use crate::SettingsError;
use crate::messages::{
    self, MAX_BATCH, MAX_MEMORY_BYTES, MAX_REPLY_BYTES, MAX_REQUEST_BYTES, fits, within,
};
use crate::tags::member::{MAX_HASHES, MAX_TAG_BITS, SEAL_BYTES};
use crate::tags::powers::{self, Step};
use crate::tags::{cuckoo, noise};

pub(crate) const MAX_BUNDLE_SIZE: usize = 8192;
const MAX_POWERS: usize = 1024;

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
        self.reply_ciphertexts() * messages::rounded_bytes(self.degree, self.plain_modulus)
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

    /// The limits on a call.
    pub fn sizes(&self) -> Sizes {
        messages::sizes(self.keys_bytes(), self.query_bytes(), self.reply_bytes())
    }

    /// Whether a full batch leaves an item unresolved with probability below `2^-40`.
    pub fn has_room(&self) -> bool {
        self.batch == 1 || (self.hashes == MAX_HASHES && cuckoo::has_room(self.batch, self.bins))
    }

    /// Whether members have labels.
    pub fn is_labeled(&self) -> bool {
        self.label_bytes > 0
    }

    /// The settings with the smallest bundles that hold the fullest bin, in at least this many.
    pub(crate) fn fitted(&self, load: usize, bundles: usize) -> Self {
        let bundles = bundles.max(load.div_ceil(self.bundle_size));
        let bundle_size = load.div_ceil(bundles).max(1);
        let mut settings = Self { bundles, bundle_size, ..self.clone() };
        settings.low_degree = settings.low_degree.min(bundle_size);
        settings.source_powers.retain(|&power| power <= bundle_size);
        settings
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
    fn check_shape(&self, shards: usize) -> Result<(), SettingsError> {
        within(self.hashes, 1..=MAX_HASHES, "number of hash functions")?;
        within(self.bins, self.hashes..=1 << 20, "table size")?;
        within(self.batch, 1..=self.bins.min(MAX_BATCH), "batch")?;
        within(self.tag_slots, 1..=MAX_TAG_BITS / self.slot_bits() as usize, "tag size")?;
        within(self.bin_slots, self.tag_slots..=self.degree, "bin width")?;
        if self.is_labeled() {
            let shortest = SEAL_BYTES + 1;
            within(self.label_bytes, shortest..=shortest + label::MAX_BYTES, "label size")?;
        }
        within(self.bundle_size, 1..=MAX_BUNDLE_SIZE, "bundle size")?;
        within(self.bundles, 1..=1 << 20, "number of bundles")?;
        within(self.low_degree, 1..=self.bundle_size, "low degree")?;
        within(self.power_count(), 1..=MAX_POWERS, "number of powers")?;
        within(self.source_powers.len(), 1..=self.power_count(), "number of query powers")?;

        let log2 = self.false_positive_log2(shards);
        if log2 > MAX_FALSE_POSITIVE_LOG2 {
            return Err(SettingsError::FalsePositives { batch: self.batch, log2 });
        }
        let query = [self.strips(), self.source_powers.len(), self.power_bytes()];
        fits("a query", &query, MAX_REQUEST_BYTES.saturating_sub(self.keys_bytes() as u64))?;
        let ciphertext = messages::rounded_bytes(self.degree, self.plain_modulus);
        let reply = [self.strips(), self.bundles, self.layers(), ciphertext];
        fits("a shard's reply", &reply, MAX_REPLY_BYTES)?;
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

    pub(crate) fn reply_bits(&self) -> [u32; 2] {
        messages::reply_bits(self.degree, self.plain_modulus)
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
