//! A circuit on private inputs: queries under receipts, then decryption.
//!
//! What is sent follows from the manifest and the number of evaluations.

use quoth_circuit::{Client, Values};

use crate::exchange::MAX_BYTES_HELD;
use crate::{
    Bundle, Dataset, EvaluationKeys, Exchange, Proof, RequestError, Response, VerifiedExchange,
    Verifier, VerifyError,
};

/// Queries that await their replies.
pub struct Evaluation {
    exchange: Exchange,
    secrets: Secrets,
}

/// Replies that passed every check, and may be decrypted.
pub struct VerifiedEvaluation {
    exchange: VerifiedExchange,
    secrets: Secrets,
}

struct Secrets {
    client: Client,
    /// The number of evaluations in each query.
    counts: Vec<usize>,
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
        let plan = dataset.circuit().ok_or(RequestError::NotACircuit)?;
        for (position, values) in (1..).zip(inputs) {
            let checked = plan.check_inputs(values);
            checked.map_err(|cause| RequestError::BadInputs { position, cause })?;
        }
        let each = (plan.query_bytes() + plan.reply_bytes()) as u64;
        let most = MAX_BYTES_HELD / each * plan.evaluations_per_query() as u64;
        if inputs.len() as u64 > most {
            return Err(RequestError::TooManyEvaluations(most));
        }
        let batches = inputs.chunks(plan.evaluations_per_query());
        Self::encrypt(dataset, batches)
    }

    /// One query that holds no evaluation. Every circuit takes it, and a server cannot tell.
    pub fn empty(dataset: Dataset) -> Result<Self, RequestError> {
        Self::encrypt(dataset, std::iter::once(&[][..]))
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

    fn encrypt<'a>(
        dataset: Dataset,
        batches: impl Iterator<Item = &'a [Values]> + Clone,
    ) -> Result<Self, RequestError> {
        let plan = dataset.circuit().ok_or(RequestError::NotACircuit)?;
        let client = Client::generate(plan.clone()).map_err(|_| RequestError::Randomness)?;
        let keys = client.evaluation_keys().map_err(|_| RequestError::Randomness)?;
        let queries: Result<_, _> = batches.clone().map(|batch| client.query(batch)).collect();
        let queries = queries.map_err(|_| RequestError::Randomness)?;
        let secrets = Secrets { client, counts: batches.map(<[Values]>::len).collect() };
        Ok(Self { exchange: Exchange::new(dataset, EvaluationKeys::new(keys), queries)?, secrets })
    }

    /// What to send.
    pub fn exchange(&self) -> &Exchange {
        &self.exchange
    }

    /// See [`Exchange::verify`].
    pub fn verify(
        self,
        responses: Vec<Response>,
        verifier: &Verifier,
    ) -> Result<VerifiedEvaluation, VerifyError> {
        let Self { exchange, secrets } = self;
        Ok(VerifiedEvaluation { exchange: exchange.verify(responses, verifier)?, secrets })
    }
}

impl VerifiedEvaluation {
    /// The same as [`VerifiedEvaluation::decrypt`], and a bundle. That holds no input and no output.
    pub fn decrypt_and_save(self) -> (Result<Evaluated, VerifyError>, Bundle) {
        let bundle = self.exchange.bundle();
        (self.decrypt(), bundle)
    }

    /// Decrypts, and destroys the key.
    pub fn decrypt(self) -> Result<Evaluated, VerifyError> {
        let Self { exchange, secrets: Secrets { client, counts } } = self;
        let mut outputs = Vec::new();
        // A circuit has one shard.
        for (reply, count) in exchange.replies()[0].iter().zip(counts) {
            outputs.extend(client.open(reply, count)?);
        }
        Ok(Evaluated { outputs, proof: exchange.proof().clone() })
    }
}
