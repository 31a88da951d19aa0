//! Root on the node, who answers lookups from a copy of the shard with its first row altered.
//!
//! The receipts hold. A client that asks for that row meets a failed Merkle path, and any other gets
//! its answer. So whatever a client does differently after a failure tells root what it asked.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use axum::body::Bytes;
use quoth_client::Client;
use quoth_merkle_commit::tree::Tree;
use quoth_merkle_commit::{Digest, Manifest};
use quoth_proto::v1::exchange_request::Keys;
use quoth_proto::v1::{ExchangeRequest, ExchangeResponse};
use quoth_receipt::{Direction, Receipt, Transcript};
use quoth_scheme::lookup::LookupEngine;
use quoth_sealpir::{Database, Plan};
use quoth_store::Store;
use quoth_wire::{Outcome, kind};
use tokio::sync::Mutex;

/// With the attester's key, and the PCRs that it selects.
const QUOTE: &str = "quote -c 0x81018051 -l sha256:0,2,4,7,9,11,12,13 -m attest -s signature -q";

pub struct Root {
    folder: PathBuf,
    /// Only reads the log.
    client: Client,
    keys: Mutex<HashMap<Digest, Bytes>>,
}

impl Root {
    pub fn new(folder: PathBuf) -> Result<Self> {
        let client = Client::from_config(folder.join("quoth.toml"))?;
        Ok(Self { folder, client, keys: Mutex::default() })
    }

    /// The honest response lends the names of the attestation key and the enclave.
    pub async fn forge(
        &self,
        request: &ExchangeRequest,
        honest: &ExchangeResponse,
    ) -> Result<ExchangeResponse> {
        let live = self.client.versions(&request.dataset).await?;
        let dataset = live.iter().find(|live| live.manifest().version == request.version);
        let dataset = dataset.context("that version is not live")?;
        let database = self.altered(dataset.manifest(), request.shard)?;
        let keys = self.keys_of(request).await?;
        let parsed = database.parse_keys(&keys)?;
        let answer =
            |query: &Bytes| Ok(database.answer(&parsed, database.parse_query(query)?).into());
        let replies: Vec<Bytes> = request.queries.iter().map(answer).collect::<Result<_>>()?;

        let alone =
            Receipt { index: 0, count: 1, path: Vec::new(), ..Receipt::parse(&honest.receipt)? };
        let nonce = request.nonce[..].try_into()?;
        let mut transcript =
            Transcript::open(alone.enclave, dataset.digest(), request.shard, nonce);
        transcript.record(Direction::ToEnclave, kind::KEYS, Digest::of(&keys));
        for query in &request.queries {
            transcript.record(Direction::ToEnclave, kind::QUERY, Digest::of(query));
        }
        for reply in &replies {
            transcript.record(Direction::FromEnclave, kind::REPLY, Digest::of(reply));
        }
        let receipt = self.signed(alone, transcript.close(Outcome::Answered.status()))?;
        Ok(ExchangeResponse { replies, receipt: receipt.to_bytes().into() })
    }

    /// Every row keeps its genuine path, so only the first one fails.
    fn altered(&self, manifest: &Manifest, shard: u32) -> Result<Database> {
        let plan = Plan::from_manifest(manifest)?;
        let mut rows =
            Store::folder(self.folder.join("store")).read(manifest)?.remove(shard as usize);
        let tree = Tree::of_rows(&rows, plan.table().row_bytes());
        rows[0] ^= 1;
        Ok(Database::new(plan, &rows, &tree)?)
    }

    async fn keys_of(&self, request: &ExchangeRequest) -> Result<Bytes> {
        let mut known = self.keys.lock().await;
        match request.keys.as_ref().context("the request has no keys")? {
            Keys::EvaluationKeys(keys) => {
                Ok(known.entry(Digest::of(keys)).or_insert(keys.clone()).clone())
            }
            Keys::EvaluationKeysSha256(digest) => {
                known.get(&Digest(digest[..].try_into()?)).cloned().context("the keys are unknown")
            }
        }
    }

    fn signed(&self, receipt: Receipt, leaf: Digest) -> Result<Receipt> {
        let scratch = tempfile::tempdir()?;
        let mut command = Command::new("tpm2");
        command.args(QUOTE.split(' ')).arg(receipt.batch_digest(leaf)?.to_string());
        command.env("TPM2TOOLS_TCTI", fs::read_to_string(self.folder.join("tpm/tcti"))?);
        let output = command.current_dir(&scratch).output().context("cannot run tpm2")?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let read = |name| fs::read(scratch.path().join(name));
        Ok(Receipt { attest: read("attest")?, signature: read("signature")?, ..receipt })
    }
}
