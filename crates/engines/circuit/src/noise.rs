//! A bound on noise that holds for every secret, error, mask and input. It assumes no independence
//! and leaves no probability of failure. `docs/design/circuits.md` derives each rule.
//!
//! A ciphertext's noise is the `v` in `(t/Q)(c0 + c1 s + c2 s^2) = m + v + t a`, for an integer
//! polynomial `a`. It decrypts while every coefficient of `v` is below 1/2. Only sums, products and
//! quotients of doubles are used, so every machine reaches the same verdict.

use crate::settings::Settings;
use crate::stage::{Constant, Operation, Step, Wire};

/// An error is 21 coin flips minus 21 more, here and in SEAL.
const LARGEST_ERROR: f64 = 21.0;

/// Half of what decrypts, which is far more than the doubles here and in decryption round away.
pub(crate) const LIMIT: f64 = 0.25;

/// The parameters, as the bound needs them.
pub(crate) struct Noise {
    n: f64,
    modulus: u64,
    fresh_primes: Vec<f64>,
    special: f64,
}

impl Noise {
    pub(crate) fn new(settings: &Settings, modulus: u64) -> Self {
        let mut fresh_primes: Vec<f64> =
            settings.primes.iter().map(|&prime| prime as f64).collect();
        let special = fresh_primes.pop().expect("settings have primes");
        Self { n: settings.degree as f64, modulus, fresh_primes, special }
    }

    /// Under a public key, which is the noisier way that SEAL encrypts.
    pub(crate) fn fresh(&self) -> f64 {
        let masked = LARGEST_ERROR * (2.0 * self.n + 1.0) / self.special;
        self.unit(&self.fresh_primes) * (masked + self.rounding(false) + 0.5)
    }

    /// The noise of a step's `result`, which is infinite if that has no prime left.
    pub(crate) fn after(&self, step: &Step, wires: &[Wire], result: &Wire) -> f64 {
        let Some(limbs @ 1..) = self.fresh_primes.len().checked_sub(result.switches) else {
            return f64::INFINITY;
        };
        let (n, t, primes) = (self.n, self.modulus as f64, &self.fresh_primes[..limbs]);
        let (own, unit) = (wires[step.operand].noise, self.unit(primes));
        let rounding = self.rounding(result.is_product);
        // A coefficient of `(t/Q)(c0 + c1 s)` is at most `t (1 + N)/2`. That and the roundings have
        // room here for near ties that went the wrong way.
        let product =
            |a: f64, b: f64| n * (t * (n + 2.0) / 2.0 * (a + b) + a * b) + 2.0 * unit * rounding;
        match step.operation {
            Operation::Add(other) | Operation::Subtract(other) => own + wires[other].noise,
            Operation::Multiply(other) => product(own, wires[other].noise),
            Operation::Square => product(own, own),
            Operation::AddPlain(_) | Operation::SubtractPlain(_) => own + unit / 2.0,
            Operation::MultiplyPlain(constant) => own * self.size(constant),
            Operation::Negate => own,
            Operation::Relinearise | Operation::Rotate(_) => {
                own + unit
                    * (LARGEST_ERROR * n * primes.iter().sum::<f64>() / self.special + rounding)
            }
            Operation::SwitchModulus => own + unit * rounding,
        }
    }

    fn unit(&self, primes: &[f64]) -> f64 {
        self.modulus as f64 / primes.iter().product::<f64>()
    }

    /// What `r0 + r1 s`, and `r2 s^2` in a product, come to for roundings of up to 1/2.
    fn rounding(&self, is_product: bool) -> f64 {
        (1.0 + self.n + if is_product { self.n * self.n } else { 0.0 }) / 2.0
    }

    /// The most that a plaintext's coefficients can sum to in magnitude.
    fn size(&self, constant: Constant) -> f64 {
        match constant {
            Constant::Number { magnitude, .. } => magnitude.max(1) as f64,
            Constant::Vector { .. } => self.n * (self.modulus / 2) as f64,
        }
    }
}
