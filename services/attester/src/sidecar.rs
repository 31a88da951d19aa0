//! The attester beside a server, on a Unix socket.

use std::net::{SocketAddr, TcpListener};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use rustix::process::{
    DumpableBehavior, Resource, Rlimit, getrlimit, set_dumpable_behavior, setrlimit,
};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::programs::Programs;
use crate::session::{Caller, Node};
use crate::signer::Signer;
use crate::{accept, enrolment, memory, tpm};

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
    if let Some(address) = arguments.enroll_listen {
        let listener =
            TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        tracing::info!("answering enrollers on {}", listener.local_addr()?);
        let signer = signer.clone();
        thread::spawn(move || enrolment::accept_forever(&signer, &listener));
    }
    let node = Arc::new(Node::new(signer, Programs::Any));
    let listener =
        listen(socket).with_context(|| format!("cannot listen on {}", socket.display()))?;
    let accepting = node.clone();
    let serve =
        move |(stream, _): (UnixStream, _)| accepting.serve(&stream.into(), &mut LocalCaller);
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
struct LocalCaller;

impl Caller for LocalCaller {}

/// Replaces a socket that a killed attester left behind, but never a live one.
fn listen(path: &Path) -> Result<UnixListener> {
    if fs::symlink_metadata(path).is_ok_and(|metadata| metadata.file_type().is_socket()) {
        ensure!(UnixStream::connect(path).is_err(), "another attester is using it");
        fs::remove_file(path)?;
    }
    Ok(UnixListener::bind(path)?)
}
