//! The measured program that evaluates one BFV circuit, with the server's committed inputs.

use std::process::ExitCode;

use quoth_circuit::{Evaluator, Plan};
use quoth_enclave::{
    CommittedShard, Error, Manifest, Message, Program, parse_queries, replies, split_keys,
};

/// The system's allocator would fault a query's polynomials in afresh every time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Circuit(Evaluator);

impl Program for Circuit {
    fn load(manifest: &Manifest, shard: CommittedShard) -> Result<Self, Error> {
        Ok(Self(Evaluator::new(Plan::from_manifest(manifest)?, shard.rows())?))
    }

    fn answer(&self, request: &[Message]) -> Result<Vec<Message>, Error> {
        let (Self(evaluator), (keys, queries)) = (self, split_keys(request)?);
        let keys =
            evaluator.parse_keys(keys).map_err(|error| format!("bad evaluation keys: {error}"))?;
        let limit = evaluator.plan().queries_per_call();
        let queries = parse_queries(queries, limit, |query| evaluator.parse_query(query))?;
        Ok(replies(evaluator.answer(&keys, queries)))
    }
}

fn main() -> ExitCode {
    quoth_enclave::run::<Circuit>()
}
