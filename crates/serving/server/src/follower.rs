//! Makes the catalog match the log: loads new versions beside the old, drops retired ones, and
//! starts again whatever has died.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::io::{LogSource, now};
use quoth_merkle_commit::log::{Reader, SignedManifest, VerifiedLog};
use quoth_store::Store;
use quoth_wire::{Attester, Launch, RunningEnclave};

use crate::Scheme;
use crate::boot::BootWatch;
use crate::catalog::{Catalog, Served, ShardId, Slot};
use crate::loading::Load;
use crate::metrics::Metrics;
use crate::share::Share;
use crate::succession::{Rank, is_spare};

const RETRY_AFTER: Duration = Duration::from_secs(3);
const LOAD_POLL: Duration = Duration::from_millis(20);

type Wanted = BTreeMap<ShardId, (Arc<SignedManifest>, Rank)>;

pub struct Follower<S> {
    pub scheme: S,
    pub share: Share,
    pub log: LogSource,
    pub reader: Reader,
    pub store: Arc<Store>,
    pub attester: Attester,
    pub boot: BootWatch,
    /// The enclave of each scheme that is served.
    pub executables: BTreeMap<String, Arc<[u8]>>,
    /// The enclave that refreshes ciphertexts.
    pub refresher: Option<Arc<[u8]>>,
    pub threads: u16,
    pub catalog: Arc<Catalog>,
    pub metrics: Arc<Metrics>,
    /// At most one for each dataset.
    pub background: Vec<Background>,
}

