//! A circuit on private inputs: queries under receipts, then decryption.
//!
//! What is sent follows from the manifest and the number of evaluations.

use std::borrow::Cow;
use std::time::Duration;

use quoth_language::{Kind, Number, Numbers, Values};
use quoth_merkle_commit::log::pieces::{pause, without_pauses};
use quoth_registry::CircuitPlan;
use quoth_scheme::ReplyError;

use crate::keyed::WrappedKey;
use crate::question::{Encrypted, Outline, Part, Question, Verified, VerifiedReply, Workload};
use crate::{
    AttestedKey, Bundle, Dataset, Error, EvaluationKeys, Proof, RequestError, VerifyError,
};

/// A circuit's queries, in a single step.
pub type Evaluation<V = Values> = Encrypted<Inputs<V>>;

/// An evaluation whose replies passed every check.
pub type VerifiedEvaluation<V = Values> = Verified<Inputs<V>>;

/// One evaluation's inputs or outputs by name: [`Values`] or [`Numbers`].
pub trait Named: Send + Sync + Sized {
    /// Whether it can hold an output of this kind.
    fn holds(kind: Kind) -> bool;

    /// Its inputs.
    fn to_numbers(&self) -> Cow<'_, Numbers>;

    /// Takes outputs that it [holds](Named::holds).
    fn from_numbers(numbers: Numbers) -> Self;
}

/// The secret side of evaluating a circuit.
pub struct Inputs<V> {
    outline: Outline,
    client: Client,
    keys: EvaluationKeys,
    /// The evaluations of each query.
    batches: Vec<Vec<quoth_language::Inputs>>,
    outputs: Vec<V>,
}

/// A secret key for either engine.
enum Client {
    Bfv(quoth_circuit::Client),
    Sequestered(Box<quoth_sequestered::Client>),
}

/// The result of evaluating a circuit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluated<V = Values> {
    /// For each evaluation, in order, its outputs.
    pub outputs: Vec<V>,
    /// What the receipts proved.
    pub proof: Proof,
}

impl<V: Named> Evaluation<V> {
    /// Encrypts the inputs of any number of evaluations under a fresh key, many to a query.
    /// Refuses any for which a result could be wrong, and a circuit that needs the key.
    pub fn new(dataset: Dataset, inputs: &[V]) -> Result<Self, RequestError> {
        dataset.ensure_keyless()?;
        Self::whole(without_pauses(Inputs::new(dataset, inputs))?)
    }

    /// As [`Evaluation::new`], but also wraps the key for the enclave that was attested.
    pub fn keyed(enclave: &AttestedKey, inputs: &[V]) -> Result<Self, Error> {
        let mut inputs = without_pauses(Inputs::new(enclave.dataset.clone(), inputs))?;
        inputs.share_key(enclave)?;
        Ok(Self::whole(inputs)?)
    }
}

/// Those of the `live` versions, newest first, to ask in turn. An earlier one is left out unless
/// it takes every input that the latest does. Otherwise a server could disown the latest, and
/// learn about the inputs from whether the client goes on to the next. Nor can it so obtain a key
/// that the latest does not need.
pub fn versions_to_ask(live: Vec<Dataset>) -> Vec<Dataset> {
    let mut live = Dataset::of_the_latest_kind(live);
    if let Some(latest) = live.first().and_then(Dataset::circuit).cloned() {
        let suits = |it: &CircuitPlan| {
            it.is_keyed() == latest.is_keyed()
                && it.circuit().takes_every_input_of(latest.circuit())
        };
        live.retain(|it| it.circuit().is_some_and(suits));
    }
    live
}

impl<V: Named> Inputs<V> {
    /// Every input is checked before any is sent, so that a refusal does not show where it came.
    pub(crate) async fn new(dataset: Dataset, inputs: &[V]) -> Result<Self, RequestError> {
        let plan = dataset.circuit().ok_or(RequestError::NotACircuit)?;
        let (circuit, per_query, mut batches) = (plan.circuit(), plan.cost().batch, Vec::new());
        if let Some(output) = circuit.program.output_fields().find(|it| !V::holds(it.kind)) {
            return Err(RequestError::NotWhole(output.name.clone()));
        }
        for batch in inputs.chunks(per_query) {
            let check = |(position, named): (usize, &V)| {
                let checked = circuit.check_inputs(&named.to_numbers());
                checked.map_err(|cause| RequestError::BadInputs { position, cause })
            };
            let checked = (batches.len() * per_query + 1..).zip(batch).map(check);
            batches.push(checked.collect::<Result<_, _>>()?);
            pause().await;
        }
        Self::in_batches(dataset, batches)
    }

