//! Fetches evaluation keys from the replica that a client uploaded them to, so that it need not send
//! them to every shard.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use quoth_merkle_commit::io::TlsRoots;
use quoth_merkle_commit::{Digest, Name};
use quoth_proto::{MAX_REQUEST_BYTES, header};
use tokio::sync::Semaphore;

use crate::key_cache::KeyCache;

/// After this long, asking the client is quicker.
const PATIENCE: Duration = Duration::from_secs(2);
/// Bounds the memory of the responses. A fetch that had to wait often finds its keys cached.
const FETCHES_AT_ONCE: usize = 4;

pub struct KeySource {
    url: String,
    agent: ureq::Agent,
    turns: Arc<Semaphore>,
}

impl KeySource {
    pub fn new(url: &str, roots: &TlsRoots) -> Result<Self> {
        ensure!(
            url.starts_with("http://") || url.starts_with("https://"),
            "--keys-from takes an http:// or https:// URL"
        );
        let agent =
            roots.agent().max_redirects(0).timeout_global(Some(PATIENCE)).build().new_agent();
        let turns = Arc::new(Semaphore::new(FETCHES_AT_ONCE));
        Ok(Self { url: url.trim_end_matches('/').to_owned(), agent, turns })
    }

    /// Puts the keys in the cache, if they can be had. It files them by their own digest, so the
    /// source need not be trusted.
    pub async fn fetch(&self, dataset: &Name, digest: Digest, cache: Arc<KeyCache>) {
        let turn = tokio::time::timeout(PATIENCE, self.turns.clone().acquire_owned()).await;
        if turn.is_err() || cache.peek(digest).is_some() {
            return;
        }
        let request = self
            .agent
            .get(format!("{}/v1/datasets/{dataset}/keys/{digest}", self.url))
            .header(header::SHARD, 0)
            .header(header::KEYS, digest.to_string());
        let fetching = tokio::task::spawn_blocking(move || {
            let _held_even_if_cancelled = turn;
            let body = request.call()?.into_body();
            let keys = body.into_with_config().limit(MAX_REQUEST_BYTES as u64).read_to_vec()?;
            cache.insert_ahead(&keys);
            Ok::<_, ureq::Error>(())
        });
        // A failure counts as a miss. Its text is not logged, since it may hold the digest.
        fetching.await.ok();
    }
}
