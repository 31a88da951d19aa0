//! The measured program that refreshes ciphertexts between a circuit's stages. It holds a client's key
//! for one request at a time, and never gives out a plaintext.

use std::convert::Infallible;
use std::process::ExitCode;

use quoth_enclave::{CommittedShard, Error, Manifest, Message, Program, parse_queries, replies};
use quoth_keyed::EnclaveKey;
use quoth_refresh::{MAX_CIPHERTEXTS, Refresher};
use rayon::prelude::*;

/// The system's allocator would fault a ciphertext's polynomials in afresh every time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Refresh(Refresher, EnclaveKey);

impl Program for Refresh {
    /// The attester hands over the requests that have waited longest, and the threads share them.
    const GROUP: u8 = 32;

    fn load(manifest: &Manifest, shard: CommittedShard) -> Result<Self, Error> {
        Ok(Self(Refresher::from_manifest(manifest)?, EnclaveKey::generate(shard.manifest_digest())))
    }

    fn answer(&self, request: &[Message]) -> Result<Vec<Message>, Error> {
        let Self(refresher, own_key) = self;
        let answer = own_key.answer(request, |key, queries| {
            let queries = parse_queries(queries, MAX_CIPHERTEXTS, Ok::<_, Infallible>)?;
            refresher.answer(key, &queries).map_err(Error::from)
        });
        answer.map(replies)
    }

    fn answer_group(&self, requests: &[&[Message]]) -> Vec<Result<Vec<Message>, Error>> {
        requests.par_iter().map(|request| self.answer(request)).collect()
    }
}

fn main() -> ExitCode {
    quoth_enclave::run::<Refresh>()
}
