//! `quoth dev`: a software TPM, an attester, the servers and a folder log, set up as in production.

mod authority;
mod child;
mod page;
mod ports;
mod swtpm;

use std::fs::{self, File};
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quoth_client::{Config, Level, Servers};
use quoth_merkle_commit::io::{TlsRoots, now, write_atomically};
use quoth_merkle_commit::log::Release;
use quoth_merkle_commit::{Digest, Name};
use quoth_registry::{Engines, Kind};
use quoth_wire::Attester;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::authority::{Authority, publisher_files};
use crate::exit::unavailable;
use crate::progress;
use crate::publisher::oprf_folder;
use child::Children;
use page::Page;
use ports::Ports;

/// The listeners, in the order of their ports. The servers for each `--enclave` follow.
const LISTENERS: [&str; 4] = ["page", "pir", "psi", "circuit"];

const READY_TIMEOUT: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(50);

/// How often the log is cosigned again. Clients accept a checkpoint for an hour.
const REFRESH_SECONDS: u64 = 60;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where keys, the log, datasets and the TPM's state are kept.
    #[arg(long, default_value = ".quoth")]
    dir: PathBuf,
    /// The web page's port. The servers get the ports after it. 0 picks free ones [default: the
    /// ports of the last run in DIR]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Keep shards here, such as s3://BUCKET/PREFIX [default: DIR/store]
    #[arg(long)]
    store: Option<PathBuf>,
    /// Add this many milliseconds to every quote. A real TPM takes about 200.
    #[arg(long, value_name = "MS", default_value_t = 0)]
    tpm_delay: u64,
    /// Also release and serve this enclave, which was written with the enclave kit.
    #[arg(long, value_name = "SCHEME=FILE", value_parser = parse_enclave)]
    enclave: Vec<(Name, PathBuf)>,
    /// Write `allow_keyed_enclaves = true` into the configuration, for circuits that need a client's key.
    #[arg(long)]
    allow_keyed_enclaves: bool,
    /// Threads in each enclave [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU16>,
    /// Let pages of this web origin, such as http://localhost:5173, use the servers and the log.
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
}

pub fn run(mut arguments: Arguments) -> Result<()> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let (dir, _claim) =
        claim(&arguments.dir).with_context(|| format!("cannot use {}", arguments.dir.display()))?;
    // A socket's path is limited to about a hundred bytes, which DIR alone may exceed.
    let sockets = tempfile::Builder::new().prefix("quoth-").tempdir_in("/tmp")?;
    let mut children = Children::default();

    let outside = arguments.enclave.iter().map(|(scheme, _)| listener_for(scheme));
    let listeners: Vec<_> = LISTENERS.map(String::from).into_iter().chain(outside).collect();
    let mut ports = Ports::reserve(&dir, &listeners, arguments.port)?;
    let page = Page::new(ports.listen("page")?)?;
    arguments.allow_origin.extend(page.origins());
    let authority = authority::open(&dir)?;
    let attester = Attester(sockets.path().join("attester"));
    let mut config = config(&authority, &dir, &arguments)?;
    let addresses = start(&mut children, &mut ports, &authority, &attester, &config, &arguments)?;
    ports.save()?;
    let ([pir, psi, circuit], others) = addresses.split_first_chunk().expect("three always run");
    let url = |address| format!("http://{address}");
    [config.servers.pir, config.servers.psi, config.servers.circuit] =
        [pir, psi, circuit].map(url).map(Some);
    let schemes = arguments.enclave.iter().map(|(scheme, _)| scheme.clone());
    config.servers.schemes = schemes.zip(others.iter().map(url)).collect();
    let path = dir.join("quoth.toml");
    let text =
        format!("# Written by `quoth dev` each time it starts.\n{}", toml::to_string(&config)?);
    write_atomically(&path, text).map_err(|error| unavailable(error.to_string()))?;
    let page = page.serve(&config, &arguments.allow_origin)?;

    let (mut announced, mut refreshed_at) = (false, now());
    while !stop.load(Ordering::Relaxed) {
        children.ensure_running()?;
        if !announced && addresses.iter().all(|address| has_started(address)) {
            println!(
                "ready: serving http://{pir}, and sets on http://{psi}, {page}, configured in {}",
                path.display()
            );
            announced = true;
        }
        // This uses the wall clock, which keeps going while a laptop sleeps.
        if now().abs_diff(refreshed_at) >= REFRESH_SECONDS {
            authority.log.open()?.refresh(now())?;
            refreshed_at = now();
        }
        std::thread::sleep(TICK);
    }
    Ok(())
}

/// Makes the folder, and keeps a second `quoth dev` out of it.
fn claim(dir: &Path) -> Result<(PathBuf, File)> {
    fs::create_dir_all(dir)?;
    let lock = File::create(dir.join("dev.lock"))?;
    lock.try_lock().ok().context("another `quoth dev` is running there")?;
    Ok((dir.canonicalize()?, lock))
}

