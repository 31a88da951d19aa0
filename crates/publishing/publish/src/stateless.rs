//! Datasets for the stateless engine. Their rows are written as SealPIR's are, in other sizes.

use quoth_merkle_commit::Manifest;
use quoth_stateless::{BuildError, Packing, Records};

use crate::{Build, Content, Cost, Mode, Plan, Sizing, SourceError};

/// While it loads, an enclave holds every byte of a row twice.
const LEAST_EXPANSION: u64 = 2;

impl Content {
    /// As [`Content::pack`].
    pub fn pack_stateless(&self, sizing: Sizing) -> Result<(Packing, Cost), SourceError> {
        let shape = |shards| {
            let packing = self.stateless_packing(shards, None)?;
            let cost = Cost::of_stateless(&packing.shape());
            Ok((packing, cost))
        };
        let Sizing::Memory { limit, .. } = sizing else { return sizing.fit(1, shape) };
        let mut fewest = (LEAST_EXPANSION * self.value_bytes()).div_ceil(limit.max(1)) as usize;
        loop {
            // However much memory there is, a shard has only so many rows.
            match sizing.fit(fewest, shape) {
                Err(SourceError::Stateless(BuildError::TooLarge))
                    if fewest < Manifest::MAX_SHARDS =>
                {
                    fewest += 1 + fewest / 8;
                }
                outcome => return outcome,
            }
        }
    }

    /// As [`Content::build`].
    pub fn build_stateless(&self, packing: Packing) -> Result<Build, SourceError> {
        let count = packing.shape().table().roots().len();
        let (roots, shards) = self.write_shards(count, |shard, read, write| {
            packing.rows().write_shard(shard, read, write)
        })?;
        let plan = Plan::Stateless(packing.commit(roots));
        Build::new(plan, self.schema.clone(), shards, Some(self.sha256))
    }

    pub(crate) fn stateless_packing(
        &self,
        shards: usize,
        blocks: Option<usize>,
    ) -> Result<Packing, SourceError> {
        let records = match self.mode {
            Mode::Fixed(record_bytes) | Mode::Sealpir(record_bytes) => {
                Records::Fixed { bytes: self.spool.length(), record_bytes }
            }
            Mode::Keyword | Mode::Index | Mode::Set => Records::Keyed(&self.spool.records),
        };
        Ok(Packing::new(records, shards, blocks)?)
    }
}

impl Cost {
    pub(crate) fn of_stateless(plan: &quoth_stateless::Plan) -> Self {
        Self {
            shards: plan.table().roots().len(),
            rows: plan.table().rows() as u64,
            row_bytes: plan.table().row_bytes(),
            memory_bytes: plan.memory_bytes(),
            batch: 1,
            keys_bytes: 0,
            query_bytes: plan.query_bytes(),
            reply_bytes: plan.reply_bytes(),
            seconds: plan.estimated_seconds(),
        }
    }
}
