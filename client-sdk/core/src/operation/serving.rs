//! Finds out from the servers' own word whether every range of every shard is served.

use std::collections::BTreeSet;

use quoth_merkle_commit::Manifest;
use quoth_proto::v1::ShardStatus;
use quoth_proto::v1::shard_status::State;

use super::Operation;
use super::setback::{Remedy, Setback};
use crate::Error;
use crate::groups::Groups;

/// A server's own, unverified, word on a version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Serving {
    /// Every shard is ready, for every partition.
    Ready,
    /// Some shard is not, yet.
    Loading,
    /// A shard could not be loaded, for this reason.
    Failed(String),
}

/// How far a walk over the replicas got.
enum Walk {
    /// These partitions, between them, lie in every range of every shard.
    Ready(BTreeSet<u32>),
    Loading {
        shard: u32,
        partition: u32,
    },
    Failed(String),
}

impl Operation {
    pub(super) async fn ask_if_serving(&self, manifest: &Manifest) -> Result<Serving, Error> {
        Ok(match self.walk(manifest).await.map_err(|setback| setback.error)? {
            Walk::Ready(_) => Serving::Ready,
            Walk::Loading { .. } => Serving::Loading,
            Walk::Failed(reason) => Serving::Failed(reason),
        })
    }

    /// A stand-in for each range. No caller's key chooses them, so they reveal nothing.
    pub(super) async fn probing_groups(&self, manifest: &Manifest) -> Result<Groups, Setback> {
        if manifest.partitions.is_none() {
            return Ok(Groups::stand_ins([None]));
        }
        let cause = match self.walk(manifest).await? {
            Walk::Ready(firsts) => return Ok(Groups::stand_ins(firsts.into_iter().map(Some))),
            Walk::Loading { shard, partition } => {
                let version = manifest.version;
                format!(
                    "no server is ready with shard {shard} of partition {partition} of version {version}"
                )
            }
            Walk::Failed(reason) => format!("the server said: {reason}"),
        };
        Err(Setback { remedy: Remedy::NextVersion, error: Error::unavailable(cause) })
    }

    /// Behind a gateway each replica knows its own shard and range only, so the others are asked
    /// for in turn. A dataset without partitions counts as partition 0.
    async fn walk(&self, manifest: &Manifest) -> Result<Walk, Setback> {
        let count = manifest.partitions.map_or(1, |partitions| partitions.count);
        let (mut ready, mut firsts) = (Vec::new(), BTreeSet::new());
        for shard in 0..manifest.shards.len() as u32 {
            let mut partition = 0;
            while partition < count {
                let end_in = |ready: &[ShardStatus]| {
                    let end = |status: &ShardStatus| {
                        // An enclave without partitions reports none.
                        let held = status.partitions.max(manifest.partitions.is_none().into());
                        let held =
                            status.first_partition..status.first_partition.saturating_add(held);
                        (status.shard == shard && held.contains(&partition)).then_some(held.end)
                    };
                    ready.iter().find_map(end)
                };
                if end_in(&ready).is_none() {
                    ready = self.statuses(manifest, shard, partition).await?;
                    if let Some(failed) = ready.iter().find(|it| it.state() == State::Failed) {
                        return Ok(Walk::Failed(quoth_printable::excerpt(&failed.error)));
                    }
                    ready.retain(|status| status.state() == State::Ready);
                }
                let Some(end) = end_in(&ready) else {
                    return Ok(Walk::Loading { shard, partition });
                };
                firsts.insert(partition);
                partition = end;
            }
        }
        Ok(Walk::Ready(firsts))
    }

    /// What the replica for this shard and partition says of the version.
    async fn statuses(
        &self,
        manifest: &Manifest,
        shard: u32,
        partition: u32,
    ) -> Result<Vec<ShardStatus>, Setback> {
        let mut listed = match self.list(manifest, shard, partition).await {
            // This is a gateway's answer while the dataset has no pod.
            Err(Setback { remedy: Remedy::AwaitServer, .. }) => Vec::new(),
            outcome => outcome?.shards,
        };
        listed.retain(|it| it.dataset == manifest.name.as_str() && it.version == manifest.version);
        Ok(listed)
    }
}
