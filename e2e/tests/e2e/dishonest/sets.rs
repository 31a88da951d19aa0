//! Lies about a set: in the OPRF round, in the transcript, and in the manifest.

use quoth_client_core::{Intersection, Membership, Value, VerifyError};
use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::tree::Tree;
use quoth_publish::SetOptions;
use quoth_sets::oprf::{Input, Key, OprfError, Weights};
use quoth_sets::{Content, Table};
use quoth_wire::kind;
use serde_json::json;

use crate::support::{Lab, Served, ServedSet};

const FRUIT: &str = "apple\npear\nplum\n";

type Request = Vec<(u8, Vec<u8>)>;

fn batch(batch: usize) -> SetOptions {
    ServedSet::apsi(batch)
}

/// The size of every message of an intersection, and its answers.
pub fn traffic(set: &ServedSet, items: &[&str]) -> (Vec<usize>, Vec<Membership<Value>>) {
    let blinded = set.blind(items);
    let evaluated = set.oprf(&blinded);
    let mut shape: Vec<usize> = blinded.requests().iter().chain(&evaluated).map(Vec::len).collect();
    let intersection = Intersection::new(blinded.verify(&evaluated).unwrap()).unwrap();
    let (exchange, responses) =
        (intersection.exchange(), set.served.answer(intersection.exchange()));
    for (call, response) in exchange.calls().iter().zip(&responses) {
        shape.extend(Served::request(exchange, call).iter().map(|(_, bytes)| bytes.len()));
        shape.extend(response.replies.iter().chain([&response.receipt]).map(Vec::len));
    }
    (shape, set.verify(intersection, responses).unwrap().decrypt().unwrap().items)
}

#[test]
fn a_dishonest_oprf_is_caught_before_any_query_exists() {
    let lab = Lab::new();
    let set = ServedSet::new(&lab, FRUIT, &batch(4));
    let verdict = |lie: &dyn Fn(&[u8], &mut Vec<u8>)| {
        let blinded = set.blind(&["apple", "fig", "plum"]);
        let mut responses = set.oprf(&blinded);
        lie(&blinded.requests()[0], &mut responses[0]);
        blinded.verify(&responses).err()
    };
    let (other_key, refused) = (Key::generate(), |error: OprfError| Some(VerifyError::Oprf(error)));
    let with_other_key = |request: &[u8]| other_key.answer(request, Weights::WholeBatch).unwrap();

    assert_eq!(verdict(&|_, _| {}), None);
    assert_eq!(verdict(&|asked, said| *said = with_other_key(asked)), refused(OprfError::Proof));
    assert_eq!(verdict(&|_, said| said[..32].fill(0)), refused(OprfError::Element));
    let spoil_one = |asked: &[u8], said: &mut Vec<u8>| {
        said[32..64].copy_from_slice(&with_other_key(asked)[32..64])
    };
    assert_eq!(verdict(&spoil_one), refused(OprfError::Proof));
    let weaker =
        |asked: &[u8], said: &mut Vec<u8>| *said = set.key.answer(asked, Weights::Rfc9497).unwrap();
    assert_eq!(verdict(&weaker), refused(OprfError::Proof));
    let drop_one = |asked: &[u8], said: &mut Vec<u8>| {
        *said = set.key.answer(&asked[32..], Weights::WholeBatch).unwrap()
    };
    assert_eq!(verdict(&drop_one), refused(OprfError::ResponseSize));
}

#[test]
fn the_receipt_covers_the_oprf_round_and_every_part_of_a_split_set() {
    let lab = Lab::new();
    let set = ServedSet::new(&lab, FRUIT, &SetOptions { shards: 2, ..batch(2) });
    let items = ["fig", "apple", "kiwi", "lime", "plum"];
    let verdict = |lie: fn(&mut Request)| {
        let intersection = set.intersection(&items);
        let (exchange, mut responses) =
            (intersection.exchange(), set.served.answer(intersection.exchange()));
        let call = &exchange.calls()[1];
        assert_eq!((exchange.calls().len(), call.queries.len()), (2, 3));
        let mut request = Served::request(exchange, call);
        lie(&mut request);
        responses[1] = Served::relay(&set.served.enclaves[1], call.nonce, &request);
        set.verify(intersection, responses).err()
    };
    assert_eq!(verdict(|request| assert_eq!(request[1].0, kind::CONTEXT)), None);
    assert_eq!(verdict(|request| request[1].1[0] ^= 1), Some(VerifyError::Transcript));
    assert_eq!(verdict(|request| drop(request.remove(1))), Some(VerifyError::Transcript));
    assert_eq!(verdict(|request| drop(request.pop())), Some(VerifyError::Transcript));
    assert_eq!(verdict(|request| request.swap(3, 4)), Some(VerifyError::Transcript));
    assert_eq!(verdict(|request| request[4].1.truncate(9)), Some(VerifyError::Transcript));

    let found = |membership| membership == Membership::Found(None);
    let matches = set.answer(set.intersection(&items)).items;
    assert!(matches.into_iter().map(found).eq([false, true, false, false, true]));
}

