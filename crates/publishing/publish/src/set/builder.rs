//! From a set's OPRF outputs to its rows, or to those of one partition at a time.

use quoth_apsi::tags::{self, ApsiFile};
use quoth_merkle_commit::{Digest, Manifest};
use quoth_registry::SetPlan;
use quoth_sets::oprf::{Key, Output};
use quoth_sets::{Binding, Buckets, Partition, Table, TableError};
use quoth_spool::Spool;

use super::layout::Layout;
use super::outputs::Evaluated;
use super::{SORT_BYTES, SetEngine, SetOptions, SetOutputs};
use crate::{Build, Content, Plan, Rows, SourceError};

/// A set that is ready to be built as one version. Threads may share it.
pub struct SetBuilder {
    content: Content,
    outputs: SetOutputs,
    key: Key,
    options: SetOptions,
    design: Design,
    version: u64,
}

enum Design {
    Whole(Layout, Binding),
    /// With the OPRF's output for the whole set.
    Partitioned(Layout, Output),
    ApsiFile(ApsiFile),
}

impl SetBuilder {
    /// Takes a whole set, and the key's outputs for the items of every partition that will be built.
    pub fn new(
        content: Content,
        key: Key,
        outputs: SetOutputs,
        options: SetOptions,
        version: u64,
    ) -> Result<Self, SourceError> {
        let size = content.table_size(&options)?;
        let layout = || Layout::choose(size, &options).map(|(layout, _)| layout);
        let design = match &options.engine {
            SetEngine::File(file) => Design::ApsiFile(file.clone()),
            _ if options.partitions > 1 => Design::Partitioned(layout()?, outputs.whole_set()?),
            _ => {
                let members = Evaluated { content: &content, outputs: &outputs };
                Design::Whole(layout()?, Binding::of_members(&members, SORT_BYTES)?)
            }
        };
        Ok(Self { content, outputs, key, options, design, version })
    }

    /// Builds one partition, as a dataset by itself. A set without partitions is number 0. The same
    /// arguments always give the same roots.
    pub fn build(&self, number: u32) -> Result<Build, SourceError> {
        self.build_as(self.version, number)
    }

    /// A hash of all that a partitioned set's rows follow from. Its workers may store it in the open,
    /// since it takes the OPRF of the whole set, as the salts do.
    pub(crate) fn fingerprint(&self) -> Result<Digest, SourceError> {
        let layout = match &self.design {
            Design::Whole(layout, _) | Design::Partitioned(layout, _) => layout,
            Design::ApsiFile(_) => return Err(SourceError::ApsiFilePartitions),
        };
        let engine = layout.committed_to(&vec![Digest([0; 32]); self.options.shards])?;
        let layout = serde_json::json!([self.version, layout.shape, engine.to_parameters()]);
        let whole_set = self.outputs.whole_set()?;
        Ok(Digest::tagged("set-fingerprint", &[&whole_set.0, layout.to_string().as_bytes()]))
    }

    /// A table differs from version to version. So if the live version holds this very set, it is
    /// built under that one's number again, which gives the same roots.
    pub(super) fn repeat_if_unchanged(&mut self, live: &Manifest) -> Result<(), SourceError> {
        let Ok(Plan::Set(plan)) = Plan::from_manifest(live) else { return Ok(()) };
        let SetOptions { partitions: count, shards, .. } = self.options;
        if (live.partitions.map_or(1, |it| it.count), live.shards.len()) != (count, shards) {
            return Ok(());
        }
        // The manifest of a partitioned version is that of one partition, and does not say which.
        let is_same_set =
            |it| (0..count).any(|number| self.binding(number).is_some_and(|b| b.gave(it)));
        let again = match (&self.design, &plan) {
            (Design::ApsiFile(_), SetPlan::Tags(_)) => self.build_as(plan.version(), 0)?,
            (
                Design::Whole(layout, _) | Design::Partitioned(layout, _),
                SetPlan::Buckets(it, _),
            ) if it.shape() == layout.shape && is_same_set(it) => {
                // The salt shows that the buckets are the same, so no row is needed.
                let roots: Vec<_> = live.shards.iter().map(|shard| shard.root).collect();
                let plan = SetPlan::Buckets(it.clone(), layout.committed_to(&roots)?);
                self.content.to_build(plan, Vec::new())?
            }
            _ => return Ok(()),
        };
        if again.mismatches(live).is_empty() {
            self.version = plan.version();
        }
        Ok(())
    }

