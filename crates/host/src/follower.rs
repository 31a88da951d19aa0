//! Makes the catalog match the log: loads new versions beside the old, drops retired ones, and
//! starts again whatever has died.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use quoth_merkle_commit::io::{LogSource, now};
use quoth_merkle_commit::log::{Reader, SignedManifest};
use quoth_store::Store;
use quoth_wire::{Attester, Launch};

use crate::Scheme;
use crate::catalog::{Catalog, Served, ShardId, Slot};
use crate::metrics::Metrics;

const RETRY_AFTER: Duration = Duration::from_secs(3);

type Wanted = BTreeMap<ShardId, Arc<SignedManifest>>;

pub struct Follower<S> {
    pub scheme: S,
    pub log: LogSource,
    pub reader: Reader,
    pub store: Store,
    pub attester: Attester,
    pub executable: Vec<u8>,
    pub threads: u16,
    pub catalog: Arc<Catalog>,
    pub metrics: Arc<Metrics>,
}

impl<S: Scheme> Follower<S> {
    pub fn run(mut self, interval: Duration) -> ! {
        let (mut wanted, mut log_is_down) = (None, false);
        loop {
            // While the log cannot be read, keep serving what it said last. Clients decide.
            let reading = self.read_log();
            if let (Err(error), false) = (&reading, log_is_down) {
                tracing::warn!("cannot follow the log: {error:#}");
            }
            log_is_down = reading.is_err();
            wanted = reading.ok().or(wanted);
            if let Some(wanted) = &wanted {
                self.reconcile(wanted);
                let is_serving =
                    self.catalog.slots().values().any(|slot| matches!(slot, Slot::Ready(_)));
                self.catalog.ready.send_replace(is_serving || self.attester.is_reachable());
            }
            std::thread::sleep(interval);
        }
    }

    fn read_log(&mut self) -> Result<Wanted> {
        let now = now();
        let log = self.log.sync(&mut self.reader, now)?;
        let registry = log.registry(now)?;
        let live = registry
            .dataset_names()
            .flat_map(|name| registry.live_versions(name, now).unwrap_or_default());
        let mut wanted = Wanted::new();
        for signed in live.filter(|signed| signed.manifest.scheme.as_str() == S::NAME) {
            for shard in 0..signed.manifest.shards.len() as u32 {
                let id = ShardId {
                    dataset: signed.manifest.name.clone(),
                    version: signed.manifest.version,
                    shard,
                };
                wanted.insert(id, signed.clone());
            }
        }
        Ok(wanted)
    }

    fn reconcile(&self, wanted: &Wanted) {
        // Newest first, since that is what clients ask for.
        for id in self.due(wanted).into_iter().rev() {
            let started = Instant::now();
            let slot = match self.launch(&id, &wanted[&id]) {
                Ok(served) => {
                    tracing::info!("serving {id}");
                    self.metrics.load_seconds.observe(started.elapsed().as_secs_f64());
                    Slot::Ready(Arc::new(served))
                }
                Err(error) => {
                    tracing::warn!("cannot load {id}: {error:#}");
                    self.metrics.load_failures.inc();
                    Slot::Failed { reason: format!("{error:#}"), at: Instant::now() }
                }
            };
            self.catalog.slots().insert(id, slot);
        }
    }

    /// Drops what is retired or dead, and lists what should be launched now.
    fn due(&self, wanted: &Wanted) -> Vec<ShardId> {
        let mut slots = self.catalog.slots();
        slots.retain(|id, slot| {
            wanted.contains_key(id)
                && !matches!(slot, Slot::Ready(served) if !served.enclave.is_alive())
        });
        let is_due = |id: &&ShardId| match slots.entry((*id).clone()).or_insert(Slot::Loading) {
            Slot::Loading => true,
            Slot::Ready(_) => false,
            Slot::Failed { at, .. } => at.elapsed() >= RETRY_AFTER,
        };
        wanted.keys().filter(is_due).cloned().collect()
    }

    fn launch(&self, id: &ShardId, signed: &SignedManifest) -> Result<Served> {
        let oprf = self.scheme.oprf(&signed.manifest)?;
        let rows = self.store.open(signed.manifest.shards[id.shard as usize].root)?;
        let launch = Launch { shard: id.shard, threads: self.threads };
        let enclave =
            self.attester.launch(launch, &self.executable, signed.json.as_bytes(), rows)?;
        Ok(Served { enclave, oprf })
    }
}
