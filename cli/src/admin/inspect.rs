//! `quoth node inspect`

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use quoth_boot::EventLog;
use quoth_enrol::{EnrolError, Enrolment};
use quoth_merkle_commit::log::Subject;

use super::challenge::Challenge;
use super::platform::differing;
use crate::exit::Mismatch;
use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    challenge: Challenge,
    /// Write the node's event log to this new file, if it replays to the quoted PCRs.
    #[arg(long, value_name = "FILE")]
    event_log: Option<PathBuf>,
}

pub fn run(Arguments { challenge, event_log }: Arguments) -> Result<()> {
    let Enrolment { key_name, ek_certificate, sha256_pcrs, .. } = challenge.run(None)?;
    if let Some(path) = event_log {
        let bytes = challenge.address.event_log().map_err(EnrolError::from)?;
        let bytes = bytes.context("the node has no event log")?;
        let log = EventLog::parse(&bytes).map_err(|error| Mismatch(error.to_string()))?;
        let replayed = sha256_pcrs.keys().map(|&index| (index, log.replay(index))).collect();
        let wrong = differing(&sha256_pcrs, &replayed);
        ensure!(wrong.is_empty(), Mismatch(format!("the event log does not give PCRs {wrong:?}")));
        let written = fs::File::create_new(&path).and_then(|mut file| file.write_all(&bytes));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    output::print(&format!("# {}", Subject::Node(key_name)))?;
    output::print(&format!("# endorsement certificate {}", ek_certificate.sha256()))?;
    for (index, value) in sha256_pcrs {
        output::print(&format!("{index}={value}"))?;
    }
    Ok(())
}
