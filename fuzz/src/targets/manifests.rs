//! Manifests, each scheme's reading of them, and all that a client or a server then works out.

use std::hint::black_box;

use quoth_merkle_commit::Manifest;
use quoth_records::{Opaque, Schema};

use crate::fixtures::{self, SCHEMES, SETS};

pub fn seeds() -> Vec<Vec<u8>> {
    let logged = fixtures::entries().into_iter().filter(|entry| entry.kind == "manifest");
    let bundles = ["batch", "stateless", "circuit"].map(|name| SCHEMES.bundle(name));
    let saved = bundles.into_iter().chain([SETS.bundle("intersection")]);
    let saved = saved.map(|bundle| bundle.proof().dataset.manifest_json().to_owned());
    logged.map(|entry| entry.body).chain(saved).map(String::into_bytes).collect()
}

pub fn run(input: &[u8]) -> bool {
    let Ok(manifest) = Manifest::parse(input) else { return false };
    black_box(Opaque::from_json(&manifest.records));
    if let Ok(schema) = Schema::from_json(&manifest.records) {
        let _ = (schema.normalization.apply(manifest.name.as_str()), schema.decode(b"a\xffb\xfec"));
    }
    [lookups, stateless, set, circuit].iter().any(|read| read(&manifest).is_some())
}

fn keys() -> Vec<Vec<u8>> {
    [0, 1, 4096, u64::MAX].map(|index| index.to_be_bytes().into()).into()
}

fn lookups(manifest: &Manifest) -> Option<()> {
    let plan = quoth_sealpir::Plan::from_manifest(manifest).ok()?;
    black_box((plan.memory_bytes(), plan.records(), plan.compact_reply_bytes()));
    assert!(plan.queries_per_call() > 0 && plan.buckets_per_call() > 0);
    black_box(plan.schedule(&keys()));
    for at in keys().iter().flat_map(|key| plan.locate_all(key)) {
        assert!(at.shard < plan.roots().len() && at.home + plan.span() <= plan.rows());
    }
    Some(())
}

fn stateless(manifest: &Manifest) -> Option<()> {
    let plan = quoth_stateless::Plan::from_manifest(manifest).ok()?;
    black_box((plan.memory_bytes(), plan.query_bytes(), plan.reply_bytes()));
    assert!(plan.queries_per_call() > 0);
    let table = plan.table();
    for at in keys().iter().map(|key| table.locate(key)) {
        assert!(at.shard < table.roots().len() && at.home + table.span() <= table.rows());
    }
    Some(())
}

fn set(manifest: &Manifest) -> Option<()> {
    let plan = quoth_apsi::Plan::from_manifest(manifest).ok()?;
    let settings = plan.settings();
    black_box((settings.enclave_bytes(), settings.query_bytes(), settings.reply_bytes()));
    assert!(settings.queries_per_call() > 0 && settings.batch > 0);
    Some(())
}

fn circuit(manifest: &Manifest) -> Option<()> {
    let plan = quoth_circuit::Plan::from_manifest(manifest).ok()?;
    black_box((plan.memory_bytes(), plan.keys_bytes(), plan.query_bytes(), plan.reply_bytes()));
    assert!(plan.queries_per_call() > 0 && plan.evaluations_per_query() > 0);
    Some(())
}
