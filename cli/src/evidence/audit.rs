//! `quoth audit` and `quoth diff`

use std::path::PathBuf;

use anyhow::Result;
use quoth_client::Config;
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::{Audit, SigningKey, Statement, Subject};
use quoth_merkle_commit::{Manifest, Name};
use quoth_publish::{Differences, Explanation, FileRecords, Files, Leeway, Plan};
use serde::Serialize;

use super::deployment::{Shards, auditor};
use super::versions::{Version, Versions};
use crate::exit::Exit;
use crate::report::{About, Format};
use crate::{output, publisher};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    compared: Compared,
    /// If they match, sign an audit into the log with this auditor's key.
    #[arg(long, value_name = "KEY")]
    sign: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Compared {
    /// The dataset.
    name: Name,
    /// What to compare it with: files, folders or URLs, as for `publish`.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Any version in the log, even a retired or revoked one [default: the latest]
    #[arg(long, value_name = "N")]
    version: Option<u64>,
    /// The published shards, to say which records differ [default: the configuration's]
    #[arg(long, value_name = "STORE")]
    store: Option<PathBuf>,
    #[command(flatten)]
    leeway: Leeway,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    about: About,
    state: &'static str,
    status: &'static str,
    #[serde(flatten)]
    records: Option<Differences>,
    /// Another version, which the file does match.
    #[serde(skip_serializing_if = "Option::is_none")]
    matches_version: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signed_by: Option<String>,
    details: Vec<String>,
}

pub fn run(config: &Config, Arguments { compared, sign }: &Arguments) -> Result<Exit> {
    compared.with_version(config, |versions, version| {
        let signer = sign.as_deref().map(publisher::read_key).transpose()?;
        let manifest = &version.manifest;
        let auditor = auditor(config, manifest, compared.store.as_deref(), compared.leeway);
        let comparison = auditor.compare(&compared.files(config)?)?;
        let is_match = comparison.outcome.is_ok();
        let mut report = Report::new(version, is_match, auditor.explain(&comparison));
        if let (true, Some(records)) = (is_match, &comparison.records) {
            report.details = describe(records, manifest);
        }
        report.details.extend(auditor.store_faults());
        if !is_match && compared.version.is_none() {
            let other = auditor.find_match(&comparison, versions.besides(version));
            if let Some(other) = other.and_then(|other| versions.numbered(other.version)) {
                let number = *report.matches_version.insert(other.manifest.version);
                let hint = format!("audit that with --version {number}");
                report.details.insert(0, format!("the file is {}; {hint}", other.label()));
            }
        }

        // The verdict is printed even if the log refuses the signature.
        let signed = signer.filter(|_| is_match).map(|key| sign_audit(config, version, &key));
        let signed = signed.transpose();
        report.signed_by = signed.as_ref().ok().cloned().flatten();
        compared.format.print(&report, &verdict(version, is_match, &report))?;
        signed?;
        Ok(if is_match { Exit::Done } else { Exit::Unverified })
    })
}

pub fn diff(config: &Config, compared: &Compared) -> Result<()> {
    compared.with_version(config, |_, version| {
        let (manifest, store) = (&version.manifest, compared.store.as_deref());
        if Plan::from_manifest(manifest)?.oprf_key().is_some() {
            // Comparing a set may spend the server's quota, so missing shards are reported first.
            Shards::new(config, manifest, store)?.open(0)?;
        }
        let auditor = auditor(config, manifest, store, compared.leeway);
        let comparison = auditor.compare(&compared.files(config)?)?;
        let report = Report::new(version, comparison.outcome.is_ok(), auditor.diff(&comparison)?);
        let text = match (report.details.join("\n"), version.label()) {
            (lines, label) if lines.is_empty() => format!("no difference from {label}"),
            (lines, label) if !version.is_live() => format!("compared with {label}:\n{lines}"),
            (lines, _) => lines,
        };
        Ok(compared.format.print(&report, &text)?)
    })
}

/// The log takes an audit of any version that it has listed. Returns the key's label.
fn sign_audit(config: &Config, version: &Version, key: &SigningKey) -> Result<String> {
    let label = key.public().label();
    let subject = Subject::Audit(version.commitment, label.clone());
    publisher::append(config, key, subject, &Statement::Audit(Audit { audited_at: now() }))?;
    Ok(label)
}

fn verdict(version: &Version, is_match: bool, report: &Report) -> String {
    let Version { manifest: Manifest { name, .. }, commitment, state } = version;
    let verdict = if is_match { "the file matches" } else { "MISMATCH with" };
    let mut lines = vec![format!("{verdict} {name} {}, manifest {commitment}", version.label())];
    lines.extend(report.details.iter().map(|line| format!("  {line}")));
    lines.extend(report.signed_by.iter().map(|key| match version.is_live() {
        true => format!("logged an audit by {key}"),
        false => format!("logged an audit by {key}; the version stays {state}"),
    }));
    lines.join("\n")
}

/// The publisher chose how the file is read, and an auditor vouches for that too.
fn describe(records: &FileRecords, manifest: &Manifest) -> Vec<String> {
    let content = &records.content;
    let mut lines = vec![
        format!("read as {}", output::json(&content.schema)),
        format!("{} records; {}", content.count(), output::first_record(content)),
    ];
    lines.extend(content.notes().chain(records.skipped()));
    if manifest.source_sha256.is_some() && manifest.source_sha256 != content.sha256 {
        lines.push("its bytes are not those that the manifest names, only its records".into());
    }
    lines
}

impl Compared {
    fn files(&self, config: &Config) -> Result<Files> {
        Ok(Files::new(&self.files, config.tls_roots()?)?)
    }

    /// Finds the version for `compare`, and reports a failure of either step.
    fn with_version<T>(
        &self,
        config: &Config,
        compare: impl FnOnce(&Versions, &Version) -> Result<T>,
    ) -> Result<T> {
        let mut about = About::dataset(&self.name);
        let outcome = Versions::of(config, &self.name).and_then(|versions| {
            let version = versions.choose(self.version)?;
            about = version.about();
            compare(&versions, version)
        });
        self.format.or_failure(&about, outcome)
    }
}

impl Report {
    fn new(version: &Version, is_match: bool, Explanation { lines, records }: Explanation) -> Self {
        Self {
            about: version.about(),
            state: version.state,
            status: if is_match { "match" } else { "mismatch" },
            records,
            matches_version: None,
            signed_by: None,
            details: lines,
        }
    }
}
