//! Which shards this replica holds. The follower writes it and the API reads it.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use quoth_merkle_commit::{Name, PartitionList};
use quoth_proto::v1::ShardStatus;
use quoth_proto::v1::shard_status::State;
use quoth_wire::RunningEnclave;
use tokio::sync::watch;
use tonic::Status;

use crate::queue::Queue;
use crate::{Oprf, Stages};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ShardId {
    pub dataset: Name,
    pub version: u64,
    pub shard: u32,
}

pub enum Slot {
    Loading,
    /// It would not fit in memory beside the others.
    Waiting {
        missing_bytes: u64,
    },
    /// Each exchange holds a reference, so a retired enclave still finishes those under way.
    Ready(Arc<Served>),
    Failed {
        reason: String,
        at: Instant,
    },
}

pub struct Served {
    pub enclave: RunningEnclave,
    /// For a circuit with stages, the enclave that refreshes between them.
    pub refresh: Option<(RunningEnclave, Stages)>,
    pub queue: Arc<Queue>,
    pub oprf: Option<Arc<Oprf>>,
    pub memory_bytes: u64,
    /// All the version's partitions, and those that the enclave holds.
    pub partitions: Option<(PartitionList, Range<u32>)>,
}

#[derive(Default)]
pub struct Catalog {
    pub slots: Mutex<BTreeMap<ShardId, Slot>>,
    /// True once the log has been read, every shard in it has been tried, and the attester is
    /// reachable. A replica of one dataset must also be serving it, and a node that the log lists
    /// must have a live enrolment, and have booted as one of its platforms.
    pub ready: watch::Sender<bool>,
    /// Why clients would refuse the node's receipts, if they would. It is first set once the shards
    /// have been loaded, so `quoth dev` takes it for the end of the server's start.
    pub complaint: Mutex<Option<String>>,
}

impl Served {
    pub fn enclaves(&self) -> impl Iterator<Item = &RunningEnclave> {
        [&self.enclave].into_iter().chain(self.refresh.iter().map(|(enclave, _)| enclave))
    }

    /// The list of the version's partitions, if the enclave holds this one.
    pub fn list_with(&self, partition: u32) -> Result<&PartitionList, Status> {
        match &self.partitions {
            Some((list, held)) if held.contains(&partition) => Ok(list),
            _ => Err(Status::not_found("that partition is not served here")),
        }
    }
}

impl Catalog {
    /// Finds any ready shard of the version. If there is none, the error says why shard 0 is not ready.
    pub fn any_shard(&self, dataset: Name, version: u64) -> Result<Arc<Served>, Status> {
        let first = ShardId { dataset, version, shard: 0 };
        let shards = first.clone()..=ShardId { shard: u32::MAX, ..first.clone() };
        let ready = self.slots.lock().range(shards).find_map(|(_, slot)| match slot {
            Slot::Ready(served) => Some(served.clone()),
            _ => None,
        });
        ready.map_or_else(|| self.shard(&first), Ok)
    }

    pub fn shard(&self, id: &ShardId) -> Result<Arc<Served>, Status> {
        match self.slots.lock().get(id) {
            Some(Slot::Ready(served)) => Ok(served.clone()),
            Some(Slot::Loading) => Err(Status::not_found(format!("{id} is still loading"))),
            Some(Slot::Waiting { .. }) => {
                Err(Status::not_found(format!("{id} is waiting for memory")))
            }
            Some(Slot::Failed { reason, .. }) => {
                Err(Status::not_found(format!("{id} failed to load: {reason}")))
            }
            None => Err(Status::not_found(format!("{id} is not served here"))),
        }
    }

    /// What `/readyz` says while it fails.
    pub fn why_not_ready(&self) -> String {
        match &*self.complaint.lock() {
            Some(cause) => format!("not ready: {cause}\n"),
            None => "not ready\n".into(),
        }
    }

    pub fn memory_bytes(&self) -> u64 {
        let held =
            |slot: &Slot| if let Slot::Ready(served) = slot { served.memory_bytes } else { 0 };
        self.slots.lock().values().map(held).sum()
    }

    pub fn statuses(&self) -> Vec<ShardStatus> {
        let status = |(id, slot): (&ShardId, &Slot)| {
            let (state, error) = match slot {
                Slot::Loading => (State::Loading, String::new()),
                Slot::Waiting { .. } => {
                    (State::Loading, "it does not fit in memory beside the others".into())
                }
                Slot::Ready(_) => (State::Ready, String::new()),
                Slot::Failed { reason, .. } => (State::Failed, reason.clone()),
            };
            let held = match slot {
                Slot::Ready(served) if let Some((_, held)) = &served.partitions => held.clone(),
                _ => 0..0,
            };
            ShardStatus {
                dataset: id.dataset.to_string(),
                version: id.version,
                shard: id.shard,
                state: state.into(),
                error,
                first_partition: held.start,
                partitions: held.len() as u32,
            }
        };
        self.slots.lock().iter().map(status).collect()
    }
}

impl fmt::Display for ShardId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shard {} of {} version {}", self.shard, self.dataset, self.version)
    }
}
