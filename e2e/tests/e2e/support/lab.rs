//! A test in the server's seat. It has a real TPM, attester and enclave behind it, a log of its own,
//! and a client in front of it that it can tell anything.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use quoth_client_core::{
    Dataset, Exchange, Keys, Lookup, Policy, Response, VerifiedLookup, Verifier, VerifyError,
};
use quoth_enrol::{Authorities, Enrolment};
use quoth_merkle_commit::io::{FolderLog, LocalWitness, LogSource, now};
use quoth_merkle_commit::log::*;
use quoth_merkle_commit::{Digest, Manifest, Name};
use quoth_publish::{Build, Content, Plan, Rows, Sizing};
use quoth_receipt::Receipt;
use quoth_records::Schema;
use quoth_registry::Engines;
use quoth_scheme::lookup::Options;
use quoth_wire::{Attester, Launch, RunningEnclave, WireError};

use super::{Dev, Process, Served, Table, program};

pub struct NodeProcess {
    pub process: Process,
    pub attester: Attester,
}

pub struct Lab {
    pub node: NodeProcess,
    pub dev: Dev,
    pub enrolment: Enrolment,
    pub executable: Vec<u8>,
    pub set_executable: Vec<u8>,
    pub stateless_executable: Vec<u8>,
    pub policy: Policy,
    pub root: SigningKey,
    pub publisher: SigningKey,
    /// May sign everything about machines and code, up to `sealed`.
    pub platform: SigningKey,
    log: FolderLog,
}

/// A dataset for lookups, in memory.
pub struct Built {
    pub table: Table,
    pub schema: Schema,
}

impl Built {
    pub fn manifest(&self, name: Name, version: u64) -> Manifest {
        let build = Build::new(
            Plan::Lookup(Arc::new(self.table.plan.clone())),
            self.schema.clone(),
            Vec::new(),
            None,
        );
        build.unwrap().manifest(name, version)
    }
}

impl NodeProcess {
    /// A second attester on a `quoth dev`'s TPM. Like tpm2-tss with a real device, the shell leaves
    /// it a descriptor that is not closed on exec.
    pub fn start(dev: &Dev, name: &str, options: &[&str]) -> Self {
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec "$0" "$@" 7</dev/null"#]).arg(program("quoth-attester"));
        command
            .arg("--socket")
            .arg(dev.path(name))
            .args(["--tcti", &dev.tcti()])
            .args(options)
            .stderr(Stdio::null());
        let process = Process::start(&mut command);
        Self { attester: Attester(process.address().into()), process }
    }
}

impl Dev {
    pub fn authorities(&self) -> Authorities {
        let read = |name| fs::read(self.dir().join("tpm/ca").join(name)).unwrap();
        Authorities::from_pem(&read("swtpm-localca-rootca-cert.pem"), &read("issuercert.pem"))
            .unwrap()
    }
}

impl Lab {
    pub fn new() -> Self {
        Self::on(Dev::start(&[]))
    }

    /// The log calls the software TPM's platform `host`, so that levels can be told apart.
    pub fn on(dev: Dev) -> Self {
        let node = NodeProcess::start(&dev, "attester", &[]);
        let [root, publisher, platform, log_key] =
            ["root", "publisher", "platform", "log"].map(Self::key);
        let witness = LocalWitness {
            key: SigningKey::generate("witness", KeyKind::Witness).unwrap(),
            state: dev.path("witness"),
        };
        let lab = Self {
            enrolment: quoth_enrol::enrol(&node.attester, &dev.authorities(), &[], now()).unwrap(),
            log: FolderLog {
                folder: dev.path("log"),
                origin: "lab".into(),
                key: log_key,
                root: root.public().clone(),
                witness,
            },
            executable: fs::read(program("quoth-pir-enclave")).unwrap(),
            set_executable: fs::read(program("quoth-psi-enclave")).unwrap(),
            stateless_executable: fs::read(program("quoth-stateless-enclave")).unwrap(),
            policy: Policy::default(),
            node,
            dev,
            root,
            publisher,
            platform,
        };
        lab.grant(&lab.publisher, Role::PublisherOfAll);
        lab.grant_platform(&lab.platform, Level::Sealed);
        lab.release(&lab.platform, &lab.executable, quoth_sealpir::SCHEME);
        lab.list_platform(&lab.platform, Level::Host);
        lab.list_node(&lab.platform, |_| {});
        lab
    }

