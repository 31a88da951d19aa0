//! Answers and proofs as people and scripts read them. Data never reaches a terminal raw.

use std::io::{self, BufWriter, Write};

use base64::prelude::*;
use quoth_client::{Attested, Level, Partition, Proof, Receipt, Value};
use quoth_client_json::{Answer, Json};
use quoth_merkle_commit::Manifest;
use quoth_printable::escape;
use quoth_publish::{Content, Mode};
use serde::Serialize;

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

pub fn print_answer(answer: &Answer, proof: &Proof, as_json: bool) -> io::Result<()> {
    print(&if as_json { json(&answer.fields(proof)) } else { text_line(answer) })
}

fn text_line(answer: &Answer) -> String {
    let value = match answer.value {
        Some(Value::Raw(bytes)) => Some(BASE64_STANDARD.encode(bytes)),
        Some(Value::Text(text)) => Some(escape(text)),
        Some(structured) => Some(json(&Json(structured))),
        None => (!answer.is_found()).then(|| format!("({})", answer.status)),
    };
    let fields = [Some(escape(answer.key)), value, answer.matched.map(escape)];
    fields.into_iter().flatten().collect::<Vec<_>>().join("\t")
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

pub const KEY_SHARED: &str =
    "the secret key went to an attested enclave, which decrypted the data in its memory";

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
    if proof.key_shared {
        eprintln!("  key       {KEY_SHARED}");
    }
    for Attested { shard, partition, node, platform, is_keyed, receipt, .. } in receipts {
        let Receipt { enclave, index, count, .. } = receipt;
        let place = format!("exchange {} of {count}", index + 1);
        let shards = partition.as_ref().map_or(&shards[..], Partition::shards);
        eprintln!("  shard {shard:<3} Merkle root {}", shards[*shard as usize].root);
        if let Some(number) = partition.as_ref().map(Partition::number) {
            eprintln!("    of      partition {number}, which the manifest commits to");
        }
        eprintln!(
            "    code    released {}enclave {enclave}",
            if *is_keyed { "keyed " } else { "" }
        );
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
