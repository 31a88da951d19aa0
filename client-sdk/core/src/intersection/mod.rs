//! A private intersection: a proven OPRF round, then queries under receipts, then decryption.
//!
//! What is sent follows from the manifest and the number of items, repeated ones included.

mod batches;
mod buckets;
mod tags;

use std::sync::Arc;

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::log::pieces::{pause, without_pauses};
use quoth_registry::{BucketEngine, SetPlan};
use quoth_sets::oprf::{Blinded, Evidence, Input, Output};

use crate::asked::Asked;
use crate::lookup::WantedKeys;
use crate::question::{Encrypted, Verified};
use crate::search::{Fetch, Findings, Search};
use crate::{Dataset, Keys, Reading, RequestError, VerifyError};
use buckets::WantedBuckets;
use tags::WantedTags;

/// Items that await the OPRF.
pub struct BlindedItems {
    dataset: Dataset,
    plan: SetPlan,
    asked: Asked,
    for_a_bundle: bool,
    /// Each is little enough work to be done without a pause.
    pieces: Vec<Blinded>,
    requests: Vec<Vec<u8>>,
}

/// Items whose OPRF outputs are proven to come from the key in the manifest. A server could
/// otherwise spoil one output, and have the client look for that item in the wrong place.
pub struct EvaluatedItems {
    dataset: Dataset,
    plan: SetPlan,
    asked: Asked,
    for_a_bundle: bool,
    pub(crate) outputs: Vec<Output>,
    /// For a bundle, what proves the outputs.
    evidence: Vec<Evidence>,
    /// The digest of every request and response, for the transcript.
    round: Digest,
}

/// An intersection's queries, in a single step.
pub type Intersection = Encrypted<Search<dyn Fetch>>;

/// An intersection whose replies passed every check.
pub type VerifiedIntersection = Verified<Search<dyn Fetch>>;

impl BlindedItems {
    /// Normalises and blinds any number of items.
    pub fn new(dataset: Dataset, items: &[impl AsRef<str>]) -> Result<Self, RequestError> {
        without_pauses(Self::of_items(dataset, items, Reading::default(), true))
    }

    pub(crate) async fn of_items(
        dataset: Dataset,
        items: &[impl AsRef<str>],
        reading: Reading,
        for_a_bundle: bool,
    ) -> Result<Self, RequestError> {
        dataset.set_plan()?;
        let asked = Asked::new(dataset.schema(), items, reading)?;
        let inputs: Vec<_> = asked.stored_keys().iter().map(|key| Input::item(key)).collect();
        Ok(Self { asked, for_a_bundle, ..Self::of_inputs(dataset, &inputs).await? })
    }

    pub(crate) async fn of_inputs(
        dataset: Dataset,
        inputs: &[Input],
    ) -> Result<Self, RequestError> {
        let (plan, mut pieces) = (dataset.set_plan()?.clone(), Vec::new());
        for inputs in inputs.chunks(Blinded::inputs_at_a_time()) {
            pause().await;
            pieces.push(Blinded::new(inputs.to_vec()));
        }
        let requests = pieces.iter().flat_map(Blinded::requests).cloned().collect();
        Ok(Self { dataset, plan, asked: Asked::default(), for_a_bundle: false, pieces, requests })
    }

    /// The version to ask.
    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    /// What to send to its OPRF.
    pub fn requests(&self) -> &[Vec<u8>] {
        &self.requests
    }

    /// Checks the responses, given in the order of the requests.
    pub fn verify(self, responses: &[Vec<u8>]) -> Result<EvaluatedItems, VerifyError> {
        without_pauses(self.verify_in_pieces(responses))
    }

    pub(crate) async fn verify_in_pieces(
        self,
        responses: &[Vec<u8>],
    ) -> Result<EvaluatedItems, VerifyError> {
        let Self { dataset, plan, asked, for_a_bundle, pieces, requests } = self;
        let (mut unread, mut outputs, mut evidence) = (responses, Vec::new(), Vec::new());
        for piece in pieces {
            pause().await;
            // The piece refuses an empty list, if responses are missing.
            let its_own = unread.split_off(..piece.requests().len()).unwrap_or_default();
            if for_a_bundle {
                evidence.extend(piece.evidence(its_own));
            }
            outputs.extend(piece.finish(its_own, plan.oprf_key(), plan.oprf_weights())?);
        }
        let messages: Vec<&[u8]> = requests.iter().chain(responses).map(Vec::as_slice).collect();
        let round = Digest::tagged("oprf", &messages);
        Ok(EvaluatedItems { dataset, plan, asked, for_a_bundle, outputs, evidence, round })
    }
}

impl Intersection {
    /// Encrypts the items under a fresh key.
    pub fn new(items: EvaluatedItems) -> Result<Self, RequestError> {
        Self::whole(items.into_search()?)
    }
}

impl EvaluatedItems {
    pub(crate) fn into_search(self) -> Result<Search<dyn Fetch>, RequestError> {
        let Self { dataset, plan, asked, for_a_bundle, outputs, evidence, round } = self;
        let (buckets, engine) = match plan {
            SetPlan::Buckets(buckets, engine) => (buckets, engine),
            SetPlan::Tags(plan) => {
                let fetch = Box::new(WantedTags::new(dataset, &plan, round, &outputs)?);
                return Ok(Search { fetch, findings: Findings::new(asked, false) });
            }
        };
        let mut keys: Vec<_> = outputs.iter().map(|it| buckets.key_of(it).to_vec()).collect();
        let fetch: Box<dyn Fetch> = match engine {
            BucketEngine::Apsi(plan) => Box::new(WantedBuckets::new(dataset, *plan, round, &keys)?),
            BucketEngine::Lookup(plan) => {
                // Even no items make one query, so that the result has a receipt.
                keys.resize(keys.len().max(1), Vec::new());
                let secret = Arc::new(Keys::new(&*plan, None)?);
                Box::new(WantedKeys::new(dataset, plan, secret, &keys)?)
            }
        };
        let findings = Findings::new(asked, for_a_bundle).in_buckets(buckets, outputs, evidence);
        Ok(Search { fetch, findings })
    }
}