    pub fn key(name: &str) -> SigningKey {
        SigningKey::generate(name, KeyKind::Note).unwrap()
    }

    pub fn name(text: &str) -> Name {
        text.parse().unwrap()
    }

    pub fn append(&self, signer: &SigningKey, subject: Subject, statement: Statement) {
        self.log.open().unwrap().append(signer, subject, &statement, now()).unwrap();
    }

    pub fn grant(&self, key: &SigningKey, role: Role) {
        let grant = Grant { key: key.public().clone(), role, expires_at: u64::MAX };
        self.append(&self.root, Subject::Key(key.public().label()), Statement::Grant(grant));
    }

    pub fn grant_platform(&self, key: &SigningKey, max_level: Level) {
        let duties = vec![PlatformDuty::Release, PlatformDuty::Platform, PlatformDuty::Node];
        self.grant(key, Role::Platform { duties, max_level });
    }

    pub fn revoke(&self, subject: Subject) {
        self.append(
            &self.root,
            subject,
            Statement::Revocation(Revocation { reason: "test".into() }),
        );
    }

    pub fn release(&self, signer: &SigningKey, executable: &[u8], scheme: &str) {
        self.append(
            signer,
            Subject::Enclave(Digest::of(executable)),
            Statement::Release(Release { scheme: Self::name(scheme), keyed: false }),
        );
    }

    pub fn list_platform(&self, signer: &SigningKey, level: Level) {
        let platform = Platform { level, sha256_pcrs: self.enrolment.sha256_pcrs.clone() };
        self.append(signer, Subject::Platform(Self::name("good")), Statement::Platform(platform));
    }

    pub fn list_node(&self, signer: &SigningKey, change: impl FnOnce(&mut Node)) {
        self.list_node_as(&self.enrolment.key_name, signer, change);
    }

    pub fn list_node_as(
        &self,
        key_name: &[u8],
        signer: &SigningKey,
        change: impl FnOnce(&mut Node),
    ) {
        let mut node = Node {
            name: Self::name("node"),
            attestation_key: self.enrolment.attestation_key.clone(),
            ek_certificate_sha256: self.enrolment.endorsement.sha256(),
            cloud: None,
            platforms: vec![Self::name("good")],
            expires_at: u64::MAX,
        };
        change(&mut node);
        self.append(signer, Subject::Node(key_name.to_vec()), Statement::Node(node));
    }

    /// 300 records of 100 bytes, the first of which is all `fill`.
    pub fn build(fill: u8, shards: usize) -> Built {
        let data: Vec<u8> = (0..30_000).map(|i| fill.wrapping_add((i / 100) as u8)).collect();
        let table = Table::by_index(&data, 100, Options { shards, ..Options::default() }).unwrap();
        Built { table, schema: Schema::raw() }
    }

    /// Builds records with one of the built-in engines.
    pub fn build_with(engine: &str, content: &Content, options: Options) -> Build {
        let engine = Engines::BUILT_IN.get(engine).unwrap().lookup.unwrap();
        content
            .build(content.pack(engine, options, Sizing::Shards(options.shards)).unwrap())
            .unwrap()
    }

    pub fn list(&self, manifest: &Manifest) {
        self.append(
            &self.publisher,
            Subject::Dataset(manifest.name.clone()),
            Statement::Manifest(manifest.to_json()),
        );
    }

    pub fn serve(&self, name: &str, version: u64, build: Built) -> Served {
        self.serve_rows(build.manifest(Self::name(name), version), build.table.shards)
    }

    pub fn serve_build(&self, name: &str, build: &Build) -> Served {
        self.serve_rows(build.manifest(Self::name(name), 1), Self::rows_of(build))
    }

    pub fn rows_of(build: &Build) -> Vec<Vec<u8>> {
        let read = |rows: &Rows| {
            let mut bytes = Vec::new();
            rows.reader().unwrap().read_to_end(&mut bytes).unwrap();
            bytes
        };
        build.shards.iter().map(read).collect()
    }

    pub fn serve_rows(&self, manifest: Manifest, rows: Vec<Vec<u8>>) -> Served {
        self.list(&manifest);
        let enclaves = (0..)
            .zip(&rows)
            .map(|(shard, rows)| self.launch(&manifest, shard, rows).unwrap())
            .collect();
        Served { manifest, rows, enclaves }
    }

