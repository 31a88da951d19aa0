//! The measured program that answers SealPIR queries on one shard.

use std::process::ExitCode;

use quoth_enclave::{CommittedShard, Error, Manifest, Message, Program, kind};
use quoth_pir::{Database, Plan};

/// A query passes through some 50 MB of polynomials. The system's allocator would hand those pages
/// back and fault them in again every time, for a fifth of the query's cost.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Pir(Database);

impl Program for Pir {
    fn load(manifest: &Manifest, shard: CommittedShard) -> Result<Self, Error> {
        Ok(Self(Database::new(Plan::from_manifest(manifest)?, shard.rows(), shard.tree())?))
    }

    fn answer(&self, request: &[Message]) -> Result<Vec<Message>, Error> {
        let Self(database) = self;
        let [Message { kind: kind::KEYS, bytes: keys }, queries @ ..] = request else {
            return Err("a request starts with its evaluation keys".into());
        };
        let limit = database.plan().queries_per_call();
        if !(1..=limit).contains(&queries.len())
            || queries.iter().any(|query| query.kind != kind::QUERY)
        {
            return Err(format!(
                "a request to this dataset holds 1 to {limit} queries after its keys"
            )
            .into());
        }
        // Everything is parsed first, so that a malformed request costs no evaluation.
        let keys =
            database.parse_keys(keys).map_err(|error| format!("bad evaluation keys: {error}"))?;
        let queries: Result<Vec<_>, _> =
            queries.iter().map(|query| database.parse_query(&query.bytes)).collect();
        let queries = queries.map_err(|error| format!("bad query: {error}"))?;
        let reply = |query| Message { kind: kind::REPLY, bytes: database.answer(&keys, query) };
        Ok(queries.into_iter().map(reply).collect())
    }
}

fn main() -> ExitCode {
    quoth_enclave::run::<Pir>()
}
