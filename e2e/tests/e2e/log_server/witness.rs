//! `quoth-witness` and torchwood's litewitness, set up as `docs/platform/log-server.md` says.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use quoth_merkle_commit::io::write_secret;
use quoth_merkle_commit::log::{PublicKey, SigningKey, Trust};
use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::{Process, eventually, program};

pub struct Witness {
    pub key: PublicKey,
    address: SocketAddr,
    command: Command,
    server: Option<Daemon>,
    _agent: Option<Daemon>,
    scratch: TempDir,
}

/// A program whose greeting, if it has one, is not read.
struct Daemon(Child);

impl Witness {
    /// Starts a `quoth-witness` that has seen nothing yet, and that signs the log's state.
    pub fn replaying(key: &SigningKey, trust: &Trust) -> Self {
        Self::with_flags(key, &trust.log_key, &[format!("--root-key={}", trust.root_key)])
    }

    /// Starts a `quoth-witness` that only cosigns.
    pub fn plain(key: &SigningKey, trust: &Trust) -> Self {
        Self::with_flags(key, &trust.log_key, &[])
    }

    fn with_flags(key: &SigningKey, log_key: &PublicKey, flags: &[String]) -> Self {
        let (scratch, address) = (folder_with(key), free_address());
        let mut command = Command::new(program("quoth-witness"));
        command.args(["--dir=state", "--key=witness.key"]).args(flags);
        command.args([format!("--log-key={log_key}"), format!("--listen={address}")]);
        let key = key.public().clone();
        Self { key, address, command, server: None, _agent: None, scratch }.started()
    }

    /// Starts a litewitness, which signs through a real ssh-agent.
    pub fn litewitness(key: &SigningKey, Trust { log_key, .. }: &Trust) -> Self {
        let scratch = folder_with(key);
        let dir = scratch.path();
        let export = ["export-witness-key", "--key", "witness.key", "--out", "witness.pem"];
        let fingerprint = run(Command::new(program("quoth-log")).args(export), dir);

        let socket = dir.join("litewitness.sock");
        let agent = Daemon::start(Command::new("ssh-agent").args(["-D", "-a"]).arg(&socket), dir);
        let mut add = Command::new("ssh-add");
        add.args(["-q", "witness.pem"]).env("SSH_AUTH_SOCK", &socket).current_dir(dir);
        eventually("the agent took the key", || add.output().unwrap().status.success());

        let witnessctl = || Command::new(program("witnessctl"));
        let (origin, log_key) = (log_key.name(), log_key.to_string());
        run(witnessctl().args(["add-log", "-origin", origin]), dir);
        run(witnessctl().args(["add-key", "-origin", origin, "-key", &log_key]), dir);

        let (key, address) = (key.public().clone(), free_address());
        let mut command = Command::new(program("litewitness"));
        command.args(["-name", key.name(), "-key", fingerprint.trim()]);
        command.args(["-listen", &address.to_string()]);
        Self { key, address, command, server: None, _agent: Some(agent), scratch }.started()
    }

    fn started(mut self) -> Self {
        self.start();
        self
    }

    pub fn start(&mut self) {
        self.server = Some(Daemon::start(&mut self.command, self.scratch.path()));
        eventually("the witness listened", || TcpStream::connect(self.address).is_ok());
    }

    /// Sends SIGKILL.
    pub fn stop(&mut self) {
        self.server = None;
    }

    /// Sends a signal, and waits for the witness to exit.
    pub fn end(&mut self, signal: Signal) {
        let mut server = self.server.take().unwrap();
        Process::signal(server.0.id(), signal);
        server.0.wait().unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn flag(&self) -> String {
        format!("--witness={}={}", self.key, self.url())
    }
}

fn folder_with(key: &SigningKey) -> TempDir {
    let scratch = tempfile::tempdir().unwrap();
    write_secret(&scratch.path().join("witness.key"), key.to_secret_text().as_bytes()).unwrap();
    scratch
}

/// A witness must come back on the same port. On this address, other tests never take the one found.
fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.2:0").unwrap().local_addr().unwrap()
}

impl Daemon {
    fn start(command: &mut Command, dir: &Path) -> Self {
        Self(command.current_dir(dir).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Insists on success, and returns what was printed.
pub fn run(command: &mut Command, dir: &Path) -> String {
    let output = command.current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
