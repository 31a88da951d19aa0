//! The measured program that answers APSI queries on one shard. It never sees the OPRF key.

use std::process::ExitCode;

use quoth_apsi::{RequestError, buckets, tags};
use quoth_enclave::{
    CommittedShard, Error, Manifest, Message, Program, kind, parse_queries, replies,
};

/// The system's allocator would fault a query's polynomials in afresh every time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

enum Psi {
    Buckets(buckets::Database),
    Tags(tags::Database),
}

impl Program for Psi {
    fn load(manifest: &Manifest, shard: CommittedShard) -> Result<Self, Error> {
        Ok(if quoth_sets::Buckets::are_in(manifest) {
            let plan = buckets::Plan::from_manifest(manifest)?;
            Self::Buckets(buckets::Database::new(plan, shard.rows(), shard.tree())?)
        } else {
            Self::Tags(tags::Database::new(tags::Plan::from_manifest(manifest)?, shard.rows())?)
        })
    }

    fn answer(&self, request: &[Message]) -> Result<Vec<Message>, Error> {
        // The context only has to be in the transcript, which ties the receipt to the OPRF round.
        let [
            Message { kind: kind::KEYS, bytes: keys },
            Message { kind: kind::CONTEXT, .. },
            queries @ ..,
        ] = request
        else {
            return Err("a request starts with its keys and the digest of its OPRF round".into());
        };
        let bad_keys = |error: RequestError| format!("bad keys: {error}");
        match self {
            Self::Buckets(database) => {
                let limit = database.plan().settings().sizes().queries_per_call;
                let queries = parse_queries(queries, limit, |query| database.parse_query(query))?;
                database.parse_keys(keys).map_err(bad_keys)?;
                Ok(replies(queries.into_iter().map(|query| database.answer(query))))
            }
            Self::Tags(database) => {
                let limit = database.plan().settings().sizes().queries_per_call;
                let queries = parse_queries(queries, limit, |query| database.parse_query(query))?;
                let keys = database.parse_keys(keys).map_err(bad_keys)?;
                Ok(replies(queries.into_iter().map(|query| database.answer(&keys, query))))
            }
        }
    }
}

fn main() -> ExitCode {
    quoth_enclave::run::<Psi>()
}
