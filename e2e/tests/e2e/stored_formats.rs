//! What any release stored must open in every later one. Add fixtures; never change these.

use std::fs;
use std::path::Path;
use std::process::Command;

use quoth_client::{Bundle, Client, Config, Membership};
use quoth_client_core::{Evaluation, Policy, Values, Verifier};
use quoth_merkle_commit::io::{LogSource, now};
use quoth_merkle_commit::log::Reader;
use quoth_merkle_commit::{Digest, Manifest};
use quoth_publish::{Build, CircuitEngine, Content, Files, OprfFolder, Silent, Source};
use quoth_records::{Schema, Value};
use quoth_scheme::lookup::LookupEngine;
use quoth_sealpir::Plan;
use quoth_store::Store;
use quoth_wire::{Channel, Frame, Launch, Message};
use serde_json::json;

use crate::circuits::lab_for_circuits;
use crate::support::{Dev, Lab, NodeProcess, Served, eventually, program, repository};

/// When the fixture's checkpoint was cosigned.
const THEN: u64 = 1_798_197_747;

fn pear_and_fig() -> [(String, Membership<Value>); 2] {
    [("pear".into(), Some(Value::Text("grün".into())).into()), ("fig".into(), Membership::Absent)]
}

/// How a version differs from what its source gives.
fn audit(source: &Path, manifest: &Manifest) -> Vec<String> {
    let build = Build::like(&Files::at(source).unwrap(), manifest).unwrap().unwrap_or_else(|| {
        let content = Content::read(source, &Source::of(manifest).unwrap()).unwrap();
        content.rebuild(&quoth_publish::Plan::from_manifest(manifest).unwrap(), None).unwrap()
    });
    build.mismatches(manifest)
}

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
        let location = plan.table().locate(&schema.normalization.apply(key).unwrap());
        let mut shards = store.read(dataset.manifest()).unwrap();
        shards.iter().for_each(|rows| plan.table().check_shard(dataset.manifest(), rows).unwrap());
        let rows = shards.remove(location.shard);
        assert_eq!(schema.decode(&plan.table().extract(&location, &rows).unwrap()), Ok(expected));

        let content =
            Content::read(&folder.join("people.csv"), &Source::of(dataset.manifest()).unwrap())
                .unwrap();
        let rebuilt = content.rebuild(dataset.plan(), None).unwrap();
        assert_eq!(rebuilt.mismatches(dataset.manifest()), [""; 0]);
    }
}

#[test]
fn version_1_of_sets_and_bundles_still_opens_and_a_set_still_gives_the_same_root() {
    let folder = repository().join("e2e/tests/fixtures/v1-sets");
    let config = Config::load(&folder.join("quoth.toml")).unwrap();
    let state = fs::read(config.state_paths().remove(0)).unwrap();
    assert_eq!(Reader::restore(config.trust.clone(), &state).unwrap().size(), 8);
    let client = Client::new(config).unwrap();
    let open = |name| {
        client.verify(Bundle::parse(&fs::read(folder.join(name)).unwrap()).unwrap()).unwrap()
    };
    let answers = pear_and_fig();
    assert_eq!(open("lookup.bundle").answers, answers);

    let bundle = open("intersection.bundle");
    let manifest = bundle.proof().dataset.manifest();
    let (plan, oprf) =
        (quoth_apsi::tags::Plan::from_manifest(manifest).unwrap(), OprfFolder(folder.join("oprf")));
    let content = Content::read(&folder.join("fruit.csv"), &Source::of(manifest).unwrap()).unwrap();
    let key = oprf.key(plan.oprf_key()).unwrap();
    let outputs = content.apply_oprf(&key, &oprf, None, &Silent).unwrap();
    assert_eq!(outputs.cached(), 2);
    let rebuilt = content.rebuild(bundle.proof().dataset.plan(), Some(&outputs)).unwrap();
    assert_eq!(rebuilt.mismatches(manifest), [""; 0]);

    // Today's enclave code gives the very replies that were signed then.
    let rows = Store::folder(folder.join("store")).read(manifest).unwrap();
    let (database, call) =
        (quoth_apsi::tags::Database::new(plan, &rows[0]).unwrap(), bundle.calls().next().unwrap());
    let keys = database.parse_keys(call.request[0].1).unwrap();
    let reply = |&(_, query): &(u8, &[u8])| {
        let bytes = database.answer(&keys, database.parse_query(query).unwrap());
        Message { kind: quoth_wire::kind::REPLY, bytes }
    };
    assert!(call.signed(&call.request[2..].iter().map(reply).collect::<Vec<_>>()));
}

