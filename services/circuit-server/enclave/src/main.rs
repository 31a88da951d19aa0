//! The measured program that evaluates one BFV circuit, with the server's committed inputs.

use std::process::ExitCode;

use quoth_circuit::{Evaluator, Plan};
use quoth_enclave::{
    CommittedShard, Error, Manifest, Message, Program, kind, parse_queries, replies, split_keys,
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
        let (Self(evaluator), (keys, rest)) = (self, split_keys(request)?);
        let (number, queries) = match rest {
            _ if evaluator.plan().stages() == 1 => (0, rest),
            [Message { kind: kind::STAGE, bytes }, queries @ ..] => {
                (u32::from_be_bytes(bytes[..].try_into()?), queries)
            }
            _ => return Err("a request to this dataset names its stage".into()),
        };
        let stage = evaluator.stage(number as usize).ok_or("the circuit has no such stage")?;
        let keys =
            stage.parse_keys(keys).map_err(|error| format!("bad evaluation keys: {error}"))?;
        let limit = evaluator.plan().queries_per_call();
        let queries = parse_queries(queries, limit, |query| stage.parse_query(query))?;
        Ok(replies(stage.answer(&keys, queries)))
    }
}

fn main() -> ExitCode {
    quoth_enclave::run::<Circuit>()
}
