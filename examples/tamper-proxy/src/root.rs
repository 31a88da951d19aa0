//! Root on the node, who answers from an altered copy of the shard. The receipts hold.
//!
//! For lookups the first row is altered. A client that asks for it meets a failed Merkle path, and any
//! other gets its answer. So whatever a client does differently after a failure tells root what it
//! asked. A set's buckets are all emptied, so that they say every item is absent.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use axum::body::Bytes;
use quoth_apsi::buckets;
use quoth_client::{Client, Dataset};
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::tree::Tree;
use quoth_proto::v1::exchange_request::Keys;
use quoth_proto::v1::{ExchangeRequest, ExchangeResponse};
use quoth_receipt::{Direction, Receipt, Transcript};
use quoth_scheme::lookup::LookupEngine;
use quoth_store::Store;
use quoth_wire::{Outcome, kind};
use tokio::sync::Mutex;

/// With the attester's key, and the PCRs that the platform of `quoth dev` pins.
const QUOTE: &str =
    "quote -c 0x81018051 -l sha256:0,2,4,7,8,9,11,12,13,14 -m attest -s signature -q";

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
        let keys = self.keys_of(request).await?;
        let replies = self.forged_replies(dataset, request, &keys)?;

        let alone =
            Receipt { index: 0, count: 1, path: Vec::new(), ..Receipt::parse(&honest.receipt)? };
        let nonce = request.nonce[..].try_into()?;
        let mut transcript =
            Transcript::open(alone.enclave, dataset.digest(), request.shard, nonce);
        if let Some(partition) = request.partition.map(u32::to_be_bytes) {
            transcript.record(Direction::ToEnclave, kind::PARTITION, Digest::of(&partition));
        }
        transcript.record(Direction::ToEnclave, kind::KEYS, Digest::of(&keys));
        if !request.context.is_empty() {
            transcript.record(Direction::ToEnclave, kind::CONTEXT, Digest::of(&request.context));
        }
        for query in &request.queries {
            transcript.record(Direction::ToEnclave, kind::QUERY, Digest::of(query));
        }
        for reply in &replies {
            transcript.record(Direction::FromEnclave, kind::REPLY, Digest::of(reply));
        }
        let receipt = self.signed(alone, transcript.close(Outcome::Answered.status()))?;
        Ok(ExchangeResponse { replies, receipt: receipt.to_bytes().into(), links: Vec::new() })
    }

    /// Every row keeps its genuine path, so only the altered ones fail.
    fn forged_replies(
        &self,
        dataset: &Dataset,
        request: &ExchangeRequest,
        keys: &[u8],
    ) -> Result<Vec<Bytes>> {
        let (store, whole) = (Store::folder(self.folder.join("store")), dataset.manifest());
        let partition = request.partition.zip(store.partitions(whole)?);
        let partition = partition
            .and_then(|(number, list)| list.manifests(whole).nth(number as usize))
            .transpose()?;
        let (manifest, queries) = (partition.as_ref().unwrap_or(whole), request.queries.iter());
        let mut rows = store.read(manifest)?.remove(request.shard as usize);
        let tree = Tree::of_rows(&rows, manifest.row_bytes as usize);
        if dataset.is_set() {
            rows.fill(0);
            let database =
                buckets::Database::new(buckets::Plan::from_manifest(manifest)?, &rows, &tree)?;
            return queries
                .map(|query| Ok(database.answer(database.parse_query(query)?).into()))
                .collect();
        }
        rows[0] ^= 1;
        let plan = quoth_sealpir::Plan::from_manifest(manifest)?;
        let database = quoth_sealpir::Database::new(plan, &rows, &tree)?;
        let keys = database.parse_keys(keys)?;
        queries
            .map(|query| Ok(database.answer(&keys, database.parse_query(query)?).into()))
            .collect()
    }

    pub async fn note_keys(&self, keys: &Bytes) -> Bytes {
        self.keys.lock().await.entry(Digest::of(keys)).or_insert(keys.clone()).clone()
    }

    async fn keys_of(&self, request: &ExchangeRequest) -> Result<Bytes> {
        match request.keys.as_ref().context("the request has no keys")? {
            Keys::EvaluationKeys(keys) => Ok(self.note_keys(keys).await),
            Keys::EvaluationKeysSha256(digest) => {
                let known = self.keys.lock().await;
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
