//! Answers and proofs as people and scripts read them. Data never reaches a terminal raw.

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use base64::prelude::*;
use quoth_client::{Attested, Level, Membership, Partition, Proof, Receipt, Value};
use quoth_merkle_commit::Manifest;
use quoth_printable::escape;
use quoth_publish::{Content, Mode};
use serde::{Serialize, Serializer};

/// What became of one key or item.
pub struct Answer<'a> {
    pub key: &'a str,
    /// Its line, if it came from a file.
    pub line: Option<u64>,
    pub status: &'static str,
    pub value: Option<&'a Value>,
    /// The listed domain that covers it.
    pub matched: Option<&'a str>,
    /// Why it is invalid.
    pub cause: Option<String>,
}

#[derive(Serialize)]
struct Line<'a> {
    key: &'a str,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Json<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value_base64: Option<Json<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    matched: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u64>,
    version: u64,
    level: Level,
    proven: bool,
    revealed_bits: u32,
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
    unless_closed(io::stdout().write_all(format!("{line}\n").as_bytes()))
}

/// Prints what [`json`] gives as it is made, since a list of differences can be of any length.
pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut stdout = Escaped(BufWriter::new(io::stdout().lock()));
    let written = serde_json::to_writer(&mut stdout, value).map_err(io::Error::from);
    unless_closed(written.and_then(|()| writeln!(stdout.0)).and_then(|()| stdout.flush()))
}

fn unless_closed(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Escapes what `serde_json` writes, which is always whole characters.
struct Escaped<W>(W);

impl<W: Write> Write for Escaped<W> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.0.write_all(escape(&String::from_utf8_lossy(text)).as_bytes()).map(|()| text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<'a> Answer<'a> {
    pub fn new(key: &'a str, outcome: &'a Membership<Value>) -> Self {
        let (status, value) = (outcome.status(), outcome.value());
        let cause = outcome.cause().map(|cause| cause.to_string());
        Self { key, line: None, status, value, matched: None, cause }
    }

    pub fn invalid(key: &'a str, cause: String) -> Self {
        Self { key, line: None, status: "invalid", value: None, matched: None, cause: Some(cause) }
    }

    pub fn is_found(&self) -> bool {
        self.status == "found"
    }

    pub fn is_answered(&self) -> bool {
        self.is_found() || self.status == "absent"
    }

    pub fn print(&self, proof: &Proof, as_json: bool) -> io::Result<()> {
        print(&if as_json { json(&self.fields(proof)) } else { self.text_line() })
    }

    pub fn fields(&self, proof: &Proof) -> impl Serialize {
        let is_raw = |value: &&Value| matches!(value, Value::Raw(_));
        Line {
            key: self.key,
            status: self.status,
            value: self.value.filter(|value| !is_raw(value)).map(Json),
            value_base64: self.value.filter(is_raw).map(Json),
            matched: self.matched,
            cause: self.cause.as_deref(),
            line: self.line.filter(|_| !self.is_answered()),
            version: proof.version(),
            level: proof.level,
            proven: proof.proven,
            revealed_bits: proof.revealed_bits,
        }
    }

    fn text_line(&self) -> String {
        let value = match self.value {
            Some(Value::Raw(bytes)) => Some(BASE64_STANDARD.encode(bytes)),
            Some(Value::Text(text)) => Some(escape(text)),
            Some(structured) => Some(json(&Json(structured))),
            None => (!self.is_found()).then(|| format!("({})", self.status)),
        };
        let fields = [Some(escape(self.key)), value, self.matched.map(escape)];
        fields.into_iter().flatten().collect::<Vec<_>>().join("\t")
    }
}

/// Shows how a file was understood.
pub fn first_record(content: &Content) -> String {
    let sample = content.sample().map(|(line, key, value)| (content.files.place(line), key, value));
    match (sample, content.mode) {
        (Some((line, key, value)), Mode::Keyword | Mode::Set) => {
            format!("first, on {line}: key {key:?}, value {value:?}")
        }
        (Some((line, _, value)), _) => format!("first, on {line}: value {value:?}"),
        (None, Mode::Fixed(size) | Mode::Microsoft(size)) => format!("each is {size} raw bytes"),
        (None, _) => "the file is empty".to_owned(),
    }
}

/// What the server learned from the partitions that were asked, if anything.
pub fn revealed(proof: &Proof) -> Option<String> {
    let bits = if proof.revealed_bits == 1 {
        "1 bit".into()
    } else {
        format!("{} bits", proof.revealed_bits)
    };
    let sentence = format!(
        "the server saw which partitions were asked, and so learned up to {bits} about each key"
    );
    (proof.revealed_bits > 0).then_some(sentence)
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
    if let Some(revealed) = revealed(proof) {
        eprintln!("  revealed  {revealed}");
    }
    for Attested { shard, partition, node, platform, receipt, .. } in receipts {
        let Receipt { enclave, index, count, .. } = receipt;
        let place = format!("exchange {} of {count}", index + 1);
        let shards = partition.as_ref().map_or(&shards[..], Partition::shards);
        eprintln!("  shard {shard:<3} Merkle root {}", shards[*shard as usize].root);
        if let Some(number) = partition.as_ref().map(Partition::number) {
            eprintln!("    of      partition {number}, which the manifest commits to");
        }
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
