//! A circuit on private inputs: queries under receipts, then decryption.
//!
//! What is sent follows from the manifest and the number of evaluations.

use std::time::Duration;

use quoth_circuit::{Client, Values};
use quoth_merkle_commit::log::pieces::{pause, without_pauses};

use crate::question::{Encrypted, Outline, Part, Question, Verified, VerifiedReply, Workload};
use crate::{Bundle, Dataset, EvaluationKeys, Proof, RequestError, VerifyError};

/// A circuit's queries, in a single step.
pub type Evaluation = Encrypted<Inputs>;

/// An evaluation whose replies passed every check.
pub type VerifiedEvaluation = Verified<Inputs>;

/// The secret side of evaluating a circuit.
pub struct Inputs {
    outline: Outline,
    client: Client,
    keys: EvaluationKeys,
    /// The evaluations of each query.
    batches: Vec<Vec<Values>>,
    outputs: Vec<Values>,
}

/// The result of evaluating a circuit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluated {
    /// For each evaluation, in order, its outputs.
    pub outputs: Vec<Values>,
    /// What the receipts proved.
    pub proof: Proof,
}

impl Evaluation {
    /// Encrypts the inputs of any number of evaluations under a fresh key, many to a query.
    /// Refuses any for which a result could wrap around.
    pub fn new(dataset: Dataset, inputs: &[Values]) -> Result<Self, RequestError> {
        Self::whole(without_pauses(Inputs::new(dataset, inputs))?)
    }

    /// Those of the `live` versions, newest first, to ask in turn. An earlier one is left out unless
    /// it takes every input that the latest does. Otherwise a server could disown the latest, and
    /// learn about the inputs from whether the client goes on to the next.
    pub fn versions_to_ask(live: Vec<Dataset>) -> Vec<Dataset> {
        let mut live = Dataset::of_the_latest_kind(live);
        if let Some(latest) = live.first().and_then(Dataset::circuit).cloned() {
            live.retain(|it| it.circuit().is_some_and(|plan| plan.takes_every_input_of(&latest)));
        }
        live
    }
}

impl Inputs {
    /// Every input is checked before any is sent, so that a refusal does not show where it came.
    pub(crate) async fn new(dataset: Dataset, inputs: &[Values]) -> Result<Self, RequestError> {
        let plan = dataset.circuit().ok_or(RequestError::NotACircuit)?;
        let (per_query, mut batches) = (plan.evaluations_per_query(), Vec::new());
        for batch in inputs.chunks(per_query) {
            for (position, values) in (batches.len() * per_query + 1..).zip(batch) {
                let checked = plan.check_inputs(values);
                checked.map_err(|cause| RequestError::BadInputs { position, cause })?;
            }
            batches.push(batch.to_vec());
            pause().await;
        }
        Self::in_batches(dataset, batches)
    }

    /// One query that holds no evaluation. Every circuit takes it, and a server cannot tell.
    pub(crate) fn none(dataset: Dataset) -> Result<Self, RequestError> {
        Self::in_batches(dataset, vec![Vec::new()])
    }

    fn in_batches(dataset: Dataset, batches: Vec<Vec<Values>>) -> Result<Self, RequestError> {
        let plan = dataset.circuit().ok_or(RequestError::NotACircuit)?;
        let client = Client::generate(plan.clone()).map_err(|_| RequestError::Randomness)?;
        let keys = client.evaluation_keys().map_err(|_| RequestError::Randomness)?;
        let workload = Workload {
            queries: batches.len(),
            queries_per_call: plan.queries_per_call(),
            // Every evaluation has the same outputs, so decrypting leaves nothing to collect.
            time_to_collect: Duration::ZERO,
        };
        let parts = vec![Part { partition: None, workload }];
        let outline = Outline { dataset, context: None, parts, lasting_keys: None };
        Ok(Self { outline, client, keys: EvaluationKeys::new(keys), batches, outputs: Vec::new() })
    }
}

impl Question for Inputs {
    type Output = Evaluated;

    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn keys(&mut self, _: usize) -> Result<EvaluationKeys, RequestError> {
        Ok(self.keys.clone())
    }

    fn encrypt(&mut self, _: usize, query: usize) -> Result<Vec<u8>, RequestError> {
        self.client.query(&self.batches[query]).map_err(|_| RequestError::Randomness)
    }

    /// A circuit has one shard.
    fn decrypt(&mut self, _: usize, reply: VerifiedReply) -> Result<(), VerifyError> {
        let evaluations = std::mem::take(&mut self.batches[reply.query]).len();
        self.outputs.extend(self.client.open(reply.bytes(), evaluations)?);
        Ok(())
    }

    fn finish(self, proof: Proof, _: Option<&mut Bundle>) -> Evaluated {
        Evaluated { outputs: self.outputs, proof }
    }
}
