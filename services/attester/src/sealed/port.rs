//! The node's one port, which anyone on its network may call.

use std::io;
use std::net::{IpAddr, Shutdown, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use quoth_wire::{Control, Launch, WireError, tune_tcp};
use socket2::Socket;

use super::pending::{PendingConnection, PendingConnections};
use crate::accept::{self, Connection};
use crate::deadline::DeadlineReader;
use crate::enrolment::{self, EnrolmentQueue};
use crate::session::{Caller, Node};
use crate::signer::Signer;

/// The most new connections. Each may hold a thread and one executable.
const MAX_NEWCOMERS: usize = 256;
/// Connections that are loading an enclave are counted apart, since a load takes long enough for a
/// flood of new ones to evict it.
const MAX_LOADING: usize = 256;
/// Closing with bytes unread resets the connection, which can cost the peer the reason for a refusal.
const LINGER: Duration = Duration::from_secs(1);
/// How long one reading of the PCRs serves all who ask.
const BOOT_LIFETIME: Duration = Duration::from_secs(1);

struct Port<'a> {
    newcomers: PendingConnections,
    loading: PendingConnections,
    turns: EnrolmentQueue,
    boot: RecentAnswer,
    event_log: &'a [u8],
    cores: u16,
}

#[derive(Default)]
struct RecentAnswer(Mutex<Option<(Instant, Control)>>);

struct RemoteCaller<'a> {
    port: &'a Port<'a>,
    peer: IpAddr,
    socket: Arc<Socket>,
    pending: Option<PendingConnection<'a>>,
}

pub fn accept_forever(node: &Node, listener: &TcpListener, event_log: &[u8]) {
    let port = &Port {
        newcomers: PendingConnections::new(MAX_NEWCOMERS),
        loading: PendingConnections::new(MAX_LOADING),
        turns: EnrolmentQueue::default(),
        boot: RecentAnswer::default(),
        event_log,
        cores: thread::available_parallelism()
            .map_or(1, |it| it.get().try_into().unwrap_or(u16::MAX)),
    };
    let admit = || {
        let (stream, peer) = listener.accept()?;
        let (peer, socket) = (peer.ip(), Arc::new(Socket::from(stream)));
        let pending = Some(port.newcomers.admit(peer, socket.clone()));
        Ok(RemoteCaller { port, peer, socket, pending })
    };
    accept::forever(admit, |caller| drop(serve(node, caller)));
}

/// An error here means only that the peer has gone.
fn serve(node: &Node, mut caller: RemoteCaller) -> io::Result<()> {
    let socket = &*caller.socket.clone();
    tune_tcp(socket)?;
    node.serve(socket, &mut caller);
    socket.shutdown(Shutdown::Write)?;
    io::copy(&mut DeadlineReader::new(socket, LINGER), &mut io::sink()).map(drop)
}

impl Caller for RemoteCaller<'_> {
    fn start_loading(&mut self, launch: &mut Launch) {
        launch.threads = launch.threads.min(self.port.cores);
        self.pending = Some(self.port.loading.admit(self.peer, self.socket.clone()));
    }

    fn recognise(&mut self) {
        self.pending = None;
    }

    fn enrol(
        &mut self,
        connection: &mut Connection,
        signer: &Signer,
        question: Control,
    ) -> Result<()> {
        connection.output.set_write_timeout(Some(LINGER))?;
        // Every server asks this every few seconds, so together they would fill the enrollers' queue.
        if question == Control::ReadBoot {
            let read = || signer.with_tpm(|tpm| tpm.boot()).map(Control::Boot);
            return Ok(connection.send(&self.port.boot.get(BOOT_LIFETIME, read))?);
        }
        // An enroller stops counting as pending, since it could not be evicted while it waits for
        // its turn. That queue is short.
        let place = self.port.turns.join()?;
        self.recognise();
        let answer = place.answer(signer, question)?.ok_or(WireError::Unexpected)?;
        Ok(enrolment::send(connection, &answer, self.port.event_log)?)
    }
}

impl RecentAnswer {
    /// A refusal is kept too, so that callers cannot keep a failing TPM busy either.
    fn get(&self, lifetime: Duration, read: impl FnOnce() -> Result<Control>) -> Control {
        let mut recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        recent.take_if(|(at, _)| at.elapsed() >= lifetime);
        let (_, answer) = recent.get_or_insert_with(|| {
            let answer = read().unwrap_or_else(|error| Control::Refused(format!("{error:#}")));
            (Instant::now(), answer)
        });
        answer.clone()
    }
}

#[test]
fn one_reading_serves_all_who_ask_until_it_is_old() {
    let (recent, refusal) = (RecentAnswer::default(), Control::Refused("busy".into()));
    assert_eq!(recent.get(Duration::MAX, || anyhow::bail!("busy")), refusal);
    assert_eq!(recent.get(Duration::MAX, || Ok(Control::End)), refusal);
    assert_eq!(recent.get(Duration::ZERO, || Ok(Control::End)), Control::End);
}
