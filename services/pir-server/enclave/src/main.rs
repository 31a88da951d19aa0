//! The measured program that answers SealPIR queries on one shard.

use std::process::ExitCode;

use quoth_enclave::{CommittedShard, Error, Manifest, Message, Program, kind, parse_queries};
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
        let keys =
            database.parse_keys(keys).map_err(|error| format!("bad evaluation keys: {error}"))?;
        let limit = database.plan().queries_per_call();
        let queries = parse_queries(queries, limit, |query| database.parse_query(query))?;
        let reply = |query| Message { kind: kind::REPLY, bytes: database.answer(&keys, query) };
        Ok(queries.into_iter().map(reply).collect())
    }
}

fn main() -> ExitCode {
    quoth_enclave::run::<Pir>()
}
