//! JSON of no fixed shape.

use quoth_merkle_commit::json::parse;
use serde_json::{Value, json};

use crate::*;

#[test]
fn it_is_read_as_serde_json_reads_it() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    for text in [
        r#" { "a" : [ 1 , -1 , -0 , 2.5e1 , true , null , { } , [ ] ] ,"\"]\\":"}\\\"é","a":0} "#,
        "[18446744073709551615,18446744073709551616,-9223372036854775808,-9223372036854775809]",
        &nested(127),
        &nested(128),
        "1e999",
        r#"{"\ud800":0}"#,
        "[1,]",
        "{} {}",
        "",
    ] {
        assert_eq!(parse(text).ok(), serde_json::from_str::<Value>(text).ok(), "{text}");
    }
}

#[test]
fn no_key_has_a_meaning_of_its_own() {
    let mut given = Manifest::parse(manifest("data", 1, 0).1.kind_and_body().1.as_bytes()).unwrap();
    given.parameters = json!({ "$serde_json::private::RawValue": "{\"degree\":1}" });
    given.records = json!([{ "$serde_json::private::RawValue": 0 }]);
    assert_eq!(Manifest::parse(given.to_json().as_bytes()).unwrap(), given);
}