#[test]
fn a_set_of_version_1_is_served_and_publishing_its_file_again_gives_it_proofs() {
    let (folder, dev) = (repository().join("e2e/tests/fixtures/v1-sets"), Dev::start(&[]));
    let client = Client::new(Config::load(&folder.join("quoth.toml")).unwrap()).unwrap();
    let bundle = Bundle::parse(&fs::read(folder.join("intersection.bundle")).unwrap()).unwrap();
    let old = client.verify(bundle).unwrap().proof().dataset.manifest().clone();
    let copied = Command::new("cp")
        .arg("-r")
        .args(["oprf", "store"].map(|it| folder.join(it)))
        .arg(dev.dir())
        .status();
    assert!(copied.unwrap().success());
    dev.log_manifest(&old);
    dev.write("items", "pear\nfig\n");
    let ask = || dev.quoth(&format!("intersect {} items --json", old.name));
    eventually("the old set is served", || ask().code == 0);
    let answers =
        || ask().expect(0, "").json().into_iter().map(|it| json!([it["value"], it["proven"]]));
    assert!(answers().eq([json!(["grün", false]), json!([null, false])]));

    let file = fs::read(folder.join("fruit.csv")).unwrap();
    let said = dev.publish(old.name.as_str(), file, "--overlap 0").stdout;
    assert!(said.contains("version 2") && said.contains("2 outputs came from the cache"), "{said}");
    assert!(answers().eq([json!(["grün", true]), json!([null, true])]));
}

#[test]
fn version_2_of_sets_and_bundles_still_opens_and_todays_enclaves_give_the_same_replies() {
    let folder = repository().join("e2e/tests/fixtures/v2-sets");
    let client = Client::new(Config::load(&folder.join("quoth.toml")).unwrap()).unwrap();
    let (lab, oprf) = (Lab::new(), OprfFolder(folder.join("oprf")));
    for engine in ["apsi", "stateless"] {
        let bundle = Bundle::parse(&fs::read(folder.join(format!("{engine}.bundle"))).unwrap());
        let bundle = client.verify(bundle.unwrap()).unwrap();
        assert_eq!(bundle.answers, pear_and_fig()[..bundle.answers.len().max(1)]);

        let (dataset, call) = (&bundle.proof().dataset, bundle.calls().next().unwrap());
        let (manifest, key) =
            (dataset.manifest(), oprf.key(dataset.plan().oprf_key().unwrap()).unwrap());
        let content =
            Content::read(&folder.join("fruit.csv"), &Source::of(manifest).unwrap()).unwrap();
        let outputs = content.apply_oprf(&key, &oprf, None, &Silent).unwrap();
        let rebuilt = content.rebuild(dataset.plan(), Some(&outputs)).unwrap();
        assert_eq!(rebuilt.mismatches(manifest), [""; 0], "{engine}");
        assert_eq!(
            quoth_sets::Buckets::from_manifest(manifest, 1).unwrap().size(&key),
            content.count()
        );

        // The right rows under another salt would have every item absent.
        let mut resalted = manifest.clone();
        resalted.records["set"]["salt"] = json!(Digest::of(b"another"));
        assert_eq!(rebuilt.mismatches(&resalted).len(), 1);

        let enclave = lab.launch(manifest, 0, &Lab::rows_of(&rebuilt)[0]).unwrap();
        let (replies, _) =
            enclave.exchange(&Default::default(), [0; 32], call.request.clone()).unwrap();
        assert!(call.signed(&replies), "{engine}");
    }
}

