//! Root on a `host` node, who also holds the OPRF key, against a client with the default policy.

use quoth_client_core::{Level, Membership, Value};
use quoth_publish::SetOptions;
use quoth_scheme::ReplyError;

use crate::support::{Lab, Lie, ServedSet};

const ITEMS: &str = "apple\npear\nplum\n";
const PAIRS: &str = "apple,red\npear,green\nplum,blue\n";

/// The lie is told with the genuine paths, and with those of a tree that agrees with it.
fn assert_refused(file: &str, item: &str, lie: Lie, truth: Membership<Value>) {
    for options in [SetOptions { shards: 2, ..ServedSet::apsi(4) }, ServedSet::stateless()] {
        let lab = Lab::new();
        let set = ServedSet::new(&lab, file, &options);
        let honest = set.answer(set.intersection(&[item]));
        assert_eq!(
            (honest.items, honest.proof.level, honest.proof.proven),
            (vec![truth.clone()], Level::Host, true)
        );

        let altered = set.alter(item, lie);
        for committed in [&set.served.rows[altered.shard], &altered.rows] {
            let intersection = set.intersection(&[item]);
            let responses = set.answer_as_root(intersection.exchange(), &altered, committed);
            let verified = set.verify(intersection, responses).expect("root's receipt holds");
            assert_eq!(verified.decrypt().err(), Some(ReplyError::Path.into()), "{options:?}");
        }
    }
}

#[test]
fn root_cannot_have_a_stranger_found() {
    assert_refused(ITEMS, "fig", Lie::Found, Membership::Absent);
}

#[test]
fn root_cannot_have_a_member_absent() {
    assert_refused(ITEMS, "pear", Lie::Absent, Membership::Found(None));
}

#[test]
fn root_cannot_change_a_label() {
    assert_refused(PAIRS, "pear", Lie::Label, Some(Value::Text("green".into())).into());
}

#[test]
fn a_reply_of_zeros_or_a_spoilt_bucket_that_no_item_needs_fails_in_the_same_way() {
    let lab = Lab::new();
    let set = ServedSet::new(&lab, ITEMS, &SetOptions { shards: 2, ..ServedSet::apsi(4) });
    let intersection = set.intersection(&["fig"]);
    let exchange = intersection.exchange();
    let zeros = || vec![vec![0; exchange.dataset().reply_bytes()]];
    let responses =
        exchange.calls().iter().map(|call| lab.forge(exchange, call, zeros(), vec![])).collect();
    assert_eq!(
        set.verify(intersection, responses).unwrap().decrypt().err(),
        Some(ReplyError::Path.into())
    );

    // So small a shard comes back whole, and the item needs only one of the two.
    let mut altered = set.alter("pear", Lie::Absent);
    altered.shard ^= 1;
    altered.rows = set.served.rows[altered.shard].clone();
    altered.rows[0] ^= 1;
    let intersection = set.intersection(&["pear"]);
    let responses =
        set.answer_as_root(intersection.exchange(), &altered, &set.served.rows[altered.shard]);
    assert_eq!(
        set.verify(intersection, responses).unwrap().decrypt().err(),
        Some(ReplyError::Path.into())
    );
}

#[test]
fn traffic_has_one_shape_for_hits_misses_repeats_and_items_that_share_a_bucket() {
    let members: Vec<String> = (0..40_000).map(|number| format!("member {number}")).collect();
    for options in [ServedSet::apsi(3), ServedSet::stateless()] {
        let lab = Lab::new();
        let set = ServedSet::new(&lab, &members.join("\n"), &options);
        let buckets = set.buckets().0;
        let bucket = |item: &str| {
            buckets.key_of(&set.key.evaluate(&quoth_sets::oprf::Input::item(item.as_bytes())))
        };
        let members = members.iter().map(String::as_str);
        let mut by_bucket: Vec<_> =
            members.clone().take(10_000).map(|it| (bucket(it), it)).collect();
        by_bucket.sort_unstable();
        let pair = by_bucket.windows(2).find(|pair| pair[0].0 == pair[1].0).unwrap();
        let together = vec![pair[0].1, pair[1].1, "member 1", "member 2"];
        let (hit, miss) = (Membership::Found(None), Membership::Absent);
        let cases = [
            (members.take(4).collect(), &hit),
            (vec!["a", "b", "c", "d"], &miss),
            (vec!["member 7"; 4], &hit),
            (vec!["stranger"; 4], &miss),
            (together, &hit),
        ];
        assert!(buckets.shape().buckets > 4);
        let shapes = cases.map(|(items, expected)| {
            let (shape, found) = super::sets::traffic(&set, &items);
            assert_eq!(found, vec![expected.clone(); 4], "{items:?}");
            shape
        });
        assert!(shapes.iter().all(|shape| *shape == shapes[0]), "{shapes:?}");
    }
}
