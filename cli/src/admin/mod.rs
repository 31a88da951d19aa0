//! The commands for running a deployment: keys, grants, machines, code and the log itself.

mod appliance;
mod challenge;
mod doctor;
mod grant;
mod init;
mod inspect;
mod key;
mod log;
mod node;
mod options;
mod platform;
mod release;
mod revoke;
mod rotate;
mod text;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use quoth_client::Config;

pub use text::{date, names};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a deployment: its keys, its log, and the file that clients trust.
    Init(init::Arguments),
    /// Make, renew and rotate signing keys.
    #[command(subcommand)]
    Key(key::Command),
    /// Give a key a role.
    #[command(subcommand)]
    Grant(grant::Command),
    /// Allow an enclave program to serve a scheme.
    Release(release::Arguments),
    /// Record the boot measurements (PCRs) that clients should accept.
    #[command(subcommand)]
    Platform(platform::Command),
    /// Check a sealed image without booting it.
    #[command(subcommand)]
    Appliance(appliance::Command),
    /// Challenge a node's TPM, and enrol it.
    #[command(subcommand)]
    Node(node::Command),
    /// Stop clients from accepting a dataset, a key or anything else in the log.
    Revoke(revoke::Arguments),
    /// As root, let something that was revoked or disabled be listed again.
    Reset(revoke::Arguments),
    /// Read, monitor and refresh the log.
    #[command(subcommand)]
    Log(log::Command),
    /// Say what this machine, a TPM or the deployment lacks.
    Doctor(doctor::Arguments),
}

/// `config` reads the file at `config_path`, for the commands that need one.
pub fn run(
    command: Command,
    config_path: &Path,
    config: impl Fn() -> Result<Config>,
) -> Result<()> {
    match command {
        Command::Init(arguments) => init::run(arguments),
        Command::Key(command) => key::run(config, command),
        Command::Grant(command) => grant::run(&config()?, command),
        Command::Release(arguments) => release::run(&config()?, arguments),
        Command::Platform(command) => platform::run(&config()?, command),
        Command::Appliance(command) => appliance::run(config, command),
        Command::Node(command) => node::run(config, command),
        Command::Revoke(arguments) => revoke::revoke(&config()?, &arguments),
        Command::Reset(arguments) => revoke::reset(&config()?, &arguments),
        Command::Log(command) => log::run(&config()?, command),
        Command::Doctor(arguments) => doctor::run(config_path, &arguments),
    }
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
