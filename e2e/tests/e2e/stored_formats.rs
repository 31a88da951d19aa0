//! What the first release stored must open in every later one. Add fixtures; never change these.

use std::fs;

use quoth_client::{Bundle, Client, Config};
use quoth_client_core::{Policy, Verifier};
use quoth_merkle_commit::io::LogSource;
use quoth_merkle_commit::log::Reader;
use quoth_pir::Plan;
use quoth_publish::{Content, OprfFolder, Source};
use quoth_records::{Schema, Value};
use quoth_store::Store;

use crate::support::repository;

/// When the fixture's checkpoint was cosigned.
const THEN: u64 = 1_798_197_747;

#[test]
fn version_1_still_opens_and_its_source_still_gives_the_same_roots() {
    let folder = repository().join("e2e/tests/fixtures/v1");
    let config = Config::load(&folder.join("quoth.toml")).unwrap();
    let (source, store) =
        (LogSource::new(&config.log, &folder), Store::folder(folder.join("store")));
    let state = fs::read(folder.join("client-state/eee75c29d32ca968.log")).unwrap();
    assert_eq!(Reader::restore(config.trust.clone(), &state).unwrap().size(), 9);
    let (log, policy) =
        (source.sync(&mut Reader::new(config.trust), THEN).unwrap(), Policy::default());
    let verifier = Verifier::new(&log, &policy, THEN).unwrap();

    let person = |name: &str, city: &str| {
        Value::Fields(vec![("name".into(), name.into()), ("city".into(), city.into())])
    };
    for (name, key, expected) in [
        ("keyword", "7", Value::List(vec![person("Ann", "Rome, IT"), person("Bo", "Lund")])),
        ("numbered", "0", Value::Text("Zoë".into())),
        ("raw", "1", Value::Raw(b"d".into())),
        ("sealpir", "3", Value::Raw(b"n".into())),
    ] {
        let dataset = verifier.live_versions(&name.parse().unwrap()).unwrap().remove(0);
        let plan = Plan::from_manifest(dataset.manifest()).unwrap();
        let schema = Schema::from_json(&dataset.manifest().records).unwrap();
        let location = plan.locate(&schema.normalization.apply(key).unwrap());
        let rows = store.read(dataset.manifest()).unwrap().remove(location.shard);
        assert_eq!(schema.decode(&plan.extract(&location, &rows).unwrap().unwrap()), Ok(expected));

        let content =
            Content::read(&folder.join("people.csv"), &Source::of(dataset.manifest()).unwrap())
                .unwrap();
        let rebuilt = content.rebuild(&quoth_publish::Plan::Lookups(plan), &[]).unwrap();
        assert_eq!(rebuilt.mismatches(dataset.manifest()), [""; 0]);
    }
}

#[test]
fn version_1_of_sets_and_bundles_still_opens_and_a_set_still_gives_the_same_root() {
    let folder = repository().join("e2e/tests/fixtures/v1-sets");
    let config = Config::load(&folder.join("quoth.toml")).unwrap();
    let state = fs::read(config.state_path()).unwrap();
    assert_eq!(Reader::restore(config.trust.clone(), &state).unwrap().size(), 8);
    let client = Client::new(config).unwrap();
    let open = |name| {
        client.verify(Bundle::parse(&fs::read(folder.join(name)).unwrap()).unwrap()).unwrap()
    };
    let answers = [("pear".to_owned(), Some(Value::Text("grün".into()))), ("fig".to_owned(), None)];
    assert_eq!(open("lookup.bundle").answers, answers);

    let bundle = open("intersection.bundle");
    let manifest = bundle.proof().dataset.manifest();
    let (plan, oprf) =
        (quoth_psi::Plan::from_manifest(manifest).unwrap(), OprfFolder(folder.join("oprf")));
    let content = Content::read(&folder.join("fruit.csv"), &Source::of(manifest).unwrap()).unwrap();
    let (key, inputs) = (oprf.key(plan.oprf_key()).unwrap(), content.inputs());
    let evaluated = oprf.evaluate(&key, &inputs, || {});
    assert_eq!(evaluated.cached, 3);
    assert!(inputs.iter().map(|input| key.evaluate(input)).eq(evaluated.outputs.iter().copied()));
    let rebuilt =
        content.rebuild(&quoth_publish::Plan::Set(plan.clone()), &evaluated.outputs).unwrap();
    assert_eq!(rebuilt.mismatches(manifest), [""; 0]);

    // Today's enclave code gives the very replies that were signed then.
    let rows = Store::folder(folder.join("store")).read(manifest).unwrap();
    let (database, call) =
        (quoth_psi::Database::new(plan, &rows[0]).unwrap(), bundle.calls().next().unwrap());
    let keys = database.parse_keys(call.request[0].1).unwrap();
    let reply = |&(_, query): &(u8, &[u8])| {
        let bytes = database.answer(&keys, database.parse_query(query).unwrap());
        quoth_wire::Message { kind: quoth_wire::kind::REPLY, bytes }
    };
    assert!(call.signed(&call.request[2..].iter().map(reply).collect::<Vec<_>>()));
}
