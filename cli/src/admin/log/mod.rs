//! `quoth log`

mod fields;
mod restore;
mod show;
mod status;
mod watch;

use anyhow::{Result, ensure};
use quoth_client::Config;
use quoth_merkle_commit::io::{LogSource, now};

use super::text;
use crate::output;
use crate::publisher::folder_log;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the log's entries, oldest first.
    Show(show::Arguments),
    /// Print every key, dataset, audit, enclave, platform and node, and whether it is live.
    Status(status::Arguments),
    /// Follow the log, and exit with evidence if it forks, is rolled back or goes stale.
    Watch(watch::Arguments),
    /// Have a folder log cosigned again, so that clients keep finding it fresh.
    Refresh,
    /// Send a log server the entries that its backup lacks, from what clients have saved.
    Restore(restore::Arguments),
}

pub fn run(config: &Config, command: Command) -> Result<()> {
    match command {
        Command::Show(arguments) => show::run(config, &arguments),
        Command::Status(arguments) => status::run(config, &arguments),
        Command::Watch(arguments) => watch::run(config, &arguments),
        Command::Refresh => refresh(config),
        Command::Restore(arguments) => restore::run(config, &arguments),
    }
}

fn refresh(config: &Config) -> Result<()> {
    ensure!(!LogSource::is_url(&config.log), "only a folder log can be refreshed from here");
    let log = folder_log(config)?;
    let (writer, now) = (log.open()?, now());
    writer.refresh(now)?;
    let until = text::date(now.saturating_add(config.trust.max_age_seconds));
    Ok(output::print(&format!("cosigned {} entries, fresh until {until}", writer.size()))?)
}
