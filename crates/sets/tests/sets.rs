//! What a table tells of its set, and to whom.

use quoth_merkle_commit::Digest;
use quoth_sets::oprf::{Key, Output};
use quoth_sets::{
    Binding, Buckets, Content, Members, Membership, Partition, Search, Shape, Size, TableError,
    WholeSet,
};

/// Far more than any test has to sort, and so little that every sort goes to disk more than once.
const AMPLE: usize = 32 << 20;
const TINY: usize = 256;

#[derive(PartialEq)]
struct Table {
    buckets: Buckets,
    bytes: Vec<u8>,
}

/// Members that come a few at a time.
struct InBatches<'a>(Content<'a>);

impl Members for InBatches<'_> {
    fn count(&self) -> u64 {
        self.0.count()
    }

    fn longest_label(&self) -> Option<usize> {
        self.0.longest_label()
    }

    fn scan(&self, visit: &mut dyn FnMut(Content) -> std::io::Result<()>) -> std::io::Result<()> {
        self.0.outputs.chunks(77).zip((0..).step_by(77)).try_for_each(|(outputs, first)| {
            visit(Content {
                outputs,
                labels: self.0.labels.map(|it| &it[first..][..outputs.len()]),
            })
        })
    }
}

fn key() -> Key {
    Key::from_bytes(&[1; 32]).unwrap()
}

/// Hashes stand in for the OPRF's outputs, which has tests of its own.
fn outputs(numbers: std::ops::Range<u32>) -> Vec<Output> {
    numbers.map(|number| Output(Digest::of(&number.to_be_bytes()).0)).collect()
}

fn build(outputs: &[Output], labels: Option<&[&[u8]]>, version: u64) -> Table {
    build_within(&Content { outputs, labels }, version, AMPLE)
}

fn build_within(members: &dyn Members, version: u64, sort_bytes: usize) -> Table {
    let shape =
        Size::new(members.count() as usize, members.longest_label()).unwrap().in_buckets(50);
    let table = quoth_sets::Table::of_whole_set(members, sort_bytes).unwrap();
    written(|to| table.build(shape, &key(), version, members.count(), to)).unwrap()
}

fn written(
    write: impl FnOnce(&mut Vec<u8>) -> Result<Buckets, TableError>,
) -> Result<Table, TableError> {
    let mut bytes = Vec::new();
    Ok(Table { buckets: write(&mut bytes)?, bytes })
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
        let members = Content { outputs, labels: Some(labels) };
        let table = quoth_sets::Table::of_whole_set(&members, AMPLE).unwrap();
        written(|to| table.rebuild(&published.buckets, to))
    };
    let rebuilt = rebuild(&members, &labels).unwrap();
    assert!(rebuilt.buckets == published.buckets && rebuilt.bytes == published.bytes);

    // Another label gives another salt, so no keystream is used twice.
    let changed = [&[&b"x"[..]], &labels[1..]].concat();
    assert_ne!(rebuild(&members, &changed).unwrap().buckets, published.buckets);
    let too_long = [&[&b"xyz"[..]], &labels[1..]].concat();
    assert!(matches!(rebuild(&members, &too_long), Err(TableError::NoRoom(_))));
}

#[test]
fn items_that_no_salt_can_fit_are_refused() {
    let members = Content { outputs: &outputs(0..200), labels: None };
    let table = quoth_sets::Table::of_whole_set(&members, AMPLE).unwrap();
    for buckets in [199, 200] {
        let shape = Shape { buckets, capacity: 1, label_bytes: 0 };
        let built = written(|to| table.build(shape, &key(), 1, 200, to));
        assert!(matches!(built, Err(TableError::NoRoom(_))));
    }
}

/// Stored sets are audited by building them again, so these hashes must never change.
#[test]
fn a_table_is_the_one_that_earlier_releases_built_whether_or_not_its_sorts_go_to_disk() {
    let outputs = &outputs(0..5000);
    let labels = [&b""[..], b"a", b"a longer label", b"\x80\0"].repeat(1250);
    for (labels, version, expected) in [
        (None, 1, "14a788318bcf3eb3ac712a333922bda304f47ed7574c31e1ec49b41da0bc7968"),
        (None, 2, "67726c38d491f2dabb6936ea9c35b4b17d3a508c92ec4a12a7feb19672621bc3"),
        (None, 3, "d2b75ae03e7e5cc56284d9f3085ba4765283a27545f8df2e0dbc5a416684d7fb"),
        (Some(&labels[..]), 1, "325833bf3397bb8027ebcfa09e87ae1d77e8859686d2c6cd157cca7ef8a6c60b"),
        (Some(&labels[..]), 2, "c4589cbe7f2e6d19196f6937db7821f52de86d6975bf56f7b928b8298caa8259"),
        (Some(&labels[..]), 3, "38dd05350c8fed52c4cab24bee9801826e2108a8ece55443262db67ae5a447fb"),
    ] {
        let table = build(outputs, labels, version);
        let hash = Digest::of_parts([table.buckets.to_json().to_string().as_bytes(), &table.bytes]);
        assert_eq!(hash.to_string(), expected);
        assert!(table == build_within(&InBatches(Content { outputs, labels }), version, TINY));
    }
}

