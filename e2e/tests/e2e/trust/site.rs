//! A deployment that `quoth init` made, and the programs that run on it.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use quoth_client::Config;
use quoth_merkle_commit::io::{LogSource, now};
use quoth_merkle_commit::log::{Reader, SigningKey, VerifiedLog};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Dev, Finished, Process, program};

pub const ADMIN: &str = ".quoth/quoth.toml";
pub const CLIENT: &str = ".quoth/client.toml";

/// Commands run in its folder, so they find `ADMIN` by default.
pub struct Site(TempDir);

/// An attester that answers enrollers over TCP.
pub struct Node {
    pub address: String,
    pub process: Process,
}

impl Site {
    pub fn new() -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        site.ok("init --origin log.example/test");
        site.write("people.csv", "id,name\n7,Ann\n");
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.text(name).contains(old), "{name} lacks {old}");
        self.write(name, self.text(name).replace(old, new));
    }

    /// Replaces `to` with a copy of the folder `from`.
    pub fn copy(&self, from: &str, to: &str) {
        fs::remove_dir_all(self.path(to)).ok();
        let copied = Command::new("cp").arg("-a").args([self.path(from), self.path(to)]).status();
        assert!(copied.unwrap().success());
    }

    /// One of Quoth's programs, with arguments that are separated by spaces.
    pub fn command(&self, name: &str, arguments: &str) -> Command {
        let mut command = Command::new(program(name));
        command.args(arguments.split(' ')).env_remove("QUOTH_CONFIG").current_dir(self.0.path());
        command
    }

    /// Runs `quoth`, insists on the exit code and a part of the error, and returns what it printed.
    #[track_caller]
    pub fn exits(&self, arguments: &str, code: i32, cause: &str) -> String {
        let Output { status, stdout, stderr } = self.command("quoth", arguments).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(
            status.code() == Some(code) && stderr.contains(cause),
            "quoth {arguments}: expected {code} and {cause:?}, got {status}\n{stdout}{stderr}"
        );
        stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        self.exits(arguments, 0, "")
    }

    /// A refusal prints no result and leaves the log as it was.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, code: i32, cause: &str) {
        let checkpoint = || fs::read(self.path(".quoth/log/checkpoint")).ok();
        let before = checkpoint();
        assert_eq!(self.exits(arguments, code, cause), "");
        assert_eq!(checkpoint(), before);
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Vec<Value> {
        let printed = self.ok(&format!("{arguments} --json"));
        printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// `live`, or why the one subject that starts like this is not.
    #[track_caller]
    pub fn standing(&self, subject: &str) -> String {
        let mut found = self.json("log status");
        found.retain(|line| line["subject"].as_str().unwrap().starts_with(subject));
        assert_eq!(found.len(), 1, "{found:?}");
        found[0]["lapse"].as_str().unwrap_or("live").to_owned()
    }

    pub fn config(&self) -> Config {
        Config::load(&self.path(ADMIN)).unwrap()
    }

    pub fn key(&self, role: &str) -> SigningKey {
        self.text(&format!(".quoth/keys/{role}.key")).parse().unwrap()
    }

    pub fn log(&self) -> VerifiedLog {
        let Config { log, folder, trust, .. } = self.config();
        LogSource::new(&log, &folder).sync(&mut Reader::new(trust), now()).unwrap()
    }

    /// Logs a release of the enclave whose digest is this number.
    pub fn release(&self, number: u32) {
        self.ok(&release(number));
    }

    /// Takes nothing from `quoth dev` but its TPM and that TPM's maker.
    pub fn start_node(&self, dev: &Dev, tcti: &str) -> Node {
        for (from, to) in
            [("swtpm-localca-rootca-cert.pem", "root.pem"), ("issuercert.pem", "issuer.pem")]
        {
            fs::copy(dev.dir().join("tpm/ca").join(from), self.path(to)).unwrap();
        }
        let arguments = format!("--socket attester --enroll-listen 127.0.0.1:0 --tcti {tcti}");
        let messages = File::create(self.path("attester.log")).unwrap();
        let process = Process::start(self.command("quoth-attester", &arguments).stderr(messages));
        let messages = self.text("attester.log");
        let address = messages.lines().find_map(|line| line.split_once("answering enrollers on "));
        Node { address: address.expect(&messages).1.to_owned(), process }
    }

    /// A node whose boot is the platform `rack`, at level `host`. It is not yet enrolled.
    pub fn boot_node(&self, dev: &Dev) -> Node {
        dev.tpm2(&extend(7));
        let node = self.start_node(dev, &dev.tcti());
        self.write("rack.pcrs", self.ok(&format!("node inspect {} {MAKER}", node.address)));
        self.ok("platform add rack --level host --pcrs rack.pcrs");
        node
    }

    /// Starts a lookup server on the node, and tells the administrator and clients of it.
    pub fn serve(&self) -> Process {
        fs::copy(program("quoth-pir-enclave"), self.path("enclave")).unwrap();
        self.serve_through("pir", "attester")
    }

    /// The same for `pir` or `psi`, and any attester. It takes the place of an earlier one.
    pub fn serve_through(&self, scheme: &str, attester: &str) -> Process {
        let keys =
            if scheme == "psi" { " --oprf-keys .quoth/oprf/keys --quota-state quota" } else { "" };
        let arguments = format!(
            "--listen 127.0.0.1:0 --poll-interval 50 --attester {attester}{keys} \
            --log .quoth/log --trust .quoth/trust.toml --store .quoth/store --enclave"
        );
        let mut command = self.command(&format!("quoth-{scheme}-server"), &arguments);
        let enclave = program(&format!("quoth-{scheme}-enclave"));
        let server = Process::start(command.arg(enclave).stderr(Stdio::null()));
        for file in [ADMIN, CLIENT] {
            self.write(file, self.text(file).replace(&format!("\n{scheme} ="), "\n# was"));
            let servers = format!("[servers]\n{scheme} = \"http://{}\"", server.address());
            self.edit(file, "[servers]", &servers);
        }
        server
    }

    /// The first outcome of a command that is not "unavailable".
    pub fn once_served(&self, arguments: &str) -> Finished {
        let deadline = Instant::now() + Duration::from_secs(300);
        loop {
            let finished = Finished::of(&mut self.command("quoth", arguments));
            if finished.code != 3 || Instant::now() > deadline {
                return finished;
            }
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

pub const MAKER: &str = "--ek-roots root.pem --ek-intermediates issuer.pem";

pub fn release(number: u32) -> String {
    format!("release {number:064x} --scheme test")
}

/// For tpm2-tools.
pub fn extend(pcr: u8) -> String {
    format!("pcrextend {pcr}:sha256={:064x}", 1)
}

/// Runs the jobs on a thread each.
pub fn together(count: u32, job: impl Fn(u32) + Sync) {
    std::thread::scope(|scope| {
        for number in 0..count {
            let job = &job;
            scope.spawn(move || job(number));
        }
    });
}