    /// One query that holds no evaluation. Every circuit takes it, and a server cannot tell.
    pub(crate) fn none(dataset: Dataset) -> Result<Self, RequestError> {
        Self::in_batches(dataset, vec![Vec::new()])
    }

    fn in_batches(
        dataset: Dataset,
        batches: Vec<Vec<quoth_language::Inputs>>,
    ) -> Result<Self, RequestError> {
        let plan = dataset.circuit().ok_or(RequestError::NotACircuit)?;
        let (client, keys) = Client::generate(plan).ok_or(RequestError::Randomness)?;
        let workload = Workload {
            queries: batches.len(),
            queries_per_call: plan.sizes().queries_per_call,
            // Every evaluation has the same outputs, so decrypting leaves nothing to collect.
            time_to_collect: Duration::ZERO,
        };
        let parts = vec![Part { partition: None, workload }];
        let outline =
            Outline { dataset, context: None, wrapped_key: None, parts, lasting_keys: None };
        Ok(Self { outline, client, keys: EvaluationKeys::new(keys), batches, outputs: Vec::new() })
    }
}

impl<V: Named> Question for Inputs<V> {
    type Output = Evaluated<V>;

    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn share_key(&mut self, enclave: &AttestedKey) -> Result<(), VerifyError> {
        self.outline.wrapped_key = Some(self.client.wrap_for(enclave)?);
        Ok(())
    }

    fn keys(&mut self, _: usize) -> Result<EvaluationKeys, RequestError> {
        Ok(self.keys.clone())
    }

    fn encrypt(&mut self, _: usize, query: usize) -> Result<Vec<u8>, RequestError> {
        self.client.query(&self.batches[query]).ok_or(RequestError::Randomness)
    }

    /// A circuit has one shard.
    fn decrypt(&mut self, _: usize, reply: VerifiedReply) -> Result<(), VerifyError> {
        let evaluations = std::mem::take(&mut self.batches[reply.query]).len();
        let opened = self.client.open(reply.bytes(), evaluations)?;
        self.outputs.extend(opened.into_iter().map(V::from_numbers));
        Ok(())
    }

    fn finish(self, proof: Proof, _: Option<&mut Bundle>) -> Evaluated<V> {
        Evaluated { outputs: self.outputs, proof }
    }
}

impl Client {
    /// A fresh key and its evaluation keys, unless there is no randomness.
    fn generate(plan: &CircuitPlan) -> Option<(Self, Vec<u8>)> {
        Some(match plan.clone() {
            CircuitPlan::Bfv(plan) => {
                let client = quoth_circuit::Client::generate(plan).ok()?;
                let keys = client.evaluation_keys().ok()?;
                (Self::Bfv(client), keys)
            }
            CircuitPlan::Sequestered(plan) => (
                Self::Sequestered(quoth_sequestered::Client::generate(plan).ok()?.into()),
                Vec::new(),
            ),
        })
    }

    fn wrap_for(&self, enclave: &AttestedKey) -> Result<WrappedKey, VerifyError> {
        enclave.wrap(&match self {
            Self::Bfv(client) => client.secret(),
            Self::Sequestered(client) => client.secret(),
        })
    }

    /// `None` if there is no randomness.
    fn query(&self, evaluations: &[quoth_language::Inputs]) -> Option<Vec<u8>> {
        match self {
            Self::Bfv(client) => client.query(evaluations).ok(),
            Self::Sequestered(client) => client.query(evaluations).ok(),
        }
    }

    fn open(&self, reply: &[u8], count: usize) -> Result<Vec<Numbers>, ReplyError> {
        match self {
            Self::Bfv(client) => client.open(reply, count),
            Self::Sequestered(client) => client.open(reply, count),
        }
    }
}

impl Named for Values {
    fn holds(kind: Kind) -> bool {
        kind == Kind::WHOLE
    }

    fn to_numbers(&self) -> Cow<'_, Numbers> {
        Cow::Owned(Number::of_values(self))
    }

    fn from_numbers(numbers: Numbers) -> Self {
        Number::to_values(numbers).expect("every output is whole")
    }
}

impl Named for Numbers {
    fn holds(_: Kind) -> bool {
        true
    }

    fn to_numbers(&self) -> Cow<'_, Numbers> {
        Cow::Borrowed(self)
    }

    fn from_numbers(numbers: Numbers) -> Self {
        numbers
    }
}
