//! Fetches the buckets of a set's items with APSI, a batch to a query.

use std::collections::BTreeMap;
use std::time::Duration;

use quoth_apsi::buckets::{Client, Fetched, Placement, Plan};
use quoth_rows::Location;
use quoth_scheme::Plan as _;

use super::batches::{Batches, Secret};
use crate::question::{VerifiedReply, Workload};
use crate::search::{Fetch, Findings};
use crate::{EvaluationKeys, RequestError, VerifyError};

/// Allowed for searching each byte of a bucket, and for copying it.
const TIME_PER_BUCKET_BYTE: Duration = Duration::from_nanos(10);
/// Allowed for wiping each byte of the rows that came back.
const TIME_PER_FETCHED_BYTE: Duration = Duration::from_nanos(2);

pub(super) struct WantedBuckets {
    plan: Plan,
    secret: Secret<Client>,
    locations: Vec<Location>,
    /// Items whose buckets have the same row, in any shards, share a bin.
    batches: Batches<Placement>,
    /// By query, each shard's rows so far.
    fetched: BTreeMap<usize, BTreeMap<usize, Fetched>>,
}

impl WantedBuckets {
    /// `keys` are the numbers of the items' buckets.
    pub(super) fn new(plan: Plan, keys: &[Vec<u8>], is_first: bool) -> Result<Self, RequestError> {
        let locations: Vec<_> = keys.iter().map(|key| plan.table().locate(key)).collect();
        let (made, rows) = (generate(&plan)?, locations.iter().map(|location| location.home));
        let place = |rows: &[usize]| made.0.place(rows).or(Err(RequestError::Randomness));
        let batches = Batches::new(rows, plan.settings().batch, place)?;
        let secret = Secret::new(is_first.then_some(made));
        Ok(Self { plan, secret, locations, batches, fetched: BTreeMap::new() })
    }
}

fn generate(plan: &Plan) -> Result<(Client, EvaluationKeys), RequestError> {
    let client = Client::generate(plan.clone()).or(Err(RequestError::Randomness))?;
    let keys = EvaluationKeys::new(client.evaluation_keys());
    Ok((client, keys))
}

impl Fetch for WantedBuckets {
    fn workload(&self) -> Workload {
        let (settings, table) = (self.plan.settings(), self.plan.table());
        let per_item = TIME_PER_BUCKET_BYTE * settings.row_bytes as u32;
        let mut workload = self.batches.workload(self.plan.sizes(), per_item);
        let fetched_bytes = (settings.copies * settings.bins * table.roots().len()) as f64
            * table.entry_bytes() as f64;
        workload.time_to_collect += TIME_PER_FETCHED_BYTE.mul_f64(fetched_bytes);
        workload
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
        let placement = &self.batches.placements[reply.query];
        let fetched = self.secret.client().open(placement, reply.shard, reply.bytes());
        let verdict = fetched.verdict();
        self.fetched.entry(reply.query).or_default().insert(reply.shard, fetched);
        Ok(verdict?)
    }

    fn collect(&mut self, findings: &mut Findings) {
        for (query, shards) in std::mem::take(&mut self.fetched) {
            for (item, asked) in self.batches.items_of(query) {
                let (location, placement) =
                    (&self.locations[item], &self.batches.placements[query]);
                // A forged reply gives no rows, and then no answer is released.
                let opening = shards.get(&location.shard).and_then(|it| it.row(placement, asked));
                if let Some(opening) = opening {
                    findings.read(item, self.plan.table(), location, opening);
                }
            }
        }
    }
}
