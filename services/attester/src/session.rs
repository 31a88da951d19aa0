//! One conversation with a server or an enroller. Neither is trusted.

use std::collections::HashMap;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use quoth_merkle_commit::Digest;
use quoth_receipt::{Direction, Transcript};
use quoth_wire::{
    Attestation, Channel, Control, Handle, Launch, Message, Nonce, Timings, WireError,
};

use crate::enclave::{self, Enclave};
use crate::enrolment;
use crate::signer::Signer;

/// Counted apart, so that many enclaves leave room for the exchanges that use them.
const MAX_ENCLAVES: usize = 1024;
const MAX_CONVERSATIONS: usize = 1024;

/// How long a peer may go silent in the middle of a request, or leave a reply unread.
const IO_TIMEOUT: Duration = Duration::from_secs(60);

pub type Connection<'a> = Channel<&'a UnixStream, &'a UnixStream>;

/// What all conversations share.
pub struct Node {
    signer: Signer,
    enclaves: Mutex<HashMap<Handle, Arc<Enclave>>>,
    connections: AtomicUsize,
}

impl Node {
    pub fn new(signer: Signer) -> Self {
        Self { signer, enclaves: Mutex::default(), connections: AtomicUsize::new(0) }
    }

    pub fn accept_forever(&self, listener: &UnixListener) {
        thread::scope(|scope| {
            for stream in listener.incoming() {
                let spawned = stream.and_then(|stream| {
                    thread::Builder::new().spawn_scoped(scope, move || self.serve(&stream))
                });
                if let Err(error) = spawned {
                    tracing::warn!("cannot take a connection: {error}");
                    thread::sleep(Duration::from_millis(100));
                }
            }
        });
    }

    /// The connections that do more than keep an enclave alive.
    pub fn conversations(&self) -> usize {
        self.connections.load(Ordering::Relaxed).saturating_sub(self.enclaves().len())
    }

    fn serve(&self, stream: &UnixStream) {
        let mut connection = Channel { input: stream, output: stream };
        self.connections.fetch_add(1, Ordering::Relaxed);
        let outcome = if self.conversations() <= MAX_CONVERSATIONS {
            self.converse(&mut connection)
        } else {
            Err(anyhow::anyhow!("the attester has too many connections"))
        };
        if let Err(error) = outcome {
            // The peer may be gone already.
            let _ = connection.send(&Control::Refused(format!("{error:#}")));
        }
        self.connections.fetch_sub(1, Ordering::Relaxed);
    }

    fn converse(&self, connection: &mut Connection) -> Result<()> {
        connection.input.set_read_timeout(Some(IO_TIMEOUT))?;
        connection.output.set_write_timeout(Some(IO_TIMEOUT))?;
        let answer = match connection.receive_control()? {
            Control::Launch(launch) => return self.launch(connection, launch),
            Control::Open { handle, nonce } => return self.exchange(connection, handle, nonce),
            other => enrolment::answer(&self.signer, other)?.ok_or(WireError::Unexpected)?,
        };
        Ok(connection.send(&answer)?)
    }

    /// An enclave can be reached only from when it is ready until it or its server ends.
    fn launch(&self, connection: &mut Connection, launch: Launch) -> Result<()> {
        ensure!(self.enclaves().len() < MAX_ENCLAVES, "the attester is running too many enclaves");
        let mut handle = Handle([0; 16]);
        getrandom::fill(&mut handle.0)?;
        let admit = |enclave| {
            self.enclaves().insert(handle, Arc::new(enclave));
            handle
        };
        enclave::run(connection, launch, admit, || drop(self.enclaves().remove(&handle)))
    }

    fn exchange(&self, connection: &mut Connection, handle: Handle, nonce: Nonce) -> Result<()> {
        // The whole request is read first, so that a slow caller never holds the enclave.
        let (request, Control::End) = connection.receive_messages()? else {
            bail!(WireError::Unexpected)
        };
        let enclave =
            self.enclaves().get(&handle).cloned().context("no such enclave is running")?;

        let mut transcript =
            Transcript::open(enclave.code, enclave.manifest, enclave.shard, &nonce.0);
        record(&mut transcript, Direction::ToEnclave, &request);
        let evaluated = enclave.evaluate(request)?;
        record(&mut transcript, Direction::FromEnclave, &evaluated.replies);

        let started = Instant::now();
        let signed =
            self.signer.sign(enclave.code, transcript.close(evaluated.outcome.status()))?;
        let timings = Timings {
            queue: evaluated.queued.as_secs_f64(),
            evaluate: evaluated.took.as_secs_f64(),
            attest: started.elapsed().as_secs_f64(),
            batch: (signed.receipt.index == 0)
                .then_some((signed.receipt.count, signed.took.as_secs_f64())),
        };
        let attestation =
            Attestation { outcome: evaluated.outcome, receipt: signed.receipt.to_bytes(), timings };
        Ok(connection.send_messages(
            evaluated.replies.iter().map(Message::parts),
            &Control::Attested(attestation),
        )?)
    }

    fn enclaves(&self) -> MutexGuard<'_, HashMap<Handle, Arc<Enclave>>> {
        self.enclaves.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn record(transcript: &mut Transcript, direction: Direction, messages: &[Message]) {
    for message in messages {
        transcript.record(direction, message.kind, Digest::of(&message.bytes));
    }
}
