//! Which of a dataset's live versions a replica holds, and in what order it loads them.

use std::collections::BTreeMap;
use std::sync::Arc;

use quoth_merkle_commit::Name;
use quoth_merkle_commit::log::{Registry, SignedManifest};

use crate::catalog::{ShardId, Slot};

/// Where a live version stands among those of its dataset.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// An earlier version that nothing retires, since its publisher has seen no later one served.
    Fallback,
    /// The latest version, while it has a fallback.
    Candidate,
    /// The latest version with no fallback, or one whose end is set.
    Settled,
}

impl Rank {
    /// A dataset's live versions, newest first.
    pub fn of_live_versions(
        registry: &Registry,
        name: &Name,
        now: u64,
    ) -> Vec<(Arc<SignedManifest>, Self)> {
        let live = registry.live_versions(name, now).unwrap_or_default();
        let is_endless =
            |it: &&Arc<SignedManifest>| registry.retires_at(name, it.manifest.version).is_none();
        // A version never outlives a later one, so those with no end come first.
        let endless = live.iter().take_while(is_endless).count();
        let rank = |position| match position {
            0 if endless > 1 => Self::Candidate,
            1.. if position < endless => Self::Fallback,
            _ => Self::Settled,
        };
        live.into_iter().enumerate().map(|(position, signed)| (signed, rank(position))).collect()
    }

    /// The order of loading. The oldest fallback is the likeliest to be held by every other replica.
    /// Otherwise the newest goes first, since that is what clients ask for.
    pub fn turn(self, version: u64) -> (Self, u64) {
        (self, if self == Self::Fallback { version } else { u64::MAX - version })
    }
}

/// Whether this is a fallback that would only take memory, since an older one is held. One that is
/// loaded stays until the candidate is served, or would fit in its place.
pub fn is_spare(
    id: &ShardId,
    slots: &BTreeMap<ShardId, Slot>,
    rank_of: impl Fn(&ShardId) -> Option<Rank>,
) -> bool {
    let of_rank = |rank| {
        let versions =
            ShardId { version: 0, ..id.clone() }..=ShardId { version: u64::MAX, ..id.clone() };
        let rank_of = &rank_of;
        slots
            .range(versions)
            .filter(move |(it, _)| it.shard == id.shard && rank_of(it) == Some(rank))
    };
    let is_held = |slot: &Slot| matches!(slot, Slot::Ready(_));
    let can_go = match slots.get(id) {
        Some(Slot::Ready(served)) => {
            of_rank(Rank::Candidate).any(|(_, candidate)| match candidate {
                Slot::Waiting { missing_bytes } => *missing_bytes <= served.memory_bytes,
                other => is_held(other),
            })
        }
        _ => true,
    };
    rank_of(id) == Some(Rank::Fallback)
        && of_rank(Rank::Fallback).any(|(it, slot)| it.version < id.version && is_held(slot))
        && can_go
}
