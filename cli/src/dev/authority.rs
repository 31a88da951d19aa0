//! Holds every key of a development deployment: root, the platform team, the log and its witness.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use quoth_client::PublisherFiles;
use quoth_enrol::Enrolment;
use quoth_merkle_commit::io::{FolderLog, LocalWitness, now, write_secret};
use quoth_merkle_commit::log::{
    Grant, KeyKind, Lapse, Level, Node, Platform, PlatformDuty, Release, Role, SigningKey,
    Statement, Subject, Trust,
};
use quoth_merkle_commit::{Digest, Name};

use crate::publisher::read_key;

const ORIGIN_PREFIX: &str = "quoth.invalid/dev/";

const DAY: u64 = 24 * 3600;
const LIFETIME: u64 = 365 * DAY;
const RENEW_WITHIN: u64 = 90 * DAY;

pub struct Authority {
    dir: PathBuf,
    pub log: FolderLog,
    root: SigningKey,
    publisher: SigningKey,
    platform: SigningKey,
}

impl Authority {
    /// Loads the keys in `dir`, and makes them if it has no log yet.
    pub fn open(dir: &Path) -> Result<Self> {
        let folder = dir.join("log");
        let key = |role: &str, name: &str, kind| -> Result<SigningKey> {
            let path = key_path(dir, role);
            if !path.exists() && !folder.exists() {
                write_secret(&path, SigningKey::generate(name, kind)?.to_secret_text().as_bytes())?;
            }
            read_key(&path)
        };
        let note_key = |role| key(role, role, KeyKind::Note);
        let log_key =
            key("log", &format!("{ORIGIN_PREFIX}{:016x}", getrandom::u64()?), KeyKind::Note)?;
        ensure!(
            log_key.public().name().starts_with(ORIGIN_PREFIX),
            "{} holds a real deployment's log; give `quoth dev` another --dir",
            dir.display()
        );
        let (root, publisher, platform) =
            (note_key("root")?, note_key("publisher")?, note_key("platform")?);
        let witness = LocalWitness {
            key: key("witness", "witness", KeyKind::Witness)?,
            state: dir.join("witness.state"),
        };
        let origin = log_key.public().name().to_owned();
        let log = FolderLog { folder, origin, key: log_key, root: root.public().clone(), witness };
        Ok(Self { dir: dir.to_owned(), log, root, publisher, platform })
    }

    pub fn trust(&self) -> Trust {
        self.log.trust()
    }

    pub fn publisher_files(&self) -> PublisherFiles {
        let mut files = PublisherFiles::default();
        [files.root_key, files.platform_key, files.log_key, files.witness_key] =
            ["root", "platform", "log", "witness"].map(|role| Some(key_path(&self.dir, role)));
        files.key = key_path(&self.dir, "publisher");
        files.store = self.dir.join("store");
        files.oprf = Some(self.dir.join("oprf"));
        files.witness_state = Some(self.log.witness.state.clone());
        files
    }

    /// Logs the grants, the enclaves of these schemes, the platform and the node, unless the log
    /// has them already.
    pub fn vouch_for(&self, enrolment: Enrolment, enclaves: &[(&str, Digest)]) -> Result<()> {
        let Enrolment { key_name, attestation_key, ek_certificate, sha256_pcrs } = enrolment;
        let (now, name): (u64, Name) = (now(), "dev".parse()?);
        let (soon, expires_at) = (now + RENEW_WITHIN, now + LIFETIME);
        let mut log = self.log.open()?;
        let (registry, mut entries) = (log.registry(), Vec::new());

        let duties = PlatformDuty::ALL.to_vec();
        for (key, role) in [
            (&self.publisher, Role::PublisherOfAll),
            (&self.platform, Role::Platform { duties, max_level: Level::Dev }),
        ] {
            let key = key.public().clone();
            if registry.grant(&key.label(), soon).is_err() {
                entries.push((
                    &self.root,
                    Subject::Key(key.label()),
                    Statement::Grant(Grant { key, role, expires_at }),
                ));
            }
        }
        for &(scheme, enclave) in enclaves {
            if !registry.release(enclave, now).is_ok_and(|it| it.entry.scheme.as_str() == scheme) {
                let release = Statement::Release(Release { scheme: scheme.parse()? });
                entries.push((&self.platform, Subject::Enclave(enclave), release));
            }
        }
        let platform = Platform { level: Level::Dev, sha256_pcrs };
        if !registry.platform(&name, now).is_ok_and(|listed| *listed.entry == platform) {
            entries.push((
                &self.platform,
                Subject::Platform(name.clone()),
                Statement::Platform(platform),
            ));
        }
        if registry.node(&key_name, soon).is_err() {
            let node = Node {
                name: name.clone(),
                attestation_key,
                ek_certificate_sha256: ek_certificate.sha256(),
                platforms: vec![name],
                expires_at,
            };
            entries.push((&self.platform, Subject::Node(key_name), Statement::Node(node)));
        }

        for (signer, subject, statement) in entries {
            let is_revoked =
                |subject| log.registry().live_until(subject, now) == Err(Lapse::Revoked);
            let signer_key = Subject::Key(signer.public().label());
            if let Some(revoked) = [&subject, &signer_key].into_iter().find(|&it| is_revoked(it)) {
                eprintln!("{subject} is left as it is: {revoked} was revoked; see `quoth reset`");
                continue;
            }
            log = log
                .append(signer, subject.clone(), &statement, now)
                .with_context(|| format!("cannot log {subject}"))?;
        }
        Ok(log.refresh(now)?)
    }
}

fn key_path(dir: &Path, role: &str) -> PathBuf {
    dir.join("keys").join(role).with_extension("key")
}
