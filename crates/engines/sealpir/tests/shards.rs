//! Rows that a dishonest publisher could commit to: what an enclave refuses, and what a client makes of them.

mod table;

use proptest::prelude::*;
use quoth_merkle_commit::Manifest;
use quoth_rows::{Batch, Location, MAX_VALUE_BYTES, RowFault, ShardError};
use quoth_scheme::Plan as _;
use quoth_scheme::lookup::{LookupEngine, Options};
use serde_json::{Value, json};

use table::Table;

/// A record's length and its tag.
const HEADER: usize = 19;

fn check_as(values: Value, table: &Table) -> Result<(), ShardError> {
    let manifest = Manifest {
        format: Manifest::FORMAT,
        name: "test".parse().unwrap(),
        version: 1,
        published_at: 0,
        overlap_seconds: 0,
        scheme: quoth_sealpir::SCHEME.parse().unwrap(),
        parameters: table.plan.to_parameters(),
        records: json!({ "values": values, "duplicates": "error" }),
        source_sha256: None,
        partitions: None,
        row_bytes: table.plan.table().row_bytes() as u32,
        shards: Vec::new(),
    };
    table.shards.iter().try_for_each(|rows| table.plan.table().check_shard(&manifest, rows))
}

fn check(table: &Table) -> Result<(), ShardError> {
    check_as(json!("raw"), table)
}

fn fault(table: &Table) -> RowFault {
    match check(table) {
        Err(ShardError::Row { fault, .. }) => fault,
        other => panic!("{other:?}"),
    }
}

fn batch(format: u32) -> Option<Batch> {
    serde_json::from_value(json!({ "format": format, "keys": 2 })).unwrap()
}

fn key(number: usize) -> [u8; 8] {
    (number as u64).to_be_bytes()
}

/// The value of `key(i)` is `values[i]`.
fn table(batch: Option<Batch>, values: &[Vec<u8>], shards: usize) -> Table {
    let keys: Vec<_> = (0..values.len()).map(key).collect();
    let records: Vec<_> = keys.iter().zip(values).map(|(k, v)| (&k[..], &v[..])).collect();
    Table::by_keyword(&records, Options { shards, batch, ..Options::default() }).unwrap()
}

fn words(count: usize) -> Vec<Vec<u8>> {
    (0..count).map(|number| format!("word {number:03}").into()).collect()
}

fn get(table: &Table, at: &Location) -> Option<Vec<u8>> {
    table.plan.table().read(at, &table.shards)
}

/// Where the last copy of a value starts.
fn find(rows: &[u8], value: &[u8]) -> usize {
    rows.windows(value.len()).rposition(|bytes| bytes == value).unwrap()
}

fn any_values() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let size = prop_oneof![20 => 0..300usize, 1 => 9000..25_000usize];
    let value = (size, prop_oneof![Just(0), Just(0x80), any::<u8>()]);
    prop::collection::vec(value.prop_map(|(size, byte)| vec![byte; size]), 1..120)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn every_honest_table_passes(
        values in any_values(),
        batch in prop::sample::select(vec![None, batch(1), batch(2)]),
        shards in 1..4usize,
        record_bytes in prop_oneof![1..300usize, 9000..25_000usize],
    ) {
        prop_assert_eq!(check(&table(batch, &values, shards)), Ok(()));
        let mut data = values.concat();
        data.truncate(data.len() - data.len() % record_bytes);
        let options = Options { shards, batch, ..Options::default() };
        prop_assert_eq!(check(&Table::by_index(&data, record_bytes, options).unwrap()), Ok(()));
    }

    #[test]
    fn any_rows_give_every_key_an_answer_and_those_that_pass_give_it_one_answer(
        values in any_values(),
        shards in 1..3usize,
        damage in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index, u8)>(), 40),
    ) {
        let mut table = table(batch(2), &values, shards);
        let (rows, row_bytes) = (&table.shards[0], table.plan.table().row_bytes());
        // Damage anywhere else would mostly meet padding or the middle of a value.
        let is_edge = |&at: &usize| at % row_bytes < 2 || rows[at] != rows[at - 1];
        let edges: Vec<usize> = (0..rows.len()).filter(is_edge).collect();
        for (edge, number, byte) in damage {
            let at = *edge.get(&edges);
            let honest = std::mem::replace(&mut table.shards[0][at], byte);
            let passes = check(&table).is_ok();
            for (number, value) in values.iter().enumerate().skip(number.index(values.len())) {
                for place in table.plan.table().locate_all(&key(number)) {
                    let answer = get(&table, &place);
                    prop_assert!(!passes || answer.as_ref() == Some(value));
                }
            }
            table.shards[0][at] = honest;
        }
    }

    #[test]
    fn garbage_of_any_length_holds_no_record(
        bytes in prop::collection::vec(prop_oneof![Just(0), Just(0x80), any::<u8>()], 1..64),
        length in 0..40_000usize,
    ) {
        let plan = table(None, &words(1), 1).plan;
        let garbage: Vec<u8> = bytes.into_iter().cycle().take(length).collect();
        prop_assert_eq!(plan.table().extract(&plan.table().locate(&key(0)), &garbage), None);
    }
}

