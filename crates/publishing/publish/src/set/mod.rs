//! Sets, from items to their OPRF inputs, and from the outputs to rows.

mod inspection;
mod layout;
mod next;
mod oprf_folder;

use quoth_apsi::tags;
use quoth_records::ValueFormat;
use quoth_registry::SetPlan;
use quoth_sets::oprf::{Input, Key, Output, PublicKey};
use quoth_sets::{Size, Table};

use crate::{Build, Content, Cost, Plan, Rows, Sizing, SourceError};
pub(crate) use inspection::Published;
use layout::Layout;
pub use layout::{SetEngine, SetOptions};
pub(crate) use next::NextSet;
pub use next::SetOprf;
pub use oprf_folder::{Evaluated, OprfFolder};

/// An enclave holds each byte of an entry at least this many times, with any engine.
const LEAST_EXPANSION: u64 = 2;

impl Content {
    /// Whether a set's items have labels.
    pub fn is_labeled(&self) -> bool {
        self.schema.values != ValueFormat::Fields(Vec::new())
    }

    /// Settles the number of shards, and refuses options that would fail, before the OPRF is paid for.
    pub fn size_set(
        &self,
        sizing: Sizing,
        options: &SetOptions,
    ) -> Result<(SetOptions, Cost), SourceError> {
        let (items, longest, size) = (self.count() as usize, self.longest_label(), self.size()?);
        let shape = |shards| {
            let options = SetOptions { shards, ..options.clone() };
            let cost = match &options.engine {
                SetEngine::File(file) => {
                    tags::Table::likely_settings(items, longest, file, options.batch, shards)?
                        .cost(shards)
                }
                _ => Layout::choose(size, &options)?.1.cost(),
            };
            Ok((options, cost))
        };
        let least_bytes = LEAST_EXPANSION * size.items() * size.entry_bytes() as u64;
        sizing.fit(least_bytes, shape, |(_, cost)| cost.memory_bytes)
    }

    /// What a set's OPRF must be applied to. Only APSI's own layout uses the last, the padding's.
    pub fn inputs(&self) -> Vec<Input> {
        let hashes = self.records().map(|record| record.expect("the records can be read").hash);
        hashes.map(Input::hashed_item).chain([Input::padding()]).collect()
    }

    /// Builds a set for one version, from the key's outputs for [`Content::inputs`].
    pub fn build_set(
        &self,
        key: &Key,
        outputs: &[Output],
        version: u64,
        options: &SetOptions,
    ) -> Result<Build, SourceError> {
        self.commit(key.public(), version, outputs, |version| match &options.engine {
            SetEngine::File(file) => {
                Ok(with_tags(tags::Table::build(version, file, options.batch, options.shards)?))
            }
            _ => {
                let (shape, layout) = Layout::choose(self.size()?, options)?;
                layout.write(Table::build(version.content, shape, key, version.number)?)
            }
        })
    }

    /// Builds in the shape of a published version.
    pub(crate) fn rebuild_set(
        &self,
        plan: &SetPlan,
        outputs: &[Output],
    ) -> Result<Build, SourceError> {
        self.commit(plan.oprf_key(), plan.version(), outputs, |version| match plan {
            SetPlan::Tags(plan) => Ok(with_tags(tags::Table::rebuild(version, plan)?)),
            SetPlan::Buckets(buckets, engine) => Layout::like(buckets.shape(), engine)?
                .write(Table::rebuild(version.content, buckets)?),
        })
    }

    fn commit(
        &self,
        oprf_key: PublicKey,
        number: u64,
        outputs: &[Output],
        write: impl FnOnce(tags::Version) -> Result<(SetPlan, Vec<Rows>), SourceError>,
    ) -> Result<Build, SourceError> {
        let (outputs, &[padding]) = outputs.split_at(self.count() as usize) else {
            panic!("there is one output for each input")
        };
        let labels = self.records().filter(|_| self.is_labeled()).map(|it| it.map(|it| it.value));
        let labels: Vec<_> = labels.collect::<Result<_, _>>()?;
        let labels: Vec<&[u8]> = labels.iter().map(Vec::as_slice).collect();
        let content = quoth_sets::Content { outputs, labels: self.is_labeled().then_some(&labels) };
        let (plan, shards) = write(tags::Version { number, oprf_key, padding, content })?;
        // The file's hash is left out: it would let anyone confirm a guess of the whole set offline.
        Build::new(Plan::Set(plan), self.schema.clone(), shards, None)
    }

    fn longest_label(&self) -> Option<usize> {
        self.is_labeled().then(|| self.longest_value())
    }

    fn size(&self) -> Result<Size, SourceError> {
        Ok(Size::new(self.count() as usize, self.longest_label())?)
    }
}

fn with_tags(tags::Table { plan, shards }: tags::Table) -> (SetPlan, Vec<Rows>) {
    (SetPlan::Tags(plan), shards.into_iter().map(Rows::InMemory).collect())
}
