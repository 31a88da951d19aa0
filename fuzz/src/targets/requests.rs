//! What an app gives an SDK or the proxy: its settings, its calls, and keys under each rule.

use quoth_client_core::Config;
use quoth_client_json::{Call, Request, Spelling};
use quoth_records::{Lineage, Normalization};

use crate::fixtures::{PARTITIONS, tagged};

pub fn seeds() -> Vec<Vec<u8>> {
    let settings = PARTITIONS.read("quoth.toml");
    let as_json = serde_json::to_vec(&toml::from_slice::<toml::Table>(&settings).unwrap());
    let calls = [
        r#"{"get": {"dataset": "a", "keys": ["b", 7], "region": "GB", "parents": true}}"#,
        r#"{"eval": {"dataset": "a", "inputs": [{"x": [1, -2.5e3], "y": 0.25}]}}"#,
        r#"{"verify": {"bundle": "cXVvdGg="}}"#,
        r#"{"normalize": {"rule": "e164:US/v2", "key": "+1 (202) 555-0143 ext. 7"}}"#,
        r#"{"normalize": {"rule": "domain/v1", "key": "Ads.Bücher.example."}}"#,
        r#"{"normalize": {"rule": "ntlm/v1", "key": "password"}}"#,
    ];
    let calls = calls.map(|call| tagged(2, format!(r#"{{"call": {call}}}"#).as_bytes()));
    [tagged(0, &settings), tagged(1, &as_json.unwrap())].into_iter().chain(calls).collect()
}

pub fn run(input: &[u8]) -> bool {
    match input {
        [0, toml @ ..] => Config::from_toml(toml).is_ok(),
        [1, json @ ..] => str::from_utf8(json).is_ok_and(|json| Config::from_json(json).is_ok()),
        [2, json @ ..] => match quoth_client_json::parse(json) {
            Ok(Request { call: Call::Normalize(Spelling { rule, key }), .. }) => {
                let _ = Lineage::of(&key);
                rule.parse::<Normalization>().is_ok_and(|rule| rule.apply(&key).is_ok())
            }
            other => other.is_ok(),
        },
        _ => false,
    }
}
