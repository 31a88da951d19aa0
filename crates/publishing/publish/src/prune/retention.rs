//! Which files the log still needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use quoth_merkle_commit::log::{History, Lapse, LoggedVersion, Registry};
use quoth_merkle_commit::{Digest, Manifest, Name};
use quoth_sets::{KeyOwners, named_key};
use quoth_store::Store;

use crate::{OprfFolder, Plan, PublishError};

/// Why a file is not deleted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// A version of this dataset needs it.
    Needed(Need),
    /// That version of another dataset needs it.
    Shared(Name, u64, Need),
    /// Another dataset named it first, and may be keeping it for a rollback.
    Foreign(Name),
    /// No manifest names it.
    Orphan,
}

/// Why a version's files must stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Need {
    /// It is the latest.
    Live,
    /// It is live for this many seconds more.
    Overlap(u64),
    /// It was neither retired nor revoked, so it is live again once its signer has a grant.
    Lapsed,
    /// It is one of the latest that are no longer live.
    Kept,
}

/// What the log says of every file that it has ever named, for the pruning of one dataset.
pub(super) struct Retention {
    files: BTreeMap<String, Named>,
}

/// What the log says of one file.
pub(super) struct Named {
    /// The number and the digest of the dataset's latest version that names it, if any does.
    pub(super) version: Option<(u64, Digest)>,
    /// `None` if the file can be deleted.
    pub(super) reason: Option<Reason>,
}

impl Retention {
    /// Every dataset keeps `keep` versions, since the log does not say how many the others want.
    pub(super) fn new(
        name: &Name,
        keep: usize,
        (registry, history): &(Registry, History),
        now: u64,
    ) -> Result<Self, PublishError> {
        if history.of(name).is_empty() {
            return Err(PublishError::Unlisted(name.clone()));
        }
        let owners = KeyOwners::new(history.manifests());
        let mut files = BTreeMap::new();
        // Manifests are public, so naming a shard later than another dataset gives no right to delete it.
        for manifest in history.manifests() {
            let reason = (manifest.name != *name).then(|| Reason::Foreign(manifest.name.clone()));
            for file in files_of(manifest, &owners) {
                files
                    .entry(file)
                    .or_insert_with(|| Named { version: None, reason: reason.clone() });
            }
        }
        // This dataset comes last, and each one's latest version does, so that their reasons are given.
        for dataset in registry.dataset_names().filter(|&it| it != name).chain([name]) {
            for (version, need) in needs(dataset, keep, registry, history, now)? {
                let LoggedVersion { manifest, digest, .. } = version;
                let reason = need.map(|need| match dataset == name {
                    true => Reason::Needed(need),
                    false => Reason::Shared(dataset.clone(), manifest.version, need),
                });
                for file in files_of(manifest, &owners) {
                    let named = files.get_mut(&file).expect("every version's files were added");
                    named.reason = reason.clone().or(named.reason.take());
                    if dataset == name {
                        named.version = Some((manifest.version, *digest));
                    }
                }
            }
        }
        if let Some(cache) = stale_cache(&history.of(name), &owners) {
            files.entry(cache).and_modify(|named| named.reason = None);
        }
        Ok(Self { files })
    }

    /// `None` if no manifest names the file.
    pub(super) fn of(&self, file: &str) -> Option<&Named> {
        self.files.get(file)
    }

    /// Whether a version of any dataset needs the file.
    pub(super) fn is_needed(&self, file: &str) -> bool {
        let reason = self.of(file).and_then(|named| named.reason.as_ref());
        matches!(reason, Some(Reason::Needed(_) | Reason::Shared(..)))
    }

    /// The seconds until the last of the dataset's earlier versions retires, if one is still live.
    pub(super) fn overlap(&self) -> Option<u64> {
        let seconds = |named: &Named| match named.reason {
            Some(Reason::Needed(Need::Overlap(seconds))) => Some(seconds),
            _ => None,
        };
        self.files.values().filter_map(seconds).max()
    }

    /// Fails unless every shard of the live version is among these files.
    pub(super) fn require_live_shards(&self, found: &BTreeSet<String>) -> Result<(), PublishError> {
        let is_missing = |(file, named): &(&String, &Named)| {
            named.reason == Some(Reason::Needed(Need::Live))
                && file.ends_with(".shard")
                && !found.contains(*file)
        };
        let missing = self.files.iter().find(is_missing);
        missing.map_or(Ok(()), |(file, _)| Err(PublishError::LiveShardMissing(file.clone())))
    }
}

/// A dataset's versions, oldest first, each with the reason why its files must stay.
fn needs<'a>(
    name: &Name,
    mut keep: usize,
    registry: &Registry,
    history: &'a History,
    now: u64,
) -> Result<Vec<(&'a LoggedVersion, Option<Need>)>, PublishError> {
    let live = match registry.live_versions(name, now) {
        // A later release may have logged a version that is live, and that uses any shard.
        Err(Lapse::NotUnderstood) => return Err(PublishError::NotUnderstood(name.clone())),
        live => live.unwrap_or_default(),
    };
    let (mut needs, mut retires_at) = (Vec::new(), None::<u64>);
    for version in history.of(name).into_iter().rev() {
        let need = if live.iter().any(|live| live.digest == version.digest) {
            Some(retires_at.map_or(Need::Live, |at| Need::Overlap(at.saturating_sub(now).max(1))))
        } else if !version.was_revoked && retires_at.is_none_or(|at| now < at) {
            Some(Need::Lapsed)
        } else if keep > 0 {
            keep -= 1;
            Some(Need::Kept)
        } else {
            None
        };
        needs.push((version, need));
        let ends_at = match version.manifest.overlap_seconds {
            0 => 0,
            overlap => version.manifest.published_at.saturating_add(overlap),
        };
        retires_at = Some(retires_at.map_or(ends_at, |at| at.min(ends_at)));
    }
    needs.reverse();
    Ok(needs)
}

/// Servers refuse a manifest with another dataset's key, so such a manifest neither keeps that key
/// nor gives a right to delete it.
fn files_of(manifest: &Manifest, owners: &KeyOwners) -> impl Iterator<Item = String> {
    let key = named_key(manifest).filter(|&key| owners.belongs_to(key, &manifest.name));
    let of_key = key.into_iter().flat_map(|key| [key.file_name(), OprfFolder::cache_name(key)]);
    manifest.shards.iter().map(|shard| Store::file_name(shard.root)).chain(of_key)
}

/// A cache holds the items of the file that was published last. After a rollback, those are not the
/// live version's.
fn stale_cache(versions: &[&LoggedVersion], owners: &KeyOwners) -> Option<String> {
    let latest = &versions.last()?.manifest;
    let Ok(Plan::Set(plan)) = Plan::from_manifest(latest) else { return None };
    (plan.version() != latest.version && owners.belongs_to(plan.oprf_key(), &latest.name))
        .then(|| OprfFolder::cache_name(plan.oprf_key()))
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Needed(need) => write!(f, "it {need}"),
            Self::Shared(name, version, need) => {
                write!(f, "shared with {name} version {version}, which {need}")
            }
            Self::Foreign(name) => write!(f, "first published in {name}; see `quoth prune {name}`"),
            Self::Orphan => f.write_str("see --orphans"),
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Live => f.write_str("is live"),
            Self::Overlap(seconds) => write!(f, "is live for another {seconds} s"),
            Self::Lapsed => f.write_str("has lapsed, but was neither retired nor revoked"),
            Self::Kept => f.write_str("is kept by --keep"),
        }
    }
}
