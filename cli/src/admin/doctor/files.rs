//! The key files and the store that a configuration names.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use quoth_client::Config;
use quoth_merkle_commit::log::{PublicKey, Registry, Trust};

use super::Finding;
use crate::publisher::read_key;

/// Checks the key files. Their grants are checked only if the log could be read.
pub fn keys(config: &Config, registry: Option<&Registry>, now: u64) -> Vec<Finding> {
    let Some(files) = &config.publish else { return Vec::new() };
    let Trust { root_key, log_key, witnesses, .. } = &config.trust;
    let is_granted =
        |key: &PublicKey| registry.is_none_or(|it| it.grant(&key.label(), now).is_ok());
    let check = |path: &Path, should_be: &str, is_so: &dyn Fn(&PublicKey) -> bool| {
        key(&config.folder.join(path), should_be, is_so)
    };
    let mut findings = vec![check(&files.key, "a key with a live grant", &is_granted)];
    findings.extend(
        files.platform_key.iter().map(|it| check(it, "a key with a live grant", &is_granted)),
    );
    findings
        .extend(files.log_key.iter().map(|it| check(it, "the log's key", &|key| key == log_key)));
    findings.extend(
        (files.witness_key.iter())
            .map(|it| check(it, "a witness's key", &|key| witnesses.contains(key))),
    );
    if let Some(path) = files.root_key.as_ref().filter(|it| config.folder.join(it).exists()) {
        findings.push(match check(path, "root's key", &|key| key == root_key) {
            Finding::Ok(said) => Finding::Note(format!("{said}; keep it offline between uses")),
            other => other,
        });
    }
    findings
}

fn key(path: &Path, should_be: &str, is_so: &dyn Fn(&PublicKey) -> bool) -> Finding {
    let is_private = fs::metadata(path).is_ok_and(|it| it.permissions().mode() & 0o077 == 0);
    match read_key(path) {
        Err(error) => Finding::Lacks(format!("{should_be}: {error:#}")),
        Ok(_) if !is_private => Finding::Lacks(format!("mode 0600 on {}", path.display())),
        Ok(key) => {
            Finding::require(is_so(key.public()), format!("{should_be} in {}", path.display()))
        }
    }
}

pub fn shards(config: &Config, registry: &Registry, now: u64) -> Vec<Finding> {
    let Some(files) = &config.publish else { return Vec::new() };
    let store = match crate::publisher::store(config, &files.store, &config.folder) {
        Ok(store) => store,
        Err(error) => return vec![Finding::Lacks(format!("a usable store: {error}"))],
    };
    let live =
        registry.dataset_names().flat_map(|it| registry.live_versions(it, now).unwrap_or_default());
    let missing = live.filter_map(|signed| {
        let error = signed.manifest.shards.iter().find_map(|it| store.open(it.root).err())?;
        Some(Finding::Lacks(format!("a shard of {}: {error}", signed.manifest.name)))
    });
    missing.collect()
}
