//! A private intersection: a proven OPRF round, then queries under receipts, then decryption.
//!
//! What is sent follows from the manifest and the number of items, repeated ones included. One OPRF
//! round serves all partitions. It holds their stand-ins too, or it would show the exact number.

mod batches;
mod buckets;
mod tags;

use std::sync::Arc;

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::log::pieces::{pause, without_pauses};
use quoth_registry::{BucketEngine, SetPlan};
use quoth_sets::oprf::{Blinded, Evidence, Input, Output};

use crate::asked::Asked;
use crate::groups::Groups;
use crate::lookup::{RecentKeys, WantedKeys};
use crate::question::{Encrypted, Outline, Verified};
use crate::search::{Fetch, Findings, Search};
use crate::{Dataset, Keys, Partition, Reading, RequestError, VerifyError};
use buckets::WantedBuckets;
use tags::WantedTags;

/// Items that await the OPRF.
pub struct BlindedItems {
    dataset: Dataset,
    groups: Groups,
    for_a_bundle: bool,
    /// Each is little enough work to be done without a pause.
    pieces: Vec<Blinded>,
    requests: Vec<Vec<u8>>,
}

/// Items whose OPRF outputs are proven to come from the key in the manifest. A server could
/// otherwise spoil one output, and have the client look for that item in the wrong place.
pub struct EvaluatedItems {
    dataset: Dataset,
    groups: Groups,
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
        dataset.set_plan(None)?;
        dataset.ensure_whole()?;
        let groups = Groups::new(Asked::new(dataset.schema(), items, Reading::default())?, None);
        without_pauses(Self::of_groups(dataset, groups, true))
    }

    pub(crate) async fn of_groups(
        dataset: Dataset,
        groups: Groups,
        for_a_bundle: bool,
    ) -> Result<Self, RequestError> {
        let keys = groups.groups.iter().flat_map(|group| &group.keys);
        let inputs: Vec<_> = keys.map(|key| Input::item(key)).collect();
        Ok(Self { groups, for_a_bundle, ..Self::of_inputs(dataset, &inputs).await? })
    }

    pub(crate) async fn of_inputs(
        dataset: Dataset,
        inputs: &[Input],
    ) -> Result<Self, RequestError> {
        dataset.set_plan(None)?;
        let mut pieces = Vec::new();
        for inputs in inputs.chunks(Blinded::inputs_at_a_time()) {
            pause().await;
            pieces.push(Blinded::new(inputs.to_vec()));
        }
        let requests = pieces.iter().flat_map(Blinded::requests).cloned().collect();
        Ok(Self { dataset, groups: Groups::default(), for_a_bundle: false, pieces, requests })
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
        let Self { dataset, groups, for_a_bundle, pieces, requests } = self;
        let plan = dataset.set_plan(None).expect("only a set's items are blinded");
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
        Ok(EvaluatedItems { dataset, groups, for_a_bundle, outputs, evidence, round })
    }
}

impl Intersection {
    /// Encrypts the items under a fresh key.
    pub fn new(items: EvaluatedItems) -> Result<Self, RequestError> {
        Self::whole(without_pauses(items.into_search(vec![None]))?)
    }
}

impl EvaluatedItems {
    /// Takes each group's partition.
    pub(crate) async fn into_search(
        self,
        partitions: Vec<Option<Partition>>,
    ) -> Result<Search<dyn Fetch>, RequestError> {
        let Self {
            dataset,
            groups: Groups { groups, order },
            for_a_bundle,
            outputs,
            evidence,
            round,
        } = self;
        // A lookup engine's enclave takes no context.
        let takes_context =
            !matches!(dataset.set_plan(None)?, SetPlan::Buckets(_, BucketEngine::Lookup(_)));
        let context = takes_context.then_some(round);
        let outline = Outline {
            dataset: dataset.clone(),
            context,
            wrapped_key: None,
            parts: Vec::new(),
            lasting_keys: None,
        };
        let (mut search, mut unread, mut latest) =
            (Search::new(outline, order, evidence), &outputs[..], None);
        for (part, (group, partition)) in groups.into_iter().zip(partitions).enumerate() {
            pause().await;
            let outputs = unread.split_off(..group.keys.len()).expect("each key has an output");
            let (buckets, engine) = match dataset.set_plan(partition.as_ref())?.clone() {
                SetPlan::Buckets(buckets, engine) => (buckets, engine),
                SetPlan::Tags(plan) => {
                    let fetch: Box<dyn Fetch> = Box::new(WantedTags::new(plan, outputs)?);
                    search.add(partition, fetch, Findings::new(outputs.len(), false));
                    continue;
                }
            };
            let mut keys: Vec<_> = outputs.iter().map(|it| buckets.key_of(it).to_vec()).collect();
            let fetch: Box<dyn Fetch> = match engine {
                BucketEngine::Apsi(plan) => Box::new(WantedBuckets::new(*plan, &keys, part == 0)?),
                BucketEngine::Lookup(plan) => {
                    // Even no items make one query, so that the result has a receipt.
                    keys.resize(keys.len().max(1), Vec::new());
                    let first =
                        || Keys::new(&*plan, None).map(|keys| RecentKeys::new(Arc::new(keys)));
                    let shared = latest.take().map_or_else(first, Ok)?;
                    Box::new(WantedKeys::new(plan, latest.insert(shared).clone(), &keys)?)
                }
            };
            search.add(partition, fetch, Findings::in_buckets(buckets, outputs, for_a_bundle));
        }
        Ok(search)
    }
}
