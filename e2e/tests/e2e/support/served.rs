//! What an honest server does with a client's calls.

use quoth_client_core::{Call, Exchange, Response};
use quoth_merkle_commit::Manifest;
use quoth_wire::RunningEnclave;

/// A version of a dataset, with an enclave for each shard.
pub struct Served {
    pub manifest: Manifest,
    pub rows: Vec<Vec<u8>>,
    pub enclaves: Vec<RunningEnclave>,
}

impl Served {
    /// What an honest server relays.
    pub fn request(exchange: &Exchange, call: &Call) -> Vec<(u8, Vec<u8>)> {
        exchange.messages(call).map(|(kind, bytes)| (kind, bytes.to_vec())).collect()
    }

    pub fn relay(enclave: &RunningEnclave, nonce: [u8; 32], request: &[(u8, Vec<u8>)]) -> Response {
        let (replies, attestation) = enclave
            .exchange(
                &Default::default(),
                nonce,
                request.iter().map(|(kind, bytes)| (*kind, &bytes[..])),
            )
            .unwrap();
        Response {
            replies: replies.into_iter().map(|reply| reply.bytes).collect(),
            receipt: attestation.receipt,
            links: Vec::new(),
        }
    }

    pub fn answer_with(enclave: &RunningEnclave, exchange: &Exchange, call: &Call) -> Response {
        Self::relay(enclave, call.nonce, &Self::request(exchange, call))
    }

    pub fn answer(&self, exchange: &Exchange) -> Vec<Response> {
        exchange
            .calls()
            .iter()
            .map(|call| Self::answer_with(&self.enclaves[call.shard as usize], exchange, call))
            .collect()
    }
}
