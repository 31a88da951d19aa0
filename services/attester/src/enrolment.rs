//! The conversations of an enroller, and the TCP listener that serves those and nothing else.
//!
//! They reveal only what enrolment puts in the log or shows to anyone: the certificates, the public
//! key and the PCRs. They do occupy the TPM, so callers from the network take turns.

use std::io::{self, Read};
use std::net::{TcpListener, TcpStream};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use quoth_wire::{Channel, Control};

use crate::signer::Signer;

const LISTENING_THREADS: usize = 8;
/// For the whole of a question, so that a caller who trickles one holds no thread for long.
const PATIENCE: Duration = Duration::from_secs(5);

struct Until<'a>(&'a TcpStream, Instant);

/// `None` if the question is not an enroller's.
pub fn answer(signer: &Signer, question: Control) -> Result<Option<Control>> {
    Ok(Some(match question {
        Control::Identify => Control::Identity(signer.with_tpm(|tpm| tpm.identity())?),
        Control::Activate { credential, encrypted_seed } => Control::Activated(
            signer.with_tpm(move |tpm| tpm.activate(&credential, &encrypted_seed))?,
        ),
        Control::Enrol { nonce } => {
            Control::Quoted(signer.with_tpm(move |tpm| tpm.quote_enrolment(&nonce.0))?)
        }
        _ => return Ok(None),
    }))
}

pub fn accept_forever(signer: &Signer, listener: &TcpListener) {
    let turn = Mutex::new(());
    let accept = || {
        for stream in listener.incoming() {
            match stream {
                Ok(stream) => serve(signer, &stream, &turn),
                Err(error) => {
                    tracing::warn!("cannot take an enroller's connection: {error}");
                    thread::sleep(Duration::from_millis(100));
                }
            }
        }
    };
    thread::scope(|scope| (0..LISTENING_THREADS).for_each(|_| drop(scope.spawn(accept))));
}

fn serve(signer: &Signer, stream: &TcpStream, turn: &Mutex<()>) {
    let mut channel = Channel { input: Until(stream, Instant::now() + PATIENCE), output: stream };
    let mut converse = || {
        stream.set_write_timeout(Some(PATIENCE))?;
        let question = channel.receive_control()?;
        let _turn = turn.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(answer) = answer(signer, question)? else {
            bail!("this port is for enrolment only")
        };
        Ok(answer)
    };
    let answer = converse().unwrap_or_else(|error| Control::Refused(format!("{error:#}")));
    // The peer may be gone already.
    let _ = channel.send(&answer);
}

impl Read for Until<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.1.checked_duration_since(Instant::now()).ok_or(io::ErrorKind::TimedOut)?;
        self.0.set_read_timeout(Some(left))?;
        self.0.read(buffer)
    }
}
