//! A set's next version, and the choice of its OPRF key.

use std::path::Path;

use quoth_merkle_commit::io::FileError;
use quoth_sets::oprf::{Input, Key, Output, PublicKey};
use quoth_store::Store;

use super::Published;
use crate::guards::Past;
use crate::{
    Build, Content, Evaluated, OprfFolder, Plan, Progress, PublishError, SetOptions, SetPlan,
};

/// Inputs are in the order of their hashes, so the first ones are a fair sample.
const SAMPLE: usize = 2000;

/// A set's OPRF key and its outputs, which the publisher keeps besides the rows.
pub struct SetOprf {
    pub(crate) key: Key,
    inputs: Vec<Input>,
    evaluated: Evaluated,
    /// The key that this one replaces.
    pub(crate) retired: Option<PublicKey>,
}

/// A set that has been read and sized.
pub(crate) struct NextSet<'a> {
    pub(crate) file: &'a Path,
    pub(crate) content: Content,
    pub(crate) table: SetOptions,
    pub(crate) past: &'a Past<'a>,
    pub(crate) folder: &'a OprfFolder,
    pub(crate) progress: &'a dyn Progress,
}

/// The version before, and as much of it as can still be read.
struct Previous {
    plan: SetPlan,
    rows: Option<Vec<Vec<u8>>>,
    /// The number of items. Only someone who has the key can tell it.
    size: Option<u64>,
}

impl NextSet<'_> {
    /// Builds the next version, or the live one again if the file still gives it.
    pub(crate) fn build(
        &self,
        store: &Store,
        rotate_key: bool,
    ) -> Result<(Build, SetOprf), PublishError> {
        let (past, previous) = (self.past, self.previous(store));
        let size = previous.as_ref().and_then(|previous| previous.size);
        past.check_loss(self.file, self.content.count(), size.or(past.previous_records()))?;
        let oprf = self.apply_oprf(previous.as_ref(), rotate_key)?;

        if let Some(previous) = previous.filter(|_| !past.overrides.force && !rotate_key)
            && let Some(build) = self.rebuild_if_unchanged(&previous, &oprf)?
        {
            return Ok((build, oprf));
        }
        let build = self.build_version(past.standing.next_version, &oprf)?;
        self.warn_of_batch(&build);
        Ok((build, oprf))
    }

    /// `None` unless the version before was a set, under a key that belongs to this dataset.
    fn previous(&self, store: &Store) -> Option<Previous> {
        let manifest = self.past.previous()?;
        let Ok(Plan::Set(plan)) = Plan::from_manifest(manifest) else { return None };
        self.past.owns(plan.oprf_key()).then_some(())?;
        let (rows, key) = (store.read(manifest).ok(), self.folder.key(plan.oprf_key()).ok());
        let size = key.and_then(|key| match (&plan, &rows) {
            (SetPlan::Buckets(buckets, _), _) => Some(buckets.size(&key)),
            (SetPlan::Tags(plan), rows) => {
                Some(plan.count_members(rows.as_ref()?, &key.evaluate(&Input::padding())))
            }
        });
        Some(Previous { plan, rows, size })
    }

    /// Keeps the previous version's key, unless there is none or it is to be rotated.
    fn apply_oprf(
        &self,
        previous: Option<&Previous>,
        rotate_key: bool,
    ) -> Result<SetOprf, PublishError> {
        let (key, retired) = match previous.map(|previous| previous.plan.oprf_key()) {
            Some(kept) if !rotate_key => {
                (self.folder.key(kept).map_err(PublishError::OprfKeyUnreadable)?, None)
            }
            retired => (Key::generate(), retired),
        };
        let inputs = self.content.inputs();
        let done = self.progress.start("applying the OPRF", Some(inputs.len()));
        let evaluated = self.folder.evaluate(&key, &inputs, done);
        Ok(SetOprf { key, inputs, evaluated, retired })
    }

    /// A table differs from version to version, so only a rebuild under the old number shows that
    /// nothing has changed.
    fn rebuild_if_unchanged(
        &self,
        previous: &Previous,
        oprf: &SetOprf,
    ) -> Result<Option<Build>, PublishError> {
        let Some(live) = &self.past.standing.live else { return Ok(None) };
        if previous.plainly_differs(self.content.count(), &oprf.evaluated.outputs) {
            return Ok(None);
        }
        let again = self.build_version(previous.plan.version(), oprf)?;
        Ok(again.mismatches(live).is_empty().then_some(again))
    }

    fn build_version(&self, version: u64, oprf: &SetOprf) -> Result<Build, PublishError> {
        let (key, outputs) = (&oprf.key, &oprf.evaluated.outputs);
        let build = || self.content.build_set(key, outputs, version, &self.table);
        let build = self.progress.step("building and committing to the table", build);
        build.map_err(PublishError::in_file(self.file))
    }

    fn warn_of_batch(&self, build: &Build) {
        let Plan::Set(plan) = &build.plan else { return };
        let batch = plan.cost().batch;
        if self.table.batch.is_some_and(|wanted| batch < wanted) {
            self.progress.note(&format!(
                "warning: messages for that --batch would be too large, so a query takes {batch} items"
            ));
        }
        if matches!(plan, SetPlan::Tags(plan) if !plan.settings().has_room()) {
            self.progress.note(
                "warning: the table is small for that --batch, so clients may get unresolved items",
            );
        }
    }
}

impl Previous {
    /// Its size, or a sample of the items, shows a change sooner than a rebuild would.
    fn plainly_differs(&self, count: u64, outputs: &[Output]) -> bool {
        let Self { plan, rows: Some(rows), size } = self else { return false };
        let mut sample = outputs.iter().take(SAMPLE.min(count as usize));
        *size != Some(count)
            || sample.any(|it| Published { plan, shards: rows }.label(it).is_none())
    }
}

impl SetOprf {
    /// The public half of the key.
    pub fn public_key(&self) -> PublicKey {
        self.key.public()
    }

    /// How many of the items' outputs came from the cache.
    pub fn cached(&self) -> usize {
        // One of the cached outputs is the padding's.
        self.evaluated.cached.saturating_sub(1)
    }

    pub(crate) fn save(&self, folder: &OprfFolder) -> Result<(), FileError> {
        folder.save(&self.key, &self.inputs, &self.evaluated.outputs)
    }
}
