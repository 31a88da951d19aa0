//! The one object that `publish` and `rollback` report to scripts.

use std::path::PathBuf;

use anyhow::{Context, Result};
use quoth_publish::Contents;
use serde::Serialize;

use crate::output;
use crate::report::{self, About, Failure, Format};

/// Kubernetes keeps 4 KiB of a termination message, and JSON may take six bytes for a character.
const REPORTED_ERROR_CHARACTERS: usize = 600;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Reporting {
    #[command(flatten)]
    pub format: Format,
    /// Write the object that --json prints to this file too, such as a pod's /dev/termination-log.
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Counts {
    Read(Contents),
    /// No file of records was read here.
    Only {
        records: u64,
    },
}

impl Reporting {
    /// Runs a job, and reports how it ended. If it fails after logging a version, it has named that
    /// in `about`.
    pub fn run<T: Serialize>(
        &self,
        mut about: About,
        job: impl FnOnce(&mut About) -> Result<T>,
    ) -> Result<()> {
        let outcome = job(&mut about);
        let line = match &outcome {
            Ok(fields) => report::json(fields),
            Err(error) => {
                let mut failure = Failure::new(&about, error);
                failure.error = failure.error.chars().take(REPORTED_ERROR_CHARACTERS).collect();
                report::json(&failure)
            }
        };
        let written = self.report.as_ref().map_or(Ok(()), |path| {
            std::fs::write(path, format!("{line}\n")).with_context(|| path.display().to_string())
        });
        self.format.or_failure(&about, outcome)?;
        if self.format.json {
            output::print(&line)?;
        }
        written
    }
}
