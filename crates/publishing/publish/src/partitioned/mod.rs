//! Builds a version one partition at a time, on one machine or on many.
//!
//! Only a partition's one-line description outlives its build, so memory and open files depend on
//! the number of cores, and not on the size of the dataset.

mod audit;
mod gather;
mod journal;
mod lookups;
mod outline;
mod worker;

use std::sync::atomic::{AtomicU32, Ordering};

use quoth_merkle_commit::{Manifest, PartitionList};
use quoth_store::Store;

use crate::side_by_side::{ask_about_each, on_all_cores};
use crate::storing::{self, Missing, TableFile};
use crate::{Build, Progress, PublishError, Silent};
pub(crate) use audit::{PartitionAudit, store_faults, unless_unfit};
pub use gather::GatherError;
pub(crate) use gather::Gathered;
pub(crate) use journal::Journal;
pub(crate) use outline::Outline;
pub use worker::{Part, Share, Worker};

/// A version that has passed the guards, and whose partitions are still to be built.
pub(crate) struct Recipe {
    pub(crate) outline: Outline,
    /// Builds one partition, and gives the same roots each time.
    pub(crate) build: Box<dyn Fn(u32) -> Result<Build, PublishError> + Sync>,
}

impl Recipe {
    /// Builds every partition, and keeps no rows.
    pub(crate) fn try_out(&self, progress: &dyn Progress) -> Result<Manifest, PublishError> {
        let describe =
            |number| Ok(self.outline.manifest_of(&(self.build)(number)?).to_description());
        let all = 0..self.outline.partitions;
        let descriptions = on_all_cores(all, "building the partitions", progress, describe)?;
        Ok(self.outline.assemble(descriptions)?.0)
    }

    /// Stores every partition, and notes each in the journal. Those that an earlier run noted there
    /// are not built again, if the store still has them.
    pub(crate) fn store_all(
        &self,
        store: &Store,
        journal: &Journal,
        progress: &dyn Progress,
    ) -> Result<(Manifest, PartitionList), PublishError> {
        let (count, resumed) = (self.outline.partitions, AtomicU32::new(0));
        let is_stored = |description: &&str| {
            let partition = self.outline.template.with_description(description);
            partition.is_ok_and(|it| storing::is_intact(store, &it, None).unwrap_or(false))
        };
        let store_one = |number| {
            if let Some(description) = journal.finished(number).filter(is_stored) {
                resumed.fetch_add(1, Ordering::Relaxed);
                return Ok(description.to_owned());
            }
            self.store_one(store, number).inspect(|description| journal.record(number, description))
        };
        let descriptions = on_all_cores(0..count, STORING, progress, store_one)?;
        if let resumed @ 1.. = resumed.into_inner() {
            progress.note(&format!(
                "resumed an interrupted build: {resumed} of {count} partitions were already stored"
            ));
        }
        let (manifest, list) = self.outline.assemble(descriptions)?;
        store.put_partitions(&list)?;
        Ok((manifest, list))
    }

    /// Builds again any partition that has left the store since it was put there.
    pub(crate) fn replace_missing(
        &self,
        store: &Store,
        list: &PartitionList,
        missing: Missing,
    ) -> Result<(), PublishError> {
        let partitions: Vec<Vec<_>> = (list.manifests(&self.outline.template))
            .map(|it| it.map(|it| TableFile::all(&it, None).map(TableFile::root).collect()))
            .collect::<Result<_, _>>()?;
        let is_lost = ask_about_each(partitions.len(), |number| {
            Ok(partitions[number].iter().any(|&root| missing.includes(store, root)))
        })?;
        on_all_cores(0..self.outline.partitions, STORING, &Silent, |number| {
            is_lost[number as usize].then(|| self.store_one(store, number).map(drop)).transpose()
        })?;
        if missing.includes(store, list.root()) {
            store.put_partitions(list)?;
        }
        Ok(())
    }

    /// Returns the partition's description.
    fn store_one(&self, store: &Store, number: u32) -> Result<String, PublishError> {
        let build = (self.build)(number)?;
        let partition = self.outline.manifest_of(&build);
        build.store_unless_intact(store, &partition)?;
        Ok(partition.to_description())
    }
}

const STORING: &str = "building and storing the partitions";
