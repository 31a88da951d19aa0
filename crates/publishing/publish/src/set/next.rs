//! A set's next version: its guard, the choice of its OPRF key, and what the publisher keeps of it.

use std::ops::Range;
use std::path::Path;

use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::io::{AppendError, FileError};
use quoth_sets::oprf::{Key, PublicKey};
use quoth_store::Store;

use super::cache::Cache;
use super::live::set_size;
use super::oprf_folder::remove;
use super::outputs::Evaluation;
use super::pending::Pending;
use crate::guards::Past;
use crate::{
    Content, Cost, OprfFolder, Plan, Progress, PublishError, SetBuilder, SetEngine, SetOptions,
    SetOutputs, Sizing,
};

/// A set that has been read.
pub(crate) struct NextSet<'a> {
    pub(crate) file: &'a Path,
    pub(crate) content: Content,
    pub(crate) table: SetOptions,
    pub(crate) sizing: Sizing,
    pub(crate) key: KeyChoice,
    /// A worker's partitions. The OPRF is applied to these alone.
    pub(crate) share: Option<Range<u32>>,
    /// Whether to write the OPRF's work to its folder, so that it survives a kill.
    pub(crate) keeps_work: bool,
    pub(crate) past: &'a Past<'a>,
    pub(crate) store: &'a Store,
    pub(crate) folder: &'a OprfFolder,
    pub(crate) progress: &'a dyn Progress,
}

/// Which OPRF key a version takes.
#[derive(Clone, Copy)]
pub(crate) enum KeyChoice {
    /// That of the version before, or a new one if there is none.
    Keep,
    /// A new one.
    Rotate,
    /// This one, which is in the folder of keys.
    Given(PublicKey),
}

/// A set's OPRF key and its outputs, which the publisher keeps besides the rows.
pub struct SetOprf {
    pub(crate) key: Key,
    outputs: SetOutputs,
    /// The key that this one replaces.
    retired: Option<PublicKey>,
    pending: Pending,
}

impl NextSet<'_> {
    /// Applies the guard against losing items, and then the OPRF. The builder makes the next version,
    /// or the live one again if the file still gives it.
    pub(crate) fn start(self) -> Result<(SetBuilder, SetOprf), PublishError> {
        let sized = self.content.size_set(self.sizing, &self.table);
        let (table, cost) = sized.map_err(PublishError::in_file(self.file))?;
        let (past, previous) = (self.past, self.previous());
        let size = previous.and_then(|(manifest, key)| {
            set_size(manifest, self.store, &self.folder.key(key).ok()?).ok()
        });
        past.check_loss(self.file, self.content.count(), size.or(past.previous_records()))?;
        self.warn_of_batch(&cost);

        let mut pending = Pending::new(self.folder, &past.standing.name, self.keeps_work);
        let previous_key = previous.map(|(_, key)| key);
        let key = self.choose_key(previous_key, &mut pending)?;
        let retired = previous_key.filter(|&previous| previous != key.public());
        let outputs = self.apply_oprf(&key, &mut pending)?;

        let may_repeat = !past.overrides.force
            && retired.is_none()
            && size.is_none_or(|it| it == self.content.count());
        let oprf = SetOprf { key: key.clone(), outputs: outputs.clone(), retired, pending };
        let version = past.standing.next_version;
        let mut builder = SetBuilder::new(self.content, key, outputs, table, version)
            .map_err(PublishError::in_file(self.file))?;
        if let Some(live) = past.standing.live.as_ref().filter(|_| may_repeat) {
            builder.repeat_if_unchanged(live).map_err(PublishError::in_file(self.file))?;
        }
        Ok((builder, oprf))
    }

    /// `None` unless the version before was a set, under a key that belongs to this dataset.
    fn previous(&self) -> Option<(&Manifest, PublicKey)> {
        let manifest = self.past.previous()?;
        let key = Plan::from_manifest(manifest).ok()?.oprf_key()?;
        self.past.owns(key).then_some((manifest, key))
    }

    fn choose_key(
        &self,
        previous: Option<PublicKey>,
        pending: &mut Pending,
    ) -> Result<Key, PublishError> {
        match (self.key, previous) {
            (KeyChoice::Given(public), _) => Ok(self.folder.key(public)?),
            (KeyChoice::Keep, Some(kept)) => {
                self.folder.key(kept).map_err(PublishError::OprfKeyUnreadable)
            }
            (KeyChoice::Keep | KeyChoice::Rotate, _) => {
                let previous = self.past.previous().map(|manifest| manifest.version);
                Ok(pending.new_key(self.past.standing.next_version, previous)?)
            }
        }
    }

    fn apply_oprf(&self, key: &Key, pending: &mut Pending) -> Result<SetOutputs, PublishError> {
        let parts = match self.share.clone() {
            Some(numbers) if self.table.partitions > 1 => {
                let partitioned = self.content.partitioned(self.table.partitions)?;
                numbers.map(|number| partitioned.get(number)).collect()
            }
            _ => vec![self.content.clone()],
        };
        let (public, items) = (key.public(), || parts.iter().flat_map(Content::hashes));
        let cache = Cache::open(self.folder, public, pending.outputs(public));
        let cache = cache.or_version_1(self.folder, public, items());
        let total = parts.iter().map(Content::count).sum::<u64>() as usize;
        let done = self.progress.start("applying the OPRF", Some(total));
        let evaluation = Evaluation { cache, to: pending.start_outputs(public)?, done: &done };
        evaluation.with_key(key, &self.content, items())
    }

    fn warn_of_batch(&self, &Cost { batch, shards, .. }: &Cost) {
        if self.table.batch.is_some_and(|wanted| batch < wanted) {
            self.progress.note(&format!(
                "warning: messages for that --batch would be too large, so a query takes {batch} items"
            ));
        }
        if let SetEngine::File(file) = &self.table.engine
            && self
                .content
                .likely_tags(file, self.table.batch, shards)
                .is_ok_and(|it| !it.has_room())
        {
            self.progress.note(
                "warning: the table is small for that --batch, so clients may get unresolved items",
            );
        }
    }
}

impl SetOprf {
    /// The public half of the key.
    pub fn public_key(&self) -> PublicKey {
        self.key.public()
    }

    /// How many of the items' outputs came from the cache, or from a run that was interrupted.
    pub fn cached(&self) -> u64 {
        self.outputs.cached()
    }

    /// Saves the key where servers find it. From now on a failure leaves the work for the next run.
    pub(crate) fn save_key(&self, folder: &OprfFolder) -> Result<(), FileError> {
        self.pending.keep(self.key.public());
        folder.save_key(&self.key)
    }

    /// Takes the outcome of the commit. Once the version is logged, the outputs become the key's cache,
    /// and those of a retired key are dropped. That key stays, for servers that still hold its versions.
    pub(crate) fn finish(
        &self,
        folder: &OprfFolder,
        outcome: &Result<Manifest, PublishError>,
    ) -> Result<(), PublishError> {
        use AppendError::{Inadmissible, Rejected};
        match outcome {
            Ok(logged @ Manifest { version, .. }) => {
                let renewed = self.pending.finish(self.key.public(), &self.outputs.file, logged);
                let dropped = self.retired.map_or(Ok(()), |retired| remove(&folder.cache(retired)));
                renewed.and(dropped).map_err(|cause| PublishError::StaleCache(*version, cause))?;
            }
            Err(
                PublishError::Overtaken(_)
                | PublishError::Append(Inadmissible(_) | Rejected { status: 400..500, .. }),
            ) => self.pending.discard(),
            Err(_) => {}
        }
        Ok(())
    }
}
