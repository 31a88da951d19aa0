//! A deployment whose programs are started again when they die, as Kubernetes would do it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU16, Ordering};

use quoth_client::Config;
use rustix::process::Signal;

use super::engine::Engine;
use super::tpm_proxy;
use crate::support::{Dev, Finished, Process, eventually, program};
use crate::trust::site::{ADMIN, CLIENT, MAKER, Site};

/// In the order in which they start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Witness,
    Log,
    Store,
    Tpm,
    Attester,
    Server,
}

pub struct Rig {
    running: BTreeMap<Part, Process>,
    pub site: Site,
    pub engine: Engine,
    pub tpm_is_busy: Arc<AtomicBool>,
    first_port: u16,
    has_own_clock: bool,
}

const PARTS: [Part; 6] =
    [Part::Witness, Part::Log, Part::Store, Part::Tpm, Part::Attester, Part::Server];
const PROXY: u16 = 20;

impl Rig {
    /// The log and the store share the small file system `disk`. With `has_own_clock`, the file
    /// `clock` holds the offset of the node's time.
    pub fn new(engine: Engine, has_own_clock: bool) -> Self {
        static NEXT_PORT: AtomicU16 = AtomicU16::new(20_000);
        let (site, first_port) = (Site::new(), NEXT_PORT.fetch_add(100, Ordering::Relaxed));
        let tpm_is_busy = tpm_proxy::start(first_port + PROXY, first_port + 2 * Part::Tpm as u16);
        let running = BTreeMap::new();
        let mut rig = Self { running, site, engine, tpm_is_busy, first_port, has_own_clock };
        rig.prepare_files();
        rig.revive();

        let site = &rig.site;
        let node = format!("127.0.0.1:{}", rig.port(Part::Attester));
        site.write("rack.pcrs", site.ok(&format!("node inspect {node} {MAKER}")));
        site.ok("platform add rack --level dev --pcrs rack.pcrs");
        site.ok(&format!("node enroll {node} {MAKER} --name node --platform rack --any-tpm"));
        site.ok(&format!("release {} --scheme {}", engine.enclave(), engine.scheme()));
        rig
    }

    fn prepare_files(&self) {
        let (site, mut maker) = (&self.site, Dev::start(&[]));
        maker.process.stop(Signal::TERM);
        self.run(Command::new("cp").arg("-a").arg(maker.dir().join("tpm")).arg("tpm"));
        site.write("root.pem", site.read("tpm/ca/swtpm-localca-rootca-cert.pem"));
        site.write("issuer.pem", site.read("tpm/ca/issuercert.pem"));
        for enclave in Engine::ALL.map(Engine::enclave) {
            fs::copy(program(&enclave), site.path(&enclave)).unwrap();
        }
        fs::create_dir_all(site.path(".quoth/oprf/keys")).unwrap();
        site.write("token", "a token of sixteen bytes or more");
        site.write("clock", "+0");

        fs::create_dir(site.path("disk")).unwrap();
        self.run(Command::new("mount").args(["-t", "tmpfs", "-o", "size=16m", "disk", "disk"]));
        self.run(Command::new("mv").args([".quoth/log", "disk"]));
        fs::create_dir(site.path("disk/store")).unwrap();
        let adopt = format!("adopt {} --witness-state .quoth/witness.state", self.log_flags());
        self.run(&mut site.command("quoth-log", &adopt));
        for file in [ADMIN, CLIENT] {
            let folder = Config::load(&site.path(file)).unwrap().log;
            let [old, new] = [folder, self.url(Part::Log)].map(|log| format!("log = {log:?}"));
            site.edit(file, &old, &new);
            site.edit(file, "min_level = \"host\"", "min_level = \"dev\"");
            let (name, url) = (self.engine.server(), self.url(Part::Server));
            site.edit(file, "[servers]", &format!("[servers]\n{name} = \"{url}\""));
        }
        let store = format!("store = \"{}\"\nstore_token = \"../token\"", self.url(Part::Store));
        site.edit(ADMIN, "store = \"store\"", &store);
    }

    /// Starts whatever is not running.
    pub fn revive(&mut self) {
        for part in PARTS {
            if self.running.get(&part).is_some_and(|process| Process::is_running(process.id())) {
                continue;
            }
            let messages = File::options().create(true).append(true).open(self.messages_path(part));
            let messages = messages.unwrap();
            let mut command = self.command(part);
            command.stdout(messages.try_clone().unwrap()).stderr(messages);
            let process = Process::spawn(&mut command);
            eventually(&format!("the {part:?} listened"), || {
                !Process::is_running(process.id())
                    || TcpStream::connect((Ipv4Addr::LOCALHOST, self.port(part))).is_ok()
            });
            self.running.insert(part, process);
        }
    }

