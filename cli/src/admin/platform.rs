//! `quoth platform`

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use quoth_client::Config;
use quoth_merkle_commit::log::{Level, Platform, Statement, Subject};
use quoth_merkle_commit::{Digest, Name};

use super::options::{Signer, SignerRole, parse_word};
use crate::output;
use crate::publisher::{append, writable_log};

const PCR_COUNT: u8 = 24;
const RESETTABLE_PCRS: [u8; 2] = [16, 23];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Record boot measurements (PCRs) under a name, replacing any that the name has.
    Add {
        /// What nodes will call the platform.
        name: Name,
        /// A file with one INDEX=SHA256 on each line, as `quoth node inspect` prints them.
        /// `-` is standard input.
        #[arg(long, value_name = "FILE")]
        pcrs: PathBuf,
        /// The level of a node that boots this way: dev, host or sealed.
        #[arg(long, value_parser = parse_word::<Level>)]
        level: Level,
        #[command(flatten)]
        signer: Signer,
    },
}

pub fn run(config: &Config, Command::Add { name, pcrs, level, signer }: Command) -> Result<()> {
    let sha256_pcrs = read_text(&pcrs).and_then(|text| parse_pcrs(&text));
    let sha256_pcrs = sha256_pcrs.with_context(|| format!("--pcrs {}", pcrs.display()))?;
    ensure!(
        level == Level::Dev || sha256_pcrs.values().any(is_measured),
        "nothing was measured into these PCRs, so they earn no level above dev"
    );
    let (subject, key) = (Subject::Platform(name), signer.key(config, SignerRole::Platform)?);
    let (registry, label) = (writable_log(config)?.registry()?, key.public().label());
    if let Some(limit) = registry.standing_grant(&label).and_then(|it| it.authority_over(&subject))
    {
        ensure!(level <= limit, "the key {label} may vouch for no level above {limit}");
    }
    let report = format!("listed {subject} at level {level}, with {} PCRs", sha256_pcrs.len());
    append(config, &key, subject, &Statement::Platform(Platform { level, sha256_pcrs }))?;
    Ok(output::print(&report)?)
}

/// A PCR starts as all zeros, or as all ones until a dynamic launch.
fn is_measured(value: &Digest) -> bool {
    ![[0; 32], [0xff; 32]].contains(&value.0)
}

/// Editors add a byte order mark, and PowerShell redirects into UTF-16.
fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    match path.as_os_str() == "-" {
        true => io::stdin().read_to_end(&mut bytes)?,
        false => fs::File::open(path)?.read_to_end(&mut bytes)?,
    };
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn parse_pcrs(text: &str) -> Result<BTreeMap<u8, Digest>> {
    let mut pcrs = BTreeMap::new();
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let parsed = line.split_once('=').and_then(|(index, value)| {
            let index = index.trim().parse().ok().filter(|&index| index < PCR_COUNT)?;
            Some((index, value.trim().parse().ok()?))
        });
        let (index, value) = parsed.with_context(|| {
            format!("line {number} is not INDEX=SHA256, with an index below 24")
        })?;
        ensure!(
            !RESETTABLE_PCRS.contains(&index),
            "line {number}: any process can reset PCR {index}, so it proves nothing"
        );
        ensure!(pcrs.insert(index, value).is_none(), "line {number} repeats PCR {index}");
    }
    ensure!(!pcrs.is_empty(), "there are no PCRs in it");
    Ok(pcrs)
}
