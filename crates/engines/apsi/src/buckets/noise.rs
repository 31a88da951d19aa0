//! A bound on failed decryption, for any rows. `docs/design/sets.md` derives it.
//!
//! Sizes are fractions of the modulus.

use std::f64::consts::LOG2_E;

use super::settings::{DEGREE, PRIME, Settings};

/// Each of these is sub-Gaussian with this variance.
const ERROR_VARIANCE: f64 = 10.5;
const ROUNDING_VARIANCE: f64 = 0.25;
const SECRET_VARIANCE: f64 = 2.0 / 3.0;

/// The chance that any coefficient of any shard's reply to one query is wrong, as a power of 2.
pub(super) fn failure_log2(settings: &Settings, shards: usize) -> f64 {
    // Rounding a reply, and restoring it, moves each coefficient by at most this much.
    let [c0_move, c1_move] =
        settings.reply_bits().map(|bits| (-f64::from(bits + 1)).exp2() + 1.0 / PRIME as f64);
    let variance = product_variance(settings) + SECRET_VARIANCE * DEGREE as f64 * c1_move.powi(2);
    let room = 0.5 / settings.plain_modulus as f64 - c0_move;
    let coefficients = settings.reply_ciphertexts() as f64 * (DEGREE * shards) as f64;
    (2.0 * coefficients).log2() - LOG2_E * room.powi(2) / (2.0 * variance)
}

/// The variance of the selectors' noise times the plaintexts, with each coefficient at its largest.
pub(super) fn product_variance(settings: &Settings) -> f64 {
    let largest = settings.plain_modulus as f64 / 2.0 / PRIME as f64;
    (ERROR_VARIANCE + ROUNDING_VARIANCE) * (settings.positions * DEGREE) as f64 * largest.powi(2)
}
