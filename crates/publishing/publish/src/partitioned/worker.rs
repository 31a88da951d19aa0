//! One of several machines that each build a share of a version's partitions.

use std::io::{self, Read};
use std::ops::Range;
use std::str::FromStr;

use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::{History, Registry};
use quoth_merkle_commit::{Digest, Partitions};
use quoth_store::Store;
use serde::{Deserialize, Serialize};

use super::{Outline, STORING, on_all_cores};
use crate::guards::Past;
use crate::next_version::Body;
use crate::standing::Standing;
use crate::{GatherError, NextVersion, OprfFolder, Progress, PublishError, Request};

const HEADER: &[u8] = b"quoth/v1/part\n";
/// The store is not trusted, and must not be able to fill the memory.
const MAX_REPORT_BYTES: u64 = 256 << 20;

/// What it takes to build a share. It signs nothing, and writes only to the store.
pub struct Worker<'a> {
    /// The state of a verified log.
    pub registry: &'a Registry,
    /// That log's versions.
    pub history: &'a History,
    /// Where the partitions and the report go.
    pub store: &'a Store,
    /// Where a set's OPRF key is.
    pub oprf: &'a OprfFolder,
    /// Hears of each step.
    pub progress: &'a dyn Progress,
}

/// Which of how many workers this is, written as `I/W`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    worker: u32,
    workers: u32,
}

/// What a worker has stored.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Part {
    /// The hash of its report, for [`Publisher::gather`](crate::Publisher::gather).
    pub digest: Digest,
    /// The version that it is for.
    pub version: u64,
    /// The number of partitions in that version.
    pub partitions: u32,
    /// The ones that this worker built.
    pub built: Range<u32>,
}

/// A worker's account of its share. It is stored under its SHA-256, so the store cannot change it.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub(super) outline: Outline,
    pub(super) share: Share,
    pub(super) descriptions: Vec<String>,
}

impl Worker<'_> {
    /// Reads the whole source, and builds and stores one share of its partitions. The same request
    /// always gives the same part.
    pub fn build(&self, request: Request, share: Share) -> Result<Part, PublishError> {
        let Self { store, progress, .. } = *self;
        let standing = Standing::new(&request.name, self.registry, now());
        let past = Past::new(&standing, self.history, request.overrides);
        let next = NextVersion::build(request, Some(share), &past, store, self.oprf, progress)?;
        let (outline, descriptions) = match next.body {
            Body::Partitioned(recipe) => {
                let numbers = share.of(recipe.outline.partitions);
                let store_one = |number| recipe.store_one(store, number);
                (recipe.outline.clone(), on_all_cores(numbers, STORING, progress, store_one)?)
            }
            Body::Whole(build) => {
                let manifest = build.manifest(standing.name.clone(), standing.next_version);
                progress
                    .step("storing the rows", || build.store_unless_intact(store, &manifest))?;
                (Outline::of_whole(&standing, &manifest), vec![manifest.to_description()])
            }
            Body::Gathered(_) => unreachable!("a request is built, and not gathered"),
        };
        let (version, partitions) = (standing.next_version, outline.partitions);
        let (built, digest) =
            (share.of(partitions), Report { outline, share, descriptions }.put(store)?);
        Ok(Part { digest, version, partitions, built })
    }
}

impl Share {
    /// The worker's number, from 0.
    pub fn worker(self) -> u32 {
        self.worker
    }

    /// How many workers there are.
    pub fn workers(self) -> u32 {
        self.workers
    }

    /// Its partitions, among so many.
    pub(crate) fn of(self, partitions: u32) -> Range<u32> {
        let start = |worker| (u64::from(partitions) * worker / u64::from(self.workers)) as u32;
        start(self.worker.into())..start(u64::from(self.worker) + 1)
    }
}

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let share = text.split_once('/').and_then(|(worker, workers)| {
            Some(Self { worker: worker.parse().ok()?, workers: workers.parse().ok()? })
        });
        let share = share.filter(|share| share.worker < share.workers);
        share.ok_or("give I/W, where W is the number of workers and I runs from 0 to W - 1")
    }
}

impl Report {
    fn put(&self, store: &Store) -> Result<Digest, PublishError> {
        let bytes = [HEADER, &serde_json::to_vec(self).expect("the fields have names")].concat();
        let digest = Digest::of(&bytes);
        store.put(digest, &bytes[..])?;
        Ok(digest)
    }

    pub(super) fn get(store: &Store, digest: Digest) -> Result<Self, PublishError> {
        let file = match store.open(digest) {
            Err(error) if error.is_missing_or_damaged() => Err(GatherError::NotStored(digest))?,
            opened => opened?,
        };
        let mut bytes = Vec::new();
        let cut_short = |cause: io::Error| GatherError::Unreadable(digest, cause);
        file.take(MAX_REPORT_BYTES).read_to_end(&mut bytes).map_err(cut_short)?;
        let json = bytes.strip_prefix(HEADER).filter(|_| Digest::of(&bytes) == digest);
        let report = json.and_then(|json| serde_json::from_slice(json).ok()).filter(Self::is_whole);
        Ok(report.ok_or(GatherError::Damaged(digest))?)
    }

    fn is_whole(&self) -> bool {
        let Self { outline: Outline { partitions, .. }, share, descriptions } = self;
        (*partitions == 1 || Partitions::is_valid_count(*partitions))
            && share.worker < share.workers
            && descriptions.len() == share.of(*partitions).len()
    }
}
