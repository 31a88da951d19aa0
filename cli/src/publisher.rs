//! The log, the publisher and the keys that a configuration describes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use quoth_client::{Client, Config, PublisherFiles, Servers};
use quoth_merkle_commit::io::{Draft, FolderLog, LocalWitness, Log, LogServer, LogSource};
use quoth_merkle_commit::log::{KeyKind, Reader, SigningKey, Statement, Subject, VerifiedLog};
use quoth_publish::{OprfFolder, Publisher};
use quoth_store::{Access, Store};

use crate::keys::KeyFile;

pub fn publisher(config: &Config) -> Result<Publisher> {
    let key = read_key(&config.folder.join(&publisher_files(config)?.key))?;
    let (store, log) = (own_store(config)?, checked_log(config)?);
    Ok(Publisher { key, log, store, oprf: oprf_folder(config) })
}

/// The log, once it has passed a client's checks, which compare it with what this machine saw before.
pub fn checked_log(config: &Config) -> Result<Log> {
    let log = writable_log(config)?;
    if verified_log(config).is_err() {
        // A folder log may be stale, or hold an append that a crash cut short. Its writer mends both.
        log.append(|_, _| anyhow::Ok(Vec::new()))?;
        verified_log(config)?;
    }
    Ok(log)
}

pub fn own_store(config: &Config) -> Result<Store> {
    store(config, &publisher_files(config)?.store, &config.folder)
}

fn publisher_files(config: &Config) -> Result<&PublisherFiles> {
    config.publish.as_ref().context("the configuration has no [publish] table")
}

pub fn oprf_folder(config: &Config) -> OprfFolder {
    let folder = configured(config, |files| files.oprf.as_ref());
    OprfFolder(folder.unwrap_or_else(|| config.folder.join("oprf")))
}

/// Opens a store with the configuration's certificate authorities. The token is sent only to the
/// configuration's own store.
pub fn store(config: &Config, location: &Path, base: &Path) -> Result<Store> {
    let is_own = config.publish.as_ref().is_some_and(|files| files.store == location);
    let token_file = configured(config, |files| files.store_token.as_ref()).filter(|_| is_own);
    Ok(Store::new(location, base, Access { roots: config.tls_roots()?, token_file })?)
}

/// Signs one statement, and returns once the configured log has published it.
pub fn append(
    config: &Config,
    key: &SigningKey,
    subject: Subject,
    statement: &Statement,
) -> Result<()> {
    let draft = || Draft { signer: key, subject: subject.clone(), statement: statement.clone() };
    writable_log(config)?
        .append(|_, _| anyhow::Ok(vec![draft()]))
        .with_context(|| format!("cannot log {subject} with the key {}", key.public().label()))
}

pub fn writable_log(config: &Config) -> Result<Log> {
    if !LogSource::is_url(&config.log) {
        return Ok(folder_log(config)?.into());
    }
    let reader = Reader::after(config.trust.clone(), &verified_log(config)?);
    Ok(LogServer::with_roots(&config.log, reader, &config.tls_roots()?).into())
}

/// Refuses keys that clients do not know, since one checkpoint under them would stop every client.
pub fn folder_log(config: &Config) -> Result<FolderLog> {
    let (folder, trust) = (config.folder.join(&config.log), &config.trust);
    ensure!(folder.is_dir(), "the log {} is not a folder", folder.display());
    let file = |setting, pick| {
        let needed = || format!("writing to a folder log needs the setting publish.{setting}");
        configured(config, pick).with_context(needed)
    };
    let log_key = file("log_key", |files| files.log_key.as_ref())?;
    let witness_key = file("witness_key", |files| files.witness_key.as_ref())?;
    let state = file("witness_state", |files| files.witness_state.as_ref())?;
    let (key, witness) = (read_key(&log_key)?, read_key(&witness_key)?);
    ensure!(*key.public() == trust.log_key, "{} is not trust.log_key", log_key.display());
    ensure!(
        witness.public().kind() == KeyKind::Witness && trust.witnesses.contains(witness.public()),
        "{} is not one of trust.witnesses",
        witness_key.display()
    );
    Ok(FolderLog {
        folder,
        origin: trust.origin.clone(),
        key,
        root: trust.root_key.clone(),
        witness: LocalWitness { key: witness, state },
    })
}

/// The log as a client with this configuration sees it.
pub fn verified_log(config: &Config) -> Result<VerifiedLog> {
    // A typo in a server's URL must not hold up a revocation.
    let mut config = config.clone();
    config.servers = Servers::default();
    crate::block_on(Client::new(config)?.log())
}

/// Resolves one of the paths in `[publish]`.
fn configured(config: &Config, pick: fn(&PublisherFiles) -> Option<&PathBuf>) -> Option<PathBuf> {
    config.publish.as_ref().and_then(pick).map(|path| config.folder.join(path))
}

/// The key in a file, ready to sign.
pub fn read_key(path: &Path) -> Result<SigningKey> {
    KeyFile::read(path)?.open()
}
