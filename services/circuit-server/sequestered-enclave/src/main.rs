//! The measured program that runs one circuit obliviously. It holds a client's key for one request at
//! a time, and never gives out a plaintext.

use std::convert::Infallible;
use std::process::ExitCode;

use quoth_enclave::{CommittedShard, Error, Manifest, Message, Program, parse_queries, replies};
use quoth_keyed::EnclaveKey;
use quoth_scheme::Plan as _;
use quoth_sequestered::{Evaluator, Plan};

struct Sequestered(Evaluator, EnclaveKey);

impl Program for Sequestered {
    fn load(manifest: &Manifest, shard: CommittedShard) -> Result<Self, Error> {
        let evaluator = Evaluator::new(Plan::from_manifest(manifest)?, shard.rows())?;
        Ok(Self(evaluator, EnclaveKey::generate(shard.manifest_digest())))
    }

    fn answer(&self, request: &[Message]) -> Result<Vec<Message>, Error> {
        let Self(evaluator, own_key) = self;
        let answer = own_key.answer(request, |key, queries| {
            let limit = evaluator.plan().sizes().queries_per_call;
            let queries = parse_queries(queries, limit, Ok::<_, Infallible>)?;
            evaluator.answer(key, &queries).map_err(Error::from)
        });
        answer.map(replies)
    }
}

fn main() -> ExitCode {
    quoth_enclave::run::<Sequestered>()
}
