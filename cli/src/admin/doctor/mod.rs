//! `quoth doctor`. It changes nothing, not even the client's state.

mod deployment;
mod files;
mod machine;

use std::path::Path;

use anyhow::Result;
use quoth_client::Config;
use quoth_wire::Attester;
use serde::Serialize;

use super::challenge::parse_address;
use crate::exit::unavailable;
use crate::output;
use crate::report::{About, Format};

#[derive(clap::Args)]
pub struct Arguments {
    /// Check this machine as a node, with this TPM: a device such as /dev/tpmrm0, or a TCTI.
    #[arg(long, value_name = "TPM")]
    tpm: Option<String>,
    /// Ask a running attester who it is: its socket, or the HOST:PORT of its --enroll-listen.
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
    attester: Option<Attester>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
#[serde(tag = "status", content = "message", rename_all = "lowercase")]
enum Finding {
    Ok(String),
    /// It works, but deserves a look.
    Note(String),
    /// Something will fail until this is provided.
    Lacks(String),
}

/// A finding, with the dataset or the node that it concerns.
#[derive(Serialize)]
struct Check {
    #[serde(flatten)]
    about: About,
    #[serde(flatten)]
    finding: Finding,
}

#[derive(Serialize)]
struct Report<'a> {
    section: &'a str,
    #[serde(flatten)]
    check: &'a Check,
}

pub fn run(config_path: &Path, Arguments { tpm, attester, format }: &Arguments) -> Result<()> {
    let mut lacking = section(*format, "machine", machine::machine(tpm.is_some()))?;
    lacking += section(*format, "TPM", machine::tpm(tpm.as_deref()))?;
    if let Some(attester) = attester {
        lacking += section(*format, "attester", machine::attester(attester))?;
    }
    let checks = if config_path.exists() {
        let config = Config::load(config_path).map_err(Into::into);
        deployment::checks(&format.or_failure(&About::default(), config)?)
    } else {
        let note = format!("not checked, as {} does not exist", config_path.display());
        vec![Finding::Note(note).into()]
    };
    match lacking + section(*format, "deployment", checks)? {
        0 => Ok(()),
        lacking => Err(unavailable(format!("{lacking} of these checks found something lacking"))),
    }
}

/// Prints the checks, and counts those that found something lacking.
fn section(format: Format, title: &str, checks: Vec<impl Into<Check>>) -> Result<usize> {
    if !format.json {
        output::print(title)?;
    }
    let mut lacking = 0;
    for check in checks.into_iter().map(Into::into) {
        lacking += usize::from(matches!(check.finding, Finding::Lacks(_)));
        let (verdict, said) = match &check.finding {
            Finding::Ok(said) => ("ok", said),
            Finding::Note(said) => ("note", said),
            Finding::Lacks(said) => ("LACKS", said),
        };
        let text = format!("  {verdict:<7}{}", quoth_printable::ascii(said));
        format.print(&Report { section: title, check: &check }, &text)?;
    }
    Ok(lacking)
}

impl From<Finding> for Check {
    fn from(finding: Finding) -> Self {
        finding.about(About::default())
    }
}

impl Finding {
    fn about(self, about: About) -> Check {
        Check { about, finding: self }
    }

    fn require(holds: bool, what: impl Into<String>) -> Self {
        if holds { Self::Ok(what.into()) } else { Self::Lacks(what.into()) }
    }
}
