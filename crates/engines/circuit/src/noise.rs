//! A bound on noise that holds for every secret, error, mask and input. It assumes no independence
//! and leaves no probability of failure. `docs/publishers/circuits.md` derives each rule.
//!
//! A ciphertext's noise is the `v` in `(t/Q)(c0 + c1 s + c2 s^2) = m + v + t a`, for an integer
//! polynomial `a`. It decrypts while every coefficient of `v` is below 1/2. Only sums, products and
//! quotients of doubles are used, so every machine reaches the same verdict.

use crate::language::{Circuit, CircuitError, Constant, Operation, Wire, require};
use crate::settings::Settings;

/// An error is 21 coin flips minus 21 more, here and in SEAL.
const LARGEST_ERROR: f64 = 21.0;

/// Half of what decrypts, which is far more than the doubles here and in decryption round away.
const LIMIT: f64 = 0.25;

/// For each wire, a bound on the coefficients of its noise. Fails at the first that may not decrypt.
pub(crate) fn bounds(circuit: &Circuit, settings: &Settings) -> Result<Vec<f64>, CircuitError> {
    let (n, t) = (settings.degree as f64, circuit.modulus as f64);
    let primes: Vec<f64> = settings.primes.iter().map(|&prime| prime as f64).collect();
    let (special, fresh_primes) = primes.split_last().expect("settings have primes");
    // What `r0 + r1 s`, and `r2 s^2` in a product, come to for roundings of up to 1/2.
    let rounding = |wire: &Wire| (1.0 + n + if wire.is_product { n * n } else { 0.0 }) / 2.0;

    let mut bounds: Vec<f64> = Vec::new();
    for (index, wire) in circuit.wires.iter().enumerate() {
        let Wire { name, line, switches, .. } = wire;
        require!(
            *switches < fresh_primes.len(),
            *line,
            "too deep: {name} has no prime left to drop"
        );
        let primes = &fresh_primes[..fresh_primes.len() - switches];
        let unit = t / primes.iter().product::<f64>();
        let key_switch =
            unit * (LARGEST_ERROR * n * primes.iter().sum::<f64>() / special + rounding(wire));
        // A coefficient of `(t/Q)(c0 + c1 s)` is at most `t (1 + N)/2`. That and the roundings have
        // room here for near ties that went the wrong way.
        let product = |a: f64, b: f64| {
            n * (t * (n + 2.0) / 2.0 * (a + b) + a * b) + 2.0 * unit * rounding(wire)
        };

        let bound = match index.checked_sub(circuit.inputs.len()).map(|step| circuit.steps[step]) {
            // Under a public key, which is the noisier way that SEAL encrypts.
            None => unit * (LARGEST_ERROR * (2.0 * n + 1.0) / special + rounding(wire) + 0.5),
            Some(step) => {
                let own = bounds[step.operand];
                match step.operation {
                    Operation::Add(other) | Operation::Subtract(other) => own + bounds[other],
                    Operation::Multiply(other) => product(own, bounds[other]),
                    Operation::Square => product(own, own),
                    Operation::AddPlain(_) | Operation::SubtractPlain(_) => own + unit / 2.0,
                    Operation::MultiplyPlain(constant) => own * size(circuit, constant, n),
                    Operation::Negate => own,
                    Operation::Relinearise | Operation::Rotate(_) => own + key_switch,
                    Operation::SwitchModulus => own + unit * rounding(wire),
                }
            }
        };
        let decrypts = bound < LIMIT;
        require!(
            decrypts,
            *line,
            "too deep: at worst, the noise of {name} is {:.0} bits more than can be decrypted",
            (bound / LIMIT).log2().ceil().max(1.0)
        );
        bounds.push(bound);
    }
    Ok(bounds)
}

/// The most that a plaintext's coefficients can sum to in magnitude. A server's are taken to be as
/// large as the plaintext space allows, since clients do not see them.
fn size(circuit: &Circuit, constant: Constant, degree: f64) -> f64 {
    match constant {
        Constant::Literal(number) => number.abs().max(1) as f64,
        Constant::Plain(plain) => {
            let coefficients = if circuit.plains[plain].length.is_some() { degree } else { 1.0 };
            coefficients * circuit.largest_number() as f64
        }
    }
}
