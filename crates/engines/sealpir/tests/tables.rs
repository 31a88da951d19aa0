//! Row layouts and plans, without encryption.

mod table;

use std::collections::BTreeMap;

use proptest::prelude::*;
use quoth_merkle_commit::{Manifest, Shard};
use quoth_rows::{Batch, BuildError, MAX_VALUE_BYTES};
use quoth_scheme::lookup::{LookupEngine, Options};
use quoth_scheme::{Plan as _, PlanError};
use quoth_sealpir::Plan;
use serde_json::{Value, json};

use table::Table;

fn get(table: &Table, key: &[u8]) -> Option<Vec<u8>> {
    let rows = table.plan.table();
    rows.read(&rows.locate(key), &table.shards)
}

fn keyword_table(records: &BTreeMap<Vec<u8>, Vec<u8>>, shards: usize) -> Table {
    let borrowed: Vec<(&[u8], &[u8])> = records.iter().map(|(k, v)| (&k[..], &v[..])).collect();
    Table::by_keyword(&borrowed, Options { shards, ..Options::default() }).unwrap()
}

fn manifest(plan: &Plan) -> Manifest {
    Manifest {
        format: Manifest::FORMAT,
        name: "test".parse().unwrap(),
        version: 1,
        published_at: 0,
        overlap_seconds: 0,
        scheme: quoth_sealpir::SCHEME.parse().unwrap(),
        parameters: plan.to_parameters(),
        records: Value::Null,
        source_sha256: None,
        partitions: None,
        row_bytes: plan.table().row_bytes() as u32,
        shards: plan.table().shards(),
    }
}

fn side_too_long(side: usize, limit: usize) -> PlanError {
    PlanError::Unsafe(format!(
        "a matrix side of {side} is above {limit}, the most for which decryption is known to succeed"
    ))
}

fn batches_of(keys: usize) -> Options {
    Options { batch: Some(Batch::new(keys).unwrap()), ..Options::default() }
}

proptest! {
    #[test]
    fn a_keyword_table_is_the_map_it_was_built_from(
        sizes in prop::collection::btree_map(
            prop::collection::vec(any::<u8>(), 0..3),
            (prop_oneof![20 => 0..300usize, 1 => 9000..25_000usize], prop_oneof![Just(0), any::<u8>()]),
            0..400,
        ),
        shards in 1..4usize,
    ) {
        let records = sizes.into_iter().map(|(key, (size, byte))| (key, vec![byte; size])).collect();
        let table = keyword_table(&records, shards);
        for key in records.keys().cloned().chain((0..=255).map(|byte| vec![byte])) {
            prop_assert_eq!(get(&table, &key), records.get(&key).cloned());
        }
        prop_assert_eq!(Plan::from_manifest(&manifest(&table.plan)), Ok(table.plan));
    }
}

#[test]
fn the_order_of_records_does_not_change_the_commitment() {
    let keys: Vec<[u8; 4]> = (0..5000u32).map(u32::to_be_bytes).collect();
    let mut records: Vec<(&[u8], &[u8])> = keys.iter().map(|key| (&key[..], &key[..])).collect();
    let before = Table::by_keyword(&records, Options::default()).unwrap().plan;
    records.reverse();
    assert_eq!(Table::by_keyword(&records, Options::default()).unwrap().plan, before);
}

#[test]
fn the_number_of_threads_does_not_change_the_commitment() {
    // Values of mixed lengths give many shapes a chance of being the cheapest.
    let record = |i: usize| (i.to_be_bytes().to_vec(), vec![7; i * i % 6000]);
    let records = (0..3000).map(record).collect();
    let [alone, a_few, many] = [1, 3, 40].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| keyword_table(&records, 1).plan)
    });
    assert!(alone == a_few && alone == many);
}

#[test]
fn a_large_keyword_table_is_at_least_four_fifths_values() {
    let records = (0..500_000u32).map(|i| (i.to_be_bytes().to_vec(), vec![7; 128])).collect();
    let table = keyword_table(&records, 1);
    assert!(500_000.0 * 128.0 / table.shards[0].len() as f64 >= 0.8);
    assert_eq!(table.plan.table().span(), 2);
}

