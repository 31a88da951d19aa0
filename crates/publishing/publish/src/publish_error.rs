//! What can stop a publication, a rollback, a prune or an audit.

use std::error::Error;
use std::path::{Path, PathBuf};

use quoth_merkle_commit::io::{AppendError, FileError};
use quoth_merkle_commit::{Name, PartitionError};
use quoth_store::StoreError;

use crate::{GatherError, GuardError, SourceError};

/// Why a version was not published, or a file was not compared with one.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum PublishError {
    /// The options do not go together.
    #[error("{0}")]
    Options(String),
    /// One of the publisher's files cannot be used.
    #[error("{}", path.display())]
    File { path: PathBuf, source: Box<dyn Error + Send + Sync> },
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error(transparent)]
    Guard(#[from] GuardError),
    #[error("auditing a set with partitions takes their list, which is in its store; give --store")]
    ListNeeded,
    #[error(transparent)]
    Gather(#[from] GatherError),
    #[error(transparent)]
    Partition(#[from] PartitionError),
    #[error("the key {0} has no live grant to publish {1}; see `quoth grant publisher`")]
    NotGranted(String, Name),
    #[error(
        "cannot read the list of partitions of {0} version {1}, which may name any shard, so nothing more was deleted; publish its file again, or revoke {0}"
    )]
    ListUnreadable(Name, u64, #[source] StoreError),
    #[error(transparent)]
    Change(#[from] crate::ChangeError),
    #[error("cannot read the live version's list of keys, or write it to a temporary file")]
    KeysUnreadable(#[source] std::io::Error),
    #[error(transparent)]
    OprfFolder(#[from] FileError),
    #[error("cannot read the set's OPRF key; restore it, or give --rotate-key")]
    OprfKeyUnreadable(#[source] FileError),
    #[error(
        "the OPRF cache gives {found} of the {size} items of version {version}, so changes cannot be applied to it; the cache is lost, is from an earlier release, or is of another version, as after a rollback; publish the whole file once"
    )]
    MembersUnknown { version: u64, found: u64, size: u64 },
    #[error("version {0} is logged, but the OPRF cache was not renewed; publish its file again")]
    StaleCache(u64, #[source] FileError),
    #[error("the dataset {0} is not in the log")]
    Unlisted(Name),
    #[error("{0} has no such version before its latest, {1}")]
    NoSuchVersion(Name, u64),
    #[error(
        "the latest version of {0} is {1}, which cannot be retired; revoke the dataset instead"
    )]
    RetiresLatest(Name, u64),
    #[error(
        "version {0} was pruned, or its {1} lost, so nothing was logged; publish its file again"
    )]
    Pruned(u64, &'static str),
    #[error("cannot read that version's OPRF key")]
    OprfKeyGone(#[source] FileError),
    #[error("cannot read that version's rows")]
    RowsGone(#[source] StoreError),
    #[error("version {0} is logged, but its files may be missing; publish its file again")]
    Incomplete(u64, #[source] Box<PublishError>),
    #[error(
        "this release cannot read the latest entry of {0}, which may need any shard; upgrade, or revoke {0}"
    )]
    NotUnderstood(Name),
    #[error(
        "the store lacks {0}, which the live version needs, so nothing was deleted; if this is the right store, publish that version's file again"
    )]
    LiveShardMissing(String),
    #[error(
        "{0} is still there, perhaps because a publisher or another prune is at work; prune again"
    )]
    NotDeleted(String),
    #[error("cannot read the rows back from a temporary file")]
    Scratch(#[from] std::io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Append(#[from] AppendError),
    #[error(
        "{0} was published or revoked since this command started, so nothing was logged; see `quoth list {0}`"
    )]
    Overtaken(Name),
}

impl PublishError {
    /// For `map_err`: names the file that an error is about.
    pub(crate) fn in_file<E: Into<Box<dyn Error + Send + Sync>>>(
        path: &Path,
    ) -> impl FnOnce(E) -> Self {
        move |source| Self::File { path: path.to_owned(), source: source.into() }
    }
}

/// Refuses a combination of options unless the condition holds.
pub(crate) fn require(holds: bool, rule: impl Into<String>) -> Result<(), PublishError> {
    if holds { Ok(()) } else { refuse(rule) }
}

pub(crate) fn refuse<T>(rule: impl Into<String>) -> Result<T, PublishError> {
    Err(PublishError::Options(rule.into()))
}