    fn build_as(&self, version: u64, number: u32) -> Result<Build, SourceError> {
        let (SetOptions { batch, shards, partitions, .. }, outputs) =
            (&self.options, &self.outputs);
        let (layout, content) = match &self.design {
            Design::Whole(layout, _) => (*layout, self.content.clone()),
            Design::Partitioned(layout, _) => {
                (*layout, self.content.partitioned(*partitions)?.get(number))
            }
            Design::ApsiFile(file) => {
                return self.content.with_tags(outputs, version, |version| {
                    tags::Table::build(version, file, *batch, *shards)
                });
            }
        };
        let table = Table {
            members: &Evaluated { content: &content, outputs },
            binding: self.binding(number).expect("the set has buckets"),
            sort_bytes: SORT_BYTES,
        };
        let size = self.content.count();
        content.with_buckets(layout, |to| table.build(layout.shape, &self.key, version, size, to))
    }

    fn binding(&self, number: u32) -> Option<Binding> {
        let partition = Partition { number, count: self.options.partitions };
        match &self.design {
            Design::Whole(_, binding) => Some(*binding),
            Design::Partitioned(_, whole_set) => Some(Binding::of_partition(whole_set, partition)),
            Design::ApsiFile(_) => None,
        }
    }
}

impl Content {
    /// Builds a whole set, or the records of one `partition`, in the shape of a published one.
    /// `outputs` are those of the whole set in either case.
    pub fn rebuild_set(
        &self,
        published: &SetPlan,
        outputs: &SetOutputs,
        partition: Option<Partition>,
    ) -> Result<Build, SourceError> {
        let (buckets, engine) = match published {
            SetPlan::Buckets(buckets, engine) => (buckets, engine),
            SetPlan::Tags(_) if partition.is_some() => return Err(SourceError::ApsiFilePartitions),
            SetPlan::Tags(plan) => {
                return self
                    .with_tags(outputs, plan.version(), |it| tags::Table::rebuild(it, plan));
            }
        };
        let members = &Evaluated { content: self, outputs };
        let binding = match partition {
            Some(partition) => Binding::of_partition(&outputs.whole_set()?, partition),
            None => Binding::of_members(members, SORT_BYTES)?,
        };
        let table = Table { members, binding, sort_bytes: SORT_BYTES };
        self.with_buckets(Layout::like(buckets.shape(), engine), |to| table.rebuild(buckets, to))
    }

    fn with_buckets(
        &self,
        layout: Layout,
        write: impl FnOnce(&mut Spool) -> Result<Buckets, TableError>,
    ) -> Result<Build, SourceError> {
        let mut bytes = Spool::default();
        let buckets = write(&mut bytes).map_err(|error| match error {
            TableError::NoRoom(cause) => SourceError::from(cause),
            TableError::Io(cause) => cause.into(),
        })?;
        let (engine, shards) = layout.write(&bytes)?;
        self.to_build(SetPlan::Buckets(buckets, engine), shards)
    }

    /// APSI's own layout is built in memory.
    fn with_tags(
        &self,
        evaluated: &SetOutputs,
        number: u64,
        build: impl FnOnce(tags::Version) -> Result<tags::Table, tags::BuildError>,
    ) -> Result<Build, SourceError> {
        let (mut outputs, mut labels) = (Vec::new(), Vec::new());
        Evaluated { content: self, outputs: evaluated }.batches(|records, batch| {
            outputs.extend(batch);
            labels.extend(records.iter().filter(|_| self.is_labeled()).map(|it| it.value.clone()));
            Ok(())
        })?;
        let labels: Vec<&[u8]> = labels.iter().map(Vec::as_slice).collect();
        let labels = self.is_labeled().then_some(&labels[..]);
        let content = quoth_sets::Content { outputs: &outputs, labels };
        let padding = evaluated.padding.ok_or(SourceError::OprfNotAsked)?;
        let tags::Table { plan, shards } =
            build(tags::Version { number, oprf_key: evaluated.key, padding, content })?;
        self.to_build(SetPlan::Tags(plan), shards.into_iter().map(Rows::InMemory).collect())
    }

    /// The file's hash is left out: it would let anyone confirm a guess of the whole set offline.
    fn to_build(&self, plan: SetPlan, shards: Vec<Rows>) -> Result<Build, SourceError> {
        Build::new(Plan::Set(plan), self.schema.clone(), shards, None)
    }
}
