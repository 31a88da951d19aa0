//! What a table tells of its set, and to whom.

use quoth_merkle_commit::Digest;
use quoth_sets::oprf::{Key, Output};
use quoth_sets::{Content, Membership, NoRoom, Shape, Size, Table};

fn key() -> Key {
    Key::from_bytes(&[1; 32]).unwrap()
}

/// Hashes stand in for the OPRF's outputs, which has tests of its own.
fn outputs(numbers: std::ops::Range<u32>) -> Vec<Output> {
    numbers.map(|number| Output(Digest::of(&number.to_be_bytes()).0)).collect()
}

fn build(outputs: &[Output], labels: Option<&[&[u8]]>, version: u64) -> Table {
    let content = Content { outputs, labels };
    let shape = Size::new(outputs.len(), content.longest_label()).unwrap().in_buckets(50);
    Table::build(content, shape, &key(), version).unwrap()
}

fn bucket<'a>(table: &'a Table, output: &Output) -> &'a [u8] {
    let number = u64::from_be_bytes(table.buckets.key_of(output)) as usize;
    table.bytes.chunks(table.buckets.shape().bucket_bytes()).nth(number).unwrap()
}

fn find(table: &Table, output: &Output) -> Membership<Vec<u8>> {
    table.buckets.find(output, bucket(table, output))
}

#[test]
fn members_are_found_with_their_labels_and_nothing_else_is() {
    let labels = [&b""[..], b"\0", b"a\x80\0", b"\x80\x80\x80\x80"].repeat(100);
    let (members, strangers) = (outputs(0..400), outputs(400..2000));
    let (labeled, plain) = (build(&members, Some(&labels), 1), build(&members, None, 1));
    for (member, label) in members.iter().zip(labels) {
        assert_eq!(find(&labeled, member), Membership::Found(Some(label.to_vec())));
        assert_eq!(find(&plain, member), Membership::Found(None));
    }
    for table in [labeled, plain] {
        assert!(strangers.iter().all(|stranger| find(&table, stranger) == Membership::Absent));
    }
}

#[test]
fn sets_of_one_padded_size_have_one_shape_and_only_the_key_tells_them_apart() {
    let sizes = [0, 16, 17, 897, 1024, 1025, 1 << 20].map(|n| Size::new(n, None).unwrap().items());
    assert_eq!(sizes, [16, 16, 20, 1024, 1024, 1280, 1 << 20]);
    let [fewer, more] = [897, 1024].map(|size| build(&outputs(0..size), None, 1));
    assert_eq!(fewer.buckets.shape(), more.buckets.shape());
    assert_eq!([&fewer, &more].map(|table| table.buckets.size(&key())), [897, 1024]);
    assert!(fewer.buckets.size(&Key::generate()) > 1 << 20);
}

#[test]
fn no_entry_repeats_and_members_are_not_at_the_front_of_their_buckets() {
    let members = outputs(0..900);
    let (table, next) = (build(&members, None, 1), build(&members, None, 2));
    // Fillers must not come from anything that stays the same when one member leaves.
    let without_one = build(&members[1..], None, 1);
    let mut entries: Vec<_> =
        [&table, &next, &without_one].map(|it| it.bytes.chunks(8)).into_iter().flatten().collect();
    entries.sort_unstable();
    assert!(entries.is_sorted_by(|a, b| a < b));

    let rank = |member| {
        let mut entries = bucket(&table, member).chunks(8);
        entries.position(|entry| table.buckets.find(member, entry) != Membership::Absent).unwrap()
    };
    let mean = members.iter().map(rank).sum::<usize>() as f64 / 900.0;
    let middle = (table.buckets.shape().capacity - 1) as f64 / 2.0;
    assert!((mean - middle).abs() < 1.5, "{mean} against {middle}");
}

#[test]
fn an_auditor_needs_no_key_and_no_order_to_build_the_same_table() {
    let (mut members, mut labels) = (outputs(0..300), [&b"a"[..], b"bc", b""].repeat(100));
    let published = build(&members, Some(&labels), 7);
    members.reverse();
    labels.reverse();
    let rebuild = |outputs, labels| {
        Table::rebuild(Content { outputs, labels: Some(labels) }, &published.buckets)
    };
    let rebuilt = rebuild(&members, &labels).unwrap();
    assert!(rebuilt.buckets == published.buckets && rebuilt.bytes == published.bytes);

    // Another label gives another salt, so no keystream is used twice.
    let changed = [&[&b"x"[..]], &labels[1..]].concat();
    assert_ne!(rebuild(&members, &changed).unwrap().buckets, published.buckets);
    let too_long = [&[&b"xyz"[..]], &labels[1..]].concat();
    assert_eq!(rebuild(&members, &too_long).err(), Some(NoRoom));
}

#[test]
fn items_that_no_salt_can_fit_are_refused() {
    let (content, shape) = (Content { outputs: &outputs(0..200), labels: None }, |buckets| Shape {
        buckets,
        capacity: 1,
        label_bytes: 0,
    });
    assert!([199, 200].into_iter().all(|it| Table::build(content, shape(it), &key(), 1).is_err()));
}
