//! The enclave's side.

use std::collections::BTreeMap;

use quoth_lattice::seal::{self, FormatError, Version};
use quoth_lattice::{Addend, GaloisKey, Levelled, Multiplier, Ntt, Plaintext, Poly, RelinKey};
use rayon::prelude::*;

use crate::Plan;
use crate::cost::PARALLEL_QUERIES;
use crate::language::{Constant, Operation, Plain, Step};

/// A circuit with the server's inputs in place.
pub struct Evaluator {
    plan: Plan,
    /// One for each step.
    instructions: Vec<Instruction>,
    /// By the number of modulus switches before the product.
    multipliers: BTreeMap<usize, Multiplier>,
    last_uses: Vec<Option<usize>>,
}

/// An [`Operation`], with its plaintext ready for use.
enum Instruction {
    Add(usize),
    Subtract(usize),
    Multiply(usize),
    AddPlain(Addend),
    SubtractPlain(Addend),
    MultiplyPlain(Poly<Ntt>),
    Scale(i64),
    Square,
    Relinearise,
    /// With the Galois key in this place.
    Rotate(usize),
    SwitchModulus,
}

/// The evaluation keys that the circuit needs.
pub struct Keys {
    relinearisation: Option<RelinKey>,
    rotations: Vec<GaloisKey>,
}

/// A fresh ciphertext for each input.
#[derive(Clone)]
pub struct Query(Vec<Levelled>, Version);

/// A ciphertext for each output.
pub struct Reply(Vec<Levelled>, Version);

/// Why rows are not the inputs that the manifest promises.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum LoadError {
    #[error("the rows do not have the size that the circuit needs")]
    Size,
    #[error("the server's input {0} is outside the plaintext space")]
    OutsidePlaintextSpace(String),
    #[error("the server's input {0} does not have the length that the circuit declares")]
    Length(String),
    #[error("the server's input {0} is over the bound that the manifest gives it")]
    OverBound(String),
}

impl Evaluator {
    /// Checks the server's inputs, and prepares them.
    pub fn new(plan: Plan, rows: &[u8]) -> Result<Self, LoadError> {
        if rows.len() as u64 != plan.shard().rows * plan.row_bytes() as u64 {
            return Err(LoadError::Size);
        }
        let (circuit, bfv, settings) = (plan.circuit(), plan.parameters(), plan.settings());
        let plains = (0..circuit.plains.len()).zip(rows.chunks(plan.row_bytes()));
        let plains: Vec<_> =
            plains.map(|(plain, row)| checked(&plan, plain, row)).collect::<Result<_, _>>()?;
        let plaintext = |constant| match constant {
            Constant::Literal(number) => {
                encode(&plan, &vec![circuit.residue(number); circuit.slots])
            }
            Constant::Plain(plain) => encode(&plan, &plains[plain]),
        };

        let (rotations, mut multipliers) = (circuit.rotations(), BTreeMap::new());
        let instructions = circuit.steps().map(|(step, wire)| {
            let limbs = settings.limbs(wire.switches);
            if let Operation::Multiply(_) | Operation::Square = step.operation {
                multipliers
                    .entry(wire.switches)
                    .or_insert_with(|| Multiplier::at_level(bfv, limbs, 1));
            }
            let addend = |constant| Addend::new(bfv, &plaintext(constant), limbs);
            match step.operation {
                Operation::Add(other) => Instruction::Add(other),
                Operation::Subtract(other) => Instruction::Subtract(other),
                Operation::Multiply(other) => Instruction::Multiply(other),
                Operation::AddPlain(constant) => Instruction::AddPlain(addend(constant)),
                Operation::SubtractPlain(constant) => Instruction::SubtractPlain(addend(constant)),
                Operation::MultiplyPlain(Constant::Literal(number)) => Instruction::Scale(number),
                Operation::MultiplyPlain(Constant::Plain(plain))
                    if circuit.plains[plain].length.is_none() =>
                {
                    Instruction::Scale(circuit.centred(plains[plain][0]))
                }
                Operation::MultiplyPlain(vector) => {
                    Instruction::MultiplyPlain(bfv.lift_plaintext(&plaintext(vector)))
                }
                Operation::Negate => Instruction::Scale(-1),
                Operation::Square => Instruction::Square,
                Operation::Relinearise => Instruction::Relinearise,
                Operation::Rotate(by) => {
                    Instruction::Rotate(rotations.iter().take_while(|&&other| other != by).count())
                }
                Operation::SwitchModulus => Instruction::SwitchModulus,
            }
        });
        let (instructions, last_uses) = (instructions.collect(), circuit.last_uses());
        Ok(Self { plan, instructions, multipliers, last_uses })
    }

