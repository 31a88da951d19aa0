//! The keyless enclave's side.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use quoth_language::RowsError;
use quoth_lattice::seal::{self, FormatError, Version};
use quoth_lattice::{Addend, GaloisKey, Levelled, Multiplier, Ntt, Plaintext, Poly, RelinKey};
use rayon::prelude::*;

use crate::Plan;
use crate::cost::PARALLEL_QUERIES;
use crate::stage::{Constant, KeySet, Operation, Port, Stage, Step};

/// A circuit with the server's inputs in place.
pub struct Evaluator {
    plan: Plan,
    /// The numbers to multiply by, as centred residues.
    scales: BTreeMap<Constant, i64>,
    /// The vectors to multiply by.
    factors: BTreeMap<Constant, Poly<Ntt>>,
    /// These two are by the number of modulus switches before their use.
    addends: BTreeMap<(Constant, usize), Addend>,
    multipliers: BTreeMap<usize, Multiplier>,
}

/// One stage of a circuit. Most circuits have only one.
pub struct StageEvaluator<'a> {
    evaluator: &'a Evaluator,
    stage: &'a Stage,
    is_last: bool,
    last_uses: Vec<Option<usize>>,
}

/// The evaluation keys that a stage needs.
pub struct Keys {
    relinearisation: Option<RelinKey>,
    /// By distance.
    rotations: BTreeMap<usize, GaloisKey>,
}

/// A fresh ciphertext for each input.
#[derive(Clone)]
pub struct Query(Vec<Levelled>, Version);

/// A ciphertext for each output.
pub struct Reply(Vec<Levelled>, Version);

const HELD: &str = "a wire is held until its last use";

impl Evaluator {
    /// Checks the server's inputs, and prepares them.
    pub fn new(plan: Plan, rows: &[u8]) -> Result<Self, RowsError> {
        let (circuit, bfv) = (plan.circuit(), plan.parameters());
        let values = circuit.server_values(&circuit.read_plains(rows)?);
        let residue = |node: usize, index: usize| {
            values[node][index.min(values[node].len() - 1)].rem_euclid(bfv.plain_modulus().into())
                as u64
        };
        let plaintext = |constant| {
            encode(&plan, |slot| match constant {
                Constant::Number { node, .. } => residue(node, 0),
                Constant::Vector { start, end, .. } if !(start..end).contains(&slot) => 0,
                Constant::Vector { node, .. } => node.map_or(1, |node| residue(node, slot)),
            })
        };

        let (mut scales, mut factors) = (BTreeMap::new(), BTreeMap::new());
        let (mut addends, mut multipliers) = (BTreeMap::new(), BTreeMap::new());
        for (step, wire) in plan.all_stages().iter().flat_map(Stage::steps) {
            let limbs = plan.settings().limbs(wire.switches);
            match step.operation {
                Operation::Multiply(_) | Operation::Square => {
                    prepare(multipliers.entry(wire.switches), || {
                        Multiplier::at_level(bfv, limbs, 1)
                    });
                }
                Operation::AddPlain(it) | Operation::SubtractPlain(it) => {
                    prepare(addends.entry((it, wire.switches)), || {
                        Addend::new(bfv, &plaintext(it), limbs)
                    });
                }
                Operation::MultiplyPlain(it @ Constant::Number { node, .. }) => {
                    prepare(scales.entry(it), || plan.arithmetic().load(residue(node, 0)));
                }
                Operation::MultiplyPlain(it) => {
                    prepare(factors.entry(it), || bfv.lift_plaintext(&plaintext(it)))
                }
                _ => {}
            }
        }
        Ok(Self { plan, scales, factors, addends, multipliers })
    }

    /// What it evaluates.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The stage with this number, counted from 0.
    pub fn stage(&self, number: usize) -> Option<StageEvaluator<'_>> {
        let (stage, is_last) =
            (self.plan.all_stages().get(number)?, number + 1 == self.plan.stages());
        Some(StageEvaluator { evaluator: self, stage, is_last, last_uses: stage.last_uses() })
    }
}