/// The load of a version that has a fallback. However long it takes, the fallback is kept running.
pub struct Background {
    id: ShardId,
    memory_bytes: u64,
    thread: JoinHandle<Result<Served>>,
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
            self.pause(interval);
        }
    }

    /// Ends early if a load does, since the version's next shard may be waiting for its turn.
    fn pause(&self, interval: Duration) {
        let end = Instant::now() + interval;
        while let Some(left) = end.checked_duration_since(Instant::now())
            && !self.background.iter().any(|load| load.thread.is_finished())
        {
            thread::sleep(if self.background.is_empty() { left } else { left.min(LOAD_POLL) });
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
                served.enclaves().for_each(|enclave| enclave.select_pcrs(self.boot.pcrs()));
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
            .flat_map(|name| Rank::of_live_versions(registry, name, now))
            .filter(|(signed, _)| self.executables.contains_key(signed.manifest.scheme.as_str()))
            .filter(|(signed, _)| S::serves(&signed.manifest));
        let mut wanted = Wanted::new();
        for (signed, rank) in live {
            let Manifest { ref name, version, ref shards, .. } = signed.manifest;
            let shards = 0..shards.len() as u32;
            for shard in shards.filter(|&shard| only_shard.is_none_or(|only| only == shard)) {
                let id = ShardId { dataset: name.clone(), version, shard };
                wanted.insert(id, (signed.clone(), rank));
            }
        }
        Ok((wanted, log))
    }

    fn reconcile(&mut self, wanted: &Wanted, log: &VerifiedLog) {
        let ended = self.background.extract_if(.., |load| load.thread.is_finished());
        for Background { id, thread, .. } in Vec::from_iter(ended) {
            let loaded = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            self.finish(id, loaded, log);
        }
        let due = self.due(wanted);
        self.follow_boot(log);
        // Loading may take minutes, and another replica should get the calls meanwhile.
        if !self.is_ready() {
            self.catalog.ready.send_replace(false);
        }
        for id in due {
            let (signed, rank) = &wanted[&id];
            let must_wait = |load: &Background| {
                load.id == id || (load.id.dataset == id.dataset && *rank == Rank::Candidate)
            };
            if self.background.iter().any(must_wait) || self.drop_if_spare(&id, wanted) {
                continue;
            }
            match self.prepare(&id, signed, log) {
                Ok(load) if let missing_bytes @ 1.. = self.missing_bytes(&load) => {
                    let waiting = Slot::Waiting { missing_bytes };
                    let before = self.catalog.slots.lock().insert(id.clone(), waiting);
                    if !matches!(before, Some(Slot::Waiting { .. })) {
                        tracing::warn!("{id} waits until it fits in --enclave-memory");
                    }
                }
                Ok(load) if *rank == Rank::Candidate => self.start_in_background(id, load),
                prepared => self.finish(id, prepared.and_then(Load::run), log),
            }
        }
        wanted.keys().for_each(|id| _ = self.drop_if_spare(id, wanted));
    }

    /// A load that does not fit must wait, since running out of memory would end the other enclaves too.
    fn missing_bytes(&self, load: &Load) -> u64 {
        let loading: u64 = self.background.iter().map(|load| load.memory_bytes).sum();
        let needed = (self.catalog.memory_bytes() + loading).saturating_add(load.memory_bytes);
        self.share
            .enclave_memory
            .map_or(0, |mebibytes| needed.saturating_sub(u64::from(mebibytes) << 20))
    }

    fn start_in_background(&mut self, id: ShardId, load: Load) {
        // A failure stays in view while it is tried again.
        if let Some(slot @ Slot::Waiting { .. }) = self.catalog.slots.lock().get_mut(&id) {
            *slot = Slot::Loading;
        }
        let (memory_bytes, thread) = (load.memory_bytes, thread::spawn(|| load.run()));
        self.background.push(Background { id, memory_bytes, thread });
    }

    fn finish(&mut self, id: ShardId, loaded: Result<Served>, log: &VerifiedLog) {
        let slot = match loaded {
            Ok(served) => {
                tracing::info!("serving {id}");
                // Enclaves end with their attester, so this is where a new one is first met.
                self.boot.expire();
                self.follow_boot(log);
                served.enclaves().for_each(|enclave| enclave.select_pcrs(self.boot.pcrs()));
                Slot::Ready(Arc::new(served))
            }
            Err(error) => {
                tracing::warn!("cannot load {id}: {error:#}");
                self.metrics.load_failures.inc();
                Slot::Failed { reason: format!("{error:#}"), at: Instant::now() }
            }
        };
        self.catalog.slots.lock().insert(id, slot);
    }

    fn drop_if_spare(&self, id: &ShardId, wanted: &Wanted) -> bool {
        let mut slots = self.catalog.slots.lock();
        let is_spare = is_spare(id, &slots, |id| Some(wanted.get(id)?.1));
        if is_spare {
            slots.remove(id);
        }
        is_spare
    }

    /// Drops what is retired or dead, and lists what should be launched now, in order.
    fn due(&self, wanted: &Wanted) -> Vec<ShardId> {
        let mut slots = self.catalog.slots.lock();
        slots.retain(|id, slot| {
            wanted.contains_key(id)
                && !matches!(slot, Slot::Ready(served) if !served.enclaves().all(RunningEnclave::is_alive))
        });
        let is_due = |id: &&ShardId| match slots.entry((*id).clone()).or_insert(Slot::Loading) {
            Slot::Loading | Slot::Waiting { .. } => true,
            Slot::Ready(_) => false,
            Slot::Failed { at, .. } => at.elapsed() >= RETRY_AFTER,
        };
        let mut due: Vec<_> = wanted.keys().filter(is_due).cloned().collect();
        due.sort_by_key(|id| wanted[id].1.turn(id.version));
        due
    }

    fn prepare(
        &self,
        id: &ShardId,
        signed: &Arc<SignedManifest>,
        log: &VerifiedLog,
    ) -> Result<Load> {
        let manifest = &signed.manifest;
        let partitions = self.share.partitions_of(manifest);
        let memory_bytes = match self.share.enclave_memory {
            Some(_) => S::enclave_bytes(manifest, partitions.len() as u32)?,
            None => 0,
        };
        let refresher =
            || self.refresher.clone().context("there is no enclave for refreshes beside --enclave");
        let refresh =
            S::stages(manifest)?.map(|stages| refresher().map(|it| (it, stages))).transpose()?;
        Ok(Load {
            refresh,
            signed: signed.clone(),
            launch: Launch { shard: id.shard, threads: self.threads },
            partitions,
            oprf: self.scheme.oprf(manifest, log)?,
            memory_bytes,
            executable: self.executables[manifest.scheme.as_str()].clone(),
            store: self.store.clone(),
            attester: self.attester.clone(),
            metrics: self.metrics.clone(),
        })
    }
}