#[test]
fn version_1_of_the_other_schemes_still_opens_and_todays_enclaves_give_the_same_replies() {
    let folder = repository().join("e2e/tests/fixtures/v1-schemes");
    let config = Config::load(&folder.join("quoth.toml")).unwrap();
    let state = fs::read(config.state_paths().remove(0)).unwrap();
    assert_eq!(Reader::restore(config.trust.clone(), &state).unwrap().size(), 12);
    let (client, dev) = (Client::new(config).unwrap(), Dev::start(&[]));
    let node = NodeProcess::start(&dev, "attester", &[]);

    for (name, enclave, source, answers) in [
        ("compact", "pir", "fruit.csv", 1),
        ("batch", "pir", "fruit.csv", 2),
        ("stateless", "stateless", "fruit.csv", 1),
        ("circuit", "circuit", "triple.circuit", 0),
    ] {
        let file = folder.join(format!("{name}.bundle"));
        let bundle = client.verify(Bundle::parse(&fs::read(&file).unwrap()).unwrap()).unwrap();
        assert_eq!(bundle.answers, pear_and_fig()[..answers]);

        let dataset = &bundle.proof().dataset;
        let rows = Store::folder(folder.join("store")).read(dataset.manifest()).unwrap();
        let executable = fs::read(program(&format!("quoth-{enclave}-enclave"))).unwrap();
        let (launch, manifest) = (Launch { shard: 0, threads: 1 }, dataset.manifest_json());
        let enclave = node.attester.launch(launch, &executable, manifest.as_bytes(), &rows[0][..]);
        let (enclave, call) = (enclave.unwrap(), bundle.calls().next().unwrap());
        assert!(
            call.signed(
                &enclave.exchange(&Default::default(), [0; 32], call.request.clone()).unwrap().0
            ),
            "{name}"
        );

        // A whole batch would take 8 MB, so one query is sent to several buckets.
        if name == "batch" {
            let to_bucket =
                |number| [&call.request[1].1[..3], &[number], &call.request[1].1[4..]].concat();
            let queries = [1, 2, 20, 54].map(to_bucket);
            let request = queries.iter().map(|query| (call.request[1].0, &query[..]));
            let (replies, _) = enclave
                .exchange(
                    &Default::default(),
                    [0; 32],
                    call.request[..1].iter().copied().chain(request),
                )
                .unwrap();
            let digest = Digest::of_parts(replies.iter().map(|reply| &reply.bytes));
            assert_eq!((replies.len(), &digest.to_string()[..16]), (4, "33d9d6acc1832f2a"));
        }

        assert_eq!(audit(&folder.join(source), dataset.manifest()), [""; 0], "{name}");

        fs::copy(folder.join(source), dev.path(source)).unwrap();
        let options = match name {
            "circuit" => "",
            "compact" => " --key item --value label",
            // Batches are published in format 2.
            "batch" => continue,
            _ => " --key item --value label --engine stateless",
        };
        let root = dataset.manifest().shards[0].root.to_string();
        let published = dev.quoth(&format!("publish {source} --name {name}{options}"));
        assert!(published.expect(0, "").stdout.contains(&root), "{name}");
    }
}

#[test]
fn version_2_of_compact_keys_still_gets_the_reply_that_was_signed() {
    let (folder, lab) = (repository().join("e2e/tests/fixtures/v2-keys"), Lab::new());
    let client = Client::new(Config::load(&folder.join("quoth.toml")).unwrap()).unwrap();
    let bundle = Bundle::parse(&fs::read(folder.join("lookup.bundle")).unwrap()).unwrap();
    let bundle = client.verify(bundle).unwrap();
    assert_eq!(bundle.answers, pear_and_fig()[..1]);

    let (manifest, call) = (bundle.proof().dataset.manifest(), bundle.calls().next().unwrap());
    assert_eq!(call.request[0].1[..4], [b'Q', 2, 0, 0b110], "round 0 has no key of its own");
    let rows = Store::folder(folder.join("store")).read(manifest).unwrap();
    let enclave = lab.launch(manifest, 0, &rows[0]).unwrap();
    let answered = enclave.exchange(&Default::default(), [0; 32], call.request.clone());
    assert!(call.signed(&answered.unwrap().0));
}