#[test]
fn apsis_own_layout_has_one_shape_for_hits_misses_repeats_and_failed_insertions() {
    let mut lab = Lab::new();
    lab.policy.trust_node_root = true;
    let members: Vec<String> = (0..60).map(|number| format!("member {number}")).collect();
    let set = ServedSet::new(&lab, &members.join("\n"), &ServedSet::cramped(4));
    let run = |items: &[&str]| traffic(&set, items);

    let (hit, found) = run(&["member 7"; 60]);
    let (miss, absent) = run(&["stranger"; 60]);
    let (crowded, mixed) = run(&members.iter().map(String::as_str).collect::<Vec<_>>());
    assert!(hit == miss && hit == crowded);
    assert_eq!((found, absent), (vec![Membership::Found(None); 60], vec![Membership::Absent; 60]));
    // Four items get four different bins about one time in ten, and here are fifteen such queries.
    assert!(mixed.contains(&Membership::Unresolved) && !mixed.contains(&Membership::Absent));
}

#[test]
fn a_publishers_malformed_label_cannot_make_its_holder_fail() {
    let lab = Lab::new();
    let set = ServedSet::new(&lab, "apple,red\n", &batch(4));
    let output = |item: &str| set.key.evaluate(&Input::item(item.as_bytes()));
    let (outputs, labels) =
        (&[output("apple"), output("target")], Some(&[&b"red"[..], b"\xff"][..]));
    let (buckets, mut manifest) = (set.buckets().0, set.served.manifest.clone());
    let (members, mut bytes) = (Content { outputs, labels }, Vec::new());
    let table = Table::of_whole_set(&members, 1 << 20).unwrap();
    let buckets = table.build(buckets.shape(), &set.key, 2, 2, &mut bytes).unwrap();
    (manifest.version, manifest.records["set"]) = (2, buckets.to_json());
    manifest.shards[0].root = Tree::of_rows(&bytes, manifest.row_bytes as usize).root();
    let set = ServedSet { served: lab.serve_rows(manifest, vec![bytes]), ..set };
    let red = Membership::Found(Some(Value::Text("red".into())));
    assert_eq!(set.answer(set.intersection(&["apple", "target"])).items, [red, Membership::Absent]);
}

#[test]
fn unsafe_parameters_in_a_manifest_are_refused_by_client_and_enclave() {
    let for_buckets = vec![
        ("/format", json!(3), "does not know their format"),
        ("/plain_modulus", json!(786_433), "plaintext modulus is out of range"),
        ("/positions", json!(30), "noise budget"),
        ("/positions", json!(u64::MAX), "a query would take"),
        ("/positions", json!(2), "does not agree with its rows"),
        ("/bin_slots", json!(0), "out of range"),
        ("/path_levels", json!(64), "out of range"),
        ("/row_bytes", json!(u64::MAX), "a bucket would take"),
    ];
    let for_tags = vec![
        ("/settings/degree", json!(1024), "not secure"),
        ("/settings/primes", json!([12_289 + (1u64 << 40)]), "not a prime"),
        ("/settings/primes", json!([1_073_479_681]), "noise budget"),
        ("/settings/tag_slots", json!(1), "false positive"),
        ("/settings/source_powers", json!([1_000_000]), "powers"),
        ("/settings/bundles", json!(u64::MAX), "out of range"),
        ("/settings/bins", json!(50), "does not agree with its rows"),
        ("/oprf_key", json!("00".repeat(32)), "identity"),
    ];
    for (options, changes) in [(batch(4), for_buckets), (ServedSet::cramped(4), for_tags)] {
        let lab = Lab::new();
        let set = ServedSet::new(&lab, FRUIT, &options);
        for (version, (field, value, cause)) in (2..).zip(changes) {
            let mut manifest = Manifest { version, ..set.served.manifest.clone() };
            // The largest modulus leaves the least room for noise.
            manifest
                .parameters
                .get_mut("plain_modulus")
                .into_iter()
                .for_each(|it| *it = json!(65_537));
            *manifest.parameters.pointer_mut(field).unwrap() = value;
            lab.list(&manifest);
            let by_client = lab.dataset("set").unwrap_err().to_string();
            let by_enclave =
                lab.launch(&manifest, 0, &set.served.rows[0]).err().unwrap().to_string();
            assert!(
                by_client.contains(cause) && by_enclave.contains(cause),
                "{by_client}; {by_enclave}"
            );
        }
    }
}

#[test]
fn buckets_that_do_not_fit_their_rows_or_their_engine_are_refused() {
    let lab = Lab::new();
    let set = ServedSet::new(&lab, FRUIT, &batch(4));
    let changes = [
        ("/format", json!(3), "does not know their format"),
        ("/oprf_key", json!("00".repeat(32)), "identity"),
        ("/shape/buckets", json!(0), "out of range"),
        ("/shape/buckets", json!(1000), "does not agree with its rows"),
        ("/shape/label_bytes", json!(1), "does not agree with its rows"),
        ("/shape/capacity", json!(1 << 23), "false positive with probability 2^-39.0"),
    ];
    let refusal = |manifest: Manifest| {
        lab.list(&manifest);
        lab.dataset("set").unwrap_err().to_string()
    };
    for (version, (field, value, cause)) in (2..).zip(changes) {
        let mut manifest = Manifest { version, ..set.served.manifest.clone() };
        *manifest.records["set"].pointer_mut(field).unwrap() = value;
        let said = refusal(manifest);
        assert!(said.contains(cause), "{said}");
    }
    let records = set.served.manifest.records.clone();
    let said = refusal(Manifest { records, ..Lab::build(7, 1).manifest(Lab::name("set"), 8) });
    assert!(said.contains("the sealpir engine serves no sets"), "{said}");
}
