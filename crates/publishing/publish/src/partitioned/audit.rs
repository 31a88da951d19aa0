//! Holds a file's records against a version with partitions, one partition at a time on each core.

use quoth_merkle_commit::{Manifest, PartitionError, PartitionList, Partitions};
use quoth_scheme::lookup::{LookupPlan, Options};
use quoth_sets::Partition;
use quoth_store::Store;

use super::on_all_cores;
use crate::{
    Build, Content, Plan, Progress, PublishError, SetOutputs, Sizing, SourceError, storing,
};

const REBUILDING: &str = "rebuilding the partitions";
const PARTITIONS_NAMED: usize = 10;

/// A file's records, and the version that they are held against.
pub(crate) struct PartitionAudit<'a> {
    pub(crate) whole: &'a Manifest,
    pub(crate) partitions: Partitions,
    pub(crate) content: &'a Content,
    pub(crate) outputs: Option<&'a SetOutputs>,
    pub(crate) progress: &'a dyn Progress,
}

impl PartitionAudit<'_> {
    /// Says how the commitments differ. Only with the published list can it say in which partitions.
    pub(crate) fn mismatches(
        &self,
        list: Option<&PartitionList>,
    ) -> Result<Vec<String>, PublishError> {
        let compared = match (list, Plan::from_manifest(self.whole).map_err(SourceError::from)?) {
            (Some(list), _) => self.against_list(list),
            (None, Plan::Lookup(largest)) => self.against_root(&*largest),
            (None, _) => Err(PublishError::ListNeeded),
        };
        let mut mismatches = compared?;
        let count = self.content.count();
        if let Some(published) = self.partitions.records.filter(|&it| it != count) {
            mismatches.push(format!("the file has {count} records, and the manifest {published}"));
        }
        Ok(mismatches)
    }

    fn against_list(&self, list: &PartitionList) -> Result<Vec<String>, PublishError> {
        let &Self { whole, partitions: Partitions { count, .. }, outputs, .. } = self;
        let (partitioned, shown) = (self.content.partitioned(count)?, whole.to_description());
        let compare = |number| {
            let published = match partition(whole, list, number) {
                Ok(published) => published,
                Err(error) => return Ok((Some(error.to_string()), false)),
            };
            let rebuilt = rebuild_partition(
                &partitioned.get(number),
                outputs,
                &published,
                Partition { number, count },
            );
            let mismatch = match unless_unfit(rebuilt)? {
                Ok(build) => build.mismatches(&published).into_iter().next(),
                Err(unfit) => Some(unfit),
            };
            let mismatch = mismatch.map(|it| format!("partition {number}: {it}"));
            Ok((mismatch, published.to_description() == shown))
        };
        let compared = on_all_cores(0..count, REBUILDING, self.progress, compare)?;
        let is_shown = compared.iter().any(|&(_, is_shown)| is_shown);
        let mut lines =
            first_few(compared.into_iter().filter_map(|(line, _)| line).collect(), "differ");
        lines.extend((!is_shown).then(not_shown));
        Ok(lines)
    }

    /// The manifest does not say whether the publisher chose its largest partition's dimensions for
    /// all, so both ways are tried if they differ.
    fn against_root(&self, largest: &dyn LookupPlan) -> Result<Vec<String>, PublishError> {
        let &Self { whole, partitions: Partitions { count, root, .. }, .. } = self;
        let (engine, partitioned) = (largest.engine(), self.content.partitioned(count)?);
        let chosen = Options { entry_bytes: None, ..largest.options() };
        let mut lines = Vec::new();
        for options in [Options { dimensions: None, ..chosen }, chosen] {
            let describe = |number| {
                let partition = partitioned.get(number);
                let rebuilt = partition.pack(engine, options, Sizing::Shards(options.shards));
                let rebuilt = rebuilt.and_then(|packed| {
                    let is_as_chosen = packed.plan.options().dimensions == chosen.dimensions;
                    Ok((partition.build(packed)?, is_as_chosen))
                });
                let described = unless_unfit(rebuilt)?.and_then(|(build, is_as_chosen)| {
                    let description =
                        build.manifest(whole.name.clone(), whole.version).to_description();
                    // With its own rows, only the meaning of the records can differ from the manifest's.
                    let own = whole.with_description(&description).map_err(|it| it.to_string())?;
                    build
                        .mismatches(&own)
                        .into_iter()
                        .next()
                        .map_or(Ok((description, is_as_chosen)), Err)
                });
                Ok(described)
            };
            let described = on_all_cores(0..count, REBUILDING, self.progress, describe)?;
            let (descriptions, as_chosen): (Vec<_>, Vec<_>) = match described.into_iter().collect()
            {
                Ok(described) => described,
                Err(mismatch) => return Ok(vec![mismatch]),
            };
            let is_shown = descriptions.contains(&whole.to_description());
            lines = match PartitionList::new(descriptions).root() {
                own if own == root => return Ok(Vec::from_iter((!is_shown).then(not_shown))),
                own => {
                    vec![format!("the partitions have the root {own}, and {root} was published")]
                }
            };
            if !as_chosen.contains(&false) {
                break;
            }
        }
        Ok(lines)
    }
}

