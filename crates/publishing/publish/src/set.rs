//! Sets, from items to their OPRF inputs, and from the outputs to a table.

use quoth_apsi::oprf::{Input, Output, PublicKey};
use quoth_apsi::{BuildError, Options, Table};
use quoth_records::ValueFormat;
use rayon::prelude::*;

use crate::{Build, Content, Cost, Plan, Rows, Sizing, SourceError};

impl Content {
    /// Whether a set's items have labels.
    pub fn is_labeled(&self) -> bool {
        self.schema.values != ValueFormat::Fields(Vec::new())
    }

    /// Settles the number of shards, and refuses options that would fail, before the OPRF is paid for.
    pub fn size_set(
        &self,
        sizing: Sizing,
        options: &Options,
    ) -> Result<(Options, Cost), SourceError> {
        let records = &self.spool.records;
        let longest = self
            .is_labeled()
            .then(|| records.iter().map(|record| record.length).max().unwrap_or(0));
        // Every label is padded to the longest, and takes four times its size in an enclave.
        let least_bytes = 4 * records.len() as u64 * (longest.unwrap_or(0) as u64 + 16);
        let fewest = if let Sizing::Memory { limit, .. } = sizing {
            least_bytes.div_ceil(limit.max(1))
        } else {
            1
        };
        let shape = |shards| {
            let options = Options { shards, ..options.clone() };
            let settings = Table::likely_settings(records.len(), longest, &options)?;
            Ok((options, settings.cost(shards)))
        };
        sizing.fit(fewest as usize, shape, |(_, cost)| cost.memory_bytes)
    }

    /// What a set's OPRF must be applied to.
    pub fn inputs(&self) -> Vec<Input> {
        self.spool
            .records
            .par_iter()
            .map(|record| Input::hashed_item(record.key))
            .chain([Input::padding()])
            .collect()
    }

    /// Builds a set for one version, from the outputs for [`Content::inputs`].
    pub fn build_set(
        &self,
        key: PublicKey,
        outputs: &[Output],
        version: u64,
        options: &Options,
    ) -> Result<Build, SourceError> {
        self.commit(key, outputs, version, |content| Table::build(content, options))
    }

    pub(crate) fn commit(
        &self,
        oprf_key: PublicKey,
        outputs: &[Output],
        version: u64,
        table: impl FnOnce(&quoth_apsi::Content) -> Result<Table, BuildError>,
    ) -> Result<Build, SourceError> {
        let (outputs, &[padding]) = outputs.split_at(self.spool.records.len()) else {
            panic!("there is one output for each input")
        };
        let labeled = if self.is_labeled() { &self.spool.records[..] } else { &[] };
        let labels: Vec<_> =
            labeled.par_iter().map(|record| self.spool.value(record)).collect::<Result<_, _>>()?;
        let labels: Vec<&[u8]> = labels.iter().map(Vec::as_slice).collect();
        let labels = self.is_labeled().then_some(&labels[..]);
        let Table { plan, shards } =
            table(&quoth_apsi::Content { oprf_key, version, padding, outputs, labels })?;
        // The file's hash is left out: it would let anyone confirm a guess of the whole set.
        Build::new(
            Plan::Set(plan),
            self.schema.clone(),
            shards.into_iter().map(Rows::InMemory).collect(),
            None,
        )
    }
}