    fn command(&self, part: Part) -> Command {
        let (port, [log, store]) =
            (self.port(part), [Part::Log, Part::Store].map(|it| self.url(it)));
        let (listen, site) = (format!("listen 127.0.0.1:{port}"), &self.site);
        let mut command = match part {
            Part::Witness => {
                let (own, trust) =
                    ("--dir .quoth --key .quoth/keys/witness.key", site.config().trust);
                let keys = format!("--log-key {} --root-key {}", trust.log_key, trust.root_key);
                site.command("quoth-witness", &format!("{own} {keys} --{listen}"))
            }
            Part::Log => {
                let key = site.key("witness");
                let witness = format!("--witness {}={}", key.public(), self.url(Part::Witness));
                site.command(
                    "quoth-log",
                    &format!("serve {} {witness} --{listen}", self.log_flags()),
                )
            }
            Part::Store => site
                .command("quoth-store", &format!("--dir disk/store --token-file token --{listen}")),
            Part::Tpm => {
                let mut swtpm = Command::new("swtpm");
                swtpm.args(["socket", "--tpm2", "--tpmstate=dir=tpm/state"]);
                swtpm.arg("--flags=not-need-init,startup-clear").current_dir(site.path(""));
                for (flag, port) in [("server", port), ("ctrl", port + 1)] {
                    swtpm.arg(format!("--{flag}=type=tcp,bindaddr=127.0.0.1,port={port}"));
                }
                swtpm
            }
            Part::Attester => {
                let tcti = format!("swtpm:host=127.0.0.1,port={}", self.first_port + PROXY);
                let arguments = format!("--socket attester --tcti {tcti} --enroll-{listen}");
                site.command("quoth-attester", &arguments)
            }
            Part::Server => {
                let name = self.engine.server();
                let mut arguments = format!(
                    "--attester attester --enclave ./quoth-{name}-enclave --trust .quoth/trust.toml \
                    --store-token token --log {log} --store {store} --threads 1 --{listen}"
                );
                if self.engine == Engine::Apsi {
                    arguments += " --oprf-keys .quoth/oprf/keys --quota-state quota";
                }
                site.command(&format!("quoth-{name}-server"), &arguments)
            }
        };
        if self.has_own_clock && part >= Part::Attester {
            self.use_own_clock(&mut command);
        }
        command
    }

    pub fn use_own_clock(&self, command: &mut Command) {
        command.env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1");
        command.env("FAKETIME_TIMESTAMP_FILE", self.site.path("clock"));
        command.envs(["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC"].map(|it| (it, "1")));
    }

    pub fn kill(&mut self, part: Part) {
        self.running.get_mut(&part).unwrap().stop(Signal::KILL);
    }

    pub fn signal(&self, part: Part, signal: Signal) {
        Process::signal(self.running[&part].id(), signal);
    }

    pub fn kill_enclaves(&self) {
        for enclave in Process::children_of(self.running[&Part::Attester].id()) {
            Process::signal_if_running(enclave, Signal::KILL);
        }
    }

    pub fn messages(&self, part: Part) -> String {
        fs::read_to_string(self.messages_path(part)).unwrap()
    }

    fn messages_path(&self, part: Part) -> std::path::PathBuf {
        self.site.path(&format!("{part:?}.messages"))
    }

    fn log_flags(&self) -> String {
        let root = self.site.config().trust.root_key;
        format!("--dir disk/log --key .quoth/keys/log.key --root-key {root}")
    }

    fn port(&self, part: Part) -> u16 {
        self.first_port + 2 * part as u16
    }

    fn url(&self, part: Part) -> String {
        format!("http://127.0.0.1:{}", self.port(part))
    }

    fn run(&self, command: &mut Command) {
        Finished::of(command.current_dir(self.site.path(""))).expect(0, "");
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        while let Some((part, mut process)) = self.running.pop_last() {
            process.stop(Signal::KILL);
            if std::thread::panicking() {
                let messages = self.messages(part);
                let last: Vec<_> = messages.lines().rev().take(8).collect();
                eprintln!("the {part:?} said, last first: {last:#?}");
            }
        }
        Command::new("umount").arg(self.site.path("disk")).status().ok();
    }
}
