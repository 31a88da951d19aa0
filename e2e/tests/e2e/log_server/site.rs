//! One log's keys, folder and witness, and the server that runs on them.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::io::{FolderLog, LocalWitness, LogSource, SyncError, now, write_secret};
use quoth_merkle_commit::log::{
    Grant, KeyKind, Level, PlatformDuty, Reader, Registry, Release, Role, SigningKey, Statement,
    Subject, Trust, VerifiedLog,
};
use rustix::process::Signal;
use tempfile::TempDir;

use super::witness::{Witness, run};
use crate::support::{Process, program};

const ORIGIN: &str = "log.example/test";

pub struct Site {
    /// The same log as the folder writer sees it.
    pub folder_log: FolderLog,
    pub root: SigningKey,
    /// May release enclaves, once [`Site::grant`] is in the log.
    pub releaser: SigningKey,
    pub witness: Witness,
    scratch: TempDir,
}

pub struct Server {
    pub process: Process,
    pub url: String,
}

impl Site {
    pub fn new() -> Self {
        Self::witnessed_by(Witness::replaying)
    }

    pub fn witnessed_by(start: fn(&SigningKey, &Trust) -> Witness) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let [key, root, releaser] = [ORIGIN, "root", "releaser"].map(note_key);
        write_secret(&scratch.path().join("log.key"), key.to_secret_text().as_bytes()).unwrap();
        let local = LocalWitness {
            key: SigningKey::generate("witness", KeyKind::Witness).unwrap(),
            state: scratch.path().join("witness.state"),
        };
        let folder_log = FolderLog {
            folder: scratch.path().join("log"),
            origin: ORIGIN.to_owned(),
            key,
            root: root.public().clone(),
            witness: local,
        };
        let witness = start(&folder_log.witness.key, &folder_log.trust());
        Self { folder_log, root, releaser, witness, scratch }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn trust(&self) -> Trust {
        self.folder_log.trust()
    }

    /// The grant that makes [`Site::release`] good.
    pub fn grant(&self) -> Vec<u8> {
        self.first_entry(&self.root, grant_to(&self.releaser, u64::MAX))
    }

    /// The only entry about the enclave with this number.
    pub fn release(&self, number: u64) -> Vec<u8> {
        self.first_entry(&self.releaser, release(number, "test"))
    }

    pub fn first_entry(&self, signer: &SigningKey, about: (Subject, Statement)) -> Vec<u8> {
        let empty = Registry::new(ORIGIN.to_owned(), self.root.public().clone());
        empty.draft(about.0, &about.1).sign(signer).unwrap()
    }

    /// Has the folder writer add these entries, one by one: 0 is the grant, and the rest are releases.
    pub fn append_to_folder(&self, numbers: std::ops::Range<u64>) {
        let mut writer = self.folder_log.open().unwrap();
        for number in numbers {
            let (signer, (subject, statement)) = match number {
                0 => (&self.root, grant_to(&self.releaser, u64::MAX)),
                _ => (&self.releaser, release(number, "test")),
            };
            writer = writer.append(signer, subject, &statement, now()).unwrap();
        }
    }

    /// A later flag replaces an earlier one, except that witnesses add up.
    fn command(&self, subcommand: &str, flags: &[&str]) -> Command {
        let mut command = Command::new(program("quoth-log"));
        command.current_dir(self.scratch.path());
        command.args([subcommand, "--dir=log", "--key=log.key"]);
        command.arg(format!("--root-key={}", self.root.public()));
        if subcommand == "serve" {
            command.args(["--listen=127.0.0.1:0", &self.witness.flag()]);
        }
        command.args(flags);
        command
    }

    pub fn serve(&self, flags: &[&str]) -> Server {
        let process = self.start("serve", flags);
        assert!(!process.greeting.is_empty(), "{}", self.messages());
        Server::from(process)
    }

    pub fn adopt(&self, flags: &[&str]) -> String {
        run(&mut self.command("adopt", flags), self.scratch.path())
    }

    #[track_caller]
    pub fn fails(&self, subcommand: &str, flags: &[&str], code: i32, cause: &str) {
        let mut process = self.start(subcommand, flags);
        assert_eq!(process.greeting, "");
        let (found, messages) = (process.stop(Signal::TERM).code(), self.messages());
        assert!(found == Some(code) && messages.contains(cause), "{found:?} {messages}");
    }

