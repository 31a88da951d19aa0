//! Sizes of messages, which are exact, and estimates of time and memory.

use quoth_lattice::seal::{MAX_GALOIS_KEYS, ciphertext_bytes, seeded_bytes};

use crate::language::{Circuit, CircuitError, Operation, Wire, require};
use crate::{Plan, Settings};

/// A mebibyte less than a server takes and gives.
const MAX_REQUEST_BYTES: usize = 31 << 20;
const MAX_REPLY_BYTES: usize = 63 << 20;

const MAX_QUERIES_PER_CALL: usize = 256;
/// An enclave answers one call at a time, so this is about the longest that one delays another.
const SECONDS_PER_CALL: f64 = 10.0;

/// An enclave evaluates no more queries at once than this, whatever its threads.
pub(crate) const PARALLEL_QUERIES: usize = 4;

/// The program itself, and a call's messages as they arrive, as they are parsed and as they leave.
const WORKING_MEMORY_BYTES: u64 = 256 << 20;

/// One transform and its share of the other work, for each coefficient.
const SECONDS_PER_COEFFICIENT: f64 = 4e-9;

/// What SEAL writes before the slots of a set of keys.
const KEYS_HEADER_BYTES: usize = 56;

/// Refuses, at the line that goes over, a circuit whose keys and one query or reply outgrow a call.
pub(crate) fn check_sizes(circuit: &Circuit, settings: &Settings) -> Result<(), CircuitError> {
    let (mut relinearises, mut rotations) = (false, Vec::new());
    for (index, Wire { line, .. }) in circuit.wires.iter().enumerate() {
        match index.checked_sub(circuit.inputs.len()).map(|step| circuit.steps[step].operation) {
            Some(Operation::Relinearise) => relinearises = true,
            Some(Operation::Rotate(by)) if !rotations.contains(&by) => rotations.push(by),
            _ => {}
        }
        require!(
            rotations.len() <= MAX_GALOIS_KEYS,
            *line,
            "too large: a circuit rotates by at most {MAX_GALOIS_KEYS} different distances"
        );
        let inputs = circuit.inputs.len().min(index + 1);
        require!(
            settings.keys_bytes(relinearises, rotations.len()) + inputs * settings.unseeded_bytes()
                <= MAX_REQUEST_BYTES,
            *line,
            "too large: the inputs and keys come to over {} MiB; each distance of rotation needs a key",
            MAX_REQUEST_BYTES >> 20
        );
    }
    let mut bytes = 0;
    for output in &circuit.outputs {
        bytes += settings.wire_bytes(&circuit.wires[output.wire]);
        require!(
            bytes <= MAX_REPLY_BYTES,
            output.line,
            "too large: the outputs come to over {} MiB; switch_modulus shrinks them",
            MAX_REPLY_BYTES >> 20
        );
    }
    Ok(())
}

impl Settings {
    fn keys_bytes(&self, relinearises: bool, rotations: usize) -> usize {
        let key = self.limbs(0) * seeded_bytes(self.degree, self.primes.len());
        let set =
            |slots: usize, keys: usize| keys.min(1) * (KEYS_HEADER_BYTES + 8 * slots) + keys * key;
        set(1, relinearises.into()) + set(self.degree, rotations)
    }

    fn unseeded_bytes(&self) -> usize {
        ciphertext_bytes(self.degree, self.limbs(0), 2)
    }

    fn wire_bytes(&self, wire: &Wire) -> usize {
        ciphertext_bytes(self.degree, self.limbs(wire.switches), wire.parts())
    }
}

impl Plan {
    /// The size of a client's evaluation keys.
    pub fn keys_bytes(&self) -> usize {
        self.settings().keys_bytes(self.relinearises(), self.circuit().rotations().len())
    }

    /// The size of its query.
    pub fn query_bytes(&self) -> usize {
        let settings = self.settings();
        self.circuit().inputs.len() * seeded_bytes(settings.degree, settings.limbs(0))
    }

    /// The size of the reply.
    pub fn reply_bytes(&self) -> usize {
        let Circuit { outputs, wires, .. } = self.circuit();
        outputs.iter().map(|output| self.settings().wire_bytes(&wires[output.wire])).sum()
    }

    /// The most queries under one receipt. Released enclaves hold clients to this, so a change to
    /// the estimate of time must never raise it.
    pub fn queries_per_call(&self) -> usize {
        let limits = [
            (MAX_REQUEST_BYTES - self.keys_bytes()) / self.query_bytes(),
            MAX_REPLY_BYTES / self.reply_bytes(),
            (SECONDS_PER_CALL / self.estimated_seconds()) as usize,
        ];
        limits.into_iter().fold(MAX_QUERIES_PER_CALL, usize::min).max(1)
    }

    /// Roughly how long a query takes on one core.
    pub fn estimated_seconds(&self) -> f64 {
        let (circuit, settings) = (self.circuit(), self.settings());
        let transforms = circuit.steps().map(|(step, wire)| {
            let limbs = settings.limbs(wire.switches);
            match step.operation {
                Operation::Multiply(_) | Operation::Square => (8 + limbs / 2) * (2 * limbs + 1),
                Operation::Relinearise | Operation::Rotate(_) => limbs * (limbs + 8),
                Operation::MultiplyPlain(_) => 2 * wire.parts() * limbs,
                _ => 1,
            }
        });
        let parsing = 4 * circuit.inputs.len() * settings.limbs(0);
        ((parsing + transforms.sum::<usize>()) * settings.degree) as f64 * SECONDS_PER_COEFFICIENT
    }

    /// About the most memory that the enclave takes.
    pub fn memory_bytes(&self) -> u64 {
        // A multiplier's tables, and the temporaries of a product, in polynomials.
        const TABLES: usize = 16;
        const TEMPORARIES: usize = 32;
        let (circuit, settings) = (self.circuit(), self.settings());
        let last_uses = circuit.last_uses();
        let held_after = |step: usize| {
            let made = &last_uses[..circuit.inputs.len() + step];
            made.iter().filter(|&&last| last >= Some(step)).count()
        };
        let most_held = (0..=circuit.steps.len()).map(held_after).max().unwrap_or(0);
        let constants = circuit.steps.iter().filter_map(|step| step.constant()).count();
        let polynomials = constants
            + TABLES * settings.limbs(0)
            + PARALLEL_QUERIES * (3 * most_held + TEMPORARIES);
        WORKING_MEMORY_BYTES + polynomials as u64 * (8 * settings.degree * settings.limbs(0)) as u64
    }
}
