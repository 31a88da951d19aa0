//! The client's side. No error here holds a number that was given or computed.

use std::collections::BTreeMap;

use quoth_lattice::seal::{self, FormatError, Version};
use quoth_lattice::{Levelled, RandomnessUnavailable, SecretKey};
use quoth_scheme::ReplyError;
use zeroize::Zeroizing;

use crate::{Circuit, Field, Plan};

/// One evaluation's inputs or outputs, by name.
pub type Values = BTreeMap<String, Vec<i64>>;

/// A secret key for one circuit.
pub struct Client {
    plan: Plan,
    key: SecretKey,
}

/// Why an evaluation's inputs do not suit the circuit.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum InputError {
    #[error("the input {0} is missing")]
    Missing(String),
    #[error("the circuit has no input {0:?}")]
    Unknown(String),
    #[error("the input {name} has {found} numbers in place of {expected}")]
    Length { name: String, found: usize, expected: usize },
    #[error("the input {name} has a number that is not from -{largest} to {largest}")]
    Range { name: String, largest: i64 },
    #[error(
        "with these inputs the output {name} could fall outside -{largest} to {largest} and wrap around; give smaller inputs, or publish the circuit with more `bits` or with `arithmetic modular`"
    )]
    CouldWrap { name: String, largest: i64 },
    #[error(
        "the output {name} could fall outside -{largest} to {largest} and wrap around, since this version does not bound the server's inputs; its publisher must run `quoth publish` on the circuit again"
    )]
    NoBounds { name: String, largest: i64 },
}

impl Circuit {
    /// Whether each input is there, with its length and in the plaintext space, and nothing else is.
    pub(crate) fn check_fields(&self, values: &Values) -> Result<(), InputError> {
        let largest = self.largest_number();
        for Field { name, length } in self.inputs() {
            let numbers = values.get(name).ok_or_else(|| InputError::Missing(name.clone()))?;
            if numbers.len() != *length {
                return Err(InputError::Length {
                    name: name.clone(),
                    found: numbers.len(),
                    expected: *length,
                });
            }
            if numbers.iter().any(|number| number.unsigned_abs() > largest as u64) {
                return Err(InputError::Range { name: name.clone(), largest });
            }
        }
        if values.len() == self.inputs().count() {
            return Ok(());
        }
        let unknown = values.keys().find(|&name| self.inputs().all(|field| field.name != *name));
        Err(InputError::Unknown(unknown.cloned().unwrap_or_default()))
    }
}

impl Client {
    /// Draws a fresh key.
    pub fn generate(plan: Plan) -> Result<Self, RandomnessUnavailable> {
        Ok(Self::with_key(SecretKey::generate(plan.parameters())?, plan))
    }

    /// Uses a key that was made for the plan's parameters, by SEAL for instance.
    pub fn with_key(key: SecretKey, plan: Plan) -> Self {
        Self { plan, key }
    }

    /// What [`Evaluator::parse_keys`](crate::Evaluator::parse_keys) reads. It may be empty.
    pub fn evaluation_keys(&self) -> Result<Vec<u8>, RandomnessUnavailable> {
        let (bfv, mut bytes) = (self.plan.parameters(), Vec::new());
        if self.plan.relinearises() {
            bytes = seal::write_relin_key(bfv, &self.key.relin_key()?, Version::DEFAULT);
        }
        let keys =
            self.plan.galois_elements().into_iter().map(|element| self.key.galois_key(element));
        let keys: Vec<_> = keys.collect::<Result<_, _>>()?;
        if !keys.is_empty() {
            bytes.extend(seal::write_galois_keys(bfv, &keys, Version::DEFAULT));
        }
        Ok(bytes)
    }

    /// Encrypts evaluations into one query, which does not show how many there are.
    ///
    /// # Panics
    /// If there are more than [`Plan::evaluations_per_query`], or one fails [`Plan::check_inputs`].
    pub fn query(&self, evaluations: &[Values]) -> Result<Vec<u8>, RandomnessUnavailable> {
        let (plan, circuit) = (&self.plan, self.plan.circuit());
        assert!(evaluations.len() <= plan.evaluations_per_query());
        assert!(evaluations.iter().all(|values| plan.check_inputs(values).is_ok()));
        let mut bytes = Vec::with_capacity(plan.query_bytes());
        for fields in &circuit.inputs {
            let mut slots = Zeroizing::new(vec![0; plan.settings().degree]);
            for (evaluation, values) in evaluations.iter().enumerate() {
                for (slot, &number) in
                    fields.iter().flat_map(|field| &values[&field.name]).enumerate()
                {
                    slots[plan.position(evaluation, slot)] = circuit.residue(number);
                }
            }
            let message = plan.encoder().encode(&slots).expect("the numbers are in range");
            seal::write_seeded_ciphertext(
                plan.parameters(),
                &self.key.encrypt(&message)?,
                Version::DEFAULT,
                &mut bytes,
            );
        }
        Ok(bytes)
    }

    /// The outputs of a reply's first `count` evaluations. See [`SecretKey::decrypt`] for why the
    /// reply must have been verified.
    pub fn open(&self, reply: &[u8], count: usize) -> Result<Vec<Values>, ReplyError> {
        let (plan, circuit) = (&self.plan, self.plan.circuit());
        let mut evaluations = vec![Values::new(); count.min(plan.evaluations_per_query())];
        for (Field { name, length }, ciphertext) in
            circuit.outputs().zip(plan.parse_reply(reply).map_err(ReplyError::malformed)?)
        {
            let slots = plan.encoder().decode(&self.key.decrypt(&ciphertext));
            for (evaluation, values) in evaluations.iter_mut().enumerate() {
                let number = |slot| circuit.centred(slots[plan.position(evaluation, slot)]);
                values.insert(name.clone(), (0..*length).map(number).collect());
            }
        }
        Ok(evaluations)
    }
}

impl Plan {
    /// A reply's ciphertexts, one for each output.
    pub fn parse_reply(&self, mut reply: &[u8]) -> Result<Vec<Levelled>, FormatError> {
        let (Circuit { outputs, wires, .. }, mut ciphertexts) = (self.circuit(), Vec::new());
        for wire in outputs.iter().map(|output| &wires[output.wire]) {
            let limbs = self.settings().limbs(wire.switches);
            ciphertexts.push(seal::read_levelled(
                self.parameters(),
                &mut reply,
                limbs,
                wire.is_product,
            )?);
        }
        reply.is_empty().then_some(ciphertexts).ok_or(FormatError::TrailingBytes)
    }
}
