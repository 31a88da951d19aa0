//! A private intersection: a proven OPRF round, then queries under receipts, then decryption.
//!
//! What is sent follows from the manifest and the number of items, repeated ones included.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use quoth_apsi::oprf::{Blinded, Input, Output};
use quoth_apsi::{Client, Member, Membership, Placement, Plan, Slots};
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::log::pieces::{pause, without_pauses};
use quoth_records::Value;

use crate::question::{Encrypted, Outline, Question, Verified, VerifiedReply};
use crate::{Bundle, Dataset, EvaluationKeys, Proof, RequestError, VerifyError};

/// Allowed for finding one item in a reply, and for opening each byte of its label.
const TIME_PER_ITEM: Duration = Duration::from_micros(20);
const TIME_PER_LABEL_BYTE: Duration = Duration::from_nanos(100);

/// Items that await the OPRF.
pub struct BlindedItems {
    dataset: Dataset,
    plan: Plan,
    /// Each is little enough work to be done without a pause.
    pieces: Vec<Blinded>,
    requests: Vec<Vec<u8>>,
}

/// Items whose OPRF outputs are proven to come from the key in the manifest. A server could
/// otherwise spoil one output, and watch whether the client misses that item.
pub struct EvaluatedItems {
    dataset: Dataset,
    plan: Plan,
    pub(crate) outputs: Vec<Output>,
    /// The digest of every request and response, for the transcript.
    round: Digest,
}

/// An intersection's queries, in a single step.
pub type Intersection = Encrypted<Items>;

/// An intersection whose replies passed every check.
pub type VerifiedIntersection = Verified<Items>;

/// The secret side of an intersection.
pub struct Items {
    outline: Outline,
    client: Client,
    /// For each item, its place among the different ones.
    places: Vec<usize>,
    /// For each query, the bins of its members. They are chosen before any step, since the time
    /// that this takes depends on the items.
    placements: Vec<Placement>,
    /// By query, each shard's reply so far.
    decrypted: BTreeMap<usize, Vec<Slots>>,
    /// What became of each member.
    found: Vec<Membership<Vec<u8>>>,
}

/// The result of a lookup or an intersection.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Matches {
    /// For each key or item, in order, what became of it.
    pub items: Vec<Membership<Value>>,
    /// What the receipts proved.
    pub proof: Proof,
}

impl BlindedItems {
    /// Normalises and blinds any number of items.
    pub fn new(dataset: Dataset, items: &[impl AsRef<str>]) -> Result<Self, RequestError> {
        without_pauses(Self::of_items(dataset, items))
    }

    pub(crate) async fn of_items(
        dataset: Dataset,
        items: &[impl AsRef<str>],
    ) -> Result<Self, RequestError> {
        dataset.set_plan()?;
        let inputs: Vec<_> = dataset.normalize(items)?.iter().map(|it| Input::item(it)).collect();
        Self::of_inputs(dataset, &inputs).await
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
        Ok(Self { dataset, plan, pieces, requests })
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
        let Self { dataset, plan, pieces, requests } = self;
        let (mut unread, mut outputs) = (responses, Vec::new());
        for piece in pieces {
            pause().await;
            // The piece refuses an empty list, if responses are missing.
            let its_own = unread.split_off(..piece.requests().len()).unwrap_or_default();
            outputs.extend(piece.finish(its_own, plan.oprf_key())?);
        }
        let messages: Vec<&[u8]> = requests.iter().chain(responses).map(Vec::as_slice).collect();
        Ok(EvaluatedItems { dataset, plan, outputs, round: Digest::tagged("oprf", &messages) })
    }
}

impl Intersection {
    /// Encrypts the items under a fresh key, one batch to a query.
    pub fn new(items: EvaluatedItems) -> Result<Self, RequestError> {
        Self::whole(Items::new(items)?)
    }
}

impl Items {
    pub(crate) fn new(items: EvaluatedItems) -> Result<Self, RequestError> {
        let EvaluatedItems { dataset, plan, outputs, round } = items;
        let (mut members, mut seen) = (Vec::new(), HashMap::<Member, usize>::new());
        let place = |output| {
            *seen.entry(plan.member(output)).or_insert_with_key(|&member| {
                members.push(member);
                members.len() - 1
            })
        };
        let places: Vec<usize> = outputs.iter().map(place).collect();

        let (settings, batch) = (plan.settings(), plan.settings().batch);
        let client = Client::generate(plan.clone()).map_err(|_| RequestError::Randomness)?;
        let keys = client.evaluation_keys().map_err(|_| RequestError::Randomness)?;
        let per_item = TIME_PER_ITEM + TIME_PER_LABEL_BYTE * settings.label_bytes as u32;
        let outline = Outline {
            dataset,
            keys: EvaluationKeys::new(keys),
            context: Some(round),
            queries: places.len().div_ceil(batch).max(1),
            queries_per_call: settings.queries_per_call(),
            time_to_collect: per_item * batch as u32,
            lasting_keys: None,
        };
        // Repeated items leave the last queries empty, and those are sent all the same.
        let batches = members.chunks(batch).chain(std::iter::repeat(&[][..]));
        let placements = batches.take(outline.queries).map(|it| client.place(it)).collect();
        Ok(Self {
            outline,
            client,
            places,
            placements,
            decrypted: BTreeMap::new(),
            found: Vec::new(),
        })
    }
}

impl Question for Items {
    type Output = Matches;

    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn encrypt(&mut self, query: usize) -> Result<Vec<u8>, RequestError> {
        self.client.encrypt(&self.placements[query]).or(Err(RequestError::Randomness))
    }

    fn decrypt(&mut self, reply: VerifiedReply) -> Result<(), VerifyError> {
        self.decrypted.entry(reply.query).or_default().push(self.client.decrypt(reply.bytes())?);
        Ok(())
    }

    fn collect(&mut self) {
        for (query, shards) in std::mem::take(&mut self.decrypted) {
            self.found.extend(self.client.look_up(&self.placements[query], &shards));
        }
    }

    fn finish(self, proof: Proof, _: Option<&mut Bundle>) -> Matches {
        let item = |&place: &usize| match &self.found[place] {
            Membership::Found(Some(label)) => proof.dataset.value(label).into(),
            Membership::Found(None) => Membership::Found(None),
            Membership::Absent => Membership::Absent,
            Membership::Unresolved => Membership::Unresolved,
        };
        Matches { items: self.places.iter().map(item).collect(), proof }
    }
}
