//! A forgery that meets reused keys while versions change and other lookups are under way.

use std::fs;

use quoth_client_core::{Dataset, KeyHolder, Lookup, RequestError, VerifyError};
use quoth_merkle_commit::io::now;
use quoth_publish::{Content, Mode, Source};
use quoth_records::Schema;
use quoth_scheme::lookup::Options;

use crate::support::{Built, Lab, Table, program};

/// Lists a version of `data`, which overlaps with those before it.
fn list(lab: &Lab, version: u64, records: usize) -> Dataset {
    let table = Table::by_index(&vec![7; 100 * records], 100, Options::default()).unwrap();
    let mut manifest = Built { table, schema: Schema::raw() }.manifest(Lab::name("data"), version);
    (manifest.published_at, manifest.overlap_seconds) = (now(), 3600);
    lab.list(&manifest);
    lab.dataset("data").unwrap()
}

fn begin(holder: &KeyHolder, dataset: &Dataset) -> Result<Lookup, RequestError> {
    Lookup::new(dataset.clone(), holder.keys_for(dataset)?, &["0"])
}

fn end_with_a_forgery(lab: &Lab, lookup: Lookup) {
    let exchange = lookup.exchange();
    let response = lab.forge(exchange, &exchange.calls()[0], vec![vec![1; 100]], vec![]);
    let outcome = lab.verify(lookup, vec![response]).unwrap().decrypt();
    assert!(matches!(outcome, Err(VerifyError::Reply(_))));
}

#[test]
fn keys_that_replace_others_for_a_larger_version_stop_with_them() {
    let (lab, holder) = (Lab::new(), KeyHolder::new(true));
    let (small, large) = (list(&lab, 1, 100), list(&lab, 2, 10_000));
    let lookups = [&small, &large, &large].map(|version| begin(&holder, version).unwrap());
    let [old, new, kept] = lookups.each_ref().map(|lookup| lookup.exchange().keys().digest());
    assert!(old != new && new == kept);

    let [with_the_old_keys, ..] = lookups;
    end_with_a_forgery(&lab, with_the_old_keys);
    for version in [&small, &large, &list(&lab, 3, 100_000)] {
        assert_eq!(begin(&holder, version).err(), Some(RequestError::Stopped));
    }
}

#[test]
fn a_forgery_that_meets_keys_from_before_a_rotation_leaves_the_new_ones_alone() {
    let (lab, holder) = (Lab::new(), KeyHolder::new(true));
    let dataset = list(&lab, 1, 100);
    let under_way = begin(&holder, &dataset).unwrap();
    holder.rotate();
    let keys = || begin(&holder, &dataset).unwrap().exchange().keys().digest();
    let before = keys();
    end_with_a_forgery(&lab, under_way);
    assert_eq!(keys(), before);
}

#[test]
fn the_stateless_engine_stops_too_and_only_if_keys_are_reused() {
    let lab = Lab::new();
    lab.dev.write("data", [7; 1000]);
    let content = Content::read(&lab.dev.path("data"), &Source::new(Mode::Fixed(100))).unwrap();
    let build = Lab::build_with("stateless", &content, Options::default());
    let executable = fs::read(program("quoth-stateless-enclave")).unwrap();
    lab.release(&lab.platform, &executable, quoth_stateless::SCHEME);
    lab.list(&build.manifest(Lab::name("data"), 1));
    let (stateless, sealpir) = (lab.dataset("data").unwrap(), list(&lab, 2, 100));

    for reuse_keys in [false, true] {
        let holder = KeyHolder::new(reuse_keys);
        let under_way = begin(&holder, &stateless).unwrap();
        assert!(!begin(&holder, &sealpir).unwrap().exchange().keys().bytes().is_empty());
        end_with_a_forgery(&lab, under_way);
        for version in [&stateless, &sealpir] {
            assert_eq!(holder.keys_for(version).err(), reuse_keys.then_some(RequestError::Stopped));
        }
    }
}