    /// The dataset `data`, in one shard.
    pub fn serve_data(&self) -> Served {
        self.serve("data", 1, Self::build(7, 1))
    }

    pub fn launch(
        &self,
        manifest: &Manifest,
        shard: u32,
        rows: &[u8],
    ) -> Result<RunningEnclave, WireError> {
        self.node.attester.launch(
            Launch { shard, threads: 1 },
            self.executable_for(manifest),
            manifest.to_json().as_bytes(),
            rows,
        )
    }

    pub(super) fn executable_for(&self, manifest: &Manifest) -> &[u8] {
        match manifest.scheme.as_str() {
            quoth_apsi::SCHEME => &self.set_executable,
            quoth_stateless::SCHEME => &self.stateless_executable,
            _ => &self.executable,
        }
    }

    /// A `quoth.toml` that trusts the lab's log.
    pub fn config_text(&self) -> String {
        let Trust { origin, log_key, root_key, witnesses, .. } = self.trust();
        format!(
            "log = 'log'\n[servers]\n[trust]\norigin = '{origin}'\nlog_key = '{log_key}'\nroot_key = '{root_key}'\nwitnesses = ['{}']\n",
            witnesses[0]
        )
    }

    pub fn trust(&self) -> Trust {
        let FolderLog { origin, key, root, witness, .. } = &self.log;
        Trust::new(origin.clone(), key.public().clone(), root.clone(), witness.key.public().clone())
    }

    pub fn verified_log(&self) -> VerifiedLog {
        LogSource::new(self.log.folder.to_str().unwrap(), Path::new(""))
            .sync(&mut Reader::new(self.trust()), now())
            .unwrap()
    }

    pub fn dataset(&self, name: &str) -> Result<Dataset, VerifyError> {
        Ok(Verifier::new(&self.verified_log(), &self.policy, now())?
            .live_versions(&Self::name(name))?
            .remove(0))
    }

    pub fn lookup(&self, name: &str, wanted: &[&str]) -> Lookup {
        let dataset = self.dataset(name).unwrap();
        Lookup::new(dataset.clone(), Arc::new(Keys::generate(&dataset).unwrap()), wanted).unwrap()
    }

    pub fn verify(
        &self,
        lookup: Lookup,
        responses: Vec<Response>,
    ) -> Result<VerifiedLookup, VerifyError> {
        self.verify_at(now(), lookup, responses)
    }

    pub fn verify_at(
        &self,
        now: u64,
        lookup: Lookup,
        responses: Vec<Response>,
    ) -> Result<VerifiedLookup, VerifyError> {
        lookup.verify(responses, &Verifier::new(&self.verified_log(), &self.policy, now)?)
    }

    pub fn verify_exchange(
        &self,
        exchange: Exchange,
        responses: Vec<Response>,
    ) -> Option<VerifyError> {
        exchange
            .verify(responses, &Verifier::new(&self.verified_log(), &self.policy, now()).unwrap())
            .err()
    }

    /// Looks up two keys of `data`, and returns the level at which the server's responses verify.
    /// An error comes in place of the only value that can be decrypted.
    pub fn verdict(
        &self,
        server: impl FnOnce(&Exchange) -> Vec<Response>,
    ) -> Result<Level, VerifyError> {
        let lookup = self.lookup("data", &["0", "299"]);
        let responses = server(lookup.exchange());
        Ok(self.verify(lookup, responses)?.decrypt().expect("what verifies decrypts").proof.level)
    }

    /// The same, for a server that answers honestly and then alters its one response.
    pub fn verdict_after(
        &self,
        served: &Served,
        alter: impl FnOnce(&mut Response),
    ) -> Result<Level, VerifyError> {
        self.verdict(|exchange| {
            let mut responses = served.answer(exchange);
            alter(&mut responses[0]);
            responses
        })
    }

    pub fn verdict_with_receipt(
        &self,
        served: &Served,
        alter: impl FnOnce(&mut Receipt),
    ) -> Result<Level, VerifyError> {
        self.verdict_after(served, |response| {
            let mut receipt = Receipt::parse(&response.receipt).unwrap();
            alter(&mut receipt);
            response.receipt = receipt.to_bytes();
        })
    }
}
