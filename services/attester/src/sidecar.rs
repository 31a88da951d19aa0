//! The attester beside a server, on a Unix socket.

use std::io::Read;
use std::net::{SocketAddr, TcpListener};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use quoth_wire::{Control, MAX_EVENT_LOG_BYTES, WireError};
use rustix::process::{
    DumpableBehavior, Resource, Rlimit, getrlimit, set_dumpable_behavior, setrlimit,
};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::accept::Connection;
use crate::programs::Programs;
use crate::session::{Caller, Node};
use crate::signer::Signer;
use crate::{accept, enrolment, memory, sandbox, tpm};

/// How long exchanges under way get to finish after a signal.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// Launches and measures enclaves, and signs their transcripts with the TPM.
#[derive(Parser)]
#[command(name = "quoth-attester", version)]
struct Arguments {
    /// The Unix socket to listen on. Whoever can open it can start enclaves.
    #[arg(long, env = "QUOTH_ATTESTER_SOCKET", required_unless_present = "check")]
    socket: Option<PathBuf>,
    /// Also answer `quoth node enroll`, and nothing else, on this TCP address.
    #[arg(long, env = "QUOTH_ENROLL_LISTEN", value_name = "ADDRESS")]
    enroll_listen: Option<SocketAddr>,
    /// The firmware's event log, from which `quoth node inspect` explains the boot. Enrollers can
    /// read it. The attester also runs without one.
    #[arg(long, value_name = "PATH")]
    #[arg(default_value = "/sys/kernel/security/tpm0/binary_bios_measurements")]
    event_log: PathBuf,
    /// Say what the TPM lacks, change nothing in it, and exit.
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    tpm: tpm::Settings,
}

/// Serves until SIGTERM or SIGINT.
pub fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let Some(socket) = arguments.socket.as_ref().filter(|_| !arguments.check) else {
        let findings = tpm::check::findings(&arguments.tpm);
        println!("{}", findings.join("\n"));
        ensure!(!findings.iter().any(|line| line.starts_with("lacks")), "the TPM cannot be used");
        return Ok(());
    };
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
    // Keeps other processes of the same user out of this one's memory and descriptors.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // Each enclave takes four descriptors, and the usual soft limit is only 1024.
    let descriptors = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors })?;
    memory::share_one_heap();
    let mut signals = Signals::new([SIGTERM, SIGINT])?;

    let signer = Signer::start(arguments.tpm)?;
    let event_log: Arc<[u8]> = read_event_log(&arguments.event_log)
        .inspect_err(|error| {
            tracing::info!("enrollers get no event log: {}: {error}", arguments.event_log.display())
        })
        .unwrap_or_default()
        .into();
    if let Some(address) = arguments.enroll_listen {
        let listener =
            TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        tracing::info!("answering enrollers on {}", listener.local_addr()?);
        let (signer, event_log) = (signer.clone(), event_log.clone());
        thread::spawn(move || enrolment::accept_forever(&signer, &listener, &event_log));
    }
    thread::spawn(sandbox::growth::watch_forever);
    let node = Arc::new(Node::new(signer, Programs::Any));
    let listener =
        listen(socket).with_context(|| format!("cannot listen on {}", socket.display()))?;
    let accepting = node.clone();
    let serve = move |(stream, _): (UnixStream, _)| {
        accepting.serve(&stream.into(), &mut LocalCaller { event_log: &event_log })
    };
    thread::spawn(move || accept::forever(|| listener.accept(), serve));
    println!("listening on {}", socket.display());

    signals.forever().next();
    fs::remove_file(socket).ok();
    let deadline = Instant::now() + DRAIN_TIMEOUT;
    while node.conversations() > 0 && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

/// A caller on the Unix socket. Whoever can open that was let in by the pod's owner.
struct LocalCaller<'a> {
    event_log: &'a [u8],
}

impl Caller for LocalCaller<'_> {
    fn may_select_pcrs(&self) -> bool {
        true
    }

    fn enrol(
        &mut self,
        connection: &mut Connection,
        signer: &Signer,
        question: Control,
    ) -> Result<()> {
        let answer = enrolment::answer(signer, question)?.ok_or(WireError::Unexpected)?;
        Ok(enrolment::send(connection, &answer, self.event_log)?)
    }
}

fn read_event_log(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(MAX_EVENT_LOG_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_EVENT_LOG_BYTES, "it is too long to be one");
    Ok(bytes)
}

/// Replaces a socket that a killed attester left behind, but never a live one.
fn listen(path: &Path) -> Result<UnixListener> {
    if fs::symlink_metadata(path).is_ok_and(|metadata| metadata.file_type().is_socket()) {
        ensure!(UnixStream::connect(path).is_err(), "another attester is using it");
        fs::remove_file(path)?;
    }
    Ok(UnixListener::bind(path)?)
}
