//! Brings one shard from the store into a new enclave.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use quoth_merkle_commit::log::SignedManifest;
use quoth_store::Store;
use quoth_wire::{Attester, Launch};

use crate::catalog::Served;
use crate::metrics::Metrics;
use crate::queue::Queue;
use crate::{Oprf, Stages};

/// How many bytes of requests the attester holds for one enclave. The rest wait here, where memory is counted.
const WINDOW_BYTES: usize = 48 << 20;

/// All that a load needs, so that it can run on any thread.
pub struct Load {
    pub signed: Arc<SignedManifest>,
    pub launch: Launch,
    pub partitions: Range<u32>,
    pub oprf: Option<Oprf>,
    pub memory_bytes: u64,
    pub executable: Arc<[u8]>,
    pub refresh: Option<(Arc<[u8]>, Stages)>,
    pub store: Arc<Store>,
    pub attester: Attester,
    pub metrics: Arc<Metrics>,
}

impl Load {
    pub fn run(self) -> Result<Served> {
        let Self { signed, launch, partitions, store, memory_bytes, .. } = self;
        let (manifest, started) = (&signed.manifest, Instant::now());
        let list = store.partitions(manifest)?;
        let start = |executable: &[u8]| -> Result<_> {
            let rows: Box<dyn Read> = match &list {
                Some(list) => Box::new(store.open_partitions(
                    manifest,
                    list,
                    partitions.clone(),
                    launch.shard,
                )),
                None => Box::new(store.open(manifest.shards[launch.shard as usize].root)?),
            };
            Ok(self.attester.launch(launch, executable, signed.json.as_bytes(), rows)?)
        };
        let enclave = start(&self.executable)?;
        let refresh =
            self.refresh.map(|(executable, stages)| start(&executable).map(|it| (it, stages)));
        let refresh = refresh.transpose()?;
        self.metrics.load_seconds.observe(started.elapsed().as_secs_f64());
        let (queue, oprf) = (Queue::new(WINDOW_BYTES), self.oprf.map(Arc::new));
        let partitions = list.map(|list| (list, partitions));
        Ok(Served { enclave, refresh, queue, oprf, memory_bytes, partitions })
    }
}
