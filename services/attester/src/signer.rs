//! Keeps one quote in flight, and batches every exchange that finishes meanwhile.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::tree::{Tree, leaf_hash};
use quoth_receipt::Receipt;
use quoth_receipt::tpm::LaunchError;
use socket2::Socket;

use crate::tpm::{BadRequest, Settings, Tpm};
use crate::waiting::receive_for;

/// tpm2-tss itself sends a command a few times when the TPM asks for that, without a pause. These
/// tries are for a TPM that needs longer, was restarted, or had a PCR change under a quote. Each opens
/// a new connection, after twice the last pause.
const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(50);

const STOPPED: &str = "the TPM's thread has stopped";

/// A handle to the one thread that talks to the TPM.
#[derive(Clone)]
pub struct Signer {
    jobs: Sender<Job>,
    /// The PCRs that it can quote.
    pub pcrs: BTreeSet<u8>,
}

pub struct Signed {
    pub receipt: Receipt,
    /// How long the batch's quote took.
    pub took: Duration,
}

enum Job {
    Sign(BTreeSet<u8>, Pending),
    Other(Box<dyn FnOnce(&mut Link) + Send>),
}

struct Pending {
    enclave: Digest,
    leaf: Digest,
    done: Sender<Result<Signed>>,
}

/// A connection to the TPM that is opened when it is needed.
struct Link {
    settings: Settings,
    tpm: Option<Tpm>,
}

impl Signer {
    /// Fails unless the TPM answers and holds the attestation key. A node that lacks its dynamic
    /// launch starts all the same and refuses every request, so that the enroller is told why.
    pub fn start(settings: Settings) -> Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let signer = Self { jobs, pcrs: settings.pcrs() };
        thread::spawn(move || Link { settings, tpm: None }.work(&queue));
        match signer.with_tpm(|_| Ok(())) {
            Err(error) if error.is::<LaunchError>() => tracing::warn!("{error:#}"),
            opened => opened?,
        }
        Ok(signer)
    }

    pub fn sign(
        &self,
        enclave: Digest,
        leaf: Digest,
        pcrs: BTreeSet<u8>,
        caller: &Socket,
    ) -> Result<Signed> {
        let outcome = self.submit(|done| Job::Sign(pcrs, Pending { enclave, leaf, done }));
        receive_for(caller, &outcome)?.context(STOPPED)?
    }

    pub fn with_tpm<T: Send + 'static>(
        &self,
        command: impl Fn(&mut Tpm) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let job =
            |done: Sender<_>| Job::Other(Box::new(move |link| drop(done.send(link.run(command)))));
        self.submit(job).recv().context(STOPPED)?
    }

    fn submit<T>(&self, job: impl FnOnce(Sender<T>) -> Job) -> Receiver<T> {
        let (done, outcome) = mpsc::channel();
        self.jobs.send(job(done)).ok();
        outcome
    }
}

impl Link {
    fn work(mut self, queue: &Receiver<Job>) {
        while let Ok(first) = queue.recv() {
            // A quote has one selection, so exchanges that name different PCRs cannot share it.
            let mut batches = BTreeMap::<_, Vec<_>>::new();
            // The jobs are collected first, so that a stream of other jobs cannot hold a batch
            // back.
            for job in std::iter::once(first).chain(queue.try_iter()).collect::<Vec<_>>() {
                match job {
                    Job::Sign(pcrs, pending) => batches.entry(pcrs).or_default().push(pending),
                    Job::Other(job) => job(&mut self),
                }
            }
            for (pcrs, batch) in batches {
                self.sign(batch, &Vec::from_iter(pcrs));
            }
        }
    }

    fn sign(&mut self, batch: Vec<Pending>, pcrs: &[u8]) {
        let tree = Tree::new(batch.iter().map(|pending| leaf_hash(&pending.leaf.0)).collect());
        let started = Instant::now();
        let quoted = self.run(|tpm| Ok((tpm.key_name().to_vec(), tpm.quote_batch(&tree, pcrs)?)));
        let took = started.elapsed();
        for (index, Pending { enclave, done, .. }) in (0..).zip(batch) {
            let signed = quoted.as_ref().cloned().map(|(key_name, (attest, signature))| {
                let (count, path) = (tree.size(), tree.inclusion_path(index).collect());
                Signed {
                    receipt: Receipt { key_name, enclave, index, count, path, attest, signature },
                    took,
                }
            });
            done.send(signed.map_err(|error| anyhow!("the TPM did not sign: {error:#}"))).ok();
        }
    }

    fn run<T>(&mut self, command: impl Fn(&mut Tpm) -> Result<T>) -> Result<T> {
        let mut attempt = || -> Result<T> {
            let mut tpm = self.tpm.take().map_or_else(|| Tpm::open(&self.settings), Ok)?;
            let output = command(&mut tpm)?;
            self.tpm = Some(tpm);
            Ok(output)
        };
        for failures in 0..ATTEMPTS - 1 {
            match attempt() {
                Ok(output) => return Ok(output),
                Err(error) if error.is::<BadRequest>() || error.is::<LaunchError>() => {
                    return Err(error);
                }
                Err(error) => {
                    tracing::warn!("a TPM command failed and will be sent again: {error:#}")
                }
            }
            thread::sleep(FIRST_PAUSE * (1 << failures));
        }
        attempt()
    }
}