/// Serves a stored circuit, and evaluates it once.
fn evaluate(
    lab: &Lab,
    folder: &Path,
    manifest: &Manifest,
    inputs: &Values,
) -> Result<Values, String> {
    let dataset = lab.dataset(manifest.name.as_str()).unwrap();
    let evaluation =
        Evaluation::new(dataset, std::slice::from_ref(inputs)).map_err(|it| it.to_string())?;
    let rows = Store::folder(folder.join("store")).read(manifest).unwrap();
    let (enclave, exchange) = (lab.launch(manifest, 0, &rows[0]).unwrap(), evaluation.exchange());
    let responses = vec![Served::answer_with(&enclave, exchange, &exchange.calls()[0])];
    let log = lab.verified_log();
    let verified = evaluation.verify(responses, &Verifier::new(&log, &lab.policy, now()).unwrap());
    Ok(verified.unwrap().decrypt().unwrap().outputs.remove(0))
}

fn applicant(income: i64) -> Values {
    let others = ["age", "debt", "years_employed", "late_payments"].map(|name| (name, 0));
    others
        .into_iter()
        .chain([("income", income)])
        .map(|(name, it)| (name.into(), vec![it]))
        .collect()
}

#[test]
fn a_circuit_of_version_1_is_served_and_takes_only_inputs_that_cannot_wrap() {
    let folder = repository().join("e2e/tests/fixtures/v1-circuit");
    let client = Client::new(Config::load(&folder.join("quoth.toml")).unwrap()).unwrap();
    let bundle = Bundle::parse(&fs::read(folder.join("scoring.bundle")).unwrap()).unwrap();
    let (bundle, source) = (client.verify(bundle).unwrap(), folder.join("scoring.circuit"));
    let (manifest, lab) = (bundle.proof().dataset.manifest(), lab_for_circuits());
    assert_eq!(audit(&source, manifest), [""; 0]);

    lab.list(manifest);
    assert_eq!(evaluate(&lab, &folder, manifest, &applicant(0)).unwrap()["score"], [300]);
    let refusal = evaluate(&lab, &folder, manifest, &applicant(3_000_000)).unwrap_err();
    assert!(refusal.contains("must run `quoth publish` on the circuit again"), "{refusal}");

    // That must not pass for a publication which changes nothing.
    let again = Build::circuit(&source, CircuitEngine::Bfv).unwrap();
    assert!(!again.mismatches(manifest).is_empty());
    let again = again.manifest(manifest.name.clone(), 2);
    lab.list(&again);
    assert_eq!(evaluate(&lab, &folder, &again, &applicant(72)).unwrap()["score"], [516]);
}

#[test]
fn version_2_of_circuits_and_batches_still_opens_and_its_sources_give_the_same_roots() {
    let (folder, lab) = (repository().join("e2e/tests/fixtures/v2"), lab_for_circuits());
    let open = |name: &str, source: &str| {
        let json = fs::read(folder.join(format!("{name}.manifest"))).unwrap();
        let manifest = Manifest::parse(&json).unwrap();
        assert_eq!(audit(&folder.join(source), &manifest), [""; 0], "{name}");
        lab.list(&manifest);
        manifest
    };
    let scoring = open("scoring", "../v1-circuit/scoring.circuit");
    assert_eq!(evaluate(&lab, &folder, &scoring, &applicant(72)).unwrap()["score"], [516]);
    let (modular, x) = (open("modular", "modular.circuit"), [("x".into(), vec![30_000])].into());
    assert_eq!(evaluate(&lab, &folder, &modular, &x).unwrap()["y"], [90_000 - 65537]);

    let batch = open("batch", "../v1-schemes/fruit.csv");
    let plan = Plan::from_manifest(&batch).unwrap();
    let rows = Store::folder(folder.join("store")).read(&batch).unwrap().remove(0);
    assert_eq!(plan.table().check_shard(&batch, &rows), Ok(()));
    let values = plan.table().locate_all(b"pear").into_iter().map(|at| {
        plan.table().extract(
            &at,
            &rows[at.home * plan.table().row_bytes()..]
                [..plan.table().span() * plan.table().row_bytes()],
        )
    });
    assert_eq!(values.collect::<Vec<_>>(), [(); 3].map(|()| Some("grün".into())));
}

