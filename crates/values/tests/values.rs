//! What is stored comes back, and nothing else passes for a value.

use proptest::prelude::*;
use quoth_values::{BadValue, Duplicates, Value, ValueFormat};

fn stored_again(value: &Value) -> Vec<u8> {
    match value {
        Value::Raw(bytes) => bytes.clone(),
        Value::Text(text) => ValueFormat::encode([&text[..]]),
        Value::Fields(fields) => ValueFormat::encode(fields.iter().map(|(_, text)| &text[..])),
        Value::List(values) => {
            let values: Vec<_> = values.iter().map(stored_again).collect();
            ValueFormat::encode_list(&values.iter().map(Vec::as_slice).collect::<Vec<_>>())
        }
    }
}

fn columns(count: usize) -> ValueFormat {
    ValueFormat::Fields((0..count).map(|column| column.to_string()).collect())
}

proptest! {
    #[test]
    fn any_list_of_any_texts_comes_back(
        rows in (1..4usize).prop_flat_map(|width| {
            prop::collection::vec(prop::collection::vec(any::<String>(), width), 1..4)
        }),
    ) {
        let named = |row: &Vec<String>| {
            Value::Fields((0..).map(|column: usize| column.to_string()).zip(row.clone()).collect())
        };
        let list = Value::List(rows.iter().map(named).collect());
        let decoded = columns(rows[0].len()).decode(Duplicates::All, &stored_again(&list));
        prop_assert_eq!(decoded, Ok(list));
    }

    #[test]
    fn any_bytes_are_refused_or_decoded_without_loss(
        stored in prop::collection::vec(prop::sample::select(&b"a\0\xc3\xa9\xfe\xff\xff"[..]), 0..6),
    ) {
        for format in [ValueFormat::Raw, ValueFormat::Text, columns(1), columns(2), columns(3)] {
            for duplicates in [Duplicates::Error, Duplicates::All] {
                if let Ok(value) = format.decode(duplicates, &stored) {
                    prop_assert_eq!(stored_again(&value), &stored[..]);
                }
            }
        }
    }
}

#[test]
fn a_bad_value_is_refused_with_the_cause() {
    let (one, all) = (Duplicates::Error, Duplicates::All);
    for (format, duplicates, stored, cause) in [
        (ValueFormat::Text, one, &b"caf\xe9"[..], BadValue::NotText),
        (ValueFormat::Text, one, b"\xed\xa0\x80", BadValue::NotText),
        (ValueFormat::Text, one, b"a\xffb", BadValue::NotText),
        (ValueFormat::Text, one, b"a\xfeb", BadValue::NotText),
        (columns(2), one, b"\xc3\xff\xa9", BadValue::NotText),
        (columns(2), one, b"a", BadValue::FieldCount),
        (columns(2), all, b"a\xffb\xffc\xfed", BadValue::FieldCount),
    ] {
        assert_eq!(format.decode(duplicates, stored), Err(cause), "{stored:?}");
    }
    assert_eq!(columns(0).decode(one, &[]), Ok(Value::Fields(Vec::new())));
}

#[test]
fn a_list_cannot_multiply_a_long_name_until_memory_runs_out() {
    let format = ValueFormat::Fields(vec!["n".repeat(1 << 15)]);
    assert_eq!(format.check(Duplicates::All, &[0xfe; 2047]), Ok(()));
    assert_eq!(format.decode(Duplicates::All, &[0xfe; 2048]).err(), Some(BadValue::TooManyNames));
}
