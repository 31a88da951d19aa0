//! How a set's buckets lie in rows, for the engine that fetches them.

use std::iter::successors;

use quoth_apsi::buckets;
use quoth_apsi::tags::ApsiFile;
use quoth_merkle_commit::Digest;
use quoth_registry::BucketEngine;
use quoth_rows::Records;
use quoth_scheme::lookup::{self, DynEngine, Packed};
use quoth_sets::{MAX_FALSE_POSITIVE_LOG2, Shape, Size, price};
use quoth_spool::Spool;

use crate::lookups::write_shards;
use crate::{Cost, Rows, SourceError};

/// What a publisher may ask for. The default leaves everything to Quoth.
#[derive(Clone, Debug)]
pub struct SetOptions {
    /// What answers the queries.
    pub engine: SetEngine,
    /// For APSI, the items in one query. Fewer are taken if its messages would not fit.
    pub batch: Option<usize>,
    /// How many enclaves share the set.
    pub shards: usize,
    /// How many partitions it is cut into, or 1 for none. Each has that many shards.
    pub partitions: u32,
}

/// What answers a set's queries.
#[derive(Clone, Debug)]
pub enum SetEngine {
    /// APSI fetches buckets.
    Apsi,
    /// This lookup engine fetches buckets.
    Lookup(DynEngine),
    /// APSI has these parameters, and so its own layout.
    File(ApsiFile),
}

/// Where every bucket goes, before any row exists.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) shape: Shape,
    engine: Engine,
}

#[derive(Clone, Copy)]
enum Engine {
    Apsi { settings: buckets::Settings, shards: usize },
    Lookup(DynEngine, lookup::Options),
}

impl Default for SetOptions {
    fn default() -> Self {
        Self { engine: SetEngine::Apsi, batch: None, shards: 1, partitions: 1 }
    }
}

impl Layout {
    /// The cheapest for a table of this size, and its cost.
    pub(super) fn choose(size: Size, options: &SetOptions) -> Result<(Self, Cost), SourceError> {
        let &SetOptions { batch, shards, .. } = options;
        let SetEngine::Lookup(engine) = options.engine else {
            let (settings, shape) =
                buckets::choose(size, batch, shards).map_err(SourceError::NoParameters)?;
            let engine = Engine::Apsi { settings, shards };
            return Ok((Self { shape, engine }, settings.cost(shards)));
        };
        let counts =
            successors(Some(1), |n| Some(n + 1 + n / 8)).take_while(|&n| n <= 4 * size.items());
        let shapes = counts.map(|buckets| size.in_buckets(buckets));
        let shapes = shapes.filter(|shape| shape.false_positive_log2(1) <= MAX_FALSE_POSITIVE_LOG2);
        let options = lookup::Options { shards, ..Default::default() };
        let layouts = shapes.map(|shape| {
            let cost = pack(shape, engine, options)?.plan.cost();
            Ok((Self { shape, engine: Engine::Lookup(engine, options) }, cost))
        });
        let layouts: Vec<Result<_, SourceError>> = layouts.collect();
        let price = |it: &Result<(Self, Cost), _>| {
            it.as_ref().map_or(f64::INFINITY, |(layout, cost)| price(layout.shape, cost))
        };
        // If none fits, the error is that of the smallest buckets.
        let cheapest = layouts.into_iter().rev().min_by(|a, b| price(a).total_cmp(&price(b)));
        cheapest.expect("the finest shape has few enough false positives")
    }

    /// That of a published version.
    pub(super) fn like(shape: Shape, engine: &BucketEngine) -> Self {
        let engine = match engine {
            BucketEngine::Apsi(plan) => {
                Engine::Apsi { settings: *plan.settings(), shards: plan.table().roots().len() }
            }
            BucketEngine::Lookup(plan) => Engine::Lookup(plan.engine(), plan.options()),
        };
        Self { shape, engine }
    }

    /// Deals the buckets, which lie end to end, into rows, and commits to those.
    pub(super) fn write(self, buckets: &Spool) -> Result<(BucketEngine, Vec<Rows>), SourceError> {
        let packing = match self.engine {
            Engine::Apsi { settings, shards } => settings.packing(shards),
            Engine::Lookup(engine, options) => pack(self.shape, engine, options)?.rows,
        };
        let (roots, rows) = write_shards(&packing, |start, to| buckets.read_at(start, to))?;
        Ok((self.committed_to(&roots)?, rows))
    }

    /// Takes one root for each shard.
    pub(super) fn committed_to(self, roots: &[Digest]) -> Result<BucketEngine, SourceError> {
        Ok(match self.engine {
            Engine::Apsi { settings, .. } => {
                BucketEngine::Apsi(buckets::Plan::new(settings, roots).into())
            }
            Engine::Lookup(engine, options) => {
                let mut plan = pack(self.shape, engine, options)?.plan;
                plan.commit(roots);
                BucketEngine::Lookup(plan.into())
            }
        })
    }
}

fn pack(shape: Shape, engine: DynEngine, options: lookup::Options) -> Result<Packed, SourceError> {
    let record_bytes = shape.bucket_bytes();
    let records = Records::Fixed { bytes: shape.buckets * record_bytes as u64, record_bytes };
    Ok(engine.pack(records, options)?)
}
