//! `quoth node inspect`

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use quoth_boot::{EventLog, Evidence, Explanation, Finding, explain};
use quoth_enrol::EnrolError;
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::log::Subject;
use quoth_printable::ascii;
use serde_json::json;

use super::challenge::Challenge;
use super::read_file;
use crate::exit::Mismatch;
use crate::output;

/// A report becomes a pod's termination message, which holds 4,096 bytes.
const MAX_REPORT_BYTES: usize = 3999;
const MAX_REPORTED_DETAILS: usize = 4;
const FIRMWARE_PCRS: std::ops::Range<u8> = 0..8;

const UNVERIFIED: &str = "UNVERIFIED: this is a saved event log, which no TPM has vouched for. \
    A running node may also have extended PCRs 9 and 11 since";

#[derive(clap::Args)]
#[command(after_help = "ADDRESS may also be a saved event log, which is then explained offline.")]
pub struct Arguments {
    #[command(flatten)]
    challenge: Challenge,
    /// Write the node's event log to this new file, if it replays to the firmware's PCRs.
    #[arg(long, value_name = "FILE")]
    event_log: Option<PathBuf>,
    /// Say what differs in this saved event log, of another node or boot, and do not pin that.
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    /// Also write the node's identity, its PCRs and a short explanation to this file, as JSON.
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

/// A file for `quoth platform add`.
#[derive(Clone)]
struct Listing {
    findings: Vec<Finding>,
    /// The last lines, one for each PCR.
    values: Vec<String>,
    not_covered: Vec<&'static str>,
    lacks_event_log: bool,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let compared = arguments.compare.as_deref();
    let other = compared.map(read_file).transpose()?;
    let other =
        compared.zip(other.as_deref()).map(|(path, bytes)| parse(path, bytes)).transpose()?;
    let listing = match arguments.challenge.address.0.is_file() {
        true => inspect_file(&arguments, other.as_ref())?,
        false => inspect_node(&arguments, other.as_ref())?,
    };
    output::print(&listing.text())?;
    // The output usually goes straight into a file, where nobody would see these.
    for finding in listing.findings.iter().filter(|it| it.is_warning && !io::stdout().is_terminal())
    {
        eprintln!("{}", ascii(&finding.summary));
    }
    Ok(())
}

fn inspect_file(arguments: &Arguments, other: Option<&EventLog>) -> Result<Listing> {
    let path = &arguments.challenge.address.0;
    ensure!(
        arguments.event_log.is_none() && arguments.report.is_none(),
        "--event-log and --report need a node, and {} is a file",
        path.display()
    );
    let bytes = read_file(path)?;
    let log = parse(path, &bytes)?;
    Ok(Listing::new(vec![Finding::warning(UNVERIFIED)], &Evidence::unverified(&log), other))
}

fn inspect_node(arguments: &Arguments, other: Option<&EventLog>) -> Result<Listing> {
    let node = arguments.challenge.run(None)?;
    let (subject, certificate) = (Subject::Node(node.key_name), node.endorsement.sha256());
    let bytes = arguments.challenge.address.event_log().map_err(EnrolError::from)?;
    let log = match &bytes {
        Some(bytes) => EventLog::parse(bytes).map_err(|error| Mismatch(error.to_string()).into()),
        None => Err(anyhow::anyhow!(
            "the node gave no event log; let its attester read the file that its --event-log names"
        )),
    };
    let mut heading = vec![
        Finding::note(subject.to_string()),
        Finding::note(format!("endorsement certificate {certificate}")),
    ];
    let log = match log {
        Ok(log) => Some(log),
        Err(error) if arguments.event_log.is_some() || other.is_some() => return Err(error),
        Err(error) => {
            heading.push(Finding::warning(format!("The boot cannot be explained: {error}")));
            None
        }
    };
    let boot = Evidence::quoted(node.sha256_pcrs, log.as_ref());
    if let Some((path, bytes)) = arguments.event_log.as_ref().zip(bytes.as_ref()) {
        save(path, bytes, &boot)?;
    }
    let listing = Listing::new(heading, &boot, other);
    if let Some(path) = &arguments.report {
        fs::write(path, report(&subject, certificate, node.keylime_key, boot.pcrs(), &listing)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(listing)
}

fn parse<'a>(path: &Path, bytes: &'a [u8]) -> Result<EventLog<'a>> {
    EventLog::parse(bytes).with_context(|| path.display().to_string())
}

/// `quoth appliance predict` takes the firmware's PCRs from a saved log, so those must be true.
fn save(path: &Path, bytes: &[u8], boot: &Evidence) -> Result<()> {
    let mut wrong = boot.unexplained();
    wrong.retain(|pcr| FIRMWARE_PCRS.contains(pcr));
    ensure!(wrong.is_empty(), Mismatch(format!("the event log does not give PCRs {wrong:?}")));
    let written = fs::File::create_new(path).and_then(|mut file| file.write_all(bytes));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Shortens the explanation until the report fits: the longest details go first, then the last findings.
fn report(
    subject: &Subject,
    certificate: Digest,
    keylime_key: Option<Vec<u8>>,
    pcrs: &BTreeMap<u8, Digest>,
    full: &Listing,
) -> Result<String> {
    let mut short = full.clone();
    short.values.retain(|line| !line.starts_with('#'));
    short.findings.iter_mut().for_each(|it| it.details.truncate(MAX_REPORTED_DETAILS));
    loop {
        let mut report = json!({
            "format": 1,
            "subject": subject.to_string(),
            "ek_certificate_sha256": certificate,
            "sha256_pcrs": pcrs,
            "boot": short.text() + "\n",
            "not_covered": full.not_covered,
            "lacks_event_log": full.lacks_event_log,
        });
        if let Some(key) = &keylime_key {
            report["keylime_key"] = BASE64_STANDARD.encode(key).into();
        }
        let text = output::json(&report);
        if text.len() <= MAX_REPORT_BYTES {
            return Ok(text);
        }
        let details =
            short.findings.iter_mut().map(|it| &mut it.details).filter(|it| !it.is_empty());
        match details.max_by_key(|lines| lines.concat().len()) {
            Some(longest) => longest.clear(),
            None => {
                // The first two name the node.
                ensure!(short.findings.len() > 2, "the attester has too many --pcrs for a report");
                short.findings.pop();
            }
        }
    }
}

impl Listing {
    fn new(heading: Vec<Finding>, boot: &Evidence, other: Option<&EventLog>) -> Self {
        let Explanation { findings, pinned, not_covered, lacks_event_log } = explain(boot, other);
        let line = |(index, value)| {
            format!("{}{index}={value}", if pinned.contains(index) { "" } else { "# " })
        };
        Self {
            findings: [heading, findings].concat(),
            values: boot.pcrs().iter().map(line).collect(),
            not_covered,
            lacks_event_log,
        }
    }

    fn text(&self) -> String {
        let mut lines = Vec::new();
        for Finding { summary, details, .. } in &self.findings {
            lines.push(format!("# {}", ascii(summary)));
            lines.extend(details.iter().map(|detail| format!("#   {}", ascii(detail))));
        }
        lines.extend_from_slice(&self.values);
        lines.join("\n")
    }
}
