//! The bound on decryption failure, as arithmetic.

use quoth_rows::MAX_SPAN;
use rayon::prelude::*;

use super::operator::{MeanNoise, Polys, dot};
use crate::compact::KEPT_BITS;
use crate::keys::KeyedRounds;
use crate::plan::{Digits, rounds};
use crate::{DEGREE, PLAIN_MODULUS, PRIMES};

const N: f64 = DEGREE as f64;
const ERROR_VARIANCE: f64 = 10.5;
const SECRET_VARIANCE: f64 = 2.0 / 3.0;

/// What is set aside for the last modulus switch, in units of the last prime.
const SWITCH_ALLOWANCE: f64 = 256.0;

/// With seven rounds, the most that plaintexts with bounded coefficients can draw from the mean of
/// unsigned digits, as a share of what the plain operator norm allows. Shorter sides have room for
/// a larger share.
fn seven_round_share(side: usize) -> f64 {
    0.21 * (120.0 / side as f64).max(1.0)
}

/// The weights that give that share, by how many times 2 divides a coefficient's index.
const WEIGHTS: [f64; 8] = [1.0, 2.5, 9.4, 22.0, 32.0, 38.0, 0.42, 0.133];

/// The noise in one coefficient of a product between a selector and any column.
pub(super) struct Model {
    /// The deviation of the part that is linear in the errors.
    pub(super) linear: f64,
    /// The deviation of the part that is a product of errors or the secret with masks.
    pub(super) bilinear: f64,
    /// The most that roundings of `c0` can add.
    pub(super) bounded: f64,
}

impl Model {
    pub(super) fn new(side: usize, digits: Digits, keyed: KeyedRounds) -> Self {
        let [q0, q1, special] = PRIMES.map(|prime| prime as f64);
        let digit_scale = (q0 * q0 + q1 * q1) / (special * special);
        // The column's largest norm, times the 2 that each round stretches everything by.
        let gain =
            PLAIN_MODULUS as f64 / 2.0 * (N * side as f64).sqrt() * (1 << rounds(side)) as f64;
        let switch_variance = N * (ERROR_VARIANCE * digit_scale + SECRET_VARIANCE) / 12.0;
        let share = match (digits, rounds(side)) {
            (Digits::Centred, _) => 0.0,
            (Digits::Unsigned, 7) => seven_round_share(side),
            (Digits::Unsigned, _) => 1.0,
        };
        let mean_variance = share * digit_scale / 4.0 * all_ones_norm().powi(2);
        // For each step, its number of switches, and the squared share of the gain that they get.
        let steps = keyed.steps().map(|rounds| {
            let (inputs, radix) = ((1 << rounds.start) as f64, (1 << rounds.len()) as f64);
            (inputs * (radix - 1.0), running_sum_norm(radix - 1.0).powi(2) / radix / inputs.powi(2))
        });
        let (weight, rounding) =
            steps.fold((0.0, 0.0), |(weights, roundings), (switches, weight)| {
                (weights + weight, roundings + f64::sqrt(switches * weight))
            });
        Self {
            linear: gain * (ERROR_VARIANCE * (1.0 + mean_variance)).sqrt(),
            bilinear: gain * (switch_variance * weight).sqrt(),
            bounded: gain * (1.0 + rounding * N.sqrt()) / 2.0,
        }
    }

    /// The most noise that still decrypts, before the last modulus switch.
    pub(super) fn limit() -> f64 {
        PRIMES[0] as f64 * PRIMES[1] as f64 / PLAIN_MODULUS as f64 / 2.0
    }

    /// With the noise of the compact format's roundings: to the last prime, to a power of two, and
    /// back. Hoeffding's lemma lets the square of their range's half stand for their variance.
    pub(super) fn trimmed(self) -> Self {
        let [q0, q1, _] = PRIMES.map(|prime| prime as f64);
        let [c0, c1] = KEPT_BITS.map(|bits| q1 * (1.0 + 0.501 * q0 / f64::from(bits).exp2()));
        let bilinear = self.bilinear.hypot(c1 * (N * SECRET_VARIANCE).sqrt());
        Self { bilinear, bounded: self.bounded + c0, ..self }
    }

