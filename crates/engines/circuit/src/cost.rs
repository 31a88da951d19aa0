//! Sizes of messages, which are exact, and estimates of time and memory.

use std::collections::BTreeSet;

use quoth_language::{Circuit, CircuitError, require};
use quoth_lattice::seal::{MAX_GALOIS_KEYS, ciphertext_bytes, seeded_bytes};
use quoth_refresh::{HEADER_BYTES, MAX_CIPHERTEXTS};

use crate::stage::{KeySet, Operation, Stage, Step, Wire};
use crate::{Plan, Settings};

/// A mebibyte less than a server takes and gives.
const MAX_REQUEST_BYTES: usize = 31 << 20;
const MAX_REPLY_BYTES: usize = 63 << 20;
/// With refreshes, a request and a reply to it must leave room for a wrapped key.
const WRAPPED_KEY_BYTES: usize = 2 << 20;

const MAX_QUERIES_PER_CALL: usize = 256;
/// An enclave answers one call at a time, so this is about the longest that one delays another.
const SECONDS_PER_CALL: f64 = 10.0;

/// An enclave evaluates no more queries at once than this, whatever its threads.
pub(crate) const PARALLEL_QUERIES: usize = 4;

/// The program itself, and a call's messages as they arrive, as they are parsed and as they leave.
const WORKING_MEMORY_BYTES: u64 = 256 << 20;

/// One transform and its share of the other work, for each coefficient.
const SECONDS_PER_COEFFICIENT: f64 = 4e-9;
/// A refresh costs about this many of those transforms for each prime.
const TRANSFORMS_PER_REFRESH: usize = 12;

/// What SEAL writes before the slots of a set of keys.
const KEYS_HEADER_BYTES: usize = 56;

/// Refuses, at the line that goes over, a circuit whose keys and one query or reply outgrow a call.
pub(crate) fn check_sizes(
    circuit: &Circuit,
    stages: &[Stage],
    settings: &Settings,
) -> Result<(), CircuitError> {
    let (mut keys, line) = (KeySet::default(), |wire: &Wire| circuit.program.nodes[wire.node].line);
    let (mut inputs, spare) = (0, spare_bytes(stages));
    for stage in stages {
        for (index, wire) in stage.wires.iter().enumerate() {
            match index.checked_sub(stage.inputs) {
                Some(step) => keys.add(&stage.steps[step]),
                None => inputs = inputs.max(index + 1),
            }
            require!(
                keys.rotations.len() <= MAX_GALOIS_KEYS,
                line(wire),
                "too large: a circuit rotates by at most {MAX_GALOIS_KEYS} different distances"
            );
            require!(
                settings.keys_bytes(&keys) + inputs * settings.unseeded_bytes() + spare
                    <= MAX_REQUEST_BYTES,
                line(wire),
                "too large: the inputs and keys come to over {} MiB; each distance of rotation needs a key",
                MAX_REQUEST_BYTES >> 20
            );
        }
        let mut bytes = spare;
        for wire in stage.output_wires() {
            bytes += settings.wire_bytes(wire);
            require!(
                bytes <= MAX_REPLY_BYTES,
                line(wire),
                "too large: the outputs come to over {} MiB; switch_modulus shrinks them",
                MAX_REPLY_BYTES >> 20
            );
        }
    }
    Ok(())
}

fn spare_bytes(stages: &[Stage]) -> usize {
    if stages.len() > 1 { WRAPPED_KEY_BYTES } else { 0 }
}

impl Settings {
    fn keys_bytes(&self, keys: &KeySet) -> usize {
        let key = self.limbs(0) * seeded_bytes(self.degree, self.primes.len());
        let set =
            |slots: usize, keys: usize| keys.min(1) * (KEYS_HEADER_BYTES + 8 * slots) + keys * key;
        set(1, keys.relinearises.into()) + set(self.degree, keys.rotations.len())
    }

    fn unseeded_bytes(&self) -> usize {
        ciphertext_bytes(self.degree, self.limbs(0), 2)
    }

    fn wire_bytes(&self, wire: &Wire) -> usize {
        ciphertext_bytes(self.degree, self.limbs(wire.switches), wire.parts())
    }

    fn input_bytes(&self, stage: &Stage) -> usize {
        stage.inputs * seeded_bytes(self.degree, self.limbs(0))
    }

    fn output_bytes(&self, stage: &Stage) -> usize {
        stage.output_wires().map(|wire| self.wire_bytes(wire)).sum()
    }
}

