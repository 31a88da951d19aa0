//! Deletes the shards, OPRF keys and caches of versions that are no longer live.
//!
//! A publication or a rollback may log a version that needs a file just as it is being deleted. No
//! lock spans every kind of store, so each side looks again after it has acted. A prune sets the
//! file aside, reads the log again, and puts the file back if it is needed now. A publisher logs
//! the version, and then stores again whatever is missing. Whichever acts second sees the other.

mod retention;
mod sweep;
mod versions;

use std::fs;
use std::time::Duration;

use quoth_merkle_commit::io::{FileError, Log, now};
use quoth_merkle_commit::{Digest, Name};
use quoth_store::Store;

use crate::{OprfFolder, Progress, PublishError};
use retention::Retention;
pub use retention::{Need, Reason};
use sweep::Sweep;
use versions::VersionsInStore;

/// A later version or a revocation may end an overlap early, so a wait reads the log this often.
const POLL_SECONDS: u64 = 5;

/// What it takes to prune. It signs nothing.
pub struct Pruner<'a> {
    /// The log that says which versions are live.
    pub log: &'a Log,
    /// Where the shards are.
    pub store: &'a Store,
    /// Where the OPRF keys and their caches are.
    pub oprf: &'a OprfFolder,
    /// Hears of each step.
    pub progress: &'a dyn Progress,
}

/// What to prune.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct PruneRequest {
    /// The dataset.
    pub name: Name,
    /// Keep this many of the latest versions that are no longer live, for a rollback.
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub keep: usize,
    /// Also delete what no manifest names, such as a killed publisher leaves. Do not give this if
    /// another log uses the same store or OPRF folder.
    #[arg(long)]
    pub orphans: bool,
    /// Say what would be deleted, and delete nothing.
    #[arg(long)]
    pub dry_run: bool,
}

/// What became of one file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pruned {
    /// The number and the manifest's digest of the dataset's latest version that names the file.
    /// `None` if no manifest names it.
    pub version: Option<(u64, Digest)>,
    /// What the file is.
    pub kind: FileKind,
    /// The file's name.
    pub file: String,
    /// Why it was left. `None` if it was deleted, or would be.
    pub left: Option<Reason>,
}

/// What a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum FileKind {
    Shard,
    KeyList,
    PartitionList,
    OprfKey,
    OprfCache,
    /// A temporary file or an upload that was never finished.
    Unfinished,
    /// What a build keeps on the publisher's machine, to resume after an interruption.
    Pending,
}

impl PruneRequest {
    /// A request that keeps no retired version, and leaves orphans.
    pub fn new(name: Name) -> Self {
        Self { name, keep: 0, orphans: false, dry_run: false }
    }

    /// `None` if the file is no business of this request's.
    fn judge(&self, retention: &Retention, kind: FileKind, file: &str) -> Option<Pruned> {
        let (kind, version, left) =
            match retention.of(file).filter(|_| kind != FileKind::Unfinished) {
                Some(named) => (named.kind, Some(named.version?), named.reason.clone()),
                None => kind
                    .fits(file)
                    .then(|| (kind, None, (!self.orphans).then_some(Reason::Orphan)))?,
            };
        Some(Pruned { version, kind, file: file.to_owned(), left })
    }
}

impl Pruned {
    /// Whether the file was left although it is neither the latest version's nor one to keep.
    pub fn is_outstanding(&self) -> bool {
        !matches!(self.left, None | Some(Reason::Needed(Need::Live | Need::Kept)))
    }
}

impl Pruner<'_> {
    /// Deletes what it can, and adds each of the dataset's files to `report`, which is true even
    /// after an error. Running it again finishes a prune that was cut short. Overlaps are judged at `now`.
    pub fn prune(
        &self,
        request: &PruneRequest,
        now: u64,
        report: &mut Vec<Pruned>,
    ) -> Result<(), PublishError> {
        let name = &request.name;
        let (registry, history) = self.log.read()?;
        if history.of(name).is_empty() && !self.oprf.pending(name).exists() {
            return Err(PublishError::Unlisted(name.clone()));
        }
        self.delete_pending(request, report)?;
        let shards = self.store.list()?;
        let stored = VersionsInStore::new(self.store, &shards);
        let retention = || Retention::new(request, &self.log.read()?, &stored, self.oprf, now);
        // In the wrong store, a prune would seem to succeed, and every file would be an orphan.
        if let Some(live) = registry.live_versions(name, now).unwrap_or_default().first() {
            stored.require_whole(&live.manifest)?;
        }
        let mut sweep = |kind, store, listing: &_| {
            let progress = self.progress;
            Sweep { progress, request, retention: &retention, kind, store, report }.run(listing)
        };
        sweep(FileKind::Shard, self.store, &shards)?;
        let [keys, caches] = [self.oprf.keys(), self.oprf.caches()].map(Store::folder);
        for (kind, store) in [(FileKind::OprfKey, &keys), (FileKind::OprfCache, &caches)] {
            match store.list() {
                Err(error) if error.is_not_found() => {}
                listing => sweep(kind, store, &listing?)?,
            }
        }
        // While files are left, the empty folder shows that a name which is not in the log is no typo.
        if !request.dry_run && !report.iter().any(Pruned::is_outstanding) {
            fs::remove_dir(self.oprf.pending(name)).ok();
        }
        Ok(())
    }

    /// Returns once the dataset's earlier versions have retired, by this machine's clock.
    pub fn await_retirement(&self, request: &PruneRequest) -> Result<(), PublishError> {
        let mut waiting = None;
        while let Some(seconds) = retention::overlap(&request.name, &self.log.read()?, now())? {
            let doing = format!("waiting {seconds} s for the overlap to end");
            waiting.get_or_insert_with(|| self.progress.start(&doing, None));
            std::thread::sleep(Duration::from_secs(seconds.min(POLL_SECONDS)));
        }
        Ok(())
    }

    /// A publisher that is still at work loses only the means to resume.
    fn delete_pending(
        &self,
        request: &PruneRequest,
        report: &mut Vec<Pruned>,
    ) -> Result<(), PublishError> {
        let folder = self.oprf.pending(&request.name);
        if !folder.exists() {
            return Ok(());
        }
        for entry in fs::read_dir(&folder).map_err(FileError::at(&folder))? {
            let entry = entry.map_err(FileError::at(&folder))?;
            if !request.dry_run {
                fs::remove_file(entry.path()).map_err(FileError::at(&entry.path()))?;
            }
            let file = entry.file_name().to_string_lossy().into();
            report.push(Pruned { version: None, kind: FileKind::Pending, file, left: None });
        }
        Ok(())
    }
}

impl FileKind {
    /// What one such file is called.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Shard => "shard",
            Self::KeyList => "key list",
            Self::PartitionList => "partition list",
            Self::OprfKey => "OPRF key",
            Self::OprfCache => "OPRF cache",
            Self::Unfinished => "unfinished upload",
            Self::Pending => "work file",
        }
    }

    /// Whether Quoth gives such files names like this one. Any other file is someone else's.
    fn fits(self, file: &str) -> bool {
        let extension = match self {
            Self::Shard | Self::KeyList | Self::PartitionList => ".shard",
            Self::OprfKey => ".key",
            Self::OprfCache => ".outputs",
            Self::Unfinished | Self::Pending => return true,
        };
        file.strip_suffix(extension).is_some_and(|stem| stem.parse::<Digest>().is_ok())
    }
}
