//! How a set's buckets lie in rows, for the engine that fetches them.

use std::iter::successors;

use quoth_apsi::buckets;
use quoth_apsi::tags::ApsiFile;
use quoth_registry::{BucketEngine, SetPlan};
use quoth_rows::Records;
use quoth_scheme::lookup::{self, DynEngine, Packed};
use quoth_sets::{MAX_FALSE_POSITIVE_LOG2, Shape, Size, Table, price};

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
pub(super) enum Layout {
    Apsi { settings: buckets::Settings, shards: usize },
    Lookup(Packed),
}

impl Default for SetOptions {
    fn default() -> Self {
        Self { engine: SetEngine::Apsi, batch: None, shards: 1 }
    }
}

impl Layout {
    /// The cheapest for a set of this size.
    pub(super) fn choose(size: Size, options: &SetOptions) -> Result<(Shape, Self), SourceError> {
        let &SetOptions { batch, shards, .. } = options;
        let SetEngine::Lookup(engine) = options.engine else {
            let (settings, shape) =
                buckets::choose(size, batch, shards).map_err(SourceError::NoParameters)?;
            return Ok((shape, Self::Apsi { settings, shards }));
        };
        let counts =
            successors(Some(1), |n| Some(n + 1 + n / 8)).take_while(|&n| n <= 4 * size.items());
        let shapes = counts.map(|buckets| size.in_buckets(buckets));
        let shapes = shapes.filter(|shape| shape.false_positive_log2(1) <= MAX_FALSE_POSITIVE_LOG2);
        let options = lookup::Options { shards, ..Default::default() };
        let layouts = shapes.map(|shape| Ok((shape, Self::pack(engine, shape, options)?)));
        let layouts: Vec<Result<_, SourceError>> = layouts.collect();
        let price = |it: &Result<(Shape, Self), _>| {
            it.as_ref().map_or(f64::INFINITY, |(shape, layout)| price(*shape, &layout.cost()))
        };
        // If none fits, the error is that of the smallest buckets.
        let cheapest = layouts.into_iter().rev().min_by(|a, b| price(a).total_cmp(&price(b)));
        cheapest.expect("the finest shape has few enough false positives")
    }

    /// That of a published version.
    pub(super) fn like(shape: Shape, engine: &BucketEngine) -> Result<Self, SourceError> {
        match engine {
            BucketEngine::Apsi(plan) => {
                Ok(Self::Apsi { settings: *plan.settings(), shards: plan.table().roots().len() })
            }
            BucketEngine::Lookup(plan) => Self::pack(plan.engine(), shape, plan.options()),
        }
    }

    fn pack(
        engine: DynEngine,
        shape: Shape,
        options: lookup::Options,
    ) -> Result<Self, SourceError> {
        let record_bytes = shape.bucket_bytes();
        let records = Records::Fixed { bytes: shape.buckets * record_bytes as u64, record_bytes };
        Ok(Self::Lookup(engine.pack(records, options)?))
    }

    pub(super) fn cost(&self) -> Cost {
        match self {
            Self::Apsi { settings, shards } => settings.cost(*shards),
            Self::Lookup(packed) => packed.plan.cost(),
        }
    }

    /// Writes the rows, and commits to them.
    pub(super) fn write(
        self,
        Table { buckets, bytes }: Table,
    ) -> Result<(SetPlan, Vec<Rows>), SourceError> {
        let read = |start: u64, buffer: &mut [u8]| {
            buffer.copy_from_slice(&bytes[start as usize..][..buffer.len()]);
            Ok(())
        };
        let (engine, rows) = match self {
            Self::Apsi { settings, shards } => {
                let (roots, rows) = write_shards(&settings.packing(shards), read)?;
                (BucketEngine::Apsi(buckets::Plan::new(settings, &roots).into()), rows)
            }
            Self::Lookup(Packed { mut plan, rows }) => {
                let (roots, rows) = write_shards(&rows, read)?;
                plan.commit(&roots);
                (BucketEngine::Lookup(plan.into()), rows)
            }
        };
        Ok((SetPlan::Buckets(buckets, engine), rows))
    }
}
