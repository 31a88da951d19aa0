//! `fill_log DIR SIZE` grows the log that `quoth dev` made in DIR to about SIZE entries, for
//! `bench/log.py`.
//!
//! In each hour of the history, a hundred datasets each get a version, an audit of it and a
//! retirement of the last, and two hundred nodes are enrolled or renewed. Each day has a release.
//! The versions are copies of the manifest that is there already, whose dataset is one of the hundred.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use quoth_merkle_commit::io::{Draft, FolderLog, LocalWitness, now};
use quoth_merkle_commit::log::{
    Audit, Grant, Level, Node, PlatformDuty, Release, Retirement, Role, SigningKey, Statement,
    Subject,
};
use quoth_merkle_commit::{Digest, Manifest, Name};

const DATASETS: u64 = 100;
const ENROLMENTS_PER_HOUR: u64 = 200;
const ENTRIES_PER_HOUR: u64 = 3 * DATASETS + ENROLMENTS_PER_HOUR;
/// Each is renewed this often before another takes its place, so the map holds many that have expired.
const RENEWALS: u64 = 10;
/// Each repeat of a grant adds a budget, and eight would fill the log.
const BUDGETS: usize = 8;
const HOUR: u64 = 3600;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, dir, size] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: fill_log DIR SIZE".into());
    };
    let (dir, size): (PathBuf, u64) = (dir.into(), size.parse()?);
    let read_key = |role: &str| -> Result<SigningKey, Box<dyn Error>> {
        Ok(fs::read_to_string(dir.join(format!("keys/{role}.key")))?.parse()?)
    };
    let (key, root) = (read_key("log")?, read_key("root")?);
    let (publisher, platform, auditor) =
        (read_key("publisher")?, read_key("platform")?, read_key("auditor")?);
    let log = FolderLog {
        folder: dir.join("log"),
        origin: key.public().name().to_owned(),
        key,
        root: root.public().clone(),
        witness: LocalWitness { key: read_key("witness")?, state: dir.join("witness.state") },
    };

    let (writer, now) = (log.open()?, now());
    let registry = writer.registry();
    let first = registry.dataset_names().last().ok_or("publish a dataset first")?;
    let model = registry.live_versions(first, now)?.remove(0).manifest.clone();
    let mut names = vec![first.clone()];
    for number in 1..DATASETS {
        names.push(format!("dataset-{number}").parse()?);
    }

    let mut drafts = Vec::new();
    let mut add = |signer, subject, statement| drafts.push(Draft { signer, subject, statement });
    let duties = Role::Platform { duties: PlatformDuty::ALL.into(), max_level: Level::Dev };
    for (key, role) in
        [(&publisher, Role::PublisherOfAll), (&platform, duties), (&auditor, Role::Auditor)]
    {
        let grant = Grant { key: key.public().clone(), role, expires_at: now + 9000 * HOUR };
        for _ in 0..BUDGETS {
            add(&root, Subject::Key(grant.key.label()), Statement::Grant(grant.clone()));
        }
    }
    let hours = size.saturating_sub(writer.size()).div_ceil(ENTRIES_PER_HOUR);
    for hour in 0..hours {
        let published_at = now - (hours - hour) * HOUR;
        for name in &names {
            let (version, overlap_seconds) = (registry.next_version(name) + hour, u64::MAX);
            let manifest = Manifest {
                name: name.clone(),
                version,
                published_at,
                overlap_seconds,
                ..model.clone()
            };
            let json = manifest.to_json();
            let audit = Subject::Audit(Digest::of(json.as_bytes()), auditor.public().label());
            let retirement = Retirement { before: version, at: published_at + 300 };
            add(&publisher, Subject::Dataset(name.clone()), Statement::Manifest(json));
            add(&auditor, audit, Statement::Audit(Audit { audited_at: published_at }));
            add(&publisher, Subject::Retirement(name.clone()), Statement::Retirement(retirement));
        }
        for slot in 0..ENROLMENTS_PER_HOUR {
            let (subject, node) = node(hour / RENEWALS * ENROLMENTS_PER_HOUR + slot, published_at)?;
            add(&platform, subject, Statement::Node(node));
        }
        if hour % 24 == 0 {
            let release =
                Statement::Release(Release { scheme: model.scheme.clone(), keyed: false });
            add(&platform, Subject::Enclave(Digest::of(&hour.to_be_bytes())), release);
        }
    }
    println!("{}", writer.append_all(drafts, now)?.size());
    Ok(())
}

/// An enrolment whose fields have their real sizes.
fn node(number: u64, at: u64) -> Result<(Subject, Node), Box<dyn Error>> {
    let (name, hash): (Name, _) =
        (format!("node-{number}").parse()?, Digest::of(&number.to_be_bytes()));
    let node = Node {
        name,
        attestation_key: hash.0.into_iter().cycle().take(88).collect(),
        ek_certificate_sha256: hash,
        platforms: vec!["dev".parse()?],
        expires_at: at + 7 * 24 * HOUR,
        cloud: None,
    };
    Ok((Subject::Node([&[0, 11], &hash.0[..]].concat()), node))
}
