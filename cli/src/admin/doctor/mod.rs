//! `quoth doctor`. It changes nothing, not even the client's state.

mod deployment;
mod files;
mod machine;

use std::path::Path;

use anyhow::Result;
use quoth_client::Config;
use quoth_wire::Attester;

use super::challenge::parse_address;
use crate::exit::unavailable;
use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    /// Check this machine as a node, with this TPM: a device such as /dev/tpmrm0, or a TCTI.
    #[arg(long, value_name = "TPM")]
    tpm: Option<String>,
    /// Ask a running attester who it is: its socket, or the HOST:PORT of its --enroll-listen.
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
    attester: Option<Attester>,
}

enum Finding {
    Ok(String),
    /// It works, but deserves a look.
    Note(String),
    /// Something will fail until this is provided.
    Lacks(String),
}

pub fn run(config_path: &Path, arguments: &Arguments) -> Result<()> {
    let mut lacking = 0;
    let mut section = |title: &str, findings: Vec<Finding>| {
        output::print(title)?;
        findings.into_iter().try_for_each(|finding| {
            lacking += usize::from(matches!(finding, Finding::Lacks(_)));
            let (verdict, said) = match &finding {
                Finding::Ok(said) => ("ok", said),
                Finding::Note(said) => ("note", said),
                Finding::Lacks(said) => ("LACKS", said),
            };
            output::print(&format!("  {verdict:<7}{}", quoth_printable::ascii(said)))
        })
    };
    section("machine", machine::machine(arguments.tpm.is_some()))?;
    section("TPM", machine::tpm(arguments.tpm.as_deref()))?;
    if let Some(attester) = &arguments.attester {
        section("attester", machine::attester(attester))?;
    }
    if config_path.exists() {
        let config = Config::load(config_path)?;
        section("deployment", deployment::findings(&config))?;
    } else {
        let note = format!("not checked, as {} does not exist", config_path.display());
        section("deployment", vec![Finding::Note(note)])?;
    }
    match lacking {
        0 => Ok(()),
        _ => Err(unavailable(format!("{lacking} of these checks found something lacking"))),
    }
}

impl Finding {
    fn require(holds: bool, what: impl Into<String>) -> Self {
        if holds { Self::Ok(what.into()) } else { Self::Lacks(what.into()) }
    }
}
