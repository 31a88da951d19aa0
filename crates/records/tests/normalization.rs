//! Released rules never change, and manifests name them exactly.

use quoth_records::{BadKey, Columns, Format, Normalization};
use serde_json::{from_value, json};

type Case = (Normalization, String, Option<String>);

#[derive(serde::Deserialize)]
struct Cases {
    client: Vec<Case>,
    /// Only for the rules whose two sides differ.
    publisher: Vec<Case>,
}

#[test]
fn every_pinned_case_holds() {
    let cases: Cases = serde_json::from_str(include_str!("normalization.json")).unwrap();
    let text = |stored: Result<Vec<u8>, BadKey>| String::from_utf8(stored.ok()?).ok();
    for (rule, key, stored) in cases.client {
        assert_eq!(text(rule.apply(&key)), stored, "{rule} {key:?}");
        if !matches!(rule, Normalization::Sha1 | Normalization::Ntlm) {
            assert_eq!(rule.apply_to_listed(&key), rule.apply(&key));
        }
        if let Some(stored) = stored {
            assert_eq!(text(rule.apply_to_listed(&stored)), Some(stored), "{rule} is idempotent");
        }
    }
    for (rule, key, stored) in cases.publisher {
        assert_eq!(text(rule.apply_to_listed(&key)), stored, "{rule} {key:?}");
    }
}

#[test]
fn the_frozen_tables_are_those_of_the_first_version() {
    use sha1::{Digest, Sha1};
    let plans = include_str!("../src/dialling_plans_v1.txt");
    assert_eq!(hex::encode(Sha1::digest(plans)), "5332b7c74093316da9c41cba5efa26de43d5c26f");
    assert_eq!(caseless::UNICODE_VERSION, (16, 0, 0));
}

#[test]
fn an_index_key_is_a_whole_number() {
    assert_eq!(Normalization::Index.apply(" 0258 ").unwrap(), [0, 0, 0, 0, 0, 0, 1, 2]);
    for bad in ["", "-1", "1.0", "1E5", "18446744073709551616"] {
        assert_eq!(Normalization::Index.apply(bad), Err(BadKey::Index));
    }
}

#[test]
fn a_manifest_names_a_rule_with_its_version() {
    for name in ["text", "exact", "casefold", "email", "domain", "hex", "sha1", "ntlm"] {
        let rule: Normalization = name.parse().unwrap();
        assert_eq!((rule.to_string(), json!(rule)), (name.into(), json!(format!("{name}/v1"))));
    }
    assert_eq!("e164:gb/v2".parse::<Normalization>(), "e164:GB".parse());
    assert_eq!(from_value::<Normalization>(json!("index/v1")).unwrap(), Normalization::Index);
    for unknown in ["text", "text/v2", "e164:gb/v1", "e164:UK/v1", "e164/v1", "index"] {
        assert!(from_value::<Normalization>(json!(unknown)).is_err(), "{unknown}");
    }
    assert!("index".parse::<Normalization>().is_err());
}

#[test]
fn columns_keep_their_first_form_and_tolerate_later_ones() {
    let first = json!({"delimiter": ",", "no_header": false, "key": "id", "values": []});
    assert_eq!(json!(from_value::<Columns>(first.clone()).unwrap()), first);

    let later =
        json!({"key": "id", "format": "avro", "new": 1, "header_line": 3, "encoding": "gbk"});
    let later: Columns = from_value(later).unwrap();
    assert_eq!(later.format, Some(Format::Unknown));
    assert_eq!(later.unsettled(), from_value::<Columns>(first).unwrap().unsettled());
    assert_eq!(later.unsettled().keys, ["id"]);
}
