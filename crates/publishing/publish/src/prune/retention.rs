//! Which files the log still needs.

use std::collections::BTreeMap;
use std::fmt;

use quoth_merkle_commit::log::{History, Lapse, LoggedVersion, Registry};
use quoth_merkle_commit::{Digest, Manifest, Name};
use quoth_sets::{KeyOwners, named_key};
use quoth_store::Store;

use super::versions::VersionsInStore;
use crate::{FileKind, OprfFolder, PruneRequest, PublishError};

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
    /// It is live until its publisher retires it.
    Unretired,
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
    pub(super) kind: FileKind,
    /// The number and the digest of the dataset's latest version that names it, if any does.
    pub(super) version: Option<(u64, Digest)>,
    /// `None` if the file can be deleted.
    pub(super) reason: Option<Reason>,
}

impl Retention {
    /// Every dataset keeps `keep` versions, since the log does not say how many the others want.
    pub(super) fn new(
        &PruneRequest { ref name, keep, orphans, .. }: &PruneRequest,
        (registry, history): &(Registry, History),
        stored: &VersionsInStore,
        oprf: &OprfFolder,
        now: u64,
    ) -> Result<Self, PublishError> {
        // This dataset comes last, and each one's latest version does, so that their reasons are given.
        let mut versions = Vec::new();
        for dataset in registry.dataset_names().filter(|&it| it != name).chain([name]) {
            versions.extend(needs(dataset, keep, registry, history, now)?);
        }
        let needed = versions.iter().filter(|(_, need)| need.is_some_and(|it| it != Need::Kept));
        for (LoggedVersion { manifest, .. }, _) in needed {
            // Another dataset may be served from another store. If it has only lost its list, though,
            // its shards would pass for orphans.
            let may_be_elsewhere = manifest.name != *name && !orphans && stored.lacks(manifest);
            match stored.require(manifest) {
                Err(PublishError::ListUnreadable(.., cause))
                    if cause.is_not_found() && may_be_elsewhere => {}
                outcome => outcome?,
            }
        }
        let owners = KeyOwners::new(history.manifests());
        let files_of = |manifest: &Manifest| -> Result<Vec<_>, PublishError> {
            let in_store = stored.of(manifest)?;
            let in_store = in_store.iter().map(|&(kind, root)| (kind, Store::file_name(root)));
            Ok(in_store.chain(key_files(manifest, &owners)).collect())
        };
        let mut files = BTreeMap::new();
        // Manifests are public, so naming a shard later than another dataset gives no right to delete it.
        for manifest in history.manifests() {
            let reason = (manifest.name != *name).then(|| Reason::Foreign(manifest.name.clone()));
            for (kind, file) in files_of(manifest)? {
                files.entry(file).or_insert_with(|| Named {
                    kind,
                    version: None,
                    reason: reason.clone(),
                });
            }
        }
        for (LoggedVersion { manifest, digest, .. }, need) in versions {
            let reason = need.map(|need| match manifest.name == *name {
                true => Reason::Needed(need),
                false => Reason::Shared(manifest.name.clone(), manifest.version, need),
            });
            for (kind, file) in files_of(manifest)? {
                let named =
                    files.entry(file).or_insert(Named { kind, version: None, reason: None });
                named.reason = reason.clone().or(named.reason.take());
                if manifest.name == *name {
                    named.version = Some((manifest.version, *digest));
                }
            }
        }
        let (mut retention, own) = (Self { files }, history.of(name));
        for LoggedVersion { manifest, .. } in &own {
            retention.hold_list(manifest, stored)?;
        }
        for cache in stale_caches(&own, &owners, oprf) {
            retention.files.entry(cache).and_modify(|named| named.reason = None);
        }
        Ok(retention)
    }

    /// Keeps a list of partitions while one of its files is left for another dataset's sake, since
    /// nothing else shows that the file is this dataset's too. A file that the dataset itself still
    /// needs is in the list of the version that needs it.
    fn hold_list(
        &mut self,
        manifest: &Manifest,
        stored: &VersionsInStore,
    ) -> Result<(), PublishError> {
        let Some(partitions) = manifest.partitions else { return Ok(()) };
        let for_another = |&(_, root): &(FileKind, Digest)| {
            let reason = self.of(&Store::file_name(root))?.reason.as_ref()?;
            let is_held = matches!(reason, Reason::Shared(..) | Reason::Foreign(_));
            (is_held && stored.is_listed(root)).then(|| reason.clone())
        };
        let reason = stored.of(manifest)?.iter().find_map(for_another);
        if let Some(list) = self.files.get_mut(&Store::file_name(partitions.root)) {
            list.reason = list.reason.take().or(reason);
        }
        Ok(())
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
}

/// The seconds until the last of a dataset's overlaps ends, if one has not.
pub(super) fn overlap(
    name: &Name,
    (registry, history): &(Registry, History),
    now: u64,
) -> Result<Option<u64>, PublishError> {
    let seconds = |(_, need)| if let Some(Need::Overlap(it)) = need { Some(it) } else { None };
    Ok(needs(name, 0, registry, history, now)?.into_iter().filter_map(seconds).max())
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
    let mut needs = Vec::new();
    for version in history.of(name).into_iter().rev() {
        let retires_at = registry.retires_at(name, version.manifest.version);
        let need = if live.iter().any(|live| live.digest == version.digest) {
            Some(match retires_at {
                Some(at) => Need::Overlap(at.saturating_sub(now).max(1)),
                None if needs.is_empty() => Need::Live,
                None => Need::Unretired,
            })
        } else if !version.was_revoked && retires_at.is_none_or(|at| now < at) {
            Some(Need::Lapsed)
        } else if keep > 0 {
            keep -= 1;
            Some(Need::Kept)
        } else {
            None
        };
        needs.push((version, need));
    }
    needs.reverse();
    Ok(needs)
}

/// Servers refuse a manifest with another dataset's key, so such a manifest neither keeps that key
/// nor gives a right to delete it.
fn key_files(manifest: &Manifest, owners: &KeyOwners) -> impl Iterator<Item = (FileKind, String)> {
    let key = named_key(manifest).filter(|&key| owners.belongs_to(key, &manifest.name));
    key.into_iter().flat_map(|key| {
        [(FileKind::OprfKey, key.file_name()), (FileKind::OprfCache, OprfFolder::cache_name(key))]
    })
}

/// A cache holds the items of the table that this machine published last. After a rollback, or a
/// publication elsewhere, those are not the latest version's.
fn stale_caches(versions: &[&LoggedVersion], owners: &KeyOwners, oprf: &OprfFolder) -> Vec<String> {
    let Some(LoggedVersion { manifest: latest, .. }) = versions.last() else { return Vec::new() };
    let mut keys: Vec<_> = versions.iter().filter_map(|it| named_key(&it.manifest)).collect();
    keys.dedup();
    keys.retain(|&key| owners.belongs_to(key, &latest.name) && !oprf.is_cache_of(key, latest));
    keys.into_iter().map(OprfFolder::cache_name).collect()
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
            Self::Unretired => f.write_str("is live until `quoth retire`"),
            Self::Lapsed => f.write_str("has lapsed, but was neither retired nor revoked"),
            Self::Kept => f.write_str("is kept by --keep"),
        }
    }
}
