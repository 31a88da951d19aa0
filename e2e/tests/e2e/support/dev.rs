//! A running `quoth dev`, and the commands that a user would run against it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use quoth_client::Config;
use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::io::{FolderLog, LocalWitness, now};
use quoth_merkle_commit::log::{SigningKey, Statement, Subject};
use serde_json::Value;
use tempfile::TempDir;

use super::{NodeProcess, Process, program};

pub struct Dev {
    pub process: Process,
    scratch: TempDir,
}

#[derive(Debug)]
pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A comma and a space, which the options of some programs cannot hold.
const FOLDER: &str = "dev, here";

impl Dev {
    pub fn start(options: &[&str]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        Self { process: spawn(scratch.path(), options), scratch }
    }

    /// The caller has stopped it.
    pub fn start_again(&mut self) {
        self.process = spawn(self.scratch.path(), &[]);
    }

    pub fn dir(&self) -> PathBuf {
        self.path(FOLDER)
    }

    /// A path in the folder where commands run.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn config(&self) -> Config {
        Config::load(&self.dir().join("quoth.toml")).unwrap()
    }

    pub fn key(&self, role: &str) -> SigningKey {
        fs::read_to_string(self.dir().join(format!("keys/{role}.key"))).unwrap().parse().unwrap()
    }

    pub fn folder_log(&self) -> FolderLog {
        let Config { trust, publish, .. } = self.config();
        let state = publish.unwrap().witness_state.unwrap();
        FolderLog {
            folder: self.dir().join("log"),
            origin: trust.origin,
            key: self.key("log"),
            root: trust.root_key,
            witness: LocalWitness { key: self.key("witness"), state },
        }
    }

    pub fn latest_manifest(&self, name: &str) -> Manifest {
        let shown = self.quoth(&format!("log show dataset/{name} --last 1 --json")).expect(0, "");
        Manifest::parse(shown.json()[0]["body"].to_string().as_bytes()).unwrap()
    }

    /// Logs a manifest that no command would write.
    pub fn log_manifest(&self, manifest: &Manifest) {
        let (log, subject) = (self.folder_log(), Subject::Dataset(manifest.name.clone()));
        let statement = Statement::Manifest(manifest.to_json());
        log.open().unwrap().append(&self.key("publisher"), subject, &statement, now()).unwrap();
    }

    /// The lookup server's.
    pub fn url(&self) -> String {
        self.config().servers.pir.unwrap()
    }

    /// Saves a copy of the configuration with some text replaced.
    pub fn write_config(&self, name: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.dir().join("quoth.toml")).unwrap();
        assert!(text.contains(old));
        self.write(name, text.replace(old, new));
    }

    pub fn tcti(&self) -> String {
        fs::read_to_string(self.dir().join("tpm/tcti")).unwrap()
    }

    /// Runs `quoth` with arguments that are separated by spaces.
    pub fn quoth(&self, arguments: &str) -> Finished {
        self.quoth_with(&arguments.split(' ').collect::<Vec<_>>())
    }

    pub fn quoth_with(&self, arguments: &[&str]) -> Finished {
        Finished::of(&mut self.command(arguments))
    }

    /// `quoth` with these arguments, not yet started.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(program("quoth"));
        command.args(arguments).env("QUOTH_CONFIG", self.dir().join("quoth.toml"));
        command.current_dir(self.scratch.path());
        command
    }

    pub fn publish(&self, name: &str, content: impl AsRef<[u8]>, options: &str) -> Finished {
        self.write(name, content);
        self.quoth(format!("publish {name} --name {name} --wait {options}").trim()).expect(0, "")
    }

    /// A second server for the same datasets, such as `pir` or `psi`, with its own options.
    pub fn replica(&self, scheme: &str, node: &NodeProcess, options: &[&str]) -> Process {
        Process::start(self.replica_command(scheme, node, options).stderr(Stdio::null()))
    }

    pub fn replica_command(&self, scheme: &str, node: &NodeProcess, options: &[&str]) -> Command {
        let mut command = Command::new(program(&format!("quoth-{scheme}-server")));
        command.args(["--listen", "127.0.0.1:0", "--poll-interval", "50"]).args(options);
        command.arg("--attester").arg(&node.attester.0);
        command.arg("--enclave").arg(program(&format!("quoth-{scheme}-enclave")));
        command.args(["--log", "log", "--trust", "trust.toml", "--store", "store"]);
        command.env("XDG_STATE_HOME", self.path("state")).current_dir(self.dir());
        command
    }

    /// Runs one of tpm2-tools against the TPM, as root on the node could.
    pub fn tpm2(&self, arguments: &str) -> Finished {
        let run = |arguments: &str| {
            self.finish(
                Command::new("tpm2").args(arguments.split(' ')).env("TPM2TOOLS_TCTI", self.tcti()),
            )
            .expect(0, "")
        };
        let finished = run(arguments);
        // There is no resource manager to do it.
        run("flushcontext -t");
        finished
    }

    /// The value of one series, or 0.
    pub fn metric(&self, series: &str) -> f64 {
        let text = ureq::get(format!("{}/metrics", self.url()))
            .call()
            .unwrap()
            .body_mut()
            .read_to_string()
            .unwrap();
        text.lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
            .unwrap_or(0.0)
    }

    fn finish(&self, command: &mut Command) -> Finished {
        Finished::of(command.current_dir(self.scratch.path()))
    }
}

fn spawn(scratch: &Path, options: &[&str]) -> Process {
    let log = scratch.join("dev.log");
    let mut command = Command::new(program("quoth"));
    command
        .arg("dev")
        .arg("--dir")
        .arg(scratch.join(FOLDER))
        .args(options)
        .stderr(File::create(&log).unwrap());
    let process = Process::start(&mut command);
    assert!(process.greeting.starts_with("ready"), "{}", fs::read_to_string(log).unwrap());
    process
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        Self::from(command.output().unwrap())
    }

    pub fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }

    #[track_caller]
    pub fn expect(self, code: i32, in_stderr: &str) -> Self {
        assert!(
            self.code == code && self.stderr.contains(in_stderr),
            "expected {code}, {in_stderr:?}: {self:?}"
        );
        self
    }

    /// A refusal prints no answer.
    #[track_caller]
    pub fn refused(self, code: i32, in_stderr: &str) {
        assert_eq!(self.expect(code, in_stderr).stdout, "");
    }

    pub fn json(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
