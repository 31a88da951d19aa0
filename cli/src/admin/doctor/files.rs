//! The key files and the store that a configuration names.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use quoth_client::Config;
use quoth_merkle_commit::log::{PublicKey, Registry, Trust};

use super::Finding;
use crate::publisher::read_key;

type KeyTest<'a> = &'a dyn Fn(&PublicKey) -> bool;

/// Checks the key files. Their grants are checked only if the log could be read.
pub fn keys(config: &Config, registry: Option<&Registry>, now: u64) -> Vec<Finding> {
    let Some(files) = &config.publish else { return Vec::new() };
    let Trust { root_key, log_key, witnesses, .. } = &config.trust;
    let is_granted =
        |key: &PublicKey| registry.is_none_or(|it| it.grant(&key.label(), now).is_ok());
    let roles: [(_, _, KeyTest); 4] = [
        (Some(&files.key), "a key with a live grant", &is_granted),
        (files.platform_key.as_ref(), "a key with a live grant", &is_granted),
        (files.log_key.as_ref(), "the log's key", &|key| key == log_key),
        (files.witness_key.as_ref(), "a witness's key", &|key| witnesses.contains(key)),
    ];
    let checked =
        roles.map(|(path, role, is_so)| Some(key(&config.folder.join(path?), role, is_so)));
    let root = files.root_key.as_ref().map(|it| config.folder.join(it)).filter(|it| it.exists());
    let root = root.map(|path| match key(&path, "root's key", &|key| key == root_key) {
        Finding::Ok(said) => Finding::Note(format!("{said}; keep it offline between uses")),
        other => other,
    });
    checked.into_iter().flatten().chain(root).collect()
}

fn key(path: &Path, should_be: &str, is_so: KeyTest) -> Finding {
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
