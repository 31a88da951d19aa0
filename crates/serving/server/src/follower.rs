//! Makes the catalog match the log: loads new versions beside the old, drops retired ones, and
//! starts again whatever has died.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::io::{LogSource, now};
use quoth_merkle_commit::log::{Reader, SignedManifest, VerifiedLog};
use quoth_store::Store;
use quoth_wire::{Attester, Launch};

use crate::Scheme;
use crate::boot::BootWatch;
use crate::catalog::{Catalog, Served, ShardId, Slot};
use crate::metrics::Metrics;
use crate::queue::Queue;
use crate::share::Share;

const RETRY_AFTER: Duration = Duration::from_secs(3);

/// How many bytes of requests the attester holds for one enclave. The rest wait here, where memory is counted.
const WINDOW_BYTES: usize = 48 << 20;

type Wanted = BTreeMap<ShardId, Arc<SignedManifest>>;

pub struct Follower<S> {
    pub scheme: S,
    pub share: Share,
    pub log: LogSource,
    pub reader: Reader,
    pub store: Store,
    pub attester: Attester,
    pub boot: BootWatch,
    /// The enclave of each scheme that is served.
    pub executables: BTreeMap<String, Vec<u8>>,
    pub threads: u16,
    pub catalog: Arc<Catalog>,
    pub metrics: Arc<Metrics>,
}

impl<S: Scheme> Follower<S> {
    pub fn run(mut self, interval: Duration) -> ! {
        let (mut wanted, mut log_is_down) = (None, false);
        loop {
            // While the log cannot be read, keep serving what it said last. Clients check for
            // themselves whether that is still live.
            let reading = self.read_log();
            if let (Err(error), false) = (&reading, log_is_down) {
                tracing::warn!("cannot follow the log: {error:#}");
            }
            log_is_down = reading.is_err();
            wanted = reading.ok().or(wanted);
            if let Some((wanted, log)) = &wanted {
                self.reconcile(wanted, log);
                *self.catalog.complaint.lock() = self.boot.complaint().map(str::to_owned);
                self.catalog.ready.send_replace(self.is_ready());
            }
            std::thread::sleep(interval);
        }
    }

    fn is_ready(&self) -> bool {
        let is_serving =
            self.catalog.slots.lock().values().any(|slot| matches!(slot, Slot::Ready(_)));
        self.boot.complaint().is_none()
            && (is_serving || (self.share.dataset.is_none() && self.attester.is_reachable()))
    }

    /// Has every enclave's receipts quote the PCRs of the platform that the node has booted.
    fn follow_boot(&mut self, log: &VerifiedLog) {
        self.boot.look(&self.attester, log);
        for slot in self.catalog.slots.lock().values() {
            if let Slot::Ready(served) = slot {
                served.enclave.select_pcrs(self.boot.pcrs());
            }
        }
    }

    fn read_log(&mut self) -> Result<(Wanted, VerifiedLog)> {
        let now = now();
        let log = self.log.sync(&mut self.reader, now)?;
        let registry = log.registry(now)?;
        self.boot.log_read_at = now;
        let Share { dataset: only_dataset, shard: only_shard, .. } = &self.share;
        let live = registry
            .dataset_names()
            .filter(|&name| only_dataset.as_ref().is_none_or(|only| only == name))
            .flat_map(|name| registry.live_versions(name, now).unwrap_or_default())
            .filter(|signed| self.executables.contains_key(signed.manifest.scheme.as_str()))
            .filter(|signed| S::serves(&signed.manifest));
        let mut wanted = Wanted::new();
        for signed in live {
            let Manifest { ref name, version, ref shards, .. } = signed.manifest;
            let shards = 0..shards.len() as u32;
            for shard in shards.filter(|&shard| only_shard.is_none_or(|only| only == shard)) {
                wanted.insert(ShardId { dataset: name.clone(), version, shard }, signed.clone());
            }
        }
        Ok((wanted, log))
    }

    fn reconcile(&mut self, wanted: &Wanted, log: &VerifiedLog) {
        let due = self.due(wanted);
        self.follow_boot(log);
        // Loading may take minutes, and another replica should get the calls meanwhile.
        if !self.is_ready() {
            self.catalog.ready.send_replace(false);
        }
        // Newest first, since that is what clients ask for.
        for id in due.into_iter().rev() {
            let started = Instant::now();
            let slot = match self.launch(&id, &wanted[&id], log) {
                Ok(None) => Slot::Waiting,
                Ok(Some(served)) => {
                    tracing::info!("serving {id}");
                    self.metrics.load_seconds.observe(started.elapsed().as_secs_f64());
                    // Enclaves end with their attester, so this is where a new one is first met.
                    self.boot.expire();
                    self.follow_boot(log);
                    served.enclave.select_pcrs(self.boot.pcrs());
                    Slot::Ready(Arc::new(served))
                }
                Err(error) => {
                    tracing::warn!("cannot load {id}: {error:#}");
                    self.metrics.load_failures.inc();
                    Slot::Failed { reason: format!("{error:#}"), at: Instant::now() }
                }
            };
            let is_waiting = matches!(slot, Slot::Waiting);
            let before = self.catalog.slots.lock().insert(id.clone(), slot);
            if is_waiting && !matches!(before, Some(Slot::Waiting)) {
                tracing::warn!("{id} waits until it fits in --enclave-memory");
            }
        }
    }

    /// Drops what is retired or dead, and lists what should be launched now.
    fn due(&self, wanted: &Wanted) -> Vec<ShardId> {
        let mut slots = self.catalog.slots.lock();
        slots.retain(|id, slot| {
            wanted.contains_key(id)
                && !matches!(slot, Slot::Ready(served) if !served.enclave.is_alive())
        });
        let is_due = |id: &&ShardId| match slots.entry((*id).clone()).or_insert(Slot::Loading) {
            Slot::Loading | Slot::Waiting => true,
            Slot::Ready(_) => false,
            Slot::Failed { at, .. } => at.elapsed() >= RETRY_AFTER,
        };
        wanted.keys().filter(is_due).cloned().collect()
    }

    /// Returns `None` if the enclave would not fit, since running out of memory would end the others too.
    fn launch(
        &self,
        id: &ShardId,
        signed: &SignedManifest,
        log: &VerifiedLog,
    ) -> Result<Option<Served>> {
        let (manifest, mut memory_bytes) = (&signed.manifest, 0);
        let held = self.share.partitions_of(manifest);
        if let Some(mebibytes) = self.share.enclave_memory {
            memory_bytes = S::enclave_bytes(manifest, held.len() as u32)?;
            if self.catalog.memory_bytes() + memory_bytes > u64::from(mebibytes) << 20 {
                return Ok(None);
            }
        }
        let oprf = self.scheme.oprf(manifest, log)?.map(Arc::new);
        let list = self.store.partitions(manifest)?;
        let rows: Box<dyn Read> = match &list {
            Some(list) => {
                Box::new(self.store.open_partitions(manifest, list, held.clone(), id.shard))
            }
            None => Box::new(self.store.open(manifest.shards[id.shard as usize].root)?),
        };
        let launch = Launch { shard: id.shard, threads: self.threads };
        let executable = &self.executables[manifest.scheme.as_str()];
        let enclave = self.attester.launch(launch, executable, signed.json.as_bytes(), rows)?;
        let (queue, partitions) = (Queue::new(WINDOW_BYTES), list.map(|list| (list, held)));
        Ok(Some(Served { enclave, queue, oprf, memory_bytes, partitions }))
    }
}
