//! The publisher that a configuration describes.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use quoth_client::Config;
use quoth_merkle_commit::io::{FolderLog, LocalWitness, Store};
use quoth_merkle_commit::log::SigningKey;
use quoth_publish::Publisher;

pub fn publisher(config: &Config) -> Result<Publisher> {
    let settings = config.publish.as_ref().context("the configuration has no [publish] table")?;
    let path = |relative: &Path| config.folder.join(relative);
    let (folder, key) = (path(config.log.as_ref()), read_key(&path(&settings.log_key))?);
    ensure!(
        folder.is_dir(),
        "the log {} is not a folder, and only a folder log can be published to",
        config.log
    );
    let witness = LocalWitness {
        key: read_key(&path(&settings.witness_key))?,
        state: path(&settings.witness_state),
    };
    Ok(Publisher {
        key: read_key(&path(&settings.key))?,
        log: FolderLog {
            folder,
            origin: config.trust.origin.clone(),
            key,
            root: config.trust.root_key.clone(),
            witness,
        },
        store: Store(path(&settings.store)),
    })
}

pub fn read_key(path: &Path) -> Result<SigningKey> {
    let read = || -> Result<_> { Ok(zeroize::Zeroizing::new(fs::read_to_string(path)?).parse()?) };
    read().with_context(|| format!("cannot read the key {}", path.display()))
}
