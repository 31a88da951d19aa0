//! `quoth log restore`

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use quoth_client::Config;
use quoth_merkle_commit::io::{LogServer, LogSource};
use quoth_merkle_commit::log::{LogError, Reader};

use crate::admin::read_file;
use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    /// A monitor's `entries.log`, or a file from another `client-state`, which may hold more of the log.
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
}

pub fn run(config: &Config, arguments: &Arguments) -> Result<()> {
    ensure!(LogSource::is_url(&config.log), "only a log server can be sent its entries again");
    let own: Vec<_> = config.state_paths().into_iter().filter(|path| path.exists()).collect();
    ensure!(
        !own.is_empty() || !arguments.from.is_empty(),
        "there is no saved state of this log here; name a client's with --from"
    );
    let mut seen = Reader::new(config.trust.clone());
    for path in own.iter().chain(&arguments.from) {
        match seen.merge(&read_file(path)?) {
            Err(LogError::DamagedState) => bail!("{}: {}", path.display(), LogError::DamagedState),
            outcome => outcome.with_context(|| path.display().to_string())?,
        }
    }
    let (size, held, source) = (seen.size(), seen.replayed(), config.log_source()?);
    ensure!(
        size == held || size <= config.trust.open(&source.checkpoint()?)?.size,
        "a client has seen {size} entries by proof, and these states hold only the first {held}; \
         add a monitor's entries.log or a publisher's state with --from"
    );
    let sent = LogServer::with_roots(&config.log, seen, &config.tls_roots()?).restore()?;
    Ok(output::print(&format!("sent {sent} entries; the log has all {size} that were seen"))?)
}
