//! Keeps padding out of entries: each must be spelt in the shortest way, and every field has a
//! maximum length.
//!
//! That also rules out the JSON on which parsers disagree.

use serde_json::Value;

use crate::log::{Entry, Statement, Subject};
use crate::{Manifest, json};

const MAX_DEPTH: usize = 100;
/// The shortest spelling of any double is shorter.
const MAX_NUMBER_BYTES: usize = 32;
const MAX_NUMBER: f64 = 1e300;
/// Some builds of `serde_json` give a meaning to keys that start like this.
const RESERVED: &str = "$serde_json::private::";

const MAX_REASON_BYTES: usize = 1000;
/// No TPM has more PCRs than this.
const MAX_PCRS: usize = 24;
const MAX_PLATFORMS: usize = 32;
/// The `TPMT_PUBLIC` of a 4096-bit RSA key takes about 600.
const MAX_ATTESTATION_KEY_BYTES: usize = 1024;
/// An algorithm's number and a SHA-512.
const MAX_TPM_NAME_BYTES: usize = 66;

/// Says what is wrong with an entry that was parsed from `text`.
pub(super) fn check(text: &[u8], entry: &Entry, statement: &Statement) -> Result<(), &'static str> {
    require(entry.text().as_bytes() == text, "its number or predecessor has another spelling")?;
    check_spelling(&entry.body)?;
    check_shape(&entry.body, statement)?;
    match (statement, &entry.subject) {
        (Statement::Revocation(it) | Statement::Reset(it), _) => {
            require(it.reason.len() <= MAX_REASON_BYTES, "its reason is over 1,000 bytes")
        }
        (Statement::Platform(it), _) => {
            require(it.sha256_pcrs.len() <= MAX_PCRS, "it has over 24 PCRs")
        }
        (Statement::Node(it), Subject::Node(name)) => {
            require(it.platforms.len() <= MAX_PLATFORMS, "it lists over 32 platforms")?;
            require(
                it.attestation_key.len() <= MAX_ATTESTATION_KEY_BYTES
                    && name.len() <= MAX_TPM_NAME_BYTES,
                "its attestation key or that key's name is longer than a TPM's",
            )
        }
        _ => Ok(()),
    }
}

fn check_spelling(body: &str) -> Result<(), &'static str> {
    let spelt_bytes: usize = json::tokens(body).map(str::len).sum();
    require(spelt_bytes == body.len(), "its JSON has spaces outside strings")?;
    require(!body.contains(RESERVED), "its JSON holds the reserved text $serde_json::private::")?;
    json::tokens(body).try_for_each(|token| {
        match (serde_json::from_str::<String>(token), token.parse::<f64>()) {
            (Ok(string), _) => require(
                Value::from(string).to_string().len() == token.len(),
                "its JSON has an escape that it does not need",
            ),
            (_, Ok(number)) => require(
                token.len() <= MAX_NUMBER_BYTES && number.abs() <= MAX_NUMBER,
                "its JSON has a number of over 32 characters, or beyond 1e300",
            ),
            _ => Ok(()),
        }
    })
}

/// Serde also reads arrays as structs, hex in capitals, repeated keys and missing options.
fn check_shape(body: &str, statement: &Statement) -> Result<(), &'static str> {
    let written = match statement {
        Statement::Manifest(json) => {
            Manifest::parse(json.as_bytes()).map_err(|_| "it is no manifest")?.to_json()
        }
        _ => statement.kind_and_body().1,
    };
    let given = json::parse_within(body, MAX_DEPTH).map_err(|_| "its JSON is over 100 deep")?;
    require(
        json::parse(&written).is_ok_and(|written| written == given)
            && json::tokens(&written).count() == json::tokens(body).count(),
        "a field is missing, repeated or in another form",
    )
}

fn require(holds: bool, fault: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(fault)
}
