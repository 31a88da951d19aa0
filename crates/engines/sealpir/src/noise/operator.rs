//! Query expansion as a linear map over the reals, from key errors to the noise that the mean of
//! unsigned digits puts in each selector.

use crate::DEGREE;
use crate::keys::galois_element;
use crate::plan::rounds;

/// One polynomial for each round's key, or for each selector.
pub(super) type Polys = Vec<Vec<f64>>;

pub(super) struct MeanNoise {
    side: usize,
    /// Each round's automorphism, and its shift.
    steps: Vec<[SignedPermutation; 2]>,
}

/// Where each coefficient goes under `x^i -> x^(factor * i + offset)`, and with which sign.
struct SignedPermutation(Vec<(usize, f64)>);

impl SignedPermutation {
    fn new(factor: usize, offset: usize) -> Self {
        let exponents = (0..DEGREE).map(|i| (factor * i + offset) % (2 * DEGREE));
        Self(exponents.map(|e| (e % DEGREE, if e < DEGREE { 1.0 } else { -1.0 })).collect())
    }

    fn apply(&self, poly: &[f64]) -> Vec<f64> {
        let mut moved = vec![0.0; DEGREE];
        self.0.iter().zip(poly).for_each(|(&(to, sign), x)| moved[to] = sign * x);
        moved
    }

    fn undo(&self, poly: &[f64]) -> Vec<f64> {
        self.0.iter().map(|&(to, sign)| sign * poly[to]).collect()
    }
}

impl MeanNoise {
    pub(super) fn new(side: usize) -> Self {
        let step = |round: usize| {
            [
                SignedPermutation::new(galois_element(round), 0),
                SignedPermutation::new(1, 2 * DEGREE - (1 << round)),
            ]
        };
        Self { side, steps: (0..rounds(side)).map(step).collect() }
    }

    /// Mirrors [`crate::expansion::expand`].
    pub(super) fn apply(&self, errors: &Polys) -> Polys {
        let mut nodes = vec![vec![0.0; DEGREE]];
        for ([rotate, shift], error) in self.steps.iter().zip(errors) {
            let injected = times_all_ones(error.iter());
            for node in 0..nodes.len() {
                let rotated = if nodes.len() < self.side {
                    let rotated = combine(&rotate.apply(&nodes[node]), 1.0, &injected);
                    nodes.push(shift.apply(&combine(&nodes[node], -1.0, &rotated)));
                    rotated
                } else {
                    nodes[node].clone()
                };
                nodes[node] = combine(&nodes[node], 1.0, &rotated);
            }
        }
        nodes
    }

    pub(super) fn transpose(&self, mut nodes: Polys) -> Polys {
        let mut errors = Vec::new();
        for (round, [rotate, shift]) in self.steps.iter().enumerate().rev() {
            let mut odd_nodes = nodes.split_off(1 << round).into_iter();
            let mut injected = vec![0.0; DEGREE];
            for node in &mut nodes {
                *node = match odd_nodes.next().map(|odd| shift.undo(&odd)) {
                    Some(odd) => {
                        let rotated = combine(node, -1.0, &odd);
                        injected = combine(&injected, 1.0, &rotated);
                        combine(&combine(node, 1.0, &odd), 1.0, &rotate.undo(&rotated))
                    }
                    None => combine(node, 1.0, node),
                };
            }
            errors.insert(0, times_all_ones(injected.iter().rev()).into_iter().rev().collect());
        }
        errors
    }

    /// Errors with weight on every round, at the frequency that the all-ones polynomial amplifies.
    pub(super) fn resonant_errors(&self) -> Polys {
        let wave = |phase: usize| {
            (0..DEGREE)
                .map(|i| (std::f64::consts::PI * i as f64 / DEGREE as f64 + phase as f64).cos())
                .collect()
        };
        (0..self.steps.len()).map(wave).collect()
    }
}

pub(super) fn dot(a: &Polys, b: &Polys) -> f64 {
    a.iter().flatten().zip(b.iter().flatten()).map(|(a, b)| a * b).sum()
}

fn combine(a: &[f64], factor: f64, b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + factor * b).collect()
}

/// The product with `1 + x + … + x^(N-1)` modulo `x^N + 1`.
fn times_all_ones<'a>(poly: impl Iterator<Item = &'a f64> + Clone) -> Vec<f64> {
    let total: f64 = poly.clone().sum();
    let running = poly.scan(0.0, |sum, x| {
        *sum += x;
        Some(*sum)
    });
    running.map(|sum| 2.0 * sum - total).collect()
}

#[test]
fn the_transpose_is_the_transpose() {
    use rand::{RngExt, SeedableRng, rngs::StdRng};
    let mut rng = StdRng::seed_from_u64(1);
    let mut random = |count| -> Polys {
        (0..count).map(|_| (0..DEGREE).map(|_| rng.random_range(-1.0..1.0)).collect()).collect()
    };
    let (operator, errors, plaintexts) = (MeanNoise::new(116), random(7), random(116));
    let forward = dot(&operator.apply(&errors), &plaintexts);
    assert!((dot(&errors, &operator.transpose(plaintexts)) / forward - 1.0).abs() < 1e-9);
}
