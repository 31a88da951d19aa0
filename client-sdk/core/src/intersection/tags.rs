//! Asks a set that has APSI's own layout for its items' tags, a batch to a query.

use std::collections::BTreeMap;
use std::time::Duration;

use quoth_apsi::tags::{Client, Member, Placement, Plan, Slots};
use quoth_scheme::Plan as _;
use quoth_sets::oprf::Output;

use super::batches::{Batches, Secret};
use crate::question::{VerifiedReply, Workload};
use crate::search::{Fetch, Findings};
use crate::{EvaluationKeys, RequestError, VerifyError};

/// Allowed for opening each byte of a label.
const TIME_PER_LABEL_BYTE: Duration = Duration::from_nanos(100);

pub(super) struct WantedTags {
    plan: Plan,
    secret: Secret<Client>,
    batches: Batches<Placement>,
    /// By query, each shard's reply so far.
    decrypted: BTreeMap<usize, Vec<Slots>>,
}

impl WantedTags {
    pub(super) fn new(plan: Plan, outputs: &[Output]) -> Result<Self, RequestError> {
        let members = outputs.iter().map(|it| plan.member(it));
        let place = |members: &[Member]| Ok(plan.place(members));
        let batches = Batches::new(members, plan.settings().batch, place)?;
        Ok(Self { plan, secret: Secret::new(None), batches, decrypted: BTreeMap::new() })
    }
}

fn generate(plan: &Plan) -> Result<(Client, EvaluationKeys), RequestError> {
    let client = Client::generate(plan.clone()).or(Err(RequestError::Randomness))?;
    let keys = client.evaluation_keys().or(Err(RequestError::Randomness))?;
    Ok((client, EvaluationKeys::new(keys)))
}

impl Fetch for WantedTags {
    fn workload(&self) -> Workload {
        let per_item = TIME_PER_LABEL_BYTE * self.plan.settings().label_bytes as u32;
        self.batches.workload(self.plan.sizes(), per_item)
    }

    fn keys(&mut self) -> Result<EvaluationKeys, RequestError> {
        self.secret.keys(|| generate(&self.plan))
    }

    fn encrypt(&mut self, query: usize) -> Result<Vec<u8>, RequestError> {
        self.secret
            .client()
            .encrypt(&self.batches.placements[query])
            .or(Err(RequestError::Randomness))
    }

    fn decrypt(&mut self, reply: VerifiedReply) -> Result<(), VerifyError> {
        self.decrypted
            .entry(reply.query)
            .or_default()
            .push(self.secret.client().decrypt(reply.bytes())?);
        Ok(())
    }

    fn collect(&mut self, findings: &mut Findings) {
        for (query, shards) in std::mem::take(&mut self.decrypted) {
            let found = self.secret.client().look_up(&self.batches.placements[query], &shards);
            for (item, asked) in self.batches.items_of(query) {
                findings.take(item, found[asked].clone());
            }
        }
    }
}
