//! The key files and the store that a configuration names.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use quoth_client::Config;
use quoth_merkle_commit::log::{PublicKey, Registry, Trust};
use quoth_pkcs11::TokenKey;

use super::{Check, Finding};
use crate::keys::KeyFile;
use crate::report::About;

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
    let checked = roles.map(|(path, role, is_so)| {
        Some(match key(&config.folder.join(path?), role, is_so) {
            Ok((KeyFile::Private(_), said)) => Finding::Ok(said),
            Ok((KeyFile::OnToken(key), said)) => token(&key, said, Finding::Lacks),
            Err(lacking) => Finding::Lacks(lacking),
        })
    });
    let root = files.root_key.as_ref().map(|it| config.folder.join(it)).filter(|it| it.exists());
    let root = root.map(|path| match key(&path, "root's key", &|key| key == root_key) {
        Ok((KeyFile::Private(_), said)) => {
            Finding::Note(format!("{said}; keep it offline between uses"))
        }
        // Root's token may well be in a safe.
        Ok((KeyFile::OnToken(key), said)) => token(&key, said, Finding::Note),
        Err(lacking) => Finding::Lacks(lacking),
    });
    checked.into_iter().flatten().chain(root).collect()
}

/// The key and what to say of it, or else what is lacking.
fn key(path: &Path, should_be: &str, is_so: KeyTest) -> Result<(KeyFile, String), String> {
    let key = KeyFile::read(path).map_err(|error| format!("{should_be}: {error:#}"))?;
    // A token's key file has no secret, but whoever can change it chooses the module that is loaded.
    if !fs::metadata(path).is_ok_and(|it| it.permissions().mode() & 0o077 == 0) {
        return Err(format!("mode 0600 on {}", path.display()));
    }
    let said = format!("{should_be} in {}", path.display());
    if is_so(key.public()) { Ok((key, said)) } else { Err(said) }
}

/// It never logs in, since a wrong PIN in a scheduled check would lock the token.
fn token(key: &TokenKey, said: String, if_absent: fn(String) -> Finding) -> Finding {
    match key.find_token() {
        Ok(()) => Finding::Ok(format!("{said}, whose token is present")),
        Err(error) => if_absent(format!("the token for {said}: {error}")),
    }
}

pub fn shards(config: &Config, registry: &Registry, now: u64) -> Vec<Check> {
    let Some(files) = &config.publish else { return Vec::new() };
    let store = match crate::publisher::store(config, &files.store, &config.folder) {
        Ok(store) => store,
        Err(error) => return vec![Finding::Lacks(format!("a usable store: {error}")).into()],
    };
    let live =
        registry.dataset_names().flat_map(|it| registry.live_versions(it, now).unwrap_or_default());
    let missing = live.filter_map(|signed| {
        let files = store.files_of(&signed.manifest);
        let error =
            files.and_then(|it| it.shards.iter().try_for_each(|it| store.find(it))).err()?;
        let lacking = format!("a shard of {}: {error}", signed.manifest.name);
        Some(Finding::Lacks(lacking).about(About::version(&signed.manifest, signed.digest)))
    });
    missing.collect()
}