/// Returns the addresses of the servers for lookups, sets and circuits, and then for each `--enclave`.
fn start(
    children: &mut Children,
    ports: &mut Ports,
    authority: &Authority,
    attester: &Attester,
    config: &Config,
    arguments: &Arguments,
) -> Result<Vec<String>> {
    let (dir, store) = (&config.folder, store(&config.folder, arguments)?);
    let tpm =
        progress::step("starting a software TPM", || swtpm::start(children, &dir.join("tpm")))?;
    let mut command = child::sibling("quoth-attester")?;
    command.arg("--socket").arg(&attester.0).args(["--tcti", &tpm.tcti]);
    command.arg(format!("--tpm-delay={}", arguments.tpm_delay));
    children.start_listener("the attester", command)?;

    let enrolment = progress::step("enrolling it", || {
        quoth_enrol::enrol(attester, &tpm.authorities, &[], now())
    })?;
    let mut releases = Vec::new();
    for engine in Engines::BUILT_IN.iter() {
        for (program, keyed) in engine.programs() {
            let release = Release { scheme: engine.scheme.parse()?, keyed };
            releases.push((Digest::of(&fs::read(child::sibling_path(program)?)?), release));
        }
    }
    for (scheme, file) in &arguments.enclave {
        releases
            .push((Digest::of(&fs::read(file)?), Release { scheme: scheme.clone(), keyed: false }));
    }
    authority::vouch_for(authority, enrolment, releases)?;

    let trust = dir.join("trust.toml");
    write_atomically(&trust, toml::to_string(&authority.log.trust())?)?;
    let server = |kind: Kind, enclave: &PathBuf| -> Result<_> {
        let mut command = child::sibling(kind.server())?;
        command.args(["--poll-interval", "100"]);
        for (flag, path) in [
            ("--attester", &attester.0),
            ("--enclave", enclave),
            ("--log", &authority.log.folder),
            ("--trust", &trust),
            ("--store", &store),
        ] {
            command.arg(flag).arg(path);
        }
        command.args(arguments.threads.iter().map(|threads| format!("--threads={threads}")));
        command.args(arguments.allow_origin.iter().map(|it| format!("--allow-origin={it}")));
        Ok(command)
    };
    // A server is given the enclave of its kind's first engine, and finds any others beside it.
    let built_in = |kind: Kind| {
        server(kind, &child::sibling_path(Engines::BUILT_IN.serving(kind)[0].enclave)?)
    };
    let mut for_sets = built_in(Kind::Set)?;
    for_sets.args(["--quota", "unlimited", "--oprf-keys"]).arg(oprf_folder(config).keys());
    let mut listen = |listener: &str, name, mut command: Command| {
        ports.hand_over(listener, |address| {
            command.args(["--listen", &address]);
            children.start_listener(name, command)
        })
    };
    let mut addresses = vec![
        listen("pir", "the server", built_in(Kind::Lookup)?)?,
        listen("psi", "the server for sets", for_sets)?,
        listen("circuit", "the server for circuits", built_in(Kind::Circuit)?)?,
    ];
    for (scheme, enclave) in &arguments.enclave {
        let mut command = server(Kind::Outside, enclave)?;
        command.args(["--scheme", scheme.as_str()]);
        addresses.push(listen(&listener_for(scheme), "the server for an --enclave", command)?);
    }
    Ok(addresses)
}

fn listener_for(scheme: &Name) -> String {
    format!("scheme-{scheme}")
}

fn parse_enclave(text: &str) -> Result<(Name, PathBuf)> {
    let (scheme, file) = text.split_once('=').context("it must be SCHEME=FILE")?;
    ensure!(Engines::BUILT_IN.get(scheme).is_none(), "{scheme} is one of Quoth's own schemes");
    ensure!(Path::new(file).is_file(), "{file} is not a file");
    Ok((scheme.parse()?, file.into()))
}

/// The configuration has absolute paths, so that a copy with another policy works from anywhere.
fn config(authority: &Authority, dir: &Path, arguments: &Arguments) -> Result<Config> {
    let log = authority.log.folder.to_str().context("the folder's path is not UTF-8")?.to_owned();
    let mut config = Config::new(dir.to_owned(), log, Servers::default(), authority.log.trust());
    config.min_level = Level::Dev;
    config.allow_keyed_enclaves = arguments.allow_keyed_enclaves;
    config.publish.insert(publisher_files(dir)).store = store(dir, arguments)?;
    Ok(config)
}

fn store(dir: &Path, arguments: &Arguments) -> Result<PathBuf> {
    Ok(match &arguments.store {
        Some(url) if url.to_string_lossy().contains("://") => url.clone(),
        Some(folder) => std::path::absolute(folder)?,
        None => publisher_files(dir).store,
    })
}

/// A server that names a cause, such as a revocation, has loaded its shards and will get no readier.
fn has_started(address: &str) -> bool {
    let agent = TlsRoots::default().agent().proxy(None).timeout_global(Some(READY_TIMEOUT));
    let agent = agent.http_status_as_error(false).build().new_agent();
    agent.get(format!("http://{address}/readyz")).call().is_ok_and(|mut answer| {
        answer.status().is_success()
            || answer.body_mut().read_to_string().is_ok_and(|it| it.starts_with("not ready: "))
    })
}