/// Everyone who reads a manifest compiles its statements, so how they are compiled is part of its format.
#[test]
fn version_3_of_circuits_and_version_4_of_bundles_still_open_and_compile_alike() {
    let (folder, lab) = (repository().join("e2e/tests/fixtures/v4-keyed"), lab_for_circuits());
    let client = Client::new(Config::load(&folder.join("quoth.toml")).unwrap()).unwrap();
    for (name, receipts, key_shared) in
        [("compiled", 1, false), ("refreshed", 3, true), ("sequestered", 1, true)]
    {
        let bytes = fs::read(folder.join(format!("{name}.bundle"))).unwrap();
        assert_eq!(bytes.starts_with(b"quoth/v4/bundle"), key_shared);
        let bundle = client.verify(Bundle::parse(&bytes).unwrap()).unwrap();
        let (proof, source) = (bundle.proof(), folder.join(format!("{name}.circuit")));
        assert_eq!((proof.receipts.len(), proof.key_shared), (receipts, key_shared));
        assert_eq!(audit(&source, proof.dataset.manifest()), [""; 0], "{name}");

        let call = bundle.calls().next().unwrap();
        assert_eq!(call.request.last().unwrap().1.len(), proof.dataset.plan().sizes().query_bytes);
        if !key_shared {
            let rows = Lab::rows_of(&Build::circuit(&source, CircuitEngine::Bfv).unwrap());
            let enclave = lab.launch(proof.dataset.manifest(), 0, &rows[0]).unwrap();
            assert!(call.signed(
                &enclave.exchange(&Default::default(), [0; 32], call.request.clone()).unwrap().0
            ));
        }
    }

    let manifest = Manifest::parse(&fs::read(folder.join("logistic.manifest")).unwrap()).unwrap();
    assert_eq!(audit(&folder.join("logistic.circuit"), &manifest), [""; 0]);
    let plan = quoth_circuit::Plan::from_manifest(&manifest).unwrap();
    assert_eq!((plan.stages(), plan.galois_elements()), (19, vec![13313, 10241, 4097, 8193]));
    assert_eq!(Vec::from_iter(plan.output_places()), [(0, 4), (0, 6), (0, 6)]);
    assert_eq!((plan.reply_bytes(), plan.queries_per_call()), (786_771, 7));
}

#[test]
fn version_2_of_reading_and_the_later_rules_still_give_the_same_roots() {
    let folder = repository().join("e2e/tests/fixtures/v2-records");
    for (source, rule, typed, stored, records) in [
        ("blocklist.txt", "domain/v1", "ADS.example.", "ads.example", 5),
        ("totals.csv", "text/v1", " A-1", "A-1", 3),
        ("parts.csv", "casefold/v1", "\"Far, North\", 2", "\"far, north\",2", 2),
        ("phones.csv", "e164:US/v2", "202-555-0143 ext. 7", "+12025550143", 2),
        ("ntlm.txt", "ntlm/v1", "password", "8846f7eaee8fb117ad06bdd830b7586c", 1),
    ] {
        let source = folder.join(source);
        let json = fs::read(source.with_extension("manifest")).unwrap();
        let manifest = Manifest::parse(&json).unwrap();
        let schema = Schema::from_json(&manifest.records).unwrap();
        assert_eq!(schema.to_json(), manifest.records);
        assert_eq!(manifest.records["normalization"], rule);
        assert_eq!(manifest.records["columns"]["reader"], 2);
        assert_eq!(audit(&source, &manifest), [""; 0], "{source:?}");

        // What a client types still leads to the file's first key.
        let content = Content::read(&source, &Source::of(&manifest).unwrap()).unwrap();
        assert_eq!(schema.stored_key(typed).unwrap(), stored.as_bytes());
        assert_eq!(content.sample().unwrap().1, stored);
        assert_eq!(content.count(), records);
    }
}

#[test]
fn version_1_of_the_attesters_protocol_is_still_read_and_written_alike() {
    let recorded = fs::read(repository().join("e2e/tests/fixtures/v1-schemes/attester.frames"));
    let recorded = recorded.unwrap();
    let mut channel = Channel { input: &recorded[..], output: Vec::new() };
    while !channel.input.is_empty() {
        match channel.receive().unwrap() {
            Frame::Control(control) => channel.send(&control),
            Frame::Data(bytes) => channel.send_data(&bytes),
            Frame::Message(message) => {
                let Ok(Frame::Control(end)) = channel.receive() else { panic!("it has no end") };
                channel.send_messages([message.parts()], &end)
            }
        }
        .unwrap();
    }
    assert_eq!(channel.output, recorded);
}