impl Plan {
    /// The size of a client's evaluation keys.
    pub fn keys_bytes(&self) -> usize {
        self.settings().keys_bytes(self.keys())
    }

    /// The size of its query.
    pub fn query_bytes(&self) -> usize {
        self.settings().input_bytes(&self.all_stages()[0])
    }

    /// The size of the reply.
    pub fn reply_bytes(&self) -> usize {
        self.settings().output_bytes(self.last_stage())
    }

    /// The most bytes that one query becomes on its way through the stages.
    pub fn peak_bytes(&self) -> usize {
        let settings = self.settings();
        let both_ways = |it: &Stage| {
            settings.input_bytes(it) + settings.output_bytes(it) + HEADER_BYTES * it.outputs.len()
        };
        self.all_stages().iter().map(both_ways).max().unwrap_or(0)
    }

    /// The most queries under one receipt. Released enclaves hold clients to this, so a change to
    /// the estimate of time must never raise it.
    pub fn queries_per_call(&self) -> usize {
        let (settings, stages, spare) =
            (self.settings(), self.all_stages(), spare_bytes(self.all_stages()));
        let by_size = stages.iter().flat_map(|stage| {
            [
                (MAX_REQUEST_BYTES - spare - self.keys_bytes()) / settings.input_bytes(stage),
                (MAX_REPLY_BYTES - spare) / settings.output_bytes(stage),
            ]
        });
        let by_refreshes = stages[1..].iter().map(|stage| MAX_CIPHERTEXTS / stage.inputs);
        let by_time = (SECONDS_PER_CALL / self.estimated_seconds()) as usize;
        by_size.chain(by_refreshes).fold(MAX_QUERIES_PER_CALL.min(by_time), usize::min).max(1)
    }

    /// Roughly how long a query takes on one core.
    pub fn estimated_seconds(&self) -> f64 {
        let (stages, settings) = (self.all_stages(), self.settings());
        let transforms = stages.iter().flat_map(Stage::steps).map(|(step, wire)| {
            let limbs = settings.limbs(wire.switches);
            match step.operation {
                Operation::Multiply(_) | Operation::Square => (8 + limbs / 2) * (2 * limbs + 1),
                Operation::Relinearise | Operation::Rotate(_) => limbs * (limbs + 8),
                Operation::MultiplyPlain(_) => 2 * wire.parts() * limbs,
                _ => 1,
            }
        });
        let inputs =
            |stages: &[Stage]| stages.iter().map(|it| it.inputs * settings.limbs(0)).sum::<usize>();
        let around = 4 * inputs(stages) + TRANSFORMS_PER_REFRESH * inputs(&stages[1..]);
        ((around + transforms.sum::<usize>()) * settings.degree) as f64 * SECONDS_PER_COEFFICIENT
    }

    /// About the most memory that the enclave takes, together with any that refreshes.
    pub fn memory_bytes(&self) -> u64 {
        // A multiplier's tables, and the temporaries of a product, in polynomials.
        const TABLES: usize = 16;
        const TEMPORARIES: usize = 32;
        let (stages, settings) = (self.all_stages(), self.settings());
        let most_held = stages.iter().map(most_held).max().unwrap_or(0);
        let use_of_constant = |(step, wire): (&Step, &Wire)| {
            Some((
                step.constant()?,
                wire.switches,
                matches!(step.operation, Operation::MultiplyPlain(_)),
            ))
        };
        let constants =
            BTreeSet::from_iter(stages.iter().flat_map(Stage::steps).filter_map(use_of_constant));
        let polynomials = constants.len()
            + TABLES * settings.limbs(0)
            + PARALLEL_QUERIES * (3 * most_held + TEMPORARIES);
        let enclaves = stages.len().min(2) as u64;
        enclaves * WORKING_MEMORY_BYTES
            + polynomials as u64 * (8 * settings.degree * settings.limbs(0)) as u64
    }
}

/// The most ciphertexts that a stage needs at once.
fn most_held(stage: &Stage) -> usize {
    let (mut held, last_uses) = (stage.inputs, stage.last_uses());
    let held_after = stage.steps.iter().enumerate().map(|(index, step)| {
        let spent =
            BTreeSet::from_iter(step.wires().filter(|&wire| last_uses[wire] == Some(index)));
        held = held + 1 - spent.len();
        held
    });
    held_after.fold(stage.inputs, usize::max)
}