#[test]
fn a_broken_stream_is_refused_and_its_record_is_absent() {
    for (offset, byte) in [(0, 0x7f), (0, 0xff), (0, 0), (1, 0xff)] {
        let mut table = table(None, &words(1), 1);
        let record = find(&table.shards[0], b"word 000") - HEADER;
        table.shards[0][record + offset] = byte;
        assert_eq!(fault(&table), RowFault::StrayBytes);
        assert_eq!(get(&table, &table.plan.table().locate(&key(0))), None);
    }
}

#[test]
fn a_row_that_miscounts_its_continued_bytes_is_refused() {
    let honest = table(None, &[vec![0; 25_000]], 1);
    let row_bytes = honest.plan.table().row_bytes();
    for row in 0..honest.plan.table().rows() {
        let mut table = honest.clone();
        table.shards[0][row * row_bytes + 1] ^= 1;
        assert!(matches!(check(&table), Err(ShardError::Row { .. })), "row {row}");
    }
    let mut table = honest;
    let row = table.plan.table().locate(&key(0)).home + 1;
    table.shards[0][row * row_bytes..][..2].fill(0);
    assert_eq!(check(&table), Err(ShardError::Row { row, fault: RowFault::Continuation }));
}

#[test]
fn a_record_that_straddles_the_span_is_refused_and_is_absent() {
    let mut table = table(batch(1), &words(1), 1);
    let (at, row_bytes) = (table.plan.table().locate(&key(0)), table.plan.table().row_bytes());
    assert_eq!(table.plan.table().span(), 1);
    // The record grows until it ends one byte into the next row.
    let (rows, length) = (&mut table.shards[0][at.home * row_bytes..], row_bytes - 2 - HEADER + 1);
    rows[3..5].copy_from_slice(&(length as u16).to_be_bytes());
    rows[row_bytes + 1] = 1;
    assert_eq!(fault(&table), RowFault::OutsideSpan);
    assert_eq!(get(&table, &at), None);
}

#[test]
fn a_value_that_is_too_long_is_refused() {
    let mut table = table(None, &[vec![0; MAX_VALUE_BYTES]], 1);
    assert_eq!(check(&table), Ok(()));
    let row_bytes = table.plan.table().row_bytes();
    let start = table.plan.table().locate(&key(0)).home * row_bytes;
    table.shards[0][start + 4] = 1;
    assert_eq!(fault(&table), RowFault::ValueTooLong);
}

