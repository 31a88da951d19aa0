//! What the first release stored must open in every later one. Add fixtures; never change these.

use std::fs;
use std::io::Read;

use quoth_client::Config;
use quoth_client_core::{Policy, Verifier};
use quoth_merkle_commit::io::{LogSource, Store};
use quoth_merkle_commit::log::Reader;
use quoth_pir::{Options, Plan};
use quoth_publish::{Build, Source};
use quoth_records::{Columns, Duplicates, Normalization, Schema, Value};

use crate::support::repository;

/// When the fixture's checkpoint was cosigned.
const THEN: u64 = 1_798_197_747;

#[test]
fn version_1_still_opens_and_its_source_still_gives_the_same_roots() {
    let folder = repository().join("e2e/tests/fixtures/v1");
    let config = Config::load(&folder.join("quoth.toml")).unwrap();
    let (source, store) = (LogSource::new(&config.log, &folder), Store(folder.join("store")));
    let state = fs::read(folder.join("client-state/eee75c29d32ca968.log")).unwrap();
    assert_eq!(Reader::restore(config.trust.clone(), &state).unwrap().size(), 9);
    let (log, policy) =
        (source.sync(&mut Reader::new(config.trust), THEN).unwrap(), Policy::default());
    let verifier = Verifier::new(&log, &policy, THEN).unwrap();

    let person = |name: &str, city: &str| {
        Value::Fields(vec![("name".into(), name.into()), ("city".into(), city.into())])
    };
    let keyword = Source::Keyword {
        columns: Columns::default(),
        normalization: Normalization::Text,
        duplicates: Duplicates::All,
    };
    let numbered = Source::Index(Columns { values: vec!["name".into()], ..Columns::default() });
    for (name, source, key, expected) in [
        (
            "keyword",
            keyword,
            "7",
            Value::List(vec![person("Ann", "Rome, IT"), person("Bo", "Lund")]),
        ),
        ("numbered", numbered, "0", Value::Text("Zoë".into())),
        ("raw", Source::Fixed(1), "1", Value::Raw(b"d".into())),
        ("sealpir", Source::Sealpir(1), "3", Value::Raw(b"n".into())),
    ] {
        let dataset = verifier.live_versions(&name.parse().unwrap()).unwrap().remove(0);
        let plan = Plan::from_manifest(dataset.manifest()).unwrap();
        let schema = Schema::from_json(&dataset.manifest().records).unwrap();
        let (location, mut rows) =
            (plan.locate(&schema.normalization.apply(key).unwrap()), Vec::new());
        store.open(plan.roots()[location.shard]).unwrap().read_to_end(&mut rows).unwrap();
        assert_eq!(schema.decode(&plan.extract(&location, &rows).unwrap().unwrap()), Ok(expected));

        let options = Options { shards: plan.roots().len(), dimensions: None };
        let rebuilt =
            Build::new(&fs::read(folder.join("people.csv")).unwrap(), source, options).unwrap();
        assert_eq!((rebuilt.table.plan, rebuilt.schema), (plan, schema));
    }
}