    /// Chernoff's bound on one coefficient, with some of the limit set aside. Any `c` in `(0, 1)`
    /// gives a valid one.
    fn tail(&self, set_aside: f64) -> f64 {
        let room = Self::limit() - self.bounded - set_aside;
        let tail = |c: f64| {
            let lambda = (2.0 * c).sqrt() / self.bilinear;
            (-lambda * room + (lambda * self.linear).powi(2) / (2.0 * (1.0 - c))).exp() / (1.0 - c)
        };
        2.0 * (1..10_000).map(|step| tail(f64::from(step) / 10_000.0)).fold(1.0, f64::min)
    }

    fn coefficient_failure(&self) -> f64 {
        let switch = (-SWITCH_ALLOWANCE.powi(2) / (2.0 * N * SECRET_VARIANCE / 4.0)).exp();
        self.tail((SWITCH_ALLOWANCE + 0.5) * PRIMES[1] as f64) + 2.0 * switch
    }
}

/// A row takes four outer decryptions and one inner one.
fn query_failure_log2(side: usize, digits: Digits, span: usize) -> f64 {
    let model = Model::new(side, digits, KeyedRounds::every(side));
    (5.0 * span as f64 * N * model.coefficient_failure()).log2()
}

/// The operator norm of the map from so many numbers to their running sums.
fn running_sum_norm(count: f64) -> f64 {
    0.5 / (std::f64::consts::PI / (4.0 * count + 2.0)).sin()
}

/// The largest magnitude of `1 + x + … + x^(N-1)` at a root of `x^N + 1`.
fn all_ones_norm() -> f64 {
    1.0 / (std::f64::consts::PI / (2.0 * N)).sin()
}

#[test]
fn every_permitted_side_fails_less_often_than_once_in_2_to_the_40() {
    for (digits, span) in [(Digits::Centred, MAX_SPAN), (Digits::Unsigned, 1)] {
        let bounds = (2..=digits.max_side()).map(|side| query_failure_log2(side, digits, span));
        let worst = bounds.fold(f64::MIN, f64::max);
        println!("{digits:?} digits, span {span}: at most 2^{worst:.1}");
        assert!(worst <= -40.0);
    }
}

/// A row takes three outer decryptions and one inner one, and each was trimmed.
#[test]
fn so_does_every_side_in_the_compact_format() {
    for keyed in [KeyedRounds::fewest, KeyedRounds::every] {
        let failure = |side| Model::new(side, Digits::Centred, keyed(side)).trimmed().tail(0.0);
        let worst = (2..=Digits::Centred.max_side()).map(failure).fold(0.0, f64::max);
        let [row, span] = [1, MAX_SPAN].map(|span| (4.0 * span as f64 * N * worst).log2());
        println!("compact: at most 2^{row:.1} for a row, and 2^{span:.1} for the longest span");
        assert!(span <= -40.0);
    }
}

#[test]
fn unsigned_digits_are_capped_where_the_bound_runs_out() {
    assert!(query_failure_log2(Digits::Unsigned.max_side() + 1, Digits::Unsigned, 1) > -40.0);
}

/// By Cauchy-Schwarz, a column `P` with coefficients in `[-1, 1]` has `|AᵀP|² ≤ λ Σ 1/w`, where `λ`
/// is the largest eigenvalue of `AᵀWA`. Power iteration finds `λ`.
#[test]
fn the_share_for_seven_rounds_holds_at_every_side() {
    let weights: Vec<f64> =
        (0..DEGREE).map(|i| WEIGHTS[i.trailing_zeros().min(7) as usize]).collect();
    let mean_reciprocal = weights.iter().map(|weight| weight.recip()).sum::<f64>() / N;
    let share = |side: usize| {
        let operator = MeanNoise::new(side);
        let (mut errors, mut eigenvalue) = (operator.resonant_errors(), 0.0);
        for _ in 0..40 {
            let mut noise = operator.apply(&errors);
            noise
                .iter_mut()
                .for_each(|poly| poly.iter_mut().zip(&weights).for_each(|(x, w)| *x *= w));
            let next: Polys = operator.transpose(noise);
            let norm = dot(&next, &next).sqrt();
            eigenvalue = norm / dot(&errors, &errors).sqrt();
            errors =
                next.into_iter().map(|poly| poly.into_iter().map(|x| x / norm).collect()).collect();
        }
        eigenvalue * mean_reciprocal / (all_ones_norm() * 128.0).powi(2)
    };
    (65..=Digits::Unsigned.max_side()).into_par_iter().for_each(|side| {
        // Power iteration comes from below, hence the margin.
        assert!(share(side) * 1.03 <= seven_round_share(side), "side {side}");
    });
}
