//! One conversation with a server or an enroller. Neither is trusted.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use quoth_merkle_commit::Digest;
use quoth_receipt::{Direction, Transcript};
use quoth_wire::{
    Attestation, Channel, Control, Handle, Launch, Message, Nonce, Timings, WireError,
};
use socket2::Socket;

use crate::accept::Connection;
use crate::deadline::DeadlineReader;
use crate::enclave::{self, Enclave};
use crate::memory::MESSAGES;
use crate::programs::Programs;
use crate::signer::Signer;

/// Enclaves and conversations are counted apart, so that many enclaves leave room for the exchanges
/// that use them.
const MAX_ENCLAVES: usize = 1024;
const MAX_CONVERSATIONS: usize = 1024;

/// How long a peer may take over an exchange's request, go silent, or leave a reply unread.
const IO_TIMEOUT: Duration = Duration::from_secs(60);

/// What differs between a Unix socket and a port that anyone can call.
pub trait Caller {
    /// The caller has sent an enclave that may be launched, and its rows will follow.
    fn start_loading(&mut self, _: &mut Launch) {}

    /// The caller has named a running enclave, or the one that it launched is ready.
    fn recognise(&mut self) {}

    /// Whether an exchange may ask for a quote of only some of the attester's PCRs. Each selection
    /// costs a quote of its own, so strangers could hold the TPM up by naming many.
    fn may_select_pcrs(&self) -> bool {
        false
    }

    /// Answers any other opening frame as an enroller's question.
    fn enrol(
        &mut self,
        connection: &mut Connection,
        signer: &Signer,
        question: Control,
    ) -> Result<()>;
}

/// What all conversations share.
pub struct Node {
    signer: Signer,
    programs: Programs,
    enclaves: Mutex<HashMap<Handle, Arc<Enclave>>>,
    connections: AtomicUsize,
}

impl Node {
    pub fn new(signer: Signer, programs: Programs) -> Self {
        let (enclaves, connections) = Default::default();
        Self { signer, programs, enclaves, connections }
    }

    /// Counts the connections that do more than keep an enclave alive.
    pub fn conversations(&self) -> usize {
        self.connections.load(Ordering::Relaxed).saturating_sub(self.enclaves().len())
    }

    pub fn serve(&self, stream: &Socket, caller: &mut impl Caller) {
        let mut connection = Channel { input: stream, output: stream };
        self.connections.fetch_add(1, Ordering::Relaxed);
        let outcome = if self.conversations() <= MAX_CONVERSATIONS {
            self.converse(&mut connection, caller)
        } else {
            Err(anyhow::anyhow!("the attester has too many connections"))
        };
        if let Err(error) = outcome {
            // The peer may be gone already.
            let _ = connection.send(&Control::Refused(format!("{error:#}")));
        }
        self.connections.fetch_sub(1, Ordering::Relaxed);
    }

    fn converse(&self, connection: &mut Connection, caller: &mut impl Caller) -> Result<()> {
        connection.input.set_read_timeout(Some(IO_TIMEOUT))?;
        connection.output.set_write_timeout(Some(IO_TIMEOUT))?;
        match connection.receive_control()? {
            Control::Launch(launch) => self.launch(connection, launch, caller),
            Control::Open { handle, nonce, pcrs } => {
                let enclave =
                    self.enclaves().get(&handle).cloned().context("no such enclave is running")?;
                caller.recognise();
                self.exchange(connection, &enclave, nonce, self.selection(pcrs, caller)?)
            }
            other => caller.enrol(connection, &self.signer, other),
        }
    }

    /// An enclave can be reached only from when it is ready until it or its server ends.
    fn launch(
        &self,
        connection: &mut Connection,
        mut launch: Launch,
        caller: &mut impl Caller,
    ) -> Result<()> {
        let executable = self.programs.receive(connection)?;
        caller.start_loading(&mut launch);
        ensure!(self.enclaves().len() < MAX_ENCLAVES, "the attester is running too many enclaves");
        let mut handle = Handle([0; 16]);
        getrandom::fill(&mut handle.0)?;
        let admit = |enclave| {
            caller.recognise();
            self.enclaves().insert(handle, Arc::new(enclave));
            handle
        };
        enclave::run(connection, executable, launch, admit, || {
            drop(self.enclaves().remove(&handle))
        })
    }

    fn selection(&self, named: BTreeSet<u8>, caller: &impl Caller) -> Result<BTreeSet<u8>> {
        let all = &self.signer.pcrs;
        if named.is_empty() || named == *all {
            return Ok(all.clone());
        }
        ensure!(caller.may_select_pcrs(), "this node's platform must pin exactly PCRs {all:?}");
        ensure!(named.is_subset(all), "PCRs {named:?} are not among the attester's --pcrs {all:?}");
        Ok(named)
    }

    fn exchange(
        &self,
        connection: &mut Connection,
        enclave: &Enclave,
        nonce: Nonce,
        pcrs: BTreeSet<u8>,
    ) -> Result<()> {
        let caller = connection.input;
        let mut connection = Channel {
            input: MESSAGES.meter(DeadlineReader::new(caller, IO_TIMEOUT)),
            output: caller,
        };
        // The whole request is read first, so that a slow caller never holds the enclave.
        let (request, Control::End) = connection.receive_messages()? else {
            bail!(WireError::Unexpected)
        };
        let mut transcript =
            Transcript::open(enclave.code, enclave.manifest, enclave.shard, &nonce.0);
        record(&mut transcript, Direction::ToEnclave, &request);
        let evaluated = enclave.evaluate(request, caller)?;
        connection.input.count(evaluated.replies.iter().map(|reply| reply.bytes.len()).sum())?;
        record(&mut transcript, Direction::FromEnclave, &evaluated.replies);

        let started = Instant::now();
        let leaf = transcript.close(evaluated.outcome.status());
        let signed = self.signer.sign(enclave.code, leaf, pcrs, caller)?;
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
