//! The client's side.

use quoth_language::{Inputs, Numbers};
use quoth_lattice::seal::{self, FormatError, Version};
use quoth_lattice::{Levelled, RandomnessUnavailable, SecretKey};
use quoth_scheme::ReplyError;
use zeroize::Zeroizing;

use crate::Plan;

/// A secret key for one circuit.
pub struct Client {
    plan: Plan,
    key: SecretKey,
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

    /// What [`StageEvaluator::parse_keys`](crate::StageEvaluator::parse_keys) reads. It may be empty.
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

    /// The key itself, as SEAL writes it, for an enclave that refreshes.
    pub fn secret(&self) -> Zeroizing<Vec<u8>> {
        seal::write_secret_key(&self.key, Version::DEFAULT)
    }

    /// Encrypts evaluations into one query, which does not show how many there are.
    ///
    /// # Panics
    /// If there are more than [`Plan::evaluations_per_query`], or one is for another circuit.
    pub fn query(&self, evaluations: &[Inputs]) -> Result<Vec<u8>, RandomnessUnavailable> {
        let (plan, program) = (&self.plan, &self.plan.circuit().program);
        assert!(evaluations.len() <= plan.evaluations_per_query());
        let mut bytes = Vec::with_capacity(plan.query_bytes());
        for input in 0..program.inputs.len() {
            let mut slots = Zeroizing::new(vec![0; plan.settings().degree]);
            for (evaluation, inputs) in evaluations.iter().enumerate() {
                let words = &inputs.words()[input];
                // A single number fills every slot, unless `slots` has made a vector of it.
                let is_single = words.len() == 1 && program.slots.is_none_or(|it| it.value == 1);
                let count = if is_single { plan.slots() } else { words.len() };
                for (slot, &word) in words.iter().cycle().take(count).enumerate() {
                    slots[plan.position(evaluation, slot)] = plan.arithmetic().store(word);
                }
            }
            let message = plan.encoder().encode(&slots).expect("the numbers are in range");
            let ciphertext = self.key.encrypt(&message)?;
            seal::write_seeded_ciphertext(
                plan.parameters(),
                &ciphertext,
                Version::DEFAULT,
                &mut bytes,
            );
        }
        Ok(bytes)
    }

    /// The outputs of a reply's first `count` evaluations. See [`SecretKey::decrypt`] for why the
    /// reply must have been verified.
    pub fn open(&self, reply: &[u8], count: usize) -> Result<Vec<Numbers>, ReplyError> {
        let plan = &self.plan;
        let ciphertexts = plan.parse_reply(reply).map_err(ReplyError::malformed)?;
        let decrypt = |(ciphertext, (first, digits))| {
            let mut slots = plan.encoder().decode(&self.key.decrypt(ciphertext));
            quoth_refresh::round(&mut slots, plan.parameters().plain_modulus(), digits);
            (first, slots)
        };
        let outputs: Vec<_> = ciphertexts.iter().zip(plan.output_places()).map(decrypt).collect();
        let evaluation = |evaluation| {
            plan.circuit().outputs(|output, index| {
                let (first, slots) = &outputs[output];
                plan.arithmetic().load(slots[plan.position(evaluation, first + index)])
            })
        };
        Ok((0..count.min(plan.evaluations_per_query())).map(evaluation).collect())
    }
}

impl Plan {
    /// A reply's ciphertexts, one for each output.
    pub fn parse_reply(&self, mut reply: &[u8]) -> Result<Vec<Levelled>, FormatError> {
        let mut ciphertexts = Vec::new();
        for wire in self.last_stage().output_wires() {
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
