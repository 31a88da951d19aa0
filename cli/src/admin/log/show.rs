//! `quoth log show`

use anyhow::Result;
use quoth_client::Config;
use quoth_merkle_commit::log::{Record, Statement};
use quoth_merkle_commit::{Digest, Manifest};

use super::fields::Entries;
use crate::admin::text;
use crate::output;
use crate::publisher::verified_log;

#[derive(clap::Args)]
pub struct Arguments {
    /// Show only entries about this subject or kind of subject, such as dataset/vendors or node.
    subject: Option<String>,
    /// Show only the latest N entries.
    #[arg(long, value_name = "N")]
    last: Option<usize>,
    /// Print one JSON object a line.
    #[arg(long)]
    json: bool,
}

pub fn run(config: &Config, arguments: &Arguments) -> Result<()> {
    let log = verified_log(config)?;
    let is_wanted = |record: &Record| match (&arguments.subject, &record.content) {
        (None, _) => true,
        (Some(wanted), Some((entry, _))) => {
            format!("{}/", entry.subject).starts_with(&format!("{}/", wanted.trim_end_matches('/')))
        }
        (Some(_), None) => false,
    };
    let newest_first = (0..log.checkpoint().size).rev().filter_map(|index| log.record(index));
    let records: Vec<_> =
        newest_first.filter(is_wanted).take(arguments.last.unwrap_or(usize::MAX)).collect();
    let entries = Entries::new(&log);
    for record in records.iter().rev() {
        let json = || quoth_printable::ascii(&entries.fields(record).to_string());
        output::print(&if arguments.json { json() } else { line(record) })?;
    }
    Ok(())
}

/// An entry's index, type, subject, signer and summary, separated by tabs.
pub fn line(record: &Record) -> String {
    let [kind, subject, signer, mut said] = match &record.content {
        Some((entry, signer)) => {
            let said = entry.statement().as_ref().map(summary).unwrap_or_default();
            [entry.kind.clone(), entry.subject.to_string(), signer.clone(), said]
        }
        None => ["-"; 4].map(str::to_owned),
    };
    if let Err(refusal) = record.outcome {
        said = format!("NOT HONOURED: {refusal}");
    }
    let fields = [record.index.to_string(), kind, subject, signer, said];
    fields.map(|field| quoth_printable::ascii(&field)).join("\t")
}

pub fn summary(statement: &Statement) -> String {
    match statement {
        Statement::Grant(it) => {
            format!("{} until {}", text::role(&it.role), text::date(it.expires_at))
        }
        Statement::Manifest(json) => match Manifest::parse(json.as_bytes()) {
            Ok(Manifest { version, scheme, .. }) => {
                format!("version {version} for {scheme}, manifest {}", Digest::of(json.as_bytes()))
            }
            Err(error) => error.to_string(),
        },
        Statement::Retirement(it) => match it.at {
            0 => format!("versions below {} are retired", it.before),
            at => format!("versions below {} are retired from {}", it.before, text::date(at)),
        },
        Statement::Audit(it) => format!("audited at {}", text::date(it.audited_at)),
        Statement::Release(it) if it.keyed => {
            format!("serves {}, and holds clients' keys", it.scheme)
        }
        Statement::Release(it) => format!("serves {}", it.scheme),
        Statement::Platform(it) => format!("level {}, PCRs {:?}", it.level, it.sha256_pcrs.keys()),
        Statement::Node(it) => {
            let (platforms, until) = (text::names(&it.platforms), text::date(it.expires_at));
            let cloud = it.cloud.as_ref().map(|cloud| format!(", with a virtual TPM of {cloud},"));
            format!("{}{} may boot {platforms} until {until}", it.name, cloud.unwrap_or_default())
        }
        Statement::Revocation(it) | Statement::Reset(it) => it.reason.clone(),
    }
}
