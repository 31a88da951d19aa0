//! What is still promised when the TPM signs whatever root asks, and what a server can see.

use std::sync::Arc;

use quoth_client_core::{Exchange, Keys, Lookup, RequestError, Value, VerifyError};
use quoth_merkle_commit::tree::Tree;
use quoth_records::{Normalization, Schema, ValueFormat};
use quoth_scheme::ReplyError;
use quoth_scheme::lookup::{LookupEngine, Options};
use quoth_sealpir::Database;

use crate::support::{Built, Lab, Table};

#[test]
fn a_row_forged_by_root_fails_its_path_in_any_shard_and_the_key_is_destroyed() {
    let lab = Lab::new();
    let served = lab.serve("data", 1, Lab::build(7, 2));
    let dataset = lab.dataset("data").unwrap();
    let Table { plan, shards } = Lab::build(66, 2).table;

    // Record 0 lies in shard 0. A forgery in the other must fail the same way.
    for shard in 0..2 {
        let tree = Tree::of_rows(&shards[shard], plan.table().row_bytes());
        let forged = Database::new(plan.clone(), &shards[shard], &tree).unwrap();
        let keys = Arc::new(Keys::generate(&dataset).unwrap());
        let [lookup, bystander] =
            [(); 2].map(|()| Lookup::new(dataset.clone(), keys.clone(), &["0"]).unwrap());

        let (exchange, mut responses) = (lookup.exchange(), served.answer(lookup.exchange()));
        let call = &exchange.calls()[shard];
        let reply = forged.answer(
            &forged.parse_keys(exchange.keys().bytes()).unwrap(),
            forged.parse_query(&call.queries[0]).unwrap(),
        );
        responses[shard] = lab.forge(exchange, call, vec![reply], vec![]);
        let verified = lab.verify(lookup, responses).expect("root's receipt holds at this level");

        assert_eq!(verified.decrypt().err(), Some(ReplyError::Path.into()));
        assert_eq!(Lookup::new(dataset.clone(), keys, &["0"]).err(), Some(RequestError::Stopped));
        let responses = served.answer(bystander.exchange());
        assert_eq!(
            lab.verify(bystander, responses).unwrap().decrypt().err(),
            Some(VerifyError::KeysDestroyed)
        );
    }
}

#[test]
fn replies_of_the_wrong_shape_from_root_are_refused() {
    let lab = Lab::new();
    lab.serve_data();
    let forging = |replies: Vec<Vec<u8>>| {
        let lookup = lab.lookup("data", &["0"]);
        let response = lab.forge(lookup.exchange(), &lookup.exchange().calls()[0], replies, vec![]);
        lab.verify(lookup, vec![response]).and_then(|verified| verified.decrypt()).err()
    };
    assert_eq!(forging(vec![]), Some(VerifyError::ReplyCount));
    assert!(matches!(
        forging(vec![vec![1; 100]]),
        Some(VerifyError::Reply(ReplyError::Malformed(_)))
    ));
}

#[test]
fn traffic_has_the_same_shape_for_a_hit_a_long_value_and_a_miss() {
    let lab = Lab::new();
    let records: [(&[u8], &[u8]); 2] = [(b"short", b"1"), (b"long", &[b'x'; 30_000])];
    let table = Table::by_keyword(&records, Options { shards: 2, ..Options::default() }).unwrap();
    let values = ValueFormat::Fields(vec!["value".into()]);
    let schema = Schema { normalization: Normalization::Text, values, ..Schema::raw() };
    let served = lab.serve("words", 1, Built { table, schema });
    let shape = |exchange: &Exchange| -> Vec<_> {
        let calls = exchange.calls().iter().zip(served.answer(exchange));
        calls
            .map(|(call, response)| {
                let (queries, replies) =
                    (call.queries.iter().map(|q| q.len()), response.replies.iter().map(Vec::len));
                (
                    call.shard,
                    exchange.keys().bytes().len(),
                    queries.chain(replies).collect::<Vec<_>>(),
                    response.receipt.len(),
                )
            })
            .collect()
    };

    let lookups = ["short", "long", "missing"].map(|key| lab.lookup("words", &[key]));
    let shapes = lookups.each_ref().map(|lookup| shape(lookup.exchange()));
    assert!(shapes[0].len() == 2 && shapes[0] == shapes[1] && shapes[0] == shapes[2]);
    let values = lookups.map(|lookup| {
        let responses = served.answer(lookup.exchange());
        lab.verify(lookup, responses).unwrap().decrypt().unwrap().items.remove(0)
    });
    let field = |text: String| Some(Value::Fields(vec![("value".into(), text)]));
    assert_eq!(values, [field("1".into()), field("x".repeat(30_000)), None].map(Into::into));
}
