//! A version that has passed the guards, on its way to the store and the log.

use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::{Registry, Subject};
use quoth_records::Schema;
use quoth_sets::Buckets;

use crate::next_version::Body;
use crate::partitioned::{Gathered, Journal, Recipe};
use crate::publish_error::require;
use crate::side_by_side::ask_about_each;
use crate::standing::Standing;
use crate::storing::{Missing, StoredVersion};
use crate::{Build, NextVersion, Progress, PublishError, Publisher};

/// A version that has passed the guards, and is not yet stored or logged.
#[must_use = "nothing is published until it is committed"]
pub struct Publication<'a> {
    pub(crate) publisher: &'a Publisher,
    pub(crate) progress: &'a dyn Progress,
    pub(crate) standing: Standing,
    pub(crate) next: NextVersion,
    /// Whether to log a version even if nothing has changed.
    pub(crate) is_forced: bool,
    pub(crate) is_dry_run: bool,
}

impl Publication<'_> {
    /// What was read.
    pub fn next(&self) -> &NextVersion {
        &self.next
    }

    /// The manifest that would be logged, with no date and no overlap, or else the live one if that
    /// holds these records already. Nothing is stored.
    pub fn dry_run(&self) -> Result<Manifest, PublishError> {
        let manifest = match &self.next.body {
            Body::Whole(build) => self.manifest_of(build),
            Body::Partitioned(recipe) => recipe.try_out(self.progress)?,
            Body::Gathered(gathered) => gathered.manifest.clone(),
        };
        Ok(self.unchanged(&manifest).cloned().unwrap_or(manifest))
    }

    /// Stores the shards, and then logs them. In that order, a crash leaves the old version served.
    /// Earlier versions stay live for `overlap_seconds`.
    ///
    /// If nothing has changed, it only puts back any shard that the store has lost or damaged, and
    /// has a folder log cosigned again.
    pub fn commit(&self, overlap_seconds: u64) -> Result<Manifest, PublishError> {
        let Self { publisher, standing, next, .. } = self;
        require(!self.is_dry_run, "a dry run cannot be committed")?;
        let registry = publisher.log.registry()?;
        standing.check(&registry, now())?;
        if matches!(next.body, Body::Partitioned(_)) {
            self.check_grant(&registry)?;
        }
        if let Some(oprf) = &next.oprf {
            // A server must find the key as soon as it finds the version.
            oprf.save_key(&publisher.oprf)?;
        }
        let manifest = match &next.body {
            Body::Whole(build) => self.commit_whole(build, overlap_seconds),
            Body::Partitioned(recipe) => self.commit_partitions(recipe, overlap_seconds),
            Body::Gathered(gathered) => self.commit_gathered(gathered, overlap_seconds),
        };
        if matches!(manifest, Ok(_) | Err(PublishError::Overtaken(_))) {
            Journal::remove(&publisher.oprf.pending(&standing.name));
        }
        if let Some(oprf) = &next.oprf {
            oprf.finish(&publisher.oprf, &manifest)?;
        }
        manifest
    }

    /// Whether a manifest that this publication returned is the one that was live already.
    pub fn is_unchanged(&self, manifest: &Manifest) -> bool {
        manifest.version < self.standing.next_version
    }

    fn commit_whole(&self, build: &Build, overlap_seconds: u64) -> Result<Manifest, PublishError> {
        let (store, manifest) = (&self.publisher.store, self.manifest_of(build));
        let restore = || match Missing::Perhaps.includes_any_of(store, &manifest) {
            true => build.store_unless_intact(store, &manifest),
            false => Ok(()),
        };
        let store_and_log = || {
            build.store_unless_intact(store, &manifest)?;
            self.log(&manifest, overlap_seconds, restore)
        };
        match self.unchanged(&manifest) {
            Some(_) => store_and_log(),
            None => self.progress.step("storing the rows and logging the manifest", store_and_log),
        }
    }

    fn commit_partitions(
        &self,
        recipe: &Recipe,
        overlap_seconds: u64,
    ) -> Result<Manifest, PublishError> {
        let Publisher { store, oprf, .. } = self.publisher;
        let journal = Journal::open(oprf, &recipe.outline, self.progress);
        let (manifest, list) = recipe.store_all(store, &journal, self.progress)?;
        // The first partitions may have been orphans for hours, and a prune may have deleted them.
        recipe.replace_missing(store, &list, Missing::Surely)?;
        let restore = || recipe.replace_missing(store, &list, Missing::Perhaps);
        self.progress.step("logging the manifest", || self.log(&manifest, overlap_seconds, restore))
    }

    fn commit_gathered(
        &self,
        Gathered { manifest, list, .. }: &Gathered,
        overlap_seconds: u64,
    ) -> Result<Manifest, PublishError> {
        let store = &self.publisher.store;
        list.iter().try_for_each(|list| store.put_partitions(list))?;
        // Only the workers have the rows, so a loss can be reported, but not mended.
        let find_all = || {
            let files = StoredVersion::read(store, manifest)?.files;
            ask_about_each(files.len(), |number| Ok(files[number].find(store)?)).map(drop)
        };
        find_all()?;
        self.progress.step("logging the manifest", || self.log(manifest, overlap_seconds, find_all))
    }

    /// Logs a version that the store holds, unless the live one is the same. `restore` stores again
    /// what a prune has deleted meanwhile.
    fn log(
        &self,
        manifest: &Manifest,
        overlap_seconds: u64,
        restore: impl FnOnce() -> Result<(), PublishError>,
    ) -> Result<Manifest, PublishError> {
        let Self { publisher, standing, next, .. } = self;
        if let Some(live) = self.unchanged(manifest) {
            return publisher.log.append(|_, _| Ok(Vec::new())).map(|()| live.clone());
        }
        let logged = publisher.log_version(standing, manifest.clone(), overlap_seconds)?;
        publisher.replace_pruned(&logged, next.oprf.as_ref().map(|oprf| &oprf.key), restore)?;
        Ok(logged)
    }

    /// The live version, if it holds the same records as this manifest.
    fn unchanged(&self, manifest: &Manifest) -> Option<&Manifest> {
        self.standing.live.as_ref().filter(|live| !self.is_forced && serve_alike(live, manifest))
    }

    /// The log would say the same, but only once every partition had been stored.
    fn check_grant(&self, registry: &Registry) -> Result<(), PublishError> {
        let (label, name) = (self.publisher.key.public().label(), &self.standing.name);
        let grant = registry.grant(&label, now()).ok();
        match grant.and_then(|grant| grant.authority_over(&Subject::Dataset(name.clone()))) {
            Some(_) => Ok(()),
            None => Err(PublishError::NotGranted(label, name.clone())),
        }
    }

    fn manifest_of(&self, build: &Build) -> Manifest {
        build.manifest(self.standing.name.clone(), self.standing.next_version)
    }
}

/// Whether two versions have the same rows, with the same meaning. How a file was saved is ignored.
fn serve_alike(one: &Manifest, other: &Manifest) -> bool {
    let meaning = |manifest: &Manifest| match Schema::from_json(&manifest.records) {
        Ok(it) => Ok((it.normalization, it.key_parts, it.values, it.duplicates)),
        Err(_) => Err(manifest.records.clone()),
    };
    // A root over partitions covers the rest, and another release may find another one the largest.
    let rows = |it: &Manifest| match it.partitions {
        Some(partitions) => Ok(partitions),
        None => {
            let buckets = it.records[Buckets::FIELD].clone();
            Err((it.parameters.clone(), buckets, it.row_bytes, it.shards.clone()))
        }
    };
    one.scheme == other.scheme && rows(one) == rows(other) && meaning(one) == meaning(other)
}