#[test]
fn records_that_cannot_be_packed_are_refused_with_the_cause() {
    let (default, one_side) =
        (Options::default(), Options { shards: 1, dimensions: Some(1), ..Options::default() });
    let long = vec![0; MAX_VALUE_BYTES + 1];
    let refused = |cause: &str| BuildError::Refused(cause.into());
    let cases = [
        (
            Table::by_index(&[0; 10], 3, default),
            BuildError::PartialRecord { bytes: 10, record_bytes: 3 },
        ),
        (
            Table::by_index(&[], 0, default),
            BuildError::RecordSize { size: 0, limit: MAX_VALUE_BYTES },
        ),
        (Table::by_index(&[0], 1, Options { shards: 0, ..default }), BuildError::Shards),
        (
            Table::by_index(&[0], 1, Options { dimensions: Some(3), ..default }),
            refused("the number of dimensions must be 1 or 2"),
        ),
        (
            Table::by_index(&vec![0; 512 * 9000], 9000, one_side),
            refused(&format!("{}; use two dimensions, or more shards", side_too_long(513, 512))),
        ),
        (
            Table::microsoft(&[], 10_241, default),
            BuildError::RecordSize { size: 10_241, limit: 10_240 },
        ),
        (
            Table::microsoft(&[0], 1, Options { shards: 2, ..default }),
            refused("Microsoft's layout has a single shard, and records of one size"),
        ),
        (Table::by_keyword(&[(b"a", b"1"), (b"a", b"2")], default), BuildError::RepeatedKey),
        (
            Table::by_keyword(&[(b"a", &long)], default),
            BuildError::RecordSize { size: long.len(), limit: MAX_VALUE_BYTES },
        ),
    ];
    for (outcome, expected) in cases {
        assert_eq!(outcome.err(), Some(expected));
    }
}

#[test]
fn a_manifest_that_is_unsafe_or_disagrees_with_itself_is_refused() {
    let good = manifest(
        &Table::by_index(
            &vec![0; 130 * 9000],
            9000,
            Options { shards: 1, dimensions: Some(1), ..Options::default() },
        )
        .unwrap()
        .plan,
    );
    let refusal = |change: &dyn Fn(&mut Manifest)| {
        let mut manifest = good.clone();
        change(&mut manifest);
        Plan::from_manifest(&manifest).unwrap_err()
    };
    let with =
        |field: &str, value: Value| refusal(&|manifest| manifest.parameters[field] = value.clone());
    let index = |records: u64, record_bytes: u64| json!({"index": {"records": records, "record_bytes": record_bytes}});

    assert_eq!(refusal(&|m| m.scheme = "apsi".parse().unwrap()), PlanError::OtherScheme("sealpir"));
    assert_eq!(refusal(&|m| m.row_bytes = 10_240), PlanError::OutsidePlaintextSpace);
    assert_eq!(
        refusal(&|m| m.shards.push(Shard { rows: 1, ..m.shards[0] })),
        PlanError::Inconsistent("list of shards")
    );
    assert!(matches!(with("degree", json!(2048)), PlanError::Unsafe(_)));
    assert!(matches!(with("plain_modulus", json!(65_537)), PlanError::Unsafe(_)));
    assert!(matches!(with("primes", json!([3, 5, 7])), PlanError::Unsafe(_)));
    assert_eq!(with("digits", json!("unsigned")), side_too_long(131, 120));
    assert_eq!(with("sides", json!([4096])), PlanError::Inconsistent("matrix"));
    assert_eq!(with("sides", json!([])), PlanError::Inconsistent("number of dimensions"));
    assert_eq!(with("span", json!(0)), PlanError::Inconsistent("span"));
    for layout in
        [index(131, 9000), index(130, 0), index(u64::MAX, 9000), index(u64::MAX, u64::MAX)]
    {
        assert_eq!(with("layout", layout), PlanError::Inconsistent("layout"));
    }
    assert!(matches!(with("surprise", json!(1)), PlanError::Malformed(_)));
}

