//! Joins the workers' parts into one version.

use std::io;
use std::path::Path;

use quoth_merkle_commit::{Digest, Manifest, Name, PartitionError, PartitionList};
use quoth_store::{Store, StoreError};

use super::worker::Report;
use super::{Outline, on_all_cores};
use crate::guards::{Past, oprf_key, records_in};
use crate::{OprfFolder, Plan, Progress, PublishError, SetPlan, Settings, storing};

/// Why some workers' parts do not make a version.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum GatherError {
    #[error("there are no parts to gather")]
    NoParts,
    #[error("the store has no part {0}; run its worker again")]
    NotStored(Digest),
    #[error("cannot read the part {0}")]
    Unreadable(Digest, #[source] io::Error),
    #[error("what the store has as the part {0} is not that report; run its worker again")]
    Damaged(Digest),
    #[error("the part of worker {0} is given twice")]
    Repeated(u32),
    #[error("the part of worker {0} of {1} is missing")]
    Missing(u32, u32),
    #[error("the part {0} was built for the dataset {1}")]
    OtherDataset(Digest, Name),
    #[error(
        "the part {0} was built for version {1}, and the dataset has been published or revoked since; run the workers again"
    )]
    OtherVersion(Digest, u64),
    #[error("the parts {0} and {1} were built {2}; run the workers again")]
    Unlike(Digest, Digest, &'static str),
    #[error("a worker's partition is not in the store as it was built; run that worker again")]
    PartitionLost(#[source] StoreError),
    #[error("the store's list of the keys in partition {0} is not intact; run its worker again")]
    KeysDamaged(u32),
}

/// A version whose partitions the store holds.
pub(crate) struct Gathered {
    pub(crate) manifest: Manifest,
    pub(crate) list: Option<PartitionList>,
    /// The number of records, or of a set's items, if the manifest shows it.
    pub(crate) records: Option<u64>,
    /// Whether an earlier run has logged these very parts as the live version.
    pub(crate) is_logged: bool,
}

impl Gathered {
    /// Checks the parts against each other, the guards and the store, in that order.
    pub(crate) fn new(
        parts: &[Digest],
        past: &Past,
        store: &Store,
        folder: &OprfFolder,
        progress: &dyn Progress,
    ) -> Result<Self, PublishError> {
        let (outline, descriptions) = read_reports(parts, past, store)?;
        let (manifest, list) = match outline.partitions {
            1 => (outline.template.clone(), None),
            _ => outline.assemble(descriptions.clone()).map(|(whole, list)| (whole, Some(list)))?,
        };
        let is_logged = outline.standing != past.standing.digest();
        if is_logged && !past.standing.live.as_ref().is_some_and(|it| is_logged_as(&manifest, it)) {
            Err(GatherError::OtherVersion(parts[0], manifest.version))?;
        }
        past.check_settings(&Settings::of(&manifest))?;
        past.check_partitions(outline.partitions)?;
        if let Some(key) = oprf_key(&manifest) {
            past.check_given_key(key)?;
            folder.key(key)?;
        }
        let records = count_in(&manifest, folder);
        if let Some(records) = records {
            let before = past.previous().and_then(|previous| count_in(previous, folder));
            past.check_loss(Path::new("the workers' source"), records, before)?;
        }

        let check = |number: u32| {
            let partition = manifest.with_description(&descriptions[number as usize]);
            let partition = partition.map_err(|cause| PartitionError::Malformed(number, cause))?;
            match storing::is_intact(store, &partition, manifest.partitions.map(|_| number)) {
                Ok(true) => Ok(()),
                Ok(false) => Err(GatherError::KeysDamaged(number).into()),
                Err(error) if error.is_missing_or_damaged() => {
                    Err(GatherError::PartitionLost(error).into())
                }
                Err(error) => Err(error.into()),
            }
        };
        on_all_cores(0..outline.partitions, "checking the stored partitions", progress, check)?;
        Ok(Self { manifest, list, records, is_logged })
    }
}

/// Logging adds only the date and the overlap.
fn is_logged_as(assembled: &Manifest, live: &Manifest) -> bool {
    let &Manifest { published_at, overlap_seconds, .. } = live;
    *live == Manifest { published_at, overlap_seconds, ..assembled.clone() }
}

/// The number of records, or of the items in a set with buckets, which takes its key to read.
fn count_in(manifest: &Manifest, folder: &OprfFolder) -> Option<u64> {
    match Plan::from_manifest(manifest).ok()? {
        Plan::Set(SetPlan::Buckets(buckets, _)) => {
            folder.key(buckets.oprf_key()).ok().map(|key| buckets.size(&key))
        }
        _ => records_in(manifest),
    }
}

/// Returns the description of every partition, in order.
fn read_reports(
    parts: &[Digest],
    past: &Past,
    store: &Store,
) -> Result<(Outline, Vec<String>), PublishError> {
    let mut reports: Vec<Report> = Vec::new();
    for &digest in parts {
        let report = Report::get(store, digest)?;
        let Manifest { name, version, .. } = &report.outline.template;
        if *name != past.standing.name {
            Err(GatherError::OtherDataset(digest, name.clone()))?;
        }
        let may_be_live = past.standing.live.as_ref().is_some_and(|live| live.version == *version);
        if report.outline.standing != past.standing.digest() && !may_be_live {
            Err(GatherError::OtherVersion(digest, *version))?;
        }
        if let Some(how) = reports.first().and_then(|first| difference(first, &report)) {
            Err(GatherError::Unlike(parts[0], digest, how))?;
        }
        reports.push(report);
    }
    reports.sort_by_key(|report| report.share.worker());
    let first = reports.first().ok_or(GatherError::NoParts)?;
    let (outline, workers) = (first.outline.clone(), first.share.workers());
    let given: Vec<u32> = reports.iter().map(|report| report.share.worker()).collect();
    if let Some(pair) = given.windows(2).find(|pair| pair[0] == pair[1]) {
        Err(GatherError::Repeated(pair[0]))?;
    }
    if let Some(worker) = (0..workers).find(|&it| given.get(it as usize) != Some(&it)) {
        Err(GatherError::Missing(worker, workers))?;
    }
    Ok((outline, reports.into_iter().flat_map(|report| report.descriptions).collect()))
}

fn difference(one: &Report, other: &Report) -> Option<&'static str> {
    let (ours, theirs) = (&one.outline, &other.outline);
    if one.share.workers() != other.share.workers() {
        Some("for different numbers of workers")
    } else if ours.release != theirs.release {
        Some("by different releases of Quoth")
    } else {
        (ours != theirs).then_some("from different sources, or with different options")
    }
}
