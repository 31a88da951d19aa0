//! An estimate of the noise in a reply. `docs/design/sets.md` explains the model and its limits.
//!
//! Sizes are standard deviations of one coefficient, as fractions of the modulus.

use std::collections::BTreeMap;

use crate::tags::Settings;
use crate::tags::powers::{Step, high_powers};

const ERROR_VARIANCE: f64 = 10.5;
const SECRET_VARIANCE: f64 = 2.0 / 3.0;

/// The variance of a rounding.
const UNIFORM: f64 = 1.0 / 12.0;

#[derive(Clone, Copy)]
pub(crate) struct Noise {
    pub(crate) size: f64,
    /// The products behind it. Each has multiplied it by the secret.
    depth: usize,
}

/// How many bits are to spare when a query's replies fail to decrypt with probability `2^-40`.
pub(crate) fn budget(settings: &Settings, rounds: &[Vec<Step>], shards: usize) -> f64 {
    let (n, t) = (settings.degree as f64, settings.plain_modulus as f64);
    // A product's tails are heavier than a Gaussian's. Each level is given one more bit for that.
    let Noise { size, depth } = evaluated(settings, rounds);
    let [c0_step, c1_step] = settings.reply_bits().map(|bits| (-f64::from(bits)).exp2());
    let switching = masked(n) * c1_step.hypot(2.0 / settings.primes[0] as f64);
    let total = switching.hypot(size * (depth as f64).exp2());
    let coefficients = (settings.reply_ciphertexts() * shards) as f64 * n;
    let deviations = (2.0 * (coefficients * 41f64.exp2()).ln()).sqrt();
    -(2.0 * t * (deviations * total + c0_step / 2.0)).log2()
}

/// The noise of a polynomial's value before it is rounded, if every plaintext is as large as can be.
pub(crate) fn evaluated(settings: &Settings, rounds: &[Vec<Step>]) -> Noise {
    let (n, t) = (settings.degree as f64, settings.plain_modulus as f64);
    let fresh: Vec<f64> = settings.fresh_primes().iter().map(|&prime| prime as f64).collect();
    let (q, special) = (fresh.iter().product::<f64>(), settings.primes[settings.primes.len() - 1]);

    let digits: f64 = fresh.iter().map(|prime| (prime / special as f64).powi(2)).sum();
    let scaling = 2.0 * (n * SECRET_VARIANCE).powi(2) + 2.0 * (1.0 + n * SECRET_VARIANCE);
    let relinearising = (UNIFORM * (scaling + digits * ERROR_VARIANCE * n)).sqrt() / q;
    // The k-th power of the secret has k! times the variance of k independent secrets.
    let times_mask = |x: Noise| x.size * t * n.sqrt() * masked(n) * (x.depth as f64 + 1.0).sqrt();
    let product = |a: Noise, b: Noise, is_square: bool| {
        let [left, right] = [a, b].map(times_mask);
        let size = if is_square { left + right } else { left.hypot(right) };
        Noise { size: size.hypot(relinearising), depth: a.depth.max(b.depth) + 1 }
    };
    let sum =
        |a: Noise, b: Noise| Noise { size: a.size.hypot(b.size), depth: a.depth.max(b.depth) };

    let encrypted = Noise { size: (ERROR_VARIANCE + UNIFORM).sqrt() / q, depth: 0 };
    let mut powers: BTreeMap<usize, Noise> =
        settings.source_powers.iter().map(|&power| (power, encrypted)).collect();
    for &Step { power, left, right } in rounds.iter().flatten() {
        powers.insert(power, product(powers[&left], powers[&right], left == right));
    }
    let constant = Noise { size: 0.5 / q, depth: 0 };
    let low = (1..=settings.low_degree).map(|power| powers[&power]).fold(constant, sum);
    let block = Noise { size: low.size * t / 2.0 * n.sqrt(), ..low };
    let highs = high_powers(settings.low_degree, settings.bundle_size);
    highs.map(|power| product(block, powers[&power], false)).fold(block, sum)
}

/// The size of `r0 + r1 s` for roundings `r`.
fn masked(n: f64) -> f64 {
    (UNIFORM * (1.0 + n * SECRET_VARIANCE)).sqrt()
}
