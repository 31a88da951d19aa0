//! The recorded exchanges in `client-sdk/conformance`, which every SDK must judge alike.

mod patch;
mod record;
mod sets;

use std::fs;
use std::path::{Path, PathBuf};

use quoth_client::{Client, Error};
use quoth_client_core::{Bundle, BundleError, Membership, Value, VerifiedBundle, VerifyError};
use serde_json::{Value as Json, json};

use crate::support::repository;

fn committed() -> PathBuf {
    repository().join("client-sdk/conformance")
}

#[test]
fn the_recorded_exchanges_get_their_verdicts() {
    check(&committed());
}

/// With `QUOTH_RECORD=1`, the new recording replaces the committed one.
#[test]
fn a_new_recording_has_the_same_cases_and_verdicts() {
    let scratch = tempfile::tempdir().unwrap();
    let is_kept = std::env::var_os("QUOTH_RECORD").is_some();
    let folder = if is_kept { committed() } else { scratch.path().to_owned() };
    record::into(&folder);
    assert_eq!(check(&folder), check(&committed()));
}

/// Returns the names of the cases.
fn check(folder: &Path) -> Vec<Json> {
    let file: Json = serde_json::from_slice(&fs::read(folder.join("cases.json")).unwrap()).unwrap();
    assert_eq!(file["format"], 1);
    let cases = file["cases"].as_array().unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let path = |field: &str| folder.join(case[field].as_str().unwrap());
        let bytes = patch::apply(&fs::read(path("base")).unwrap(), &case["pieces"]);
        let client = Client::from_config(path("config")).unwrap();
        assert_eq!(verdict(&client, &bytes), case["verdict"], "{}", case["name"]);
    }
    cases.iter().map(|case| case["name"].clone()).collect()
}

fn verdict(client: &Client, bytes: &[u8]) -> Json {
    match Bundle::parse(bytes).map(|bundle| client.verify(bundle)) {
        Ok(Ok(verified)) => accepted(&verified),
        Ok(Err(Error::Unverified(cause))) => unverified(cause),
        Ok(Err(other)) => panic!("{other}"),
        Err(BundleError::Damaged) => unverified(VerifyError::DamagedBundle),
        Err(BundleError::NotABundle) => not_a_bundle(),
    }
}

fn accepted(verified: &VerifiedBundle) -> Json {
    let answers = verified.answers.iter().map(|(key, value)| match value {
        Membership::Found(Some(Value::Text(text))) => json!([key, text]),
        Membership::Absent => json!([key, null]),
        other => panic!("the recorded values are texts, unlike {other:?}"),
    });
    let proof = verified.proof();
    assert_eq!(proof.proven, !verified.answers.is_empty());
    json!({
        "dataset": proof.dataset.manifest().name,
        "version": proof.dataset.manifest().version,
        "level": proof.level,
        "nodes": proof.receipts.iter().map(|receipt| &receipt.node).collect::<Vec<_>>(),
        "answers": answers.collect::<Vec<_>>(),
    })
}

fn unverified(cause: impl Into<VerifyError>) -> Json {
    json!({ "error": "unverified", "cause": cause.into().to_string() })
}

fn not_a_bundle() -> Json {
    json!({ "error": "bad-input", "cause": BundleError::NotABundle.to_string() })
}