/// Builds one partition's records in the shape of the published partition.
fn rebuild_partition(
    records: &Content,
    outputs: Option<&SetOutputs>,
    published: &Manifest,
    partition: Partition,
) -> Result<Build, SourceError> {
    match (Plan::from_manifest(published)?, outputs) {
        (Plan::Set(plan), Some(outputs)) => records.rebuild_set(&plan, outputs, Some(partition)),
        (plan, _) => records.rebuild(&plan, None),
    }
}

/// Names the partitions that the store lacks, or has other bytes for.
pub(crate) fn store_faults(
    whole: &Manifest,
    store: &Store,
    progress: &dyn Progress,
) -> Result<Vec<String>, PublishError> {
    let (Some(list), Some(partitions)) = (store.partitions(whole)?, whole.partitions) else {
        return Ok(Vec::new());
    };
    let check = |number| match storing::check_shards(store, &partition(whole, &list, number)?) {
        Err(error) if error.is_not_found() => {
            Ok(Some(format!("partition {number} is missing from the store")))
        }
        Err(error) if error.is_missing_or_damaged() => {
            Ok(Some(format!("partition {number} is swapped or damaged in the store: {error}")))
        }
        outcome => Ok(outcome.map(|()| None)?),
    };
    let faults =
        on_all_cores(0..partitions.count, "checking the stored partitions", progress, check)?;
    Ok(first_few(faults.into_iter().flatten().collect(), "are not in the store as published"))
}

fn partition(
    whole: &Manifest,
    list: &PartitionList,
    number: u32,
) -> Result<Manifest, PartitionError> {
    list.prove(number).ok_or(PartitionError::NotCommitted(number))?.verify(whole, number)
}

/// Records that do not fit are a mismatch, whereas a full disk says nothing of them.
pub(crate) fn unless_unfit<T>(
    rebuilt: Result<T, SourceError>,
) -> Result<Result<T, String>, PublishError> {
    match rebuilt {
        Err(error @ SourceError::Scratch(_)) => Err(error.into()),
        other => Ok(other.map_err(|it| format!("the file does not fit the published shape: {it}"))),
    }
}

/// Clients take the cost and the OPRF key from the manifest's own fields.
fn not_shown() -> String {
    "the manifest describes a partition that is none of its own".to_owned()
}

fn first_few(mut lines: Vec<String>, verb: &str) -> Vec<String> {
    if let others @ 1.. = lines.len().saturating_sub(PARTITIONS_NAMED) {
        lines.truncate(PARTITIONS_NAMED);
        lines.push(format!("{others} more partitions {verb}"));
    }
    lines
}