    /// What it evaluates.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Reads SEAL's `RelinKeys` and then its `GaloisKeys`, each only if the circuit needs them.
    pub fn parse_keys(&self, mut bytes: &[u8]) -> Result<Keys, FormatError> {
        let (bfv, elements) = (self.plan.parameters(), self.plan.galois_elements());
        let mut keys = Keys { relinearisation: None, rotations: Vec::new() };
        if self.plan.relinearises() {
            keys.relinearisation =
                Some(seal::read_relin_key(bfv, seal::split_object(&mut bytes)?)?);
        }
        if !elements.is_empty() {
            keys.rotations =
                seal::read_galois_keys(bfv, seal::split_object(&mut bytes)?, &elements)?;
        }
        bytes.is_empty().then_some(keys).ok_or(FormatError::TrailingBytes)
    }

    /// Reads a SEAL ciphertext for each input, laid end to end.
    pub fn parse_query(&self, bytes: &[u8]) -> Result<Query, FormatError> {
        let (bfv, count) = (self.plan.parameters(), self.plan.circuit().inputs.len());
        let (inputs, version) = seal::read_ciphertexts(bfv, bytes, count, bfv.fresh_limbs())?;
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

    /// Runs the circuit.
    pub fn evaluate(&self, keys: &Keys, Query(inputs, version): Query) -> Reply {
        let circuit = self.plan.circuit();
        let mut wires: Vec<Option<Levelled>> = inputs.into_iter().map(Some).collect();
        for (index, step) in circuit.steps.iter().enumerate() {
            let result = self.run(keys, index, step, &mut wires);
            for wire in step.wires().filter(|&wire| self.last_uses[wire] == Some(index)) {
                wires[wire] = None;
            }
            wires.push(Some(result));
        }
        let outputs = circuit.outputs.iter().map(|output| wires[output.wire].take().expect(HELD));
        Reply(outputs.collect(), version)
    }

    /// A SEAL ciphertext for each output, laid end to end, in the query's version of SEAL.
    pub fn write(&self, Reply(outputs, version): &Reply) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.plan.reply_bytes());
        for output in outputs {
            seal::write_ciphertext(self.plan.parameters(), output, *version, &mut bytes);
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
        let (bfv, operand) = (self.plan.parameters(), step.operand);
        let is_spent =
            self.last_uses[operand] == Some(index) && step.wires().nth(1) != Some(operand);
        let own =
            if is_spent { wires[operand].take() } else { wires[operand].clone() }.expect(HELD);
        let other = |wire: usize| wires[wire].as_ref().expect(HELD);
        let multiplier = || &self.multipliers[&self.plan.circuit().wires[operand].switches];
        match &self.instructions[index] {
            Instruction::Add(wire) => own.add(bfv, other(*wire)),
            Instruction::Subtract(wire) => own.subtract(bfv, other(*wire)),
            Instruction::Multiply(wire) => own.multiply(multiplier(), other(*wire).clone()),
            Instruction::AddPlain(addend) => own.add_plain(bfv, addend),
            Instruction::SubtractPlain(addend) => own.subtract_plain(bfv, addend),
            Instruction::MultiplyPlain(factor) => own.multiply_plain(bfv, factor),
            Instruction::Scale(factor) => own.scale(bfv, *factor),
            Instruction::Square => own.square(multiplier()),
            Instruction::Relinearise => own.relinearise(
                bfv,
                keys.relinearisation.as_ref().expect("the keys were parsed for this circuit"),
            ),
            Instruction::Rotate(key) => own.rotate(bfv, &keys.rotations[*key]),
            Instruction::SwitchModulus => own.switch_modulus(bfv),
        }
    }
}

const HELD: &str = "a wire is held until its last use";

/// A row's residues, if they are in the plaintext space, and have the declared shape and size.
fn checked(plan: &Plan, plain: usize, row: &[u8]) -> Result<Vec<u64>, LoadError> {
    let Plain { name, length } = &plan.circuit().plains[plain];
    let residues: Vec<u64> =
        row.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
    if residues.iter().any(|&residue| residue >= plan.circuit().modulus) {
        return Err(LoadError::OutsidePlaintextSpace(name.clone()));
    }
    let (given, filler) = length.map_or((1, residues[0]), |length| (length, 0));
    if residues[given..].iter().any(|&residue| residue != filler) {
        return Err(LoadError::Length(name.clone()));
    }
    // Clients rely on the bound to know that no result wraps around.
    if residues.iter().any(|&residue| plan.circuit().centred(residue).abs() > plan.bound(plain)) {
        return Err(LoadError::OverBound(name.clone()));
    }
    Ok(residues)
}

/// A plaintext that gives every evaluation this vector.
fn encode(plan: &Plan, residues: &[u64]) -> Plaintext {
    let mut slots = vec![0; plan.settings().degree];
    for evaluation in 0..plan.evaluations_per_query() {
        for (slot, &residue) in residues.iter().enumerate() {
            slots[plan.position(evaluation, slot)] = residue;
        }
    }
    plan.encoder().encode_vartime(&slots).expect("the residues are in the plaintext space")
}
