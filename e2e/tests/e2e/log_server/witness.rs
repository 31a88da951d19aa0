//! torchwood's litewitness, set up as `docs/log-server.md` says.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use quoth_merkle_commit::io::write_secret;
use quoth_merkle_commit::log::{KeyKind, PublicKey, SigningKey};
use tempfile::TempDir;

use crate::support::{eventually, program};

pub struct Witness {
    pub key: PublicKey,
    address: SocketAddr,
    arguments: Vec<String>,
    server: Option<Daemon>,
    _agent: Daemon,
    scratch: TempDir,
}

/// A program that prints no greeting.
struct Daemon(Child);

impl Witness {
    /// Starts a witness with a new key.
    pub fn named(name: &str, log_key: &PublicKey) -> Self {
        Self::with_key(&SigningKey::generate(name, KeyKind::Witness).unwrap(), log_key)
    }

    pub fn with_key(key: &SigningKey, log_key: &PublicKey) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let dir = scratch.path();
        write_secret(&dir.join("witness.key"), key.to_secret_text().as_bytes()).unwrap();
        let export = ["export-witness-key", "--key", "witness.key", "--out", "witness.pem"];
        let fingerprint = run(Command::new(program("quoth-log")).args(export), dir);

        let socket = dir.join("litewitness.sock");
        let _agent = Daemon::start(Command::new("ssh-agent").args(["-D", "-a"]).arg(&socket), dir);
        let mut add = Command::new("ssh-add");
        add.args(["-q", "witness.pem"]).env("SSH_AUTH_SOCK", &socket).current_dir(dir);
        eventually("the agent took the key", || add.output().unwrap().status.success());

        let witnessctl = || Command::new(program("witnessctl"));
        let (origin, log_key) = (log_key.name(), log_key.to_string());
        run(witnessctl().args(["add-log", "-origin", origin]), dir);
        run(witnessctl().args(["add-key", "-origin", origin, "-key", &log_key]), dir);

        // litewitness cannot choose its port. On this address, other tests never take the one found.
        let address = TcpListener::bind("127.0.0.2:0").unwrap().local_addr().unwrap();
        let key = key.public().clone();
        let arguments =
            ["-name", key.name(), "-key", fingerprint.trim(), "-listen", &address.to_string()]
                .map(str::to_owned)
                .into();
        let mut witness = Self { key, address, arguments, server: None, _agent, scratch };
        witness.start();
        witness
    }

    pub fn start(&mut self) {
        let mut command = Command::new(program("litewitness"));
        self.server = Some(Daemon::start(command.args(&self.arguments), self.scratch.path()));
        eventually("the witness listened", || TcpStream::connect(self.address).is_ok());
    }

    pub fn stop(&mut self) {
        self.server = None;
    }

    pub fn flag(&self) -> String {
        format!("--witness={}=http://{}", self.key, self.address)
    }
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
