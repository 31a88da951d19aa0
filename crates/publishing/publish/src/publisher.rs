//! Starts a publication. Nothing reaches the log without passing the guards.

use quoth_merkle_commit::io::{Draft, Log, now};
use quoth_merkle_commit::log::{History, SigningKey, Statement, Subject};
use quoth_merkle_commit::{Digest, Manifest, Name};
use quoth_sets::oprf::Key;
use quoth_store::Store;

use crate::guards::Past;
use crate::next_version::NextVersion;
use crate::partitioned::Gathered;
use crate::standing::Standing;
use crate::{OprfFolder, Overrides, Progress, Publication, PublishError, Request};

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

impl Publisher {
    /// Reads a file as a dataset's next version, and holds it against the earlier ones.
    pub fn prepare<'a>(
        &'a self,
        request: Request,
        progress: &'a dyn Progress,
    ) -> Result<Publication<'a>, PublishError> {
        let (standing, history) = self.read_log(&request.name)?;
        let past = Past::new(&standing, &history, request.overrides);
        let (is_forced, is_dry_run) = (request.overrides.force, request.dry_run);
        let next = NextVersion::build(request, None, &past, &self.store, &self.oprf, progress)?;
        Ok(Publication { publisher: self, progress, standing, next, is_forced, is_dry_run })
    }

    /// Joins the parts that [`Worker`](crate::Worker)s have stored, checks that the store holds every
    /// partition, and holds the result against the earlier versions.
    pub fn gather<'a>(
        &'a self,
        name: &Name,
        parts: &[Digest],
        overrides: Overrides,
        progress: &'a dyn Progress,
    ) -> Result<Publication<'a>, PublishError> {
        let (standing, history) = self.read_log(name)?;
        let past = Past::new(&standing, &history, overrides);
        let gathered = Gathered::new(parts, &past, &self.store, &self.oprf, progress)?;
        // A forced run that is tried again has had its way already.
        let (is_forced, next) = (overrides.force && !gathered.is_logged, gathered.into());
        Ok(Publication { publisher: self, progress, standing, next, is_forced, is_dry_run: false })
    }

    /// A prune that read the log before this version was in it may have deleted the version's files.
    pub(crate) fn replace_pruned(
        &self,
        manifest: &Manifest,
        key: Option<&Key>,
        restore_rows: impl FnOnce() -> Result<(), PublishError>,
    ) -> Result<(), PublishError> {
        let replace = || {
            if let Some(key) = key.filter(|key| self.oprf.key(key.public()).is_err()) {
                self.oprf.save_key(key)?;
            }
            restore_rows()
        };
        replace().map_err(|cause| PublishError::Incomplete(manifest.version, Box::new(cause)))
    }

    pub(crate) fn read_log(&self, name: &Name) -> Result<(Standing, History), PublishError> {
        let (registry, history) = self.log.read()?;
        Ok((Standing::new(name, &registry, now()), history))
    }

    /// Logs content that the store holds as the next version.
    pub(crate) fn log_version(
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
