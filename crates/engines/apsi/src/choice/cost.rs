//! A rough model of a query's cost, on one core of the machine in `docs/design/performance.md`.

use crate::Settings;

/// What a byte on the network is worth in the server's time: 200 Mbit/s.
const NANOSECONDS_PER_BYTE: f64 = 40.0;

/// Past a gibibyte, an enclave's memory is worth some time too.
const CHEAP_MEMORY_BYTES: f64 = (1u64 << 30) as f64;
const NANOSECONDS_PER_EXCESS_BYTE: f64 = 0.5;

/// An NTT and the work that usually goes with it, for each slot.
const NANOSECONDS_PER_TRANSFORMED_SLOT: f64 = 3.0;

const NANOSECONDS_PER_OPRF_ITEM: f64 = 55_000.0;

impl Settings {
    /// A server's time for a full batch: the OPRF, and one shard's evaluation.
    pub fn estimated_seconds(&self) -> f64 {
        (self.evaluation_nanoseconds() + self.batch as f64 * NANOSECONDS_PER_OPRF_ITEM) / 1e9
    }

    /// What the choice of settings minimises: evaluation, with traffic and memory counted as time too.
    pub(super) fn price(&self) -> f64 {
        let reply = self.degree as f64 * f64::from(self.reply_bits().iter().sum::<u32>()) / 8.0;
        let bytes = (self.keys_bytes() + self.query_bytes()) as f64 + self.replies() * reply;
        let memory = self.replies() * (self.bundle_size + 1) as f64 * self.plaintext_bytes() as f64;
        let excess = (memory - CHEAP_MEMORY_BYTES).max(0.0);
        self.evaluation_nanoseconds()
            + bytes * NANOSECONDS_PER_BYTE
            + excess * NANOSECONDS_PER_EXCESS_BYTE
    }

    fn evaluation_nanoseconds(&self) -> f64 {
        let (limbs, slots) = (self.fresh_primes().len() as f64, self.degree as f64);
        let transform = NANOSECONDS_PER_TRANSFORMED_SLOT * slots;
        let factor = (6.0 * limbs + 4.0) * transform;
        let product = (limbs * limbs + 12.0 * limbs + 8.0) * transform;
        let (sources, highs) = (self.source_powers.len() as f64, self.high_count() as f64);
        let made = self.power_count() as f64 - sources;
        let strip = sources * 5.0 * limbs * transform
            + made * product
            + (highs + made.min(sources)) * factor;
        let blocks = if highs > 0.0 { highs * factor + product } else { 0.0 };
        let reply =
            (self.bundle_size as f64 + 1.0) * limbs * slots + blocks + 4.0 * limbs * transform;
        self.strips() as f64 * strip + self.replies() * reply
    }

    /// In floating point, since settings are ranked before their sizes are checked.
    fn replies(&self) -> f64 {
        self.strips() as f64 * self.bundles as f64 * self.layers() as f64
    }
}
