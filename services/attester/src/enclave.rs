//! The life of one enclave: launch, load, exchanges in order of arrival, and the end.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{ChildStdin, ChildStdout};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use quoth_merkle_commit::{Digest, Manifest};
use quoth_wire::{
    Channel, Control, Frame, Handle, Launch, MAX_EXCHANGE_BYTES, Message, Outcome, WireError,
};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::sandbox::Executable;
use crate::session::Connection;

type Pipes = Channel<ChildStdout, ChildStdin>;

/// A ready enclave. What it runs and what it holds are fixed for its life.
pub struct Enclave {
    pub code: Digest,
    pub manifest: Digest,
    pub shard: u32,
    jobs: Sender<Option<Job>>,
}

pub struct Evaluated {
    pub replies: Vec<Message>,
    pub outcome: Outcome,
    pub queued: Duration,
    pub took: Duration,
}

struct Job {
    request: Vec<Message>,
    submitted: Instant,
    done: Sender<Evaluated>,
}

impl Enclave {
    pub fn evaluate(&self, request: Vec<Message>) -> Result<Evaluated> {
        let (done, evaluated) = mpsc::channel();
        self.jobs.send(Some(Job { request, submitted: Instant::now(), done })).ok();
        evaluated.recv().context("the enclave ended before it answered")
    }
}

/// Runs an enclave on this thread until it dies or the server hangs up. Calls `admit` once it is
/// ready, and `dismiss` at the end.
pub fn run(
    server: &mut Connection,
    launch: Launch,
    admit: impl FnOnce(Enclave) -> Handle,
    dismiss: impl FnOnce(),
) -> Result<()> {
    let executable = Executable::seal(&server.receive_data(MAX_EXCHANGE_BYTES)?)?;
    let manifest = server.receive_data(Manifest::MAX_BYTES)?;
    let (code, manifest_digest, shard) = (executable.digest(), Digest::of(&manifest), launch.shard);
    let (mut child, mut pipes) = executable.spawn().context("cannot start the enclave")?;

    let (jobs, queue) = mpsc::channel();
    let (stream, wake) = (server.input, jobs.clone());
    let outcome = pidfd_open(Pid::from_child(&child), PidfdFlags::empty())
        .map_err(Into::into)
        .and_then(|process| {
            thread::scope(|scope| {
                thread::Builder::new().spawn_scoped(scope, || {
                    await_either_end(stream, &process);
                    kill(&process);
                    wake.send(None).ok();
                })?;
                let outcome = load(server, &mut pipes, launch, &manifest).and_then(|()| {
                    let handle = admit(Enclave { code, manifest: manifest_digest, shard, jobs });
                    tracing::info!(%code, manifest = %manifest_digest, shard, "enclave ready");
                    server.send(&Control::Launched { handle, enclave: code })?;
                    answer_in_turn(&mut pipes, queue)
                });
                kill(&process);
                outcome
            })
        });
    dismiss();
    child.kill().ok();
    let status = child.wait()?;
    tracing::info!(%code, manifest = %manifest_digest, shard, "enclave ended ({status})");
    outcome.map_err(|error| match error.downcast_ref() {
        Some(WireError::Closed) => anyhow!("the enclave ended ({status})"),
        _ => error,
    })
}

fn load(server: &mut Connection, pipes: &mut Pipes, launch: Launch, manifest: &[u8]) -> Result<()> {
    let mut sent = pipes.send(&Control::Launch(launch)).and_then(|()| pipes.send_data(manifest));
    while sent.is_ok() {
        match server.receive()? {
            Frame::Data(rows) => sent = pipes.send_data(&rows),
            Frame::Control(Control::End) => break,
            _ => bail!(WireError::Unexpected),
        }
    }
    sent.and_then(|()| pipes.send(&Control::End)).map_err(|error| pipes.explain(error))?;
    match pipes.receive_control()? {
        Control::Ready => Ok(()),
        _ => bail!(WireError::Unexpected),
    }
}

/// Any slip ends the enclave, since its next frames could no longer be matched to a request.
fn answer_in_turn(pipes: &mut Pipes, queue: Receiver<Option<Job>>) -> Result<()> {
    while let Ok(Some(Job { request, submitted, done })) = queue.recv() {
        let started = Instant::now();
        pipes.send_messages(request.iter().map(Message::parts), &Control::End)?;
        let (replies, Control::Done(outcome)) = pipes.receive_messages()? else {
            bail!(WireError::Unexpected)
        };
        done.send(Evaluated {
            replies,
            outcome,
            queued: started - submitted,
            took: started.elapsed(),
        })
        .ok();
    }
    Ok(())
}

fn await_either_end(server: &UnixStream, process: &OwnedFd) {
    let mut watched = [PollFd::new(server, PollFlags::RDHUP), PollFd::new(process, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut watched, None)).ok();
}

/// Fails only if the process is gone already.
fn kill(process: &OwnedFd) {
    pidfd_send_signal(process, Signal::KILL).ok();
}
