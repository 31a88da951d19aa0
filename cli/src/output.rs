//! Answers and proofs as people and scripts read them. Data never reaches a terminal raw.

use std::io::{self, Write};

use anyhow::Result;
use base64::prelude::*;
use quoth_client::{Attested, Level, Membership, Proof, Receipt, Value};
use quoth_merkle_commit::Manifest;
use quoth_printable::escape;
use quoth_publish::{Content, Mode};
use serde::{Serialize, Serializer};

#[derive(Serialize)]
struct Line<'a> {
    key: &'a str,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Json<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value_base64: Option<Json<'a>>,
    version: u64,
    level: Level,
    proven: bool,
}

/// Keeps fields in the publisher's order.
struct Json<'a>(&'a Value);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Raw(bytes) => serializer.serialize_str(&BASE64_STANDARD.encode(bytes)),
            Value::Text(text) => serializer.serialize_str(text),
            Value::Fields(fields) => {
                serializer.collect_map(fields.iter().map(|(name, text)| (name, text)))
            }
            Value::List(values) => serializer.collect_seq(values.iter().map(Json)),
        }
    }
}

/// Ignores a closed pipe, since a reader such as `head` may simply have had enough.
pub fn print(line: &str) -> io::Result<()> {
    match io::stdout().write_all(format!("{line}\n").as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Prints what became of one key or item.
pub fn answer(
    key: &str,
    outcome: &Membership<Value>,
    proof: &Proof,
    as_json: bool,
) -> io::Result<()> {
    print(&if as_json { json_line(key, outcome, proof) } else { text_line(key, outcome) })
}

fn json_line(key: &str, outcome: &Membership<Value>, proof: &Proof) -> String {
    let is_raw = |value: &&Value| matches!(value, Value::Raw(_));
    let (status, value) = match outcome {
        Membership::Found(value) => ("found", value.as_ref()),
        Membership::Absent => ("absent", None),
        Membership::Unresolved => ("unresolved", None),
    };
    json(&Line {
        key,
        status,
        value: value.filter(|value| !is_raw(value)).map(Json),
        value_base64: value.filter(is_raw).map(Json),
        version: proof.version(),
        level: proof.level,
        proven: proof.proven,
    })
}

fn text_line(key: &str, outcome: &Membership<Value>) -> String {
    let text = match outcome {
        Membership::Absent => "(absent)".to_owned(),
        Membership::Unresolved => "(unresolved)".to_owned(),
        Membership::Found(None) => return escape(key),
        Membership::Found(Some(Value::Raw(bytes))) => BASE64_STANDARD.encode(bytes),
        Membership::Found(Some(Value::Text(text))) => escape(text),
        Membership::Found(Some(structured)) => json(&Json(structured)),
    };
    format!("{}\t{text}", escape(key))
}

/// Shows how a file was understood.
pub fn first_record(content: &Content) -> Result<String> {
    let sample =
        content.sample()?.map(|(line, key, value)| (content.files.place(line), key, value));
    Ok(match (sample, content.mode) {
        (Some((line, key, value)), Mode::Keyword | Mode::Set) => {
            format!("first, on {line}: key {key:?}, value {value:?}")
        }
        (Some((line, _, value)), _) => format!("first, on {line}: value {value:?}"),
        (None, Mode::Fixed(size) | Mode::Microsoft(size)) => format!("each is {size} raw bytes"),
        (None, _) => "the file is empty".to_owned(),
    })
}

pub const BEFORE_DECRYPTING: &str = "Verified before decrypting:";

/// Says what the receipts proved, on standard error.
pub fn explain(heading: &str, proof: &Proof) {
    let Proof { dataset, level, proven, log_size, receipts, .. } = proof;
    let Manifest { name, version, shards, .. } = dataset.manifest();
    eprintln!("{heading}");
    eprintln!("  log       {log_size} entries under a fresh, witnessed checkpoint");
    eprintln!("  dataset   {name} version {version}, manifest {}", dataset.digest());
    if let Some(key) = dataset.plan().oprf_key() {
        eprintln!("  OPRF      every output is proven to come from key {key}");
    }
    for Attested { shard, node, platform, receipt, .. } in receipts {
        let Receipt { enclave, index, count, .. } = receipt;
        let place = format!("exchange {} of {count}", index + 1);
        eprintln!("  shard {shard:<3} Merkle root {}", shards[*shard as usize].root);
        eprintln!("    code    released enclave {enclave}");
        eprintln!("    node    {node}, enrolled, booted as platform {platform}");
        eprintln!("    quote   covers these keys, queries and replies ({place})");
    }
    let meaning = match level {
        Level::Dev => "a software TPM, so anyone who can reach it can forge receipts",
        Level::Host => "root on the node, and whoever can reach its TPM, can forge receipts",
        Level::Sealed => "the receipts hold against root too",
    };
    eprintln!("  level     {level}: {meaning}");
    let basis = match proven {
        true => "yes: once decrypted, every row's Merkle path leads to its shard's root",
        false => "no: no Merkle path has held, so there is only the word of the receipts",
    };
    eprintln!("  proven    {basis}");
}

/// Also escapes the control characters that JSON lets through, which keeps the meaning.
pub fn json(value: &impl Serialize) -> String {
    escape(&serde_json::to_string(value).expect("the output has only string keys"))
}