fn numbered(indices: impl IntoIterator<Item = u64>) -> Vec<Vec<u8>> {
    indices.into_iter().map(|index| index.to_be_bytes().into()).collect()
}

#[test]
fn every_copy_of_a_table_for_batches_holds_every_record() {
    for (keys, count, size, shards) in [(2, 1, 1, 1), (64, 9000, 127, 3), (256, 700, 21_000, 1)] {
        let data: Vec<u8> = (0..count * size).map(|i| (i % 251) as u8).collect();
        let options = Options { shards, ..batches_of(keys) };
        let keys = numbered(0..count as u64);
        let records: Vec<(&[u8], &[u8])> =
            keys.iter().map(|key| &key[..]).zip(data.chunks(size)).collect();
        for table in [Table::by_index(&data, size, options), Table::by_keyword(&records, options)] {
            let Table { plan, shards } = table.unwrap();
            for (key, value) in &records {
                let found = plan
                    .table()
                    .locate_all(key)
                    .into_iter()
                    .map(|at| plan.table().read(&at, &shards).unwrap());
                assert!(found.eq([*value; 3]));
            }
            assert_eq!(Plan::from_manifest(&manifest(&plan)), Ok(plan));
        }
    }
}

#[test]
fn a_schedule_has_one_shape_for_any_keys_even_those_without_room() {
    let plan = Table::by_keyword(&[], batches_of(64)).unwrap().plan;
    let buckets = |keys: &[Vec<u8>]| -> Vec<_> {
        plan.cheapest_schedule(keys).queries.iter().map(|query| query.bucket).collect()
    };
    let every_bucket: Vec<_> = (0..96).map(Some).collect();

    // Each tile here is two homes, eight apart, so these four differ and have the same three tiles.
    assert_eq!(plan.sides(), [8, 8]);
    let places =
        |key: &Vec<u8>| plan.table().locate_all(key).iter().map(|at| at.home).collect::<Vec<_>>();
    let in_first_tiles =
        |key: &Vec<u8>| places(key).iter().all(|home| (home % (plan.table().rows() / 3)) & !8 == 0);
    let mut crowded = BTreeMap::new();
    for key in (0u64..).map(|index| index.to_be_bytes().to_vec()).filter(in_first_tiles) {
        crowded.insert(places(&key), key);
        if crowded.len() == 4 {
            break;
        }
    }
    let crowded: Vec<_> = crowded.into_values().chain(numbered(0..60)).collect();
    let left_out = |keys: &[Vec<u8>]| {
        plan.cheapest_schedule(keys).keys.iter().filter(|it| it.is_none()).count()
    };
    for (keys, without_room) in [(numbered(0..64), 0), (numbered([7; 64]), 0), (crowded, 1)] {
        assert_eq!((buckets(&keys), left_out(&keys)), (every_bucket.clone(), without_room));
    }
    assert_eq!(buckets(&numbered(0..3)), [None; 3]);
    assert_eq!(buckets(&numbered(0..129)), every_bucket.repeat(3));
}

#[test]
fn a_manifest_whose_batch_does_not_fit_is_refused() {
    let table = Table::by_index(&[0; 1000], 10, batches_of(64));
    let good = manifest(&table.unwrap().plan);
    for (pointer, value) in [
        ("/batch/format", json!(2)),
        ("/batch/keys", json!(0)),
        ("/batch/keys", json!(200)),
        ("/batch/keys", json!(u64::MAX)),
        ("/batch", Value::Null),
        ("/sides", json!([64])),
        ("/sides", json!([4, 16])),
        ("/sides", json!([u64::MAX, 8])),
        ("/layout/index/records", json!(1 << 20)),
    ] {
        let mut bad = good.clone();
        *bad.parameters.pointer_mut(pointer).unwrap() = value;
        assert!(matches!(Plan::from_manifest(&bad), Err(PlanError::Inconsistent(_))), "{pointer}");
    }
    assert_eq!([1, 257].map(Batch::new), [Err(BuildError::Batch), Err(BuildError::Batch)]);
}
