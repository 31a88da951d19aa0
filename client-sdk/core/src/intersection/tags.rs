//! Asks a set that has APSI's own layout for its items' tags, a batch to a query.

use std::collections::BTreeMap;
use std::time::Duration;

use quoth_apsi::tags::{Client, Member, Placement, Plan, Slots};
use quoth_merkle_commit::Digest;
use quoth_sets::oprf::Output;

use super::batches::Batches;
use crate::question::{Outline, VerifiedReply};
use crate::search::{Fetch, Findings};
use crate::{Dataset, RequestError, VerifyError};

/// Allowed for opening each byte of a label.
const TIME_PER_LABEL_BYTE: Duration = Duration::from_nanos(100);

pub(super) struct WantedTags {
    outline: Outline,
    client: Client,
    batches: Batches<Placement>,
    /// By query, each shard's reply so far.
    decrypted: BTreeMap<usize, Vec<Slots>>,
}

impl WantedTags {
    pub(super) fn new(
        dataset: Dataset,
        plan: &Plan,
        round: Digest,
        outputs: &[Output],
    ) -> Result<Self, RequestError> {
        let client = Client::generate(plan.clone()).or(Err(RequestError::Randomness))?;
        let keys = client.evaluation_keys().or(Err(RequestError::Randomness))?;
        let (members, settings) = (outputs.iter().map(|it| plan.member(it)), plan.settings());
        let batches = Batches::new(members, settings.batch, |it: &[Member]| Ok(client.place(it)))?;
        let per_item = TIME_PER_LABEL_BYTE * settings.label_bytes as u32;
        let outline = batches.outline(dataset, keys, round, per_item);
        Ok(Self { outline, client, batches, decrypted: BTreeMap::new() })
    }
}

impl Fetch for WantedTags {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn encrypt(&mut self, query: usize) -> Result<Vec<u8>, RequestError> {
        self.client.encrypt(&self.batches.placements[query]).or(Err(RequestError::Randomness))
    }

    fn decrypt(&mut self, reply: VerifiedReply) -> Result<(), VerifyError> {
        self.decrypted.entry(reply.query).or_default().push(self.client.decrypt(reply.bytes())?);
        Ok(())
    }

    fn collect(&mut self, findings: &mut Findings) {
        for (query, shards) in std::mem::take(&mut self.decrypted) {
            let found = self.client.look_up(&self.batches.placements[query], &shards);
            for (item, asked) in self.batches.items_of(query) {
                findings.take(item, found[asked].clone());
            }
        }
    }
}
