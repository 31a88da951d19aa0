//! Fetches the buckets of a set's items with APSI, a batch to a query.

use std::collections::BTreeMap;
use std::time::Duration;

use quoth_apsi::buckets::{Client, Fetched, Placement, Plan};
use quoth_merkle_commit::Digest;
use quoth_rows::Location;

use super::batches::Batches;
use crate::question::{Outline, VerifiedReply};
use crate::search::{Fetch, Findings};
use crate::{Dataset, RequestError, VerifyError};

/// Allowed for searching each byte of a bucket, and for copying it.
const TIME_PER_BUCKET_BYTE: Duration = Duration::from_nanos(10);
/// Allowed for wiping each byte of the rows that came back.
const TIME_PER_FETCHED_BYTE: Duration = Duration::from_nanos(2);

pub(super) struct WantedBuckets {
    outline: Outline,
    plan: Plan,
    client: Client,
    locations: Vec<Location>,
    /// Items whose buckets have the same row, in any shards, share a bin.
    batches: Batches<Placement>,
    /// By query, each shard's rows so far.
    fetched: BTreeMap<usize, BTreeMap<usize, Fetched>>,
}

impl WantedBuckets {
    /// `keys` are the numbers of the items' buckets.
    pub(super) fn new(
        dataset: Dataset,
        plan: Plan,
        round: Digest,
        keys: &[Vec<u8>],
    ) -> Result<Self, RequestError> {
        let locations: Vec<_> = keys.iter().map(|key| plan.table().locate(key)).collect();
        let client = Client::generate(plan.clone()).or(Err(RequestError::Randomness))?;
        let (rows, settings) = (locations.iter().map(|location| location.home), plan.settings());
        let place = |rows: &[usize]| client.place(rows).or(Err(RequestError::Randomness));
        let batches = Batches::new(rows, settings.batch, place)?;
        let per_item = TIME_PER_BUCKET_BYTE * settings.row_bytes as u32;
        let mut outline = batches.outline(dataset, client.evaluation_keys(), round, per_item);
        let fetched_bytes = (settings.copies * settings.bins * plan.table().roots().len()) as f64
            * plan.table().entry_bytes() as f64;
        outline.time_to_collect += TIME_PER_FETCHED_BYTE.mul_f64(fetched_bytes);
        Ok(Self { outline, plan, client, locations, batches, fetched: BTreeMap::new() })
    }
}

impl Fetch for WantedBuckets {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn encrypt(&mut self, query: usize) -> Result<Vec<u8>, RequestError> {
        self.client.encrypt(&self.batches.placements[query]).or(Err(RequestError::Randomness))
    }

    fn decrypt(&mut self, reply: VerifiedReply) -> Result<(), VerifyError> {
        let placement = &self.batches.placements[reply.query];
        let fetched = self.client.open(placement, reply.shard, reply.bytes());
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
