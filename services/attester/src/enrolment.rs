//! The conversations of an enroller, and the TCP listener that serves those and nothing else.
//!
//! They reveal only what enrolment puts in the log or shows to anyone: the certificates, the public
//! keys, the PCRs and the event log. They do occupy the TPM, so callers from the network take turns.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use quoth_wire::{Channel, Control, WireError};
use socket2::Socket;

use crate::deadline::DeadlineReader;
use crate::signer::Signer;

const MAX_WAITING: usize = 8;
/// How long a caller may take to send its whole question.
const QUESTION_TIMEOUT: Duration = Duration::from_secs(5);
/// The longest pause between two turns, however slow the last answer was.
const LONGEST_REST: Duration = Duration::from_secs(2);

/// The queue of callers from the network.
#[derive(Default)]
pub struct EnrolmentQueue {
    waiting: AtomicUsize,
    rest: Mutex<Duration>,
}

/// A place in that queue.
pub struct Place<'a>(&'a EnrolmentQueue);

/// `None` if the question is not an enroller's.
pub fn answer(signer: &Signer, question: Control) -> Result<Option<Control>> {
    Ok(Some(match question {
        Control::Identify => Control::Identity(signer.with_tpm(|tpm| tpm.identity())?),
        Control::ReadEk(template) => {
            Control::Ek(signer.with_tpm(move |tpm| tpm.read_ek(template))?)
        }
        Control::Activate { template, credential, encrypted_seed } => Control::Activated(
            signer.with_tpm(move |tpm| tpm.activate(template, &credential, &encrypted_seed))?,
        ),
        Control::Certify { key, nonce } => {
            Control::Certified(signer.with_tpm(move |tpm| tpm.certify(key, &nonce.0))?)
        }
        Control::Enrol { nonce } => {
            Control::Quoted(signer.with_tpm(move |tpm| tpm.quote_enrolment(&nonce.0))?)
        }
        Control::ReadBoot => Control::Boot(signer.with_tpm(|tpm| tpm.boot())?),
        _ => return Ok(None),
    }))
}

/// Sends an answer, and after an identity the event log, unless that is empty.
pub fn send(
    channel: &mut Channel<impl Read, impl Write>,
    answer: &Control,
    event_log: &[u8],
) -> Result<(), WireError> {
    channel.send(answer)?;
    if matches!(answer, Control::Identity(_)) && !event_log.is_empty() {
        channel.send_data(event_log)?;
    }
    Ok(())
}

impl EnrolmentQueue {
    /// Fails at once if the queue is full.
    pub fn join(&self) -> Result<Place<'_>> {
        let (ahead, place) = (self.waiting.fetch_add(1, Ordering::Relaxed), Place(self));
        ensure!(ahead < MAX_WAITING, "too many enrollers are waiting; try again");
        Ok(place)
    }
}

impl Place<'_> {
    /// After each turn, the TPM is left to sign receipts for as long as that turn took.
    pub fn answer(&self, signer: &Signer, question: Control) -> Result<Option<Control>> {
        let mut rest = self.0.rest.lock().unwrap_or_else(PoisonError::into_inner);
        thread::sleep(*rest);
        let (started, answer) = (Instant::now(), answer(signer, question));
        *rest = started.elapsed().min(LONGEST_REST);
        answer
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, Ordering::Relaxed);
    }
}

pub fn accept_forever(signer: &Signer, listener: &TcpListener, event_log: &[u8]) {
    let turns = EnrolmentQueue::default();
    let accept = || {
        for stream in listener.incoming() {
            match stream {
                Ok(stream) => serve(signer, &stream.into(), &turns, event_log),
                Err(error) => {
                    tracing::warn!("cannot take an enroller's connection: {error}");
                    thread::sleep(Duration::from_millis(100));
                }
            }
        }
    };
    thread::scope(|scope| (0..MAX_WAITING).for_each(|_| drop(scope.spawn(accept))));
}

fn serve(signer: &Signer, stream: &Socket, turns: &EnrolmentQueue, event_log: &[u8]) {
    let mut channel =
        Channel { input: DeadlineReader::new(stream, QUESTION_TIMEOUT), output: stream };
    let mut converse = || {
        stream.set_write_timeout(Some(QUESTION_TIMEOUT))?;
        let question = channel.receive_control()?;
        let Some(answer) = turns.join()?.answer(signer, question)? else {
            bail!("this port is for enrolment only")
        };
        Ok(answer)
    };
    let answer = converse().unwrap_or_else(|error| Control::Refused(format!("{error:#}")));
    // The peer may be gone already.
    let _ = send(&mut channel, &answer, event_log);
}
