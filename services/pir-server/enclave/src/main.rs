//! The measured program that answers SealPIR queries on one shard.

use std::process::ExitCode;
use std::rc::Rc;

use quoth_enclave::{
    CommittedShard, Error, Manifest, Message, Program, answer_together, parse_queries, split_keys,
};
use quoth_scheme::lookup::LookupEngine;
use quoth_sealpir::{Database, EvaluationKeys, Plan, Query};

/// A query passes through some 50 MB of polynomials. The system's allocator would hand those pages
/// back and fault them in again every time, for a fifth of the query's cost.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Pir(Database);

impl Program for Pir {
    const GROUP: u8 = Database::PASS;

    fn load(manifest: &Manifest, shard: CommittedShard) -> Result<Self, Error> {
        let plan = Plan::from_manifest(manifest)?;
        plan.table().check_shard(manifest, shard.rows())?;
        Ok(Self(Database::new(plan, shard.rows(), shard.tree())?))
    }

    fn answer(&self, request: &[Message]) -> Result<Vec<Message>, Error> {
        self.answer_group(&[request]).remove(0)
    }

    fn answer_group(&self, requests: &[&[Message]]) -> Vec<Result<Vec<Message>, Error>> {
        let exchanges = requests.iter().map(|request| self.parse(request)).collect();
        answer_together(exchanges, |queries| {
            self.0.answer_all(&Vec::from_iter(queries.iter().map(|(keys, query)| (&**keys, query))))
        })
    }
}

impl Pir {
    fn parse(&self, request: &[Message]) -> Result<Vec<(Rc<EvaluationKeys>, Query)>, Error> {
        let (Self(database), (keys, queries)) = (self, split_keys(request)?);
        let keys =
            database.parse_keys(keys).map_err(|error| format!("bad evaluation keys: {error}"));
        let keys = Rc::new(keys?);
        let limit = database.limit_for(queries.iter().map(|query| &query.bytes[..]));
        parse_queries(queries, limit, |query| {
            database.parse_query(query).map(|it| (keys.clone(), it))
        })
    }
}

fn main() -> ExitCode {
    quoth_enclave::run::<Pir>()
}
