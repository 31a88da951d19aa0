//! The life of one enclave: launch, load, exchanges in order of arrival, and the end.

use std::os::fd::OwnedFd;
use std::process::{ChildStdin, ChildStdout};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use quoth_merkle_commit::{Digest, Manifest};
use quoth_wire::{Channel, Control, Frame, Handle, Launch, Message, Outcome, WireError, kind};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use socket2::Socket;

use crate::accept::Connection;
use crate::sandbox::Executable;
use crate::sandbox::growth::Watched;
use crate::waiting::receive_for;

/// A group takes no more exchanges once it has this many bytes, which the enclave must hold.
const GROUP_BYTES: usize = 8 << 20;

const OUT_OF_MEMORY: &str = "the enclave ran out of memory; raise the attester's memory limit, or publish with more --shards";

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

struct Job<Request = Weak<Vec<Message>>> {
    /// The caller's thread owns the request, so that a cancelled one is freed at once.
    request: Request,
    submitted: Instant,
    done: Sender<Evaluated>,
}

type LiveJob = Job<Arc<Vec<Message>>>;

impl Enclave {
    pub fn evaluate(&self, request: Vec<Message>, caller: &Socket) -> Result<Evaluated> {
        let (done, evaluated) = mpsc::channel();
        let request = Arc::new(request);
        let job = Job { request: Arc::downgrade(&request), submitted: Instant::now(), done };
        self.jobs.send(Some(job)).ok();
        receive_for(caller, &evaluated)?.context("the enclave ended before it answered")
    }
}

/// Runs an enclave on this thread until it dies or the server hangs up. Calls `admit` once it is
/// ready, and `dismiss` at the end.
pub fn run(
    server: &mut Connection,
    executable: Executable,
    launch: Launch,
    admit: impl FnOnce(Enclave) -> Handle,
    dismiss: impl FnOnce(),
) -> Result<()> {
    let manifest = server.receive_data(Manifest::MAX_BYTES)?;
    let (code, manifest_digest, shard) = (executable.digest(), Digest::of(&manifest), launch.shard);
    let (mut child, mut pipes) = executable.spawn().context("cannot start the enclave")?;
    let watched = Watched::new(&child);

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
                let outcome = load(server, &mut pipes, launch, &manifest).and_then(|group| {
                    watched.settle();
                    ensure!(!watched.outgrew_memory(), "{OUT_OF_MEMORY}");
                    let handle = admit(Enclave { code, manifest: manifest_digest, shard, jobs });
                    tracing::info!(%code, manifest = %manifest_digest, shard, "enclave ready");
                    server.send(&Control::Launched { handle, enclave: code })?;
                    answer_in_turn(&mut pipes, queue, group)
                });
                kill(&process);
                outcome
            })
        });
    dismiss();
    let outgrew_memory = watched.outgrew_memory();
    drop(watched);
    child.kill().ok();
    let status = child.wait()?;
    tracing::info!(%code, manifest = %manifest_digest, shard, "enclave ended ({status})");
    ensure!(!outgrew_memory, "{OUT_OF_MEMORY}");
    outcome.map_err(|error| match error.downcast_ref() {
        Some(WireError::Closed) => anyhow!("the enclave ended ({status})"),
        _ => error,
    })
}

/// Returns how many exchanges the enclave takes at once.
fn load(server: &mut Connection, pipes: &mut Pipes, launch: Launch, manifest: &[u8]) -> Result<u8> {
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
        Control::Ready => Ok(1),
        Control::ReadyForGroups(size) => Ok(size),
        _ => bail!(WireError::Unexpected),
    }
}

/// Any protocol error ends the enclave, since its next frames could no longer be matched to a
/// request.
fn answer_in_turn(pipes: &mut Pipes, queue: Receiver<Option<Job>>, group: u8) -> Result<()> {
    while let Some(jobs) = waiting(&queue, group) {
        let started = Instant::now();
        if jobs.len() > 1 {
            pipes.send(&Control::Group(jobs.len().try_into()?))?;
        }
        for job in &jobs {
            pipes.send_messages(job.request.iter().map(Message::parts), &Control::End)?;
        }
        for Job { submitted, done, .. } in jobs {
            let (replies, Control::Done(outcome)) = pipes.receive_messages()? else {
                bail!(WireError::Unexpected)
            };
            let (queued, took) = (started - submitted, started.elapsed());
            done.send(Evaluated { replies, outcome, queued, took }).ok();
        }
    }
    Ok(())
}

/// Takes the next job that is still wanted, along with any that are queued already. It never waits
/// to fill a group. Queries count too, since the enclave holds a whole group's replies at once.
fn waiting(queue: &Receiver<Option<Job>>, most: u8) -> Option<Vec<LiveJob>> {
    let mut jobs = Vec::new();
    let most = usize::from(most.max(1));
    let has_room = |jobs: &[LiveJob]| {
        let messages = || jobs.iter().flat_map(|job| job.request.iter());
        jobs.len() < most
            && messages().filter(|it| it.kind == kind::QUERY).count() < most
            && messages().map(|it| it.bytes.len()).sum::<usize>() < GROUP_BYTES
    };
    while has_room(&jobs) {
        let next = if jobs.is_empty() {
            queue.recv().ok()?
        } else if let Ok(job) = queue.try_recv() {
            job
        } else {
            break;
        };
        let Job { request, submitted, done } = next?;
        jobs.extend(request.upgrade().map(|request| Job { request, submitted, done }));
    }
    Some(jobs)
}

fn await_either_end(server: &Socket, process: &OwnedFd) {
    let mut watched = [PollFd::new(server, PollFlags::RDHUP), PollFd::new(process, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut watched, None)).ok();
}

/// Fails only if the process is gone already.
fn kill(process: &OwnedFd) {
    pidfd_send_signal(process, Signal::KILL).ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_what_waits_and_is_wanted_up_to_a_number_and_a_size() {
        const CANCELLED: usize = 9;
        let (jobs, queue) = mpsc::channel();
        let _wanted = [CANCELLED, 1, 2, CANCELLED, 3, 4, GROUP_BYTES, 5, 6].map(|bytes| {
            let owned = Arc::new(vec![Message { kind: 2, bytes: vec![0; bytes] }]);
            let (request, done) = (Arc::downgrade(&owned), mpsc::channel().0);
            jobs.send(Some(Job { request, submitted: Instant::now(), done })).unwrap();
            (bytes != CANCELLED).then_some(owned)
        });
        let next = |most| {
            let size = |job: &LiveJob| job.request[0].bytes.len();
            waiting(&queue, most).map(|group| group.iter().map(size).collect::<Vec<_>>())
        };
        assert_eq!(next(1), Some(vec![1]));
        assert_eq!(next(2), Some(vec![2, 3]));
        assert_eq!(next(8), Some(vec![4, GROUP_BYTES]));
        assert_eq!(next(8), Some(vec![5, 6]));
        jobs.send(None).unwrap();
        assert_eq!(next(8), None);
    }

    #[test]
    fn a_group_takes_no_more_exchanges_once_it_has_as_many_queries() {
        let (jobs, queue) = mpsc::channel();
        let _wanted = [3, 4, 2, 64, 1].map(|queries| {
            let owned = Arc::new(vec![Message { kind: kind::QUERY, bytes: vec![0] }; queries]);
            let (request, done) = (Arc::downgrade(&owned), mpsc::channel().0);
            jobs.send(Some(Job { request, submitted: Instant::now(), done })).unwrap();
            owned
        });
        assert_eq!([(); 3].map(|()| waiting(&queue, 8).unwrap().len()), [3, 1, 1]);
    }
}
