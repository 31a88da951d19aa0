use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::{Sorter, Spool};

fn scrambled(number: u64) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(number)
}

#[test]
fn any_keys_come_out_as_from_a_stable_sort_and_within_the_budget() {
    type Key = fn(u64) -> u128;
    let keys: [(&str, Key); 6] = [
        ("uniform", |n| u128::from(scrambled(n)) << 64),
        ("small numbers", |n| u128::from(scrambled(n) % 5000)),
        ("descending", |n| u128::from(!n)),
        ("one key", |_| 7),
        ("one key among others", |n| u128::from(scrambled(n * u64::from(n % 3 == 0))) << 64),
        ("equal for twelve bytes", |n| u128::from(n % 2) << 112 | u128::from(scrambled(n) % 99)),
    ];
    for (name, key) in keys {
        for (count, budget) in [(0, 1 << 12), (1, 1), (40_000, 1 << 12), (40_000, 1 << 22)] {
            let payload = |n: u64| n.to_be_bytes().repeat((scrambled(!n) % 20) as usize);
            let mut entries: Vec<_> =
                (0..count).map(|n| (key(n).to_be_bytes(), payload(n))).collect();
            let mut sorter = Sorter::with_budget(budget);
            for (key, payload) in &entries {
                let (head, tail) = payload.split_at(payload.len() / 2);
                sorter.push(key, &[head, tail]).unwrap();
            }
            entries.sort_by_key(|(key, _)| *key);
            let mut sorted = sorter.finish();
            for (key, payload) in &entries {
                assert_eq!(sorted.read().unwrap(), Some((*key, &payload[..])), "{name}");
                assert!(sorted.loaded_bytes() <= budget.max(200), "{name}");
            }
            assert_eq!(sorted.read().unwrap(), None, "{name}");
        }
    }
}

#[test]
fn a_spool_reads_the_same_from_its_file_and_its_buffer() {
    let lengths = [0, 1, 127, 128, 300_000, 5, 1 << 20, 16_384, 0, 9];
    let entries = lengths.map(|length| (0..length).map(|n| (n % 251) as u8).collect::<Vec<_>>());
    let mut spool = Spool::default();
    entries.iter().for_each(|entry| spool.push(&[entry]).unwrap());
    let mut reader = spool.reader(0..spool.len());
    for entry in &entries {
        assert_eq!(reader.entry().unwrap(), Some(&entry[..]));
    }
    assert_eq!(reader.entry().unwrap(), None);

    let mut last = [0; 9];
    spool.read_at(spool.len() - 9, &mut last).unwrap();
    assert_eq!(last, entries[9][..]);
    assert!(spool.read_at(spool.len() - 8, &mut last).is_err());
    assert!(spool.reader(0..4).array::<5>().is_err());
}
