//! Partitions that are missing, swapped, or of another version or dataset.

use std::io::Read;

use base64::prelude::*;
use quoth_client_core::{Event, Request, VerifyError};
use quoth_merkle_commit::{Manifest, PartitionList};
use quoth_store::Store;
use quoth_wire::Launch;
use serde_json::{Value, json};

use super::super::driver::{refusal, send, session};
use super::{allowing, ask, body, keys_for, latest, records, refused, send_elsewhere, store};
use crate::support::{Dev, NodeProcess, program};

fn describing(proof: &[u8]) -> Event {
    let body = json!({ "proof": BASE64_STANDARD.encode(proof) }).to_string().into();
    Event::Response { status: 200, headers: Vec::new(), body }
}

/// Has the honest server answer for another partition, version or dataset.
fn send_changed(request: &Request, field: &str, value: &Value) -> Event {
    let mut body = body(request);
    body[field] = value.clone();
    let path = format!("/datasets/{}/", body["dataset"].as_str().unwrap());
    send_elsewhere(request, "/datasets/data/", &path, Some(body.to_string().into()))
}

#[test]
fn the_client_and_the_enclave_take_only_the_partition_that_the_manifest_has_in_that_place() {
    let dev = Dev::start(&[]);
    let options = "--value value --partitions 4 --overlap 3600";
    let [old, _, _, foreign] =
        [("data", "u"), ("data", "v"), ("other", "w"), ("other", "x")].map(|(name, prefix)| {
            dev.publish(name, records(prefix), options);
            latest(&dev, name)
        });
    let ((whole, list), session) = (latest(&dev, "data"), session(dev.config()));
    let lookup = || ask(&session, allowing(2), "data", &keys_for(&[1]));

    for (field, value) in
        [("partition", json!(2)), ("version", json!("1")), ("dataset", json!("other"))]
    {
        let mut driver = lookup();
        let error = refused(driver.run(|_, request| Some(send_changed(request, field, &value))));
        assert!(error.ends_with("that is not partition 1 of this version"), "{field}: {error}");
        assert_eq!(driver.seen.len(), 1);

        // The proof is right, and the reply and its receipt are genuine, but not that partition's.
        let error = refused(lookup().run(|number, request| {
            Some(if number == 0 { send(request) } else { send_changed(request, field, &value) })
        }));
        assert!(error.ends_with(&VerifyError::Transcript.to_string()), "{field}: {error}");
    }
    let own = list.prove(1).unwrap().to_bytes();
    let relabelled = [&own[..4], &list.prove(2).unwrap().to_bytes()[4..]].concat();
    for (proof, cause) in
        [(&relabelled[..], "is not partition 1"), (&own[..20], "malformed"), (&[], "malformed")]
    {
        assert!(refused(lookup().run(|_, _| Some(describing(proof)))).contains(cause));
    }
    let missing = refused(lookup().run(|_, _| Some(refusal(5, "that partition is not here", &[]))));
    assert_eq!(missing, "the server said: that partition is not here");

    let (node, store) = (NodeProcess::start(&dev, "attester", &[]), store(&dev));
    let executable = std::fs::read(program("quoth-pir-enclave")).unwrap();
    let rows = |(whole, list): (&Manifest, &PartitionList), number| {
        let partition = list.prove(number).unwrap().verify(whole, number).unwrap();
        store.open(partition.shards[0].root).unwrap()
    };
    let launch = |upload: &mut dyn Read| {
        let launch = Launch { shard: 0, threads: 1 };
        node.attester.launch(launch, &executable, whole.to_json().as_bytes(), upload)
    };
    let ours = (&whole, &list);
    for (proof_from, rows_from, number, cause) in [
        (&old.1, (&old.0, &old.1), 1, "is not partition 1"),
        (&foreign.1, (&foreign.0, &foreign.1), 1, "is not partition 1"),
        (&list, (&old.0, &old.1), 1, "partition 1: the shard"),
        (&list, ours, 2, "partition 1: the shard"),
    ] {
        let mut upload = Store::upload_of(&proof_from.prove(1).unwrap(), rows(rows_from, number));
        let error = launch(&mut upload).err().expect("the enclave started").to_string();
        assert!(error.contains(cause), "{error}");
    }
    let enclave = launch(&mut Store::upload_of(&list.prove(1).unwrap(), rows(ours, 1))).unwrap();
    let request = [(quoth_wire::kind::PARTITION, &2_u32.to_be_bytes()[..])];
    let (_, attestation) = enclave.exchange(&Default::default(), [0; 32], request).unwrap();
    let not_held = "this enclave does not hold that partition".into();
    assert_eq!(attestation.outcome, quoth_wire::Outcome::Rejected(not_held));
}

#[test]
fn a_publisher_cannot_hide_unsafe_parameters_or_another_kind_of_answer_in_a_partition() {
    let dev = Dev::start(&[]);
    dev.publish("data", records("v"), "--value value --partitions 4");
    dev.publish("pathless", [7; 64], "--record-size 8 --layout sealpir");
    dev.publish("set", records("v"), "--mode set --partitions 4 --batch 2");
    dev.publish("set-other", records("v"), "--mode set --batch 2");
    let mut weak = dev.latest_manifest("data");
    weak.parameters["degree"] = json!(1024);

    for (name, planted, cause) in [
        ("data", weak, "parameters are unsafe"),
        ("data", dev.latest_manifest("pathless"), "partition 1 differs from its dataset"),
        ("set", dev.latest_manifest("set-other"), "partition 1 differs from its dataset"),
    ] {
        let whole = dev.latest_manifest(name);
        let list = PartitionList::new(vec![planted.to_description(); 4]);
        let next = Manifest { version: whole.version + 1, ..whole };
        dev.log_manifest(&next.of_partitions(&list, None));
        let mut driver = ask(&session(dev.config()), allowing(2), name, &keys_for(&[1]));
        let error =
            refused(driver.run(|_, _| Some(describing(&list.prove(1).unwrap().to_bytes()))));
        assert!(error.contains(cause) && driver.seen.len() == 1, "{error}");
    }
}
