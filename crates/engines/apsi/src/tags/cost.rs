//! A rough model of a query's cost, on one core with AVX2.

use quoth_scheme::Cost;

use crate::messages::oprf_seconds;
use crate::tags::Settings;

/// An NTT and the work that usually goes with it, for each slot.
const NANOSECONDS_PER_TRANSFORMED_SLOT: f64 = 3.0;

impl Settings {
    /// What a set costs that has so many shards of this shape.
    pub fn cost(&self, shards: usize) -> Cost {
        Cost {
            shards,
            rows: (self.bins * self.bundles) as u64,
            row_bytes: self.row_bytes(),
            memory_bytes: self.enclave_bytes(),
            held_bytes: self.enclave_bytes(),
            batch: self.batch,
            keys_bytes: self.keys_bytes(),
            query_bytes: self.query_bytes(),
            reply_bytes: self.reply_bytes(),
            seconds: oprf_seconds(self.batch) + self.evaluation_nanoseconds() / 1e9,
        }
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
        self.strips() as f64 * strip + self.reply_ciphertexts() as f64 * reply
    }
}
