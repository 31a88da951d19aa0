//! The toy engine's enclave. It sees which rows are asked for, and sends them in the clear.

use std::process::ExitCode;

use quoth_enclave::{
    CommittedShard, Error, Manifest, Message, Program, parse_queries, replies, split_keys,
};
use quoth_insecure_toy::{ENTRY_BYTES, InsecureToy};
use quoth_rows::row_and_path;
use quoth_scheme::Plan;
use quoth_scheme::lookup::LookupEngine;

struct Toy {
    plan: InsecureToy,
    /// Each row's entry, laid end to end.
    entries: Vec<u8>,
}

impl Program for Toy {
    fn load(manifest: &Manifest, shard: CommittedShard) -> Result<Self, Error> {
        let (plan, mut entries) = (InsecureToy::from_manifest(manifest)?, Vec::new());
        plan.table().check_shard(manifest, shard.rows())?;
        for (index, row) in shard.rows().chunks(plan.table().row_bytes()).enumerate() {
            entries.extend(row_and_path(row, index, shard.tree()));
            entries.resize((index + 1) * ENTRY_BYTES, 0);
        }
        Ok(Self { plan, entries })
    }

    fn answer(&self, request: &[Message]) -> Result<Vec<Message>, Error> {
        let (sizes, (_, queries)) = (self.plan.sizes(), split_keys(request)?);
        let fetch = |query: &[u8]| -> Result<_, Error> {
            let start = u32::from_be_bytes(query.try_into()?) as usize * ENTRY_BYTES;
            Ok(self.entries.get(start..start + sizes.reply_bytes).ok_or("no such row")?.to_vec())
        };
        parse_queries(queries, sizes.queries_per_call, fetch).map(replies)
    }
}

fn main() -> ExitCode {
    quoth_enclave::run::<Toy>()
}
