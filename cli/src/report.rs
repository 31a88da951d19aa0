//! What a command reports: text for people, or with `--json` one object a line for scripts.
//!
//! Scripts depend on the fields' names, which docs/auditors/auditing.md lists.

use std::fmt::Display;
use std::io;

use anyhow::Result;
use quoth_client::{Level, Proof};
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::{Digest, Manifest, Name};
use serde::Serialize;

use crate::admin::date;
use crate::exit::Exit;
use crate::output;

#[derive(Clone, Copy, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Format {
    /// Print one JSON object a line.
    #[arg(long)]
    pub json: bool,
}

/// The fields that say what a report is about. A report takes them with `#[serde(flatten)]`.
#[derive(Clone, Default, Serialize)]
pub struct About {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dataset: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
    /// The digest of that version's manifest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commitment: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<Name>,
    /// The nodes that signed an exchange's receipts, each once.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<Name>,
}

/// The report of an exchange whose receipts held, without its answers.
#[derive(Serialize)]
pub struct Verified {
    #[serde(flatten)]
    pub about: About,
    status: &'static str,
    level: Level,
    proven: bool,
    revealed_bits: u32,
}

#[derive(Serialize)]
struct Timed<'a, T> {
    time: String,
    #[serde(flatten)]
    fields: &'a T,
}

#[derive(Serialize)]
pub struct Failure<'a, T> {
    #[serde(flatten)]
    about: &'a T,
    status: &'static str,
    exit_code: u8,
    pub error: String,
}

/// The fields as one object, which starts with the time.
pub fn json(fields: &impl Serialize) -> String {
    output::json(&Timed { time: date(now()), fields })
}

impl Format {
    /// Prints either the fields or the text, which say the same.
    pub fn print(self, fields: &impl Serialize, text: &str) -> io::Result<()> {
        if self.json {
            output::print_json(&Timed { time: date(now()), fields })
        } else {
            output::print(text)
        }
    }

    /// With `--json`, a failure is an object too. Its error is passed on, for the exit code.
    pub fn or_failure<T>(self, about: &impl Serialize, outcome: Result<T>) -> Result<T> {
        if let (true, Err(error)) = (self.json, &outcome) {
            output::print(&json(&Failure::new(about, error)))?;
        }
        outcome
    }
}

impl<'a, T> Failure<'a, T> {
    pub fn new(about: &'a T, error: &anyhow::Error) -> Self {
        let (exit_code, error) = (Exit::for_error(error) as u8, format!("{error:#}"));
        Self { about, status: "failed", exit_code, error }
    }
}

impl Verified {
    pub fn new(proof: &Proof) -> Self {
        let (about, level, proven) = (About::exchange(proof), proof.level, proof.proven);
        Self { about, status: "verified", level, proven, revealed_bits: proof.revealed_bits }
    }
}

impl About {
    pub fn dataset(name: impl Display) -> Self {
        Self { dataset: Some(name.to_string()), ..Self::default() }
    }

    pub fn version(manifest: &Manifest, commitment: Digest) -> Self {
        let (version, commitment) = (Some(manifest.version), Some(commitment));
        Self { version, commitment, ..Self::dataset(&manifest.name) }
    }

    pub fn node(name: &Name) -> Self {
        Self { node: Some(name.clone()), ..Self::default() }
    }

    pub fn exchange(Proof { dataset, receipts, .. }: &Proof) -> Self {
        let mut nodes: Vec<_> = receipts.iter().map(|receipt| receipt.node.clone()).collect();
        nodes.sort();
        nodes.dedup();
        Self { nodes, ..Self::version(dataset.manifest(), dataset.digest()) }
    }
}
