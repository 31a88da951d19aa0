//! The smallest lookup engine. **It has no privacy**: a query is a row's number in the clear.
//!
//! A test adds it to the registry, to show that an engine needs nothing but a crate like this one,
//! its enclave and that line. No program that ships links it.

use quoth_merkle_commit::{Digest, Manifest};
use quoth_rows::{BuildError, Extent, Layout, Packing, Records, RowPlan};
use quoth_scheme::lookup::{Entries, LookupEngine, Options, Wanted};
use quoth_scheme::{Cost, Plan, PlanError, QueryError, ReplyError, Sizes};
use serde::{Deserialize, Serialize};

/// The room for a row and its path.
pub const ENTRY_BYTES: usize = 2048;

/// One version of a dataset.
#[derive(Debug)]
pub struct InsecureToy(RowPlan);

/// A manifest's `parameters`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    layout: Layout,
    span: usize,
}

impl Plan for InsecureToy {
    fn sizes(&self) -> Sizes {
        Sizes { query_bytes: 4, reply_bytes: self.0.span() * ENTRY_BYTES, queries_per_call: 2 }
    }

    fn cost(&self) -> Cost {
        let (Self(table), Sizes { query_bytes, reply_bytes, .. }) = (self, self.sizes());
        Cost {
            shards: table.roots().len(),
            rows: table.rows() as u64,
            row_bytes: table.row_bytes(),
            memory_bytes: (2 * table.rows() * ENTRY_BYTES) as u64,
            batch: 1,
            query_bytes,
            reply_bytes,
            ..Cost::default()
        }
    }

    fn to_parameters(&self) -> serde_json::Value {
        serde_json::json!(Stored { layout: self.0.layout(), span: self.0.span() })
    }
}

impl LookupEngine for InsecureToy {
    const SCHEME: &str = "insecure-toy";
    const ADVICE: &str = "insecure-toy shows the server every row that is asked for.";

    type Key = ();
    type Pending = ();

    fn from_manifest(manifest: &Manifest) -> Result<Self, PlanError> {
        let Stored { layout, span } = quoth_scheme::parameters(manifest, Self::SCHEME, &[])?;
        let table = RowPlan::new(manifest, layout, span)?;
        let fits = table.entry_bytes() <= ENTRY_BYTES;
        fits.then_some(Self(table)).ok_or(PlanError::OutsidePlaintextSpace)
    }

    fn table(&self) -> &RowPlan {
        &self.0
    }

    fn pack(records: Records, options: Options) -> Result<(Self, Packing), BuildError> {
        let price = |extent: Extent| Some((extent.span, extent.rows()));
        let packing = Packing::cheapest(records, options.shards, None, &[ENTRY_BYTES], price)?;
        let packing = packing.ok_or(BuildError::Refused("the values are too long".into()))?;
        Ok((Self(packing.table().clone()), packing))
    }

    fn commit(&mut self, roots: &[Digest]) {
        self.0.commit(roots);
    }

    fn generate_key(&self) -> Result<((), Vec<u8>), QueryError> {
        Ok(((), Vec::new()))
    }

    fn accepts(&self, (): &()) -> bool {
        true
    }

    fn query(&self, (): &(), wanted: Wanted) -> Result<(Vec<u8>, ()), QueryError> {
        Ok(((wanted.home as u32).to_be_bytes().into(), ()))
    }

    fn decrypt(&self, (): &(), (): &(), reply: &[u8]) -> Result<Entries, ReplyError> {
        if reply.len() != self.sizes().reply_bytes {
            return Err(ReplyError::malformed("it has the wrong size"));
        }
        Ok(reply.chunks(ENTRY_BYTES).map(|entry| entry.to_vec().into()).collect())
    }
}
