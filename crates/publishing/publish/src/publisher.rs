//! Publishing and rolling back. Nothing here reaches the store or the log without passing the guards.

use std::io::{self, BufWriter};

use quoth_merkle_commit::io::{Draft, Log, now};
use quoth_merkle_commit::log::{History, SigningKey, Statement, Subject};
use quoth_merkle_commit::{Manifest, Name};
use quoth_sets::oprf::Key;
use quoth_store::Store;

use crate::guards::{Past, oprf_key};
use crate::next_version::NextVersion;
use crate::standing::Standing;
use crate::{OprfFolder, Overrides, Progress, PublishError, Request, Rows};

/// What it takes to publish.
pub struct Publisher {
    /// A key with a grant for the dataset.
    pub key: SigningKey,
    /// The log that lists versions.
    pub log: Log,
    /// Where servers fetch the rows.
    pub store: Store,
    /// Where the OPRF keys of sets are kept.
    pub oprf: OprfFolder,
}

/// A version that has passed the guards, and is not yet stored or logged. Dropping it is a dry run.
#[must_use = "nothing is published until it is committed"]
pub struct Publication<'a> {
    publisher: &'a Publisher,
    progress: &'a dyn Progress,
    standing: Standing,
    next: NextVersion,
    /// The live version, if it holds these records already.
    unchanged: Option<Manifest>,
}

impl Publisher {
    /// Builds a file as a dataset's next version, and holds it against the earlier ones.
    pub fn prepare<'a>(
        &'a self,
        request: Request,
        progress: &'a dyn Progress,
    ) -> Result<Publication<'a>, PublishError> {
        let (standing, history) = self.read_log(&request.name)?;
        let past = Past::new(&standing, &history, request.overrides);
        let next = NextVersion::build(request, &past, &self.store, &self.oprf, progress)?;
        let holds_it = |live: &Manifest| next.build.mismatches(live).is_empty();
        let unchanged = standing.live.clone().filter(|it| !past.overrides.force && holds_it(it));
        Ok(Publication { publisher: self, progress, standing, next, unchanged })
    }

    /// Publishes the content of version `to` again, or else that of the one before the latest.
    /// Returns that version's number, and the new manifest. Earlier versions stay live for
    /// `overlap_seconds`.
    pub fn rollback(
        &self,
        name: &Name,
        to: Option<u64>,
        overrides: Overrides,
        overlap_seconds: u64,
    ) -> Result<(u64, Manifest), PublishError> {
        let (standing, history) = self.read_log(name)?;
        let past = Past::new(&standing, &history, overrides);
        let (latest, earlier) =
            past.versions.split_last().ok_or_else(|| PublishError::Unlisted(name.clone()))?;
        let wanted = earlier.iter().rfind(|it| to.is_none_or(|to| it.manifest.version == to));
        let wanted = wanted
            .ok_or_else(|| PublishError::NoSuchVersion(name.clone(), latest.manifest.version))?;
        past.check_rollback(wanted)?;

        let content = &wanted.manifest;
        let (rows, key) = self.copy_files(content)?;
        let manifest = self.log_version(&standing, content.clone(), overlap_seconds)?;
        self.replace_pruned(&manifest, &rows, key.as_ref())?;
        Ok((content.version, manifest))
    }

    /// Checks a version's shards and key, and keeps a copy in case a prune deletes them meanwhile.
    fn copy_files(&self, manifest: &Manifest) -> Result<(Vec<Rows>, Option<Key>), PublishError> {
        let key = oprf_key(manifest).map(|key| self.oprf.key(key)).transpose();
        let key = key.map_err(|error| match error.cause.kind() {
            io::ErrorKind::NotFound => PublishError::Pruned(manifest.version, "OPRF key was"),
            _ => PublishError::OprfKeyGone(error),
        })?;
        let copy = |shard| {
            let file = tempfile::tempfile()?;
            let copied = self.store.copy(manifest, shard, BufWriter::new(&file));
            copied.map(|()| Rows::OnDisk(file)).map_err(|error| match error.is_not_found() {
                true => PublishError::Pruned(manifest.version, "rows were"),
                false => PublishError::RowsGone(error),
            })
        };
        Ok((manifest.shards.iter().map(copy).collect::<Result<_, _>>()?, key))
    }

    /// A prune that read the log before this version was in it may have deleted the version's files.
    fn replace_pruned(
        &self,
        manifest: &Manifest,
        rows: &[Rows],
        key: Option<&Key>,
    ) -> Result<(), PublishError> {
        let replace = || {
            if let Some(key) = key.filter(|key| self.oprf.key(key.public()).is_err()) {
                self.oprf.save_key(key)?;
            }
            for (shard, rows) in manifest.shards.iter().zip(rows) {
                // A publisher that may only write cannot tell, and so stores the shard again.
                if self.store.open(shard.root).is_err() {
                    self.store.put(shard.root, rows.reader()?)?;
                }
            }
            Ok(())
        };
        replace().map_err(|cause| PublishError::Incomplete(manifest.version, Box::new(cause)))
    }

    fn read_log(&self, name: &Name) -> Result<(Standing, History), PublishError> {
        let (registry, history) = self.log.read()?;
        Ok((Standing::new(name, &registry, now()), history))
    }

    /// Logs content that the store holds as the next version.
    fn log_version(
        &self,
        standing: &Standing,
        content: Manifest,
        overlap_seconds: u64,
    ) -> Result<Manifest, PublishError> {
        let mut manifest = Manifest { version: standing.next_version, overlap_seconds, ..content };
        // The entry names its predecessor, so no other can get in between this check and the append.
        self.log.append(|registry, now| -> Result<_, PublishError> {
            standing.check(registry, now)?;
            manifest.published_at = now;
            let (subject, statement) =
                (Subject::Dataset(standing.name.clone()), Statement::Manifest(manifest.to_json()));
            Ok(vec![Draft { signer: &self.key, subject, statement }])
        })?;
        Ok(manifest)
    }
}