impl StageEvaluator<'_> {
    /// Reads SEAL's `RelinKeys` and then its `GaloisKeys`, each only if the circuit needs them.
    pub fn parse_keys(&self, mut bytes: &[u8]) -> Result<Keys, FormatError> {
        let (plan, own) = (&self.evaluator.plan, KeySet::of(&self.stage.steps));
        let mut keys = Keys { relinearisation: None, rotations: BTreeMap::new() };
        if plan.relinearises() {
            let object = seal::split_object(&mut bytes)?;
            keys.relinearisation = own
                .relinearises
                .then(|| seal::read_relin_key(plan.parameters(), object))
                .transpose()?;
        }
        if !plan.keys().rotations.is_empty() {
            let elements = Vec::from_iter(own.rotations.iter().map(|&it| plan.galois_element(it)));
            let object = seal::split_object(&mut bytes)?;
            if !elements.is_empty() {
                let read = seal::read_galois_keys(plan.parameters(), object, &elements)?;
                keys.rotations.extend(own.rotations.into_iter().zip(read));
            }
        }
        bytes.is_empty().then_some(keys).ok_or(FormatError::TrailingBytes)
    }

    /// Reads a SEAL ciphertext for each input, laid end to end.
    pub fn parse_query(&self, bytes: &[u8]) -> Result<Query, FormatError> {
        let bfv = self.evaluator.plan.parameters();
        let (inputs, version) =
            seal::read_ciphertexts(bfv, bytes, self.stage.inputs, bfv.fresh_limbs())?;
        Ok(Query(inputs.into_iter().map(Levelled::from).collect(), version))
    }

    /// Evaluates and writes the reply to each query, in order.
    pub fn answer(&self, keys: &Keys, queries: Vec<Query>) -> Vec<Vec<u8>> {
        let (mut queries, mut replies) = (queries.into_iter(), Vec::new());
        while queries.len() > 0 {
            let some: Vec<Query> = queries.by_ref().take(PARALLEL_QUERIES).collect();
            replies.par_extend(
                some.into_par_iter().map(|query| self.write(&self.evaluate(keys, query))),
            );
        }
        replies
    }

    /// Runs the stage.
    pub fn evaluate(&self, keys: &Keys, Query(inputs, version): Query) -> Reply {
        let mut wires: Vec<Option<Levelled>> = inputs.into_iter().map(Some).collect();
        for (index, step) in self.stage.steps.iter().enumerate() {
            let result = self.run(keys, index, step, &mut wires);
            for wire in step.wires().filter(|&wire| self.last_uses[wire] == Some(index)) {
                wires[wire] = None;
            }
            wires.push(Some(result));
        }
        let ports = &self.stage.outputs;
        let output = |(index, port): (usize, &Port)| {
            let is_repeated = ports[index + 1..].iter().any(|later| later.wire == port.wire);
            if is_repeated { wires[port.wire].clone() } else { wires[port.wire].take() }
                .expect(HELD)
        };
        Reply(ports.iter().enumerate().map(output).collect(), version)
    }

    /// A SEAL ciphertext for each output, laid end to end, in the query's version of SEAL. From any
    /// stage but the last, that is a query for the enclave that refreshes.
    pub fn write(&self, Reply(outputs, version): &Reply) -> Vec<u8> {
        let plan = &self.evaluator.plan;
        let mut bytes = Vec::with_capacity(plan.reply_bytes());
        for (output, port) in outputs.iter().zip(&self.stage.outputs) {
            match self.is_last {
                true => seal::write_ciphertext(plan.parameters(), output, *version, &mut bytes),
                false => {
                    quoth_refresh::write_noisy(plan.parameters(), output, port.digits, &mut bytes)
                }
            }
        }
        bytes
    }

    fn run(
        &self,
        keys: &Keys,
        index: usize,
        step: &Step,
        wires: &mut [Option<Levelled>],
    ) -> Levelled {
        let Evaluator { plan, scales, factors, addends, multipliers } = self.evaluator;
        let (bfv, operand) = (plan.parameters(), step.operand);
        let is_spent =
            self.last_uses[operand] == Some(index) && step.wires().nth(1) != Some(operand);
        let own =
            if is_spent { wires[operand].take() } else { wires[operand].clone() }.expect(HELD);
        let (other, switches) =
            (|wire: usize| wires[wire].as_ref().expect(HELD), self.stage.wires[operand].switches);
        match step.operation {
            Operation::Add(wire) => own.add(bfv, other(wire)),
            Operation::Subtract(wire) => own.subtract(bfv, other(wire)),
            Operation::Multiply(wire) => own.multiply(&multipliers[&switches], other(wire).clone()),
            Operation::AddPlain(it) => own.add_plain(bfv, &addends[&(it, switches)]),
            Operation::SubtractPlain(it) => own.subtract_plain(bfv, &addends[&(it, switches)]),
            Operation::MultiplyPlain(it @ Constant::Number { .. }) => own.scale(bfv, scales[&it]),
            Operation::MultiplyPlain(it) => own.multiply_plain(bfv, &factors[&it]),
            Operation::Negate => own.scale(bfv, -1),
            Operation::Square => own.square(&multipliers[&switches]),
            Operation::Relinearise => own.relinearise(
                bfv,
                keys.relinearisation.as_ref().expect("the keys were parsed for this stage"),
            ),
            Operation::Rotate(by) => own.rotate(bfv, &keys.rotations[&by]),
            Operation::SwitchModulus => own.switch_modulus(bfv),
        }
    }
}

fn prepare<K: Ord, V>(entry: Entry<K, V>, make: impl FnOnce() -> V) {
    entry.or_insert_with(make);
}

/// A plaintext that gives every evaluation the same residue in each of its slots.
fn encode(plan: &Plan, residue: impl Fn(usize) -> u64) -> Plaintext {
    let mut slots = vec![0; plan.settings().degree];
    for (slot, residue) in (0..plan.slots()).map(residue).enumerate() {
        (0..plan.evaluations_per_query()).for_each(|it| slots[plan.position(it, slot)] = residue);
    }
    plan.encoder().encode_vartime(&slots).expect("the residues are in the plaintext space")
}
