//! What root on a node can do with its TPM.

use quoth_client_core::{Call, Exchange, Response};
use quoth_merkle_commit::Digest;
use quoth_receipt::{Direction, Receipt, Transcript};
use quoth_wire::kind;

use super::{Lab, Served};

impl Lab {
    /// Has the TPM sign with the attestation key, bypassing the attester. `command` is a tpm2-tools
    /// command that leaves the files `attest` and `signature`.
    pub fn sign_as_root(&self, receipt: &mut Receipt, command: &str) {
        self.dev.tpm2(command);
        (receipt.attest, receipt.signature) = (self.dev.read("attest"), self.dev.read("signature"));
    }

    /// What root on the node can do: a receipt for any replies at all, first in a batch.
    pub fn forge(
        &self,
        exchange: &Exchange,
        call: &Call,
        replies: Vec<Vec<u8>>,
        path: Vec<Digest>,
    ) -> Response {
        let enclave = Digest::of(self.executable_for(exchange.dataset().manifest()));
        let mut transcript =
            Transcript::open(enclave, exchange.dataset().digest(), call.shard, &call.nonce);
        for (kind, bytes) in Served::request(exchange, call) {
            transcript.record(Direction::ToEnclave, kind, Digest::of(&bytes));
        }
        replies.iter().for_each(|reply| {
            transcript.record(Direction::FromEnclave, kind::REPLY, Digest::of(reply))
        });
        let key_name = self.enrolment.key_name.clone();
        let mut receipt = Receipt {
            key_name,
            enclave,
            index: 0,
            count: 1 << path.len(),
            path,
            attest: vec![],
            signature: vec![],
        };
        let quoted = receipt.batch_digest(transcript.close(0)).unwrap();
        self.sign_as_root(&mut receipt, &Self::quote_command(Self::KEY, Self::PCRS, &quoted.0));
        Response { replies, receipt: receipt.to_bytes(), links: Vec::new() }
    }

    pub const KEY: &str = "0x81018051";
    pub const PCRS: &str = "sha256:0,2,4,7,8,9,11,12,13,14";

    pub fn quote_command(key: &str, pcrs: &str, qualifying_data: &[u8]) -> String {
        format!(
            "quote -c {key} -l {pcrs} -q {} -m attest -s signature",
            hex::encode(qualifying_data)
        )
    }
}
