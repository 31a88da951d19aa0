//! Manifests, each scheme's reading of them, and all that a client or a server then works out.

use std::hint::black_box;

use quoth_merkle_commit::Manifest;
use quoth_records::Schema;
use quoth_registry::Plan;
use quoth_scheme::lookup::LookupEngine;

use crate::fixtures::{self, BUCKETS, KEYED, PARTITIONS, SCHEMES, SETS};

pub fn seeds() -> Vec<Vec<u8>> {
    let logged = fixtures::entries().into_iter().filter(|entry| entry.kind == "manifest");
    let bundles = ["batch", "stateless", "circuit"].map(|name| SCHEMES.bundle(name));
    let sets = [SETS.bundle("intersection"), BUCKETS.bundle("apsi"), BUCKETS.bundle("stateless")];
    let keyed = ["compiled", "refreshed", "sequestered"].map(|name| KEYED.bundle(name));
    let saved = bundles.into_iter().chain(sets).chain(keyed).chain([PARTITIONS.bundle("lookup")]);
    let saved = saved.map(|bundle| bundle.proof().dataset.manifest_json().to_owned());
    logged.map(|entry| entry.body).chain(saved).map(String::into_bytes).collect()
}

pub fn run(input: &[u8]) -> bool {
    Manifest::parse(input).is_ok_and(|manifest| is_usable(&manifest))
}

pub fn is_usable(manifest: &Manifest) -> bool {
    if let Ok(schema) = Schema::from_json(&manifest.records) {
        let _ = (schema.stored_key(manifest.name.as_str()), schema.decode(b"a\xffb\xfec"));
    }
    let Ok(plan) = Plan::from_manifest(manifest) else { return false };
    assert!(plan.sizes().queries_per_call > 0 && plan.cost().batch > 0);
    let keys = [0, 1, 4096, u64::MAX].map(|index| index.to_be_bytes().to_vec());
    if let Plan::Lookup(plan) = &plan {
        let table = plan.table();
        for at in keys.iter().flat_map(|key| table.locate_all(key)) {
            assert!(at.shard < table.roots().len() && at.home + table.span() <= table.rows());
        }
    }
    // A schedule through the registry takes a key, which is too slow to make for every input.
    if let Ok(plan) = quoth_sealpir::Plan::from_manifest(manifest) {
        assert!(black_box(plan.cheapest_schedule(&keys)).queries_per_call > 0);
    }
    true
}
