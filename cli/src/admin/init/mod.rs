//! `quoth init`

mod kubernetes;
mod witness;

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use quoth_client::{Config, Servers};
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::io::{LogSource, TlsRoots, now, write_atomically, write_secret};
use quoth_merkle_commit::log::{Grant, KeyKind, Level, PlatformDuty, Role, SigningKey, Trust};
use quoth_pkcs11::NewKeys;

use self::witness::Witnesses;
use super::options::{Lifetime, Token, parse_word};
use super::{grant, key};
use crate::authority::{Authority, KEYS, LOG, STORE, WITNESS_STATE, key_file, publisher_files};
use crate::output;

const STORE_TOKEN: &str = "keys/store.token";
const CA_FILE: &str = "ca.pem";
/// The keys that `--pkcs11` covers. Servers read the others from files.
const TOKEN_ROLES: [&str; 3] = ["root", "publisher", "platform"];

#[derive(clap::Args)]
pub struct Arguments {
    /// The log's permanent name, such as log.example.com/quoth.
    #[arg(long, value_name = "NAME")]
    origin: String,
    /// A new or empty folder for the keys, the log and the configuration.
    #[arg(long, default_value = ".quoth")]
    dir: PathBuf,
    /// Where clients will read the log [default: the folder itself]
    #[arg(long, value_name = "URL", value_parser = parse_url)]
    log_url: Option<String>,
    /// The server for private lookups.
    #[arg(long, value_name = "URL", value_parser = parse_url)]
    pir: Option<String>,
    /// The server for private set intersection.
    #[arg(long, value_name = "URL", value_parser = parse_url)]
    psi: Option<String>,
    /// Set up for the Helm chart, whose gateway will be at this URL and will keep the log.
    #[arg(long, value_name = "URL", value_parser = parse_url, conflicts_with_all = ["log_url", "pir", "psi"])]
    gateway: Option<String>,
    #[command(flatten)]
    witnesses: Witnesses,
    /// A PEM file of the certificate authorities to trust for the URLs [default: the system's]
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// The level that clients require and the platform key may vouch for: dev, host or sealed.
    #[arg(long, default_value = "host", value_parser = parse_word::<Level>)]
    level: Level,
    #[command(flatten)]
    lifetime: Lifetime,
    #[command(flatten)]
    token: Token,
}

/// Works in a scratch folder, so that a run that fails leaves no half-made deployment.
pub fn run(arguments: Arguments) -> Result<()> {
    if arguments.gateway.is_some() {
        arguments.witnesses.check()?;
    }
    let dir = std::path::absolute(&arguments.dir)?;
    let is_free = fs::read_dir(&dir).map_or(!dir.exists(), |mut it| it.next().is_none());
    ensure!(is_free, "{} is not an empty folder; nothing was changed", dir.display());
    let (is_new, has_token) = (!dir.exists(), arguments.token.uri()?.is_some());
    let fill = || -> Result<Trust> {
        fs::create_dir_all(&dir)?;
        let folder = fs::File::open(&dir)?;
        if has_token {
            // Otherwise one run could adopt the keys that another generates, and then destroys.
            folder.lock()?;
        }
        let scratch = tempfile::tempdir_in(&dir)?;
        let mut new_keys = NewKeys::default();
        let trust = start_log(scratch.path(), &arguments, &mut new_keys)?;
        write_settings(scratch.path(), &dir, &arguments, &trust)?;
        // Files are moved one by one, as the folder may be a mount point. If another run has got
        // there first, the first move fails.
        let mut names = match arguments.gateway {
            Some(_) => vec![KEYS, kubernetes::FILE],
            None => vec![KEYS, LOG, STORE, WITNESS_STATE],
        };
        names.extend(arguments.ca_file.as_ref().map(|_| CA_FILE));
        for name in names.into_iter().chain(["trust.toml", "client.toml", "quoth.toml"]) {
            fs::rename(scratch.path().join(name), dir.join(name))?;
        }
        key::keep(new_keys);
        folder.sync_all()?;
        Ok(trust)
    };
    let filled = fill();
    if filled.is_err() && is_new {
        // This fails, as it should, if another run has filled the folder.
        fs::remove_dir(&dir).ok();
    }
    let trust = filled.with_context(|| format!("cannot set up {}", dir.display()))?;

    output::print(&format!("started the log {} in {}", arguments.origin, dir.display()))?;
    let root_advice = match has_token {
        true => "names a key that cannot be replaced: back up the token",
        false => "cannot be replaced: back it up, and keep it offline",
    };
    for (file, purpose) in [
        ("quoth.toml", "for these commands"),
        ("client.toml", "to ship inside apps; it holds no secret"),
        ("trust.toml", "for servers"),
        ("keys/root.key", root_advice),
    ] {
        output::print(&format!("  {file:<15}{purpose}"))?;
    }
    for witness in &arguments.witnesses.outside {
        output::print(&format!(
            "start the witness at {} with: quoth-witness --dir FOLDER --key FILE --root-key {} --log-key {}",
            witness.url, trust.root_key, trust.log_key
        ))?;
    }
    if arguments.gateway.is_some() {
        let file = dir.join(kubernetes::FILE);
        output::print(&format!(
            "give the cluster its keys with: kubectl create -f {}",
            file.display()
        ))?;
    }
    Ok(())
}

