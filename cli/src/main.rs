//! `quoth`: publish datasets, query them in private, and run a whole deployment on one machine.

mod admin;
mod asking;
mod authority;
mod dev;
mod eval;
mod evidence;
mod exchange;
mod exit;
mod get;
mod intersect;
mod keys;
mod list;
mod output;
mod probe;
mod progress;
mod prune;
mod publish;
mod publisher;
mod remedy;
mod report;
mod web;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use quoth_client::Config;

use crate::exit::Exit;

/// Private lookups, intersections and circuits, verified before they are decrypted.
///
/// Exit codes: 0 done, 1 a key is absent, 2 bad input, 3 unavailable, 4 verification failed.
#[derive(Parser)]
#[command(name = "quoth", version)]
struct Arguments {
    /// The quoth.toml that names the log, the servers and the keys to trust.
    #[arg(
        long,
        global = true,
        env = "QUOTH_CONFIG",
        default_value = ".quoth/quoth.toml",
        value_name = "FILE"
    )]
    config: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the whole stack on this machine, with a software TPM.
    Dev(dev::Arguments),
    /// Commit to a file, and log it as a dataset's next version.
    ///
    /// Options that are left out come from the dataset's latest version. The defaults below apply
    /// to its first version.
    Publish(publish::Arguments),
    /// Say what publishing a file would cost, and build nothing.
    Plan(publish::plan::Arguments),
    /// Show the datasets in the log, or one dataset's versions.
    List(list::Arguments),
    /// Say which records of a file differ from a dataset's.
    Diff(evidence::audit::Compared),
    /// Publish an earlier version's content again.
    Rollback(publish::RollbackArguments),
    /// End a dataset's earlier versions, if publishing left them live.
    Retire(publish::going_live::RetireArguments),
    /// Delete the shards, OPRF keys and caches of a dataset's retired and revoked versions.
    Prune(prune::Arguments),
    /// Look keys up without showing them to the server.
    Get(get::Arguments),
    /// Find which items of a file are in a set, without showing them to the server.
    Intersect(intersect::Arguments),
    /// Evaluate a circuit without showing the server its inputs or outputs.
    Eval(eval::Arguments),
    /// Answer an app's plain REST and gRPC calls on this machine, and verify for it.
    Proxy(quoth_proxy::Settings),
    /// Send ciphertexts made elsewhere, and save the reply once its receipt is verified.
    Exchange(exchange::Arguments),
    /// Make one verified query of each dataset, to see that it is served.
    Probe(probe::Arguments),
    /// Rebuild a dataset's commitment from its source, and say what differs.
    Audit(evidence::audit::Arguments),
    /// Check a saved bundle, with no network.
    Verify(evidence::verify::Arguments),
    /// Run a saved exchange again, and say whether the node signed a wrong answer.
    Replay(evidence::replay::Arguments),
    /// Serve the page that shows the log and makes lookups in a browser.
    Web(web::Arguments),
    #[command(flatten)]
    Admin(admin::Command),
    /// Print a script that makes a shell complete these commands.
    Completions {
        /// The shell.
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let Arguments { config: path, command } = Arguments::parse();
    let exit = run(command, &path).unwrap_or_else(|error| complain(&error));
    ExitCode::from(exit as u8)
}

/// Prints an error and its remedy, and returns its exit code.
fn complain(error: &anyhow::Error) -> Exit {
    // A message may quote a file, a manifest or a server.
    let lines: Vec<_> = format!("{error:#}").lines().map(quoth_printable::escape).collect();
    eprintln!("quoth: {}", lines.join("\n"));
    if let Some(remedy) = remedy::for_error(error) {
        eprintln!("quoth: {remedy}");
    }
    Exit::for_error(error)
}

/// Only a few commands have exit codes besides those of errors.
fn run(command: Command, path: &Path) -> Result<Exit> {
    let config = || -> Result<Config> {
        anyhow::ensure!(
            path.exists(),
            "{} does not exist; run `quoth dev` or `quoth init`, or give --config",
            path.display()
        );
        Ok(Config::load(path)?)
    };
    match command {
        Command::Dev(arguments) => dev::run(arguments),
        Command::Publish(arguments) => publish::run(config()?, arguments),
        Command::Plan(arguments) => publish::plan::run(|| path.exists().then(config), arguments),
        Command::List(arguments) => list::run(&config()?, &arguments),
        Command::Diff(arguments) => evidence::audit::diff(&config()?, &arguments),
        Command::Rollback(arguments) => publish::rollback(config()?, arguments),
        Command::Retire(arguments) => publish::going_live::retire(&config()?, arguments),
        Command::Prune(arguments) => return prune::run(&config()?, &arguments),
        Command::Get(arguments) => return get::run(&config()?, &arguments),
        Command::Intersect(arguments) => intersect::run(&config()?, &arguments),
        Command::Eval(arguments) => eval::run(config()?, &arguments),
        Command::Proxy(settings) => Ok(quoth_proxy::run(config()?, &settings)?),
        Command::Exchange(arguments) => exchange::run(config()?, &arguments),
        Command::Probe(arguments) => return probe::run(config()?, &arguments),
        Command::Audit(arguments) => return evidence::audit::run(&config()?, &arguments),
        Command::Verify(arguments) => evidence::verify::run(config()?, &arguments),
        Command::Replay(arguments) => return evidence::replay::run(config()?, &arguments),
        Command::Web(arguments) => web::run(&config()?, &arguments),
        Command::Admin(command) => admin::run(command, path, config),
        Command::Completions { shell } => completions(shell),
    }?;
    Ok(Exit::Done)
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    // The script is buffered, since the generator panics if its reader goes away.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "quoth", &mut script);
    Ok(output::print(String::from_utf8(script)?.trim_end())?)
}

/// The SDK is asynchronous, and a command does one thing at a time.
fn block_on<T>(future: impl Future<Output = Result<T, quoth_client::Error>>) -> Result<T> {
    Ok(runtime()?.block_on(future)?)
}

fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")
}
