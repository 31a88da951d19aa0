//! One server of a two-server lookup: a query has a bit for each row, and its reply is the XOR of
//! the chosen rows. Two queries that differ in one bit give that row, and either alone hides it.

use std::process::ExitCode;

use quoth_enclave::{CommittedShard, Error, Manifest, Message, Program};
use quoth_enclave::{parse_queries, replies, split_keys};

const MAX_QUERIES: usize = 16;

struct XorRows {
    shard: CommittedShard,
    row_bytes: usize,
}

impl Program for XorRows {
    fn load(manifest: &Manifest, shard: CommittedShard) -> Result<Self, Error> {
        if !manifest.parameters.as_object().is_some_and(|fields| fields.is_empty()) {
            return Err("this scheme takes no parameters".into());
        }
        Ok(Self { shard, row_bytes: manifest.row_bytes as usize })
    }

    fn answer(&self, request: &[Message]) -> Result<Vec<Message>, Error> {
        let (_no_keys, queries) = split_keys(request)?;
        let length = self.shard.tree().size().div_ceil(8) as usize;
        let parse = |bits: &[u8]| match bits.len() == length {
            true => Ok(bits.to_vec()),
            false => Err(format!("it must have {length} bytes")),
        };
        let queries = parse_queries(queries, MAX_QUERIES, parse)?;
        Ok(replies(queries.iter().map(|bits| self.xor(bits))))
    }
}

impl XorRows {
    fn xor(&self, bits: &[u8]) -> Vec<u8> {
        let mut sum = vec![0; self.row_bytes];
        for (index, row) in self.shard.rows().chunks(self.row_bytes).enumerate() {
            if bits[index / 8] >> (index % 8) & 1 == 1 {
                sum.iter_mut().zip(row).for_each(|(sum, byte)| *sum ^= byte);
            }
        }
        sum
    }
}

fn main() -> ExitCode {
    quoth_enclave::run::<XorRows>()
}
