//! Deletes the shards, OPRF keys and caches of versions that are no longer live.
//!
//! A publication or a rollback may log a version that needs a file just as it is being deleted. No
//! lock spans every kind of store, so each side looks again after it has acted. A prune sets the
//! file aside, reads the log again, and puts the file back if it is needed now. A publisher logs
//! the version, and then stores again whatever is missing. Whichever acts second sees the other.

mod retention;

use std::time::Duration;

use quoth_merkle_commit::io::{Log, now};
use quoth_merkle_commit::{Digest, Name};
use quoth_store::{Aside, Listing, Store};

use crate::{OprfFolder, Progress, PublishError};
use retention::Retention;
pub use retention::{Need, Reason};

/// How many files are set aside for each reading of the log.
const BATCH: usize = 16;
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
    OprfKey,
    OprfCache,
    /// A temporary file or an upload that was never finished.
    Unfinished,
}

impl PruneRequest {
    /// A request that keeps no retired version, and leaves orphans.
    pub fn new(name: Name) -> Self {
        Self { name, keep: 0, orphans: false, dry_run: false }
    }

    /// `None` if the file is no business of this request's.
    fn judge(&self, retention: &Retention, kind: FileKind, file: &str) -> Option<Pruned> {
        let (version, left) = match retention.of(file).filter(|_| kind != FileKind::Unfinished) {
            Some(named) => (Some(named.version?), named.reason.clone()),
            None => kind.fits(file).then(|| (None, (!self.orphans).then_some(Reason::Orphan)))?,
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
        // In the wrong store, a prune would seem to succeed, and every file would be an orphan.
        self.retention(request, now)?.require_live_shards(&self.store.list()?.files)?;
        let [keys, caches] = [self.oprf.keys(), self.oprf.caches()].map(Store::folder);
        for (kind, store) in [
            (FileKind::Shard, self.store),
            (FileKind::OprfKey, &keys),
            (FileKind::OprfCache, &caches),
        ] {
            let listing = match store.list() {
                Err(error) if error.is_not_found() && kind != FileKind::Shard => continue,
                listing => listing?,
            };
            // The log is read second, so that it names every listed file whose publisher has finished.
            let retention = self.retention(request, now)?;
            Sweep { pruner: self, request, now, kind, store, report }.run(&listing, &retention)?;
        }
        Ok(())
    }

    /// Returns once the dataset's earlier versions have retired, by this machine's clock.
    pub fn await_retirement(&self, request: &PruneRequest) -> Result<(), PublishError> {
        let mut waiting = None;
        while let Some(seconds) = self.retention(request, now())?.overlap() {
            let doing = format!("waiting {seconds} s for the overlap to end");
            waiting.get_or_insert_with(|| self.progress.start(&doing, None));
            std::thread::sleep(Duration::from_secs(seconds.min(POLL_SECONDS)));
        }
        Ok(())
    }

    fn retention(&self, request: &PruneRequest, now: u64) -> Result<Retention, PublishError> {
        Retention::new(&request.name, request.keep, &self.log.read()?, now)
    }
}

/// The pruning of one kind of file.
struct Sweep<'a> {
    pruner: &'a Pruner<'a>,
    request: &'a PruneRequest,
    now: u64,
    kind: FileKind,
    store: &'a Store,
    report: &'a mut Vec<Pruned>,
}

impl Sweep<'_> {
    fn run(&mut self, listing: &Listing, retention: &Retention) -> Result<(), PublishError> {
        let (request, mut doomed) = (self.request, Vec::new());
        // A prune that was killed may have set aside a file that some dataset has needed since.
        for aside in listing.set_aside.iter().filter(|it| retention.is_needed(&it.name)) {
            if !request.dry_run {
                self.store.put_back(aside)?;
            }
        }
        for pruned in listing.files.iter().filter_map(|it| request.judge(retention, self.kind, it))
        {
            if pruned.left.is_none() && !request.dry_run {
                doomed.push(pruned.file);
            } else {
                self.report.push(pruned);
            }
        }
        if !doomed.is_empty() {
            let doing = format!("deleting {}s", self.kind.noun());
            let done = self.pruner.progress.start(&doing, Some(doomed.len().div_ceil(BATCH)));
            for batch in doomed.chunks(BATCH) {
                self.delete(batch, &listing.set_aside)?;
                done();
            }
            self.confirm()?;
        }
        for unfinished in &listing.unfinished {
            if request.orphans && !request.dry_run {
                self.store.discard(unfinished)?;
            }
            self.report.extend(request.judge(retention, FileKind::Unfinished, &unfinished.name));
        }
        Ok(())
    }

    /// Also erases what other prunes have set aside of these files, before the log is read here.
    fn delete(&mut self, files: &[String], earlier: &[Aside]) -> Result<(), PublishError> {
        let asides: Vec<_> = files.iter().map(|file| Aside::new(file)).collect();
        let set_aside = asides.iter().try_for_each(|aside| self.store.set_aside(aside));
        let retention = set_aside
            .map_err(PublishError::from)
            .and_then(|()| self.pruner.retention(self.request, self.now));
        // Without a second reading of the log, any of the files may be needed.
        let judge = |file: &str| self.request.judge(retention.as_ref().ok()?, self.kind, file);
        let mut doomed = Vec::new();
        for aside in &asides {
            let mut copies = earlier.iter().filter(|it| it.name == aside.name).chain([aside]);
            match judge(&aside.name) {
                Some(pruned) if pruned.left.is_none() => doomed.push((pruned, copies)),
                needed => {
                    copies.try_for_each(|copy| self.store.put_back(copy))?;
                    self.report.extend(needed);
                }
            }
        }
        for (pruned, mut copies) in doomed {
            copies.try_for_each(|copy| self.store.erase(copy))?;
            self.report.push(pruned);
        }
        retention.map(drop)
    }

    /// An erasure must not rest on the store's word alone that each deletion has succeeded.
    fn confirm(&mut self) -> Result<(), PublishError> {
        let present = self.store.list()?.files;
        let remains = |it: &mut Pruned| it.left.is_none() && present.contains(&it.file);
        let remaining = self.report.extract_if(.., remains).last();
        remaining.map_or(Ok(()), |it| Err(PublishError::NotDeleted(it.file)))
    }
}

impl FileKind {
    /// What one such file is called.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Shard => "shard",
            Self::OprfKey => "OPRF key",
            Self::OprfCache => "OPRF cache",
            Self::Unfinished => "unfinished upload",
        }
    }

    /// Whether Quoth gives such files names like this one. Any other file is someone else's.
    fn fits(self, file: &str) -> bool {
        let extension = match self {
            Self::Shard => ".shard",
            Self::OprfKey => ".key",
            Self::OprfCache => ".outputs",
            Self::Unfinished => return true,
        };
        file.strip_suffix(extension).is_some_and(|stem| stem.parse::<Digest>().is_ok())
    }
}
