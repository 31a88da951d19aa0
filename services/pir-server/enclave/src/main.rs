//! The measured program that answers SealPIR queries on one shard.

use std::process::ExitCode;

use quoth_enclave::{
    CommittedShard, Error, Manifest, Message, Program, parse_queries, replies, split_keys,
};
use quoth_scheme::lookup::LookupEngine;
use quoth_sealpir::{Database, Plan};

/// A query passes through some 50 MB of polynomials. The system's allocator would hand those pages
/// back and fault them in again every time, for a fifth of the query's cost.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Pir(Database);

impl Program for Pir {
    fn load(manifest: &Manifest, shard: CommittedShard) -> Result<Self, Error> {
        let plan = Plan::from_manifest(manifest)?;
        plan.table().check_shard(manifest, shard.rows())?;
        Ok(Self(Database::new(plan, shard.rows(), shard.tree())?))
    }

    fn answer(&self, request: &[Message]) -> Result<Vec<Message>, Error> {
        let (Self(database), (keys, queries)) = (self, split_keys(request)?);
        let keys =
            database.parse_keys(keys).map_err(|error| format!("bad evaluation keys: {error}"))?;
        let limit = database.limit_for(queries.iter().map(|query| &query.bytes[..]));
        let queries = parse_queries(queries, limit, |query| database.parse_query(query))?;
        Ok(replies(queries.into_iter().map(|query| database.answer(&keys, query))))
    }
}

fn main() -> ExitCode {
    quoth_enclave::run::<Pir>()
}