impl Publication<'_> {
    /// What was built.
    pub fn next(&self) -> &NextVersion {
        &self.next
    }

    /// Whether the live version holds these records already, so that no new one will be logged.
    pub fn is_unchanged(&self) -> bool {
        self.unchanged.is_some()
    }

    /// The manifest that will be logged, with no date and no overlap, or else the unchanged one.
    pub fn manifest(&self) -> Manifest {
        let Standing { name, next_version, .. } = &self.standing;
        let next = || self.next.build.manifest(name.clone(), *next_version);
        self.unchanged.clone().unwrap_or_else(next)
    }

    /// Stores the shards, and then logs them. In that order, a crash leaves the old version served.
    /// Earlier versions stay live for `overlap_seconds`.
    ///
    /// If nothing has changed, it only puts back any shard that the store has lost or damaged, and
    /// has a folder log cosigned again.
    pub fn commit(&self, overlap_seconds: u64) -> Result<Manifest, PublishError> {
        let Self { publisher, standing, next, .. } = self;
        standing.check(&publisher.log.registry()?, now())?;
        if let Some(oprf) = &next.oprf {
            // A server must find the key as soon as it finds the version.
            oprf.save(&publisher.oprf)?;
        }
        let manifest = self.manifest();
        if self.is_unchanged() {
            self.store_rows(&manifest)?;
            return publisher.log.append(|_, _| Ok(Vec::new())).map(|()| manifest);
        }
        let manifest = self.progress.step("storing the rows and logging the manifest", || {
            self.store_rows(&manifest)?;
            publisher.log_version(standing, manifest, overlap_seconds)
        })?;
        let key = next.oprf.as_ref().map(|oprf| &oprf.key);
        publisher.replace_pruned(&manifest, &next.build.shards, key)?;
        if let Some(retired) = next.oprf.as_ref().and_then(|oprf| oprf.retired) {
            publisher.oprf.forget_outputs(retired)?;
        }
        Ok(manifest)
    }

    fn store_rows(&self, manifest: &Manifest) -> Result<(), PublishError> {
        let store = &self.publisher.store;
        for (shard, rows) in manifest.shards.iter().zip(&self.next.build.shards) {
            if !self.is_unchanged() || store.check(manifest, shard).is_err() {
                store.put(shard.root, rows.reader()?)?;
            }
        }
        Ok(())
    }
}