    fn start(&self, subcommand: &str, flags: &[&str]) -> Process {
        let messages = File::create(self.path("messages")).unwrap();
        Process::start(self.command(subcommand, flags).stderr(messages))
    }

    pub fn messages(&self) -> String {
        fs::read_to_string(self.path("messages")).unwrap()
    }

    /// Copies a folder as a backup would.
    pub fn copy(&self, from: &str, to: &str) {
        run(Command::new("cp").args(["-a", from, to]), self.scratch.path());
    }

    /// What Tessera's client makes of the log, once it has proven every entry and that these
    /// checkpoints are of the same history.
    pub fn read_with_tessera(&self, location: &str, earlier: &[Vec<u8>]) -> (u64, Digest) {
        let mut command = Command::new(program("tessera-client"));
        let Trust { log_key, witnesses, .. } = self.trust();
        command.args([location, &log_key.to_string(), &witnesses[0].to_string()]);
        for (number, checkpoint) in earlier.iter().enumerate() {
            let path = self.path(&format!("checkpoint-{number}"));
            fs::write(&path, checkpoint).unwrap();
            command.arg(path);
        }
        let printed = run(&mut command, self.scratch.path());
        let (size, root) = printed.trim().split_once(' ').unwrap();
        (size.parse().unwrap(), root.parse().unwrap())
    }
}

impl From<Process> for Server {
    fn from(process: Process) -> Self {
        Self { url: format!("http://{}", process.address()), process }
    }
}

impl Server {
    pub fn get(&self, path: &str) -> (u16, Vec<u8>) {
        answer(agent().get(format!("{}/{path}", self.url)).call()).unwrap()
    }

    /// `None` if the connection failed.
    pub fn try_add(&self, entry: &[u8]) -> Option<(u16, String)> {
        let (status, body) = answer(agent().post(format!("{}/add", self.url)).send(entry))?;
        Some((status, String::from_utf8(body).unwrap()))
    }

    #[track_caller]
    pub fn add(&self, entry: &[u8]) -> u64 {
        let (status, body) = self.try_add(entry).unwrap();
        assert_eq!(status, 200, "{body}");
        body.strip_suffix('\n').unwrap().parse().unwrap()
    }

    #[track_caller]
    pub fn refuses(&self, entry: &[u8], status: u16, cause: &str) {
        let (found, body) = self.try_add(entry).unwrap();
        assert!(found == status && body.contains(cause), "{found} {body}");
        assert_eq!(body.lines().count(), 1, "{body}");
    }

    pub fn sync(&self, reader: &mut Reader) -> Result<VerifiedLog, SyncError> {
        LogSource::new(&self.url, "".as_ref()).sync(reader, now())
    }

    /// The value of the first series that starts like this, or 0.
    pub fn metric(&self, series: &str) -> f64 {
        let text = String::from_utf8(self.get("metrics").1).unwrap();
        let line = text.lines().find(|line| line.starts_with(series));
        line.map_or(0.0, |line| line.rsplit_once(' ').unwrap().1.parse().unwrap())
    }
}

pub fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into()
}

pub fn answer(
    sent: Result<ureq::http::Response<ureq::Body>, ureq::Error>,
) -> Option<(u16, Vec<u8>)> {
    let mut response = sent.ok()?;
    Some((response.status().as_u16(), response.body_mut().read_to_vec().ok()?))
}

pub fn note_key(name: &str) -> SigningKey {
    SigningKey::generate(name, KeyKind::Note).unwrap()
}

pub fn grant_to(key: &SigningKey, expires_at: u64) -> (Subject, Statement) {
    let role = Role::Platform { duties: vec![PlatformDuty::Release], max_level: Level::Host };
    let key = key.public().clone();
    (Subject::Key(key.label()), Statement::Grant(Grant { key, role, expires_at }))
}

pub fn enclave(number: u64) -> Digest {
    Digest::of(&number.to_be_bytes())
}

pub fn release(number: u64, scheme: &str) -> (Subject, Statement) {
    let release = Release { scheme: scheme.parse().unwrap(), keyed: false };
    (Subject::Enclave(enclave(number)), Statement::Release(release))
}

/// Runs each job on a thread of its own.
pub fn at_once<Job: Send, Outcome: Send>(
    jobs: impl IntoIterator<Item = Job>,
    work: impl Fn(Job) -> Outcome + Sync,
) -> Vec<Outcome> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = jobs.into_iter().map(|job| scope.spawn(|| work(job))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
