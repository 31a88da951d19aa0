//! The log: its checkpoints, its rules and its folder.

mod budgets;
mod checkpoints;
mod copies;
mod folder;
mod http;
mod json;
mod proofs;
mod rules;
mod server;

use quoth_merkle_commit::log::*;
use quoth_merkle_commit::{Digest, Manifest, Name, Shard};

const ORIGIN: &str = "log.example/test";
const NOW: u64 = 1_800_000_000;

fn key(name: &str) -> SigningKey {
    SigningKey::generate(name, KeyKind::Note).unwrap()
}

fn witness(name: &str) -> SigningKey {
    SigningKey::generate(name, KeyKind::Witness).unwrap()
}

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

fn grant(key: &SigningKey, role: Role, expires_at: u64) -> (Subject, Statement) {
    (
        Subject::Key(key.public().label()),
        Statement::Grant(Grant { key: key.public().clone(), role, expires_at }),
    )
}

fn manifest(dataset: &str, version: u64, overlap_seconds: u64) -> (Subject, Statement) {
    let manifest = Manifest {
        format: Manifest::FORMAT,
        name: name(dataset),
        version,
        published_at: NOW,
        overlap_seconds,
        scheme: name("test"),
        parameters: serde_json::Value::Null,
        records: serde_json::Value::Null,
        source_sha256: None,
        partitions: None,
        row_bytes: 1,
        shards: vec![Shard { rows: 1, root: Digest([0; 32]) }],
    };
    (Subject::Dataset(name(dataset)), Statement::Manifest(manifest.to_json()))
}

fn revocation(subject: Subject) -> (Subject, Statement) {
    (subject, Statement::Revocation(Revocation { reason: "test".into() }))
}