#[test]
fn a_table_that_is_written_in_many_steps_keeps_each_label_with_its_item() {
    let (members, texts): (_, Vec<_>) =
        (outputs(0..300), (0..300).map(|it| vec![it as u8; 100 * it]).collect());
    let labels: Vec<&[u8]> = texts.iter().map(Vec::as_slice).collect();
    let table = build(&members, Some(&labels), 1);
    assert!(table.bytes.len() > 8 << 20);
    for (member, label) in members.iter().zip(texts) {
        assert!(find(&table, member) == Membership::Found(Some(label)));
    }
    let mut tags: Vec<_> = table.bytes.chunks(29_909).map(|entry| &entry[..8]).collect();
    tags.sort_unstable();
    assert!(tags.is_sorted_by(|a, b| a < b));
}

#[test]
fn a_search_finds_what_a_client_would_in_the_order_in_which_it_was_asked() {
    let labels = [&b""[..], b"\0", b"three"].repeat(300);
    let members: Vec<_> = outputs(0..1800).into_iter().step_by(2).collect();
    let asked = outputs(0..2000);
    for (labels, sort_bytes) in [(None, TINY), (Some(&labels[..]), TINY), (Some(&labels), AMPLE)] {
        let table = build(&members, labels, 1);
        let mut search = Search::new(&table.buckets, sort_bytes);
        asked.chunks(300).for_each(|outputs| search.add(outputs).unwrap());
        let buckets: Vec<_> = table.bytes.chunks(table.buckets.shape().bucket_bytes()).collect();
        let mut findings = search.run(|number| Ok(buckets[number as usize].to_vec())).unwrap();
        let found = asked.chunks(170).flat_map(|outputs| findings.labels(outputs).unwrap());
        let expected = (0..2000).map(|index| {
            let label = || labels.map_or(Vec::new(), |labels| labels[index / 2].to_vec());
            (index % 2 == 0 && index < 1800).then(label)
        });
        assert!(found.eq(expected));
    }
}

#[test]
fn a_partitions_room_follows_from_the_padded_size_and_is_little_above_its_share() {
    let room = |items, partitions| Size::new(items, None).unwrap().of_partition(partitions).items();
    assert_eq!(room(917_505, 256), room(1 << 20, 256));
    // The mean is 4,096, and the standard deviation 64.
    assert!((4096 + 7 * 64..4096 + 9 * 64).contains(&room(1 << 20, 256)));
    assert_eq!([room(0, 2), room(3, 65_536), room(20, 2)], [16, 16, 20]);
}

#[test]
fn an_empty_partitions_salt_takes_the_whole_set_and_no_two_share_a_salt_or_a_pad() {
    let whole_set = |label: &[u8]| {
        let mut whole_set = WholeSet::default();
        whole_set.add(Digest::of(b"elsewhere"), label);
        key().evaluate(&whole_set.input())
    };
    let (members, shape) =
        (&Content { outputs: &[], labels: None }, Size::new(1, None).unwrap().in_buckets(4));
    let binding = |label, number, count| {
        Binding::of_partition(&whole_set(label), Partition { number, count })
    };
    let bindings =
        [binding(b"a", 0, 4), binding(b"a", 1, 4), binding(b"a", 0, 8), binding(b"b", 0, 4)];
    let tables = bindings.map(|binding| {
        let table = quoth_sets::Table { members, binding, sort_bytes: AMPLE };
        written(|to| table.build(shape, &key(), 1, 1, to)).unwrap()
    });
    let alone = Binding::of_members(members, AMPLE).unwrap();
    for (index, table) in tables.iter().enumerate() {
        assert_eq!(table.buckets.size(&key()), 1);
        assert!(!alone.gave(&table.buckets));
        for (other, binding) in bindings.iter().enumerate() {
            assert_eq!(binding.gave(&table.buckets), other == index);
            let masked = |table: &Table| table.buckets.to_json()["masked_size"].clone();
            assert_eq!(masked(table) == masked(&tables[other]), other == index);
            assert_eq!(table.bytes[..8] == tables[other].bytes[..8], other == index);
        }
    }
}