#[test]
fn a_tag_that_occurs_twice_in_any_lookups_rows_is_refused() {
    let values: Vec<_> =
        words(200).into_iter().map(|word| [word, vec![0; 1500]].concat()).collect();
    let mut table = table(None, &values, 1);
    let mut tags: Vec<_> =
        words(200).iter().map(|word| find(&table.shards[0], word) - 16).collect();
    tags.sort_unstable();
    let (row_bytes, span) = (table.plan.table().row_bytes(), table.plan.table().span());
    tags.retain(|tag| (2..row_bytes - HEADER).contains(&(tag % row_bytes)));
    let mut pairs = 0;
    for &one in &tags {
        let in_reach = |&&other: &&usize| other / row_bytes < one / row_bytes + span;
        let Some(&other) = tags.iter().rfind(in_reach).filter(|&&it| it != one) else { continue };
        let honest = table.shards[0].clone();
        table.shards[0].copy_within(one..one + 16, other);
        assert_eq!(fault(&table), RowFault::RepeatedTag);
        (table.shards[0], pairs) = (honest, pairs + 1);
    }
    assert!(table.plan.table().rows() > 10 * span && pairs > 100, "{pairs} pairs");
}

#[test]
fn values_must_have_the_manifests_format() {
    let mut table = table(None, &words(3), 1);
    assert_eq!(check_as(json!("text"), &table), Ok(()));
    let refusal = |values, table: &Table| check_as(values, table).unwrap_err().to_string();
    assert!(refusal(json!({ "fields": ["a", "b"] }), &table).contains("one field for each"));
    assert_eq!(check_as(json!("cbor"), &table), Err(ShardError::UnknownFormat));
    let word = find(&table.shards[0], b"word 001");
    table.shards[0][word] = 0xc3;
    assert!(refusal(json!("text"), &table).contains("not UTF-8"));

    let fixed = Table::by_index(b"ab\xc3", 1, Options::default()).unwrap();
    assert_eq!(check_as(json!("text"), &fixed), Err(ShardError::NotRaw));
}

#[test]
fn a_copy_with_another_value_is_refused_in_any_shard() {
    let (values, sharded) =
        (words(40), Options { shards: 3, batch: batch(2), ..Options::default() });
    for mut table in [
        table(batch(1), &values, 1),
        table(batch(2), &values, 3),
        Table::by_index(&values.concat(), 8, sharded).unwrap(),
    ] {
        for (number, value) in values.iter().enumerate() {
            let rows = table.plan.table().locate_all(&key(number))[2].shard;
            let at = find(&table.shards[rows], value);
            table.shards[rows][at] ^= 1;
            assert_eq!(check(&table), Err(ShardError::CopyDiffers(2)));
            table.shards[rows][at] ^= 1;
        }
    }
}

#[test]
fn a_copy_cannot_swap_two_values_or_hide_a_record_from_its_key() {
    let mut swapped = table(batch(2), &words(2), 1);
    let [one, other] = [b"word 000", b"word 001"].map(|word| find(&swapped.shards[0], word) + 7);
    swapped.shards[0].swap(one, other);
    assert_eq!(check(&swapped), Err(ShardError::CopyDiffers(2)));

    for copy in 0..3 {
        let mut moved = table(batch(2), &words(1), 1);
        let (at, row_bytes) =
            (&moved.plan.table().locate_all(&key(0))[copy], moved.plan.table().row_bytes());
        let (rows, record) = (&mut moved.shards[0], at.home * row_bytes);
        // It trades places with a neighbouring row of the same copy, which is empty.
        let first = if at.home % (moved.plan.table().rows() / 3) == 0 {
            record
        } else {
            record - row_bytes
        };
        rows[first..][..2 * row_bytes].rotate_left(row_bytes);
        assert_eq!(get(&moved, at), None);
        assert_eq!(fault(&moved), RowFault::OutsideSpan);
    }
}

#[test]
fn keys_are_not_batched_where_an_enclave_cannot_compare_the_copies() {
    let keys: Vec<Vec<u8>> = (0..256).map(|number| key(number).into()).collect();
    let is_batched = |table: Table| table.plan.cheapest_schedule(&keys).queries[0].bucket.is_some();
    let batch = |format| serde_json::from_value(json!({ "format": format, "keys": 64 })).unwrap();
    assert!(is_batched(table(batch(2), &words(1), 1)));
    assert!(is_batched(
        Table::by_index(b"a", 1, Options { batch: batch(1), ..Options::default() }).unwrap()
    ));
    assert!(!is_batched(table(batch(1), &words(1), 1)));
}
