//! The measured program that answers the stateless engine's queries on one shard.

use std::process::ExitCode;

use quoth_enclave::{
    CommittedShard, Error, Manifest, Message, Program, answer_together, parse_queries, split_keys,
};
use quoth_scheme::Plan as _;
use quoth_scheme::lookup::LookupEngine;
use quoth_stateless::{Database, Plan, Query};

struct Stateless(Database);

impl Program for Stateless {
    const GROUP: u8 = 8;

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
        answer_together(exchanges, |queries| self.0.answer(queries))
    }
}

impl Stateless {
    fn parse(&self, request: &[Message]) -> Result<Vec<Query>, Error> {
        let ([], queries) = split_keys(request)? else {
            return Err("this dataset takes no evaluation keys".into());
        };
        let limit = self.0.plan().sizes().queries_per_call;
        parse_queries(queries, limit, |query| self.0.parse_query(query))
    }
}

fn main() -> ExitCode {
    quoth_enclave::run::<Stateless>()
}