fn start_log(dir: &Path, arguments: &Arguments, new_keys: &mut NewKeys) -> Result<Trust> {
    DirBuilder::new().mode(0o700).create(dir.join(KEYS))?;
    fs::create_dir(dir.join(STORE))?;
    let token = arguments.token.uri()?;
    let mut create = |path: &Path, name: &str, kind| {
        let role = TOKEN_ROLES.into_iter().find(|role| path.ends_with(key_file(role)));
        let uri = token.as_ref().zip(role).map(|(token, role)| {
            token.for_role(role).context("--pkcs11 is for three keys here, so it cannot have id=")
        });
        key::create(path, || key::make(name, kind, uri.transpose()?.as_ref(), new_keys))
    };
    let Authority { log, root, publisher, platform } =
        Authority::new(dir, &arguments.origin, &mut create)?;
    let grant = |key: &SigningKey, role| {
        let (key, expires_at) = (key.public().clone(), arguments.lifetime.expires_at());
        grant::draft(&Grant { key, role, expires_at }, &root)
    };
    let vouch = |max_level| Role::Platform { duties: PlatformDuty::ALL.to_vec(), max_level };
    let mut grants =
        vec![grant(&publisher, Role::PublisherOfAll), grant(&platform, vouch(arguments.level))];
    if arguments.gateway.is_some() {
        // Whoever administers the cluster can read this key.
        let cluster = create(&dir.join(key_file("cluster")), "cluster", KeyKind::Note)?;
        grants.push(grant(&cluster, vouch(arguments.level.min(Level::Host))));
    }
    log.open()?.append_all(grants, now())?;
    Ok(log.trust())
}

/// `local` lists only the witness that `start_log` made.
fn write_settings(scratch: &Path, dir: &Path, arguments: &Arguments, local: &Trust) -> Result<()> {
    let trust = arguments.witnesses.add_to(local);
    let write = |name, comment, text: String| {
        write_atomically(&scratch.join(name), format!("# {comment}\n{text}"))
    };
    write("trust.toml", "The log's identity, for servers.", toml::to_string(&trust)?)?;

    let (mut servers, gateway) = (Servers::default(), arguments.gateway.as_ref());
    [servers.pir, servers.psi] =
        [&arguments.pir, &arguments.psi].map(|url| url.as_ref().or(gateway).cloned());
    let at_gateway = |path| gateway.map(|url| format!("{}/{path}", url.trim_end_matches('/')));
    let folder = dir.join(LOG).to_str().context("the folder's path is not UTF-8")?.to_owned();
    let log = at_gateway(LOG).or(arguments.log_url.clone()).unwrap_or(folder);
    let mut config = Config::new(dir.to_owned(), log, servers, trust);
    config.min_level = arguments.level;
    if let Some(file) = &arguments.ca_file {
        write_atomically(&scratch.join(CA_FILE), TlsRoots::load(file)?.pem().unwrap_or_default())?;
        config.ca_file = Some(CA_FILE.into());
    }
    // Clients that read the log from this folder can read the shards there too.
    let beside_the_log = arguments.log_url.is_none().then(|| dir.join(STORE));
    config.store = at_gateway(STORE).map(PathBuf::from).or(beside_the_log);
    write("client.toml", "What clients trust. It holds no secret.", toml::to_string(&config)?)?;
    // The other configurations have `publish.store`.
    config.store = None;

    let mut files = publisher_files(Path::new(""));
    if let Some(store) = at_gateway(STORE) {
        let mut token = Digest([0; 32]);
        getrandom::fill(&mut token.0)?;
        write_secret(&scratch.join(STORE_TOKEN), token.to_string().as_bytes())?;
        kubernetes::write(scratch, &config, local, &arguments.witnesses.outside)?;
        (files.store, files.store_token) = (store.into(), Some(STORE_TOKEN.into()));
        [files.log_key, files.witness_key, files.witness_state] = [None, None, None];
    } else {
        config.log = LOG.into();
    }
    config.publish = Some(files);
    Ok(write("quoth.toml", "The administrator's settings.", toml::to_string(&config)?)?)
}

fn parse_url(text: &str) -> Result<String> {
    ensure!(LogSource::is_url(text), "a URL starts with http:// or https://");
    Ok(text.to_owned())
}
