//! What a client and an enclave check for themselves, whatever a publisher signed.

use quoth_circuit::{Client, Evaluator, Plan, SCHEME};
use quoth_language::RowsError;
use quoth_lattice::ntt_primes;
use quoth_lattice::seal::FormatError;
use quoth_merkle_commit::Manifest;
use quoth_scheme::Plan as _;
use serde_json::{Value, json};

use crate::{build, squarings};

pub fn manifest(plan: &Plan) -> Manifest {
    Manifest {
        format: Manifest::FORMAT,
        name: "circuit".parse().unwrap(),
        version: 1,
        published_at: 0,
        overlap_seconds: 0,
        scheme: SCHEME.parse().unwrap(),
        parameters: plan.to_parameters(),
        records: json!({}),
        source_sha256: None,
        partitions: None,
        row_bytes: plan.circuit().row_bytes() as u32,
        shards: vec![plan.shard()],
    }
}

#[test]
fn insecure_noisy_or_misleading_parameters_are_refused() {
    let good = manifest(&build(&squarings(2)).plan);
    assert_eq!(Plan::from_manifest(&good).unwrap().to_parameters(), good.parameters);
    let refusal = |field: &str, value: Value| {
        let mut bad = good.clone();
        bad.parameters[field] = value;
        Plan::from_manifest(&bad).unwrap_err().to_string()
    };
    let primes = |count| json!(ntt_primes(8192, 45).take(count).collect::<Vec<_>>());
    let text = |more: &str| {
        json!(
            [
                serde_json::from_value(good.parameters["circuit"].clone()).unwrap(),
                vec![more.to_owned()]
            ]
            .concat()
        )
    };
    for (refusal, cause) in [
        (refusal("primes", primes(5)), "not secure"),
        (refusal("degree", json!(4096)), "not secure"),
        (refusal("primes", primes(3)), "too deep"),
        (refusal("primes", primes(1)), "no prime for key switching"),
        (refusal("primes", json!([0, 1])), "not a prime"),
        (refusal("degree", json!(0)), "does not suit"),
        (refusal("format", json!(4)), "does not know their format"),
        (refusal("format", json!(2)), "does not have the format that it names"),
        (refusal("format", json!(3)), "does not have the format that it names"),
        (refusal("flooding", json!(true)), "unknown field"),
        (refusal("circuit", text("# output x0")), "standard way"),
        (refusal("circuit", text("y = add y y")), "cyclic"),
    ] {
        assert!(refusal.contains(cause), "{refusal}");
    }
    for bad in [
        Manifest { row_bytes: 16, ..good.clone() },
        Manifest { shards: good.shards.repeat(2), ..good },
    ] {
        assert!(Plan::from_manifest(&bad).unwrap_err().to_string().contains("does not agree"));
    }
}

#[test]
fn a_name_may_be_a_word_of_the_language() {
    for text in [
        "input x; plain float = 1.5; y = x * float; output y",
        "input float from 0 to 1; input to = from, decimals from 0 to 9; y = to * float; output y",
        "input input; output = input + 1; for = output * 2; end = -for; output end",
    ] {
        let stored = manifest(&build(text).plan);
        assert_eq!(Plan::from_manifest(&stored).unwrap().to_parameters(), stored.parameters);
    }
}

#[test]
fn a_manifest_holds_none_of_the_servers_numbers_and_commits_to_all() {
    let [one, other] = [12345, 12346]
        .map(|w| build(&format!("input x; plain w = {w}; y = add_plain x w; output y")).plan);
    assert_eq!(one.to_parameters(), other.to_parameters());
    assert_ne!(one.shard().root, other.shard().root);
}

#[test]
fn the_servers_inputs_must_be_what_the_noise_bound_allows_for() {
    let built = build(
        "arithmetic modular; slots 2; input x; plain v[1] = 5; plain c = 7; y = add_plain x v; z = multiply_plain y c; output z",
    );
    let load = |words: &[u64]| {
        let rows: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        Evaluator::new(built.plan.clone(), &rows).err()
    };
    assert_eq!(load(&[65536, 0, 65536, 65536]), None);
    assert_eq!(load(&[65537, 0, 7, 7]), Some(RowsError::OutsidePlaintextSpace("v".into())));
    assert_eq!(
        load(&[5, 0, u64::MAX, u64::MAX]),
        Some(RowsError::OutsidePlaintextSpace("c".into()))
    );
    assert_eq!(load(&[5, 1, 7, 7]), Some(RowsError::Length("v".into())));
    assert_eq!(load(&[5, 0, 7, 8]), Some(RowsError::Length("c".into())));
    assert_eq!(load(&[5, 0]), Some(RowsError::Size));
}

#[test]
fn messages_have_the_planned_sizes_and_no_other() {
    let built = build(
        "slots 2; input x; p = square x; r = relinearise p; y = rotate r 1; output y; output p",
    );
    let (plan, client) = (&built.plan, Client::generate(built.plan.clone()).unwrap());
    let evaluator = Evaluator::new(plan.clone(), &built.rows).unwrap();
    let evaluator = evaluator.stage(0).unwrap();
    let (keys, query) = (client.evaluation_keys().unwrap(), client.query(&[]).unwrap());
    let parsed = evaluator.parse_keys(&keys).unwrap();
    let reply = evaluator.answer(&parsed, vec![evaluator.parse_query(&query).unwrap()]).remove(0);
    assert_eq!(
        [keys.len(), query.len(), reply.len()],
        [plan.keys_bytes(), plan.query_bytes(), plan.reply_bytes()]
    );

    let longer = |bytes: &[u8]| [bytes, &[0]].concat();
    assert_eq!(evaluator.parse_keys(&longer(&keys)).err(), Some(FormatError::TrailingBytes));
    assert_eq!(evaluator.parse_keys(&keys[..keys.len() - 1]).err(), Some(FormatError::Truncated));
    assert_eq!(evaluator.parse_keys(&[]).err(), Some(FormatError::Truncated));
    assert_eq!(evaluator.parse_query(&longer(&query)).err(), Some(FormatError::TrailingBytes));
    assert_eq!(
        client.open(&longer(&reply), 1),
        Err(quoth_scheme::ReplyError::malformed(FormatError::TrailingBytes))
    );
    assert!(client.open(&query, 1).is_err());
}
