//! `quoth key`

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use quoth_client::Config;
use quoth_merkle_commit::io::write_secret;
use quoth_merkle_commit::log::{KeyKind, PublicKey, SigningKey};
use quoth_pkcs11::{NewKeys, Provenance, Uri};

use super::options::{Lifetime, Signer, Token};
use super::{grant, rotate};
use crate::keys::KeyFile;
use crate::output;
use crate::publisher::read_key;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a key, in a file that only you can read or on a token, and print its public key.
    New {
        /// The file to write, which must not exist.
        file: PathBuf,
        /// What the log will call the key.
        #[arg(long)]
        name: String,
        /// Make a witness's key, which cosigns checkpoints.
        #[arg(long, conflicts_with = "pkcs11")]
        witness: bool,
        #[command(flatten)]
        token: Token,
    },
    /// Make an OPRF key for a set that workers will build, and print its public key.
    NewOprf {
        /// Where to write it: the folder `keys` in publish.oprf, or one to copy there.
        folder: PathBuf,
    },
    /// Print the public key of a key file.
    Show { file: PathBuf },
    /// As root, give a key's grant a new expiry.
    Renew {
        /// A public key, its NAME+ID, or a name that only one key has.
        key: String,
        #[command(flatten)]
        lifetime: Lifetime,
        #[command(flatten)]
        signer: Signer,
    },
    /// As root, replace the key in a file. Everything that the old key vouched for stays live.
    Rotate {
        /// The file of a publisher's key or a platform key.
        file: PathBuf,
        #[command(flatten)]
        token: Token,
        #[command(flatten)]
        lifetime: Lifetime,
        #[command(flatten)]
        signer: Signer,
    },
    /// Sign again everything that another key vouches for, so that it can be revoked or left to
    /// expire.
    Adopt {
        /// A public key, its NAME+ID, or a name that only one other key has.
        predecessor: String,
        /// The successor's key file.
        #[arg(long, value_name = "KEY")]
        sign: PathBuf,
    },
}

pub fn run(config: impl Fn() -> Result<Config>, command: Command) -> Result<()> {
    let show = |key: &PublicKey| Ok(output::print(&key.to_string())?);
    match command {
        Command::New { file, name, witness, token } => {
            let kind = if witness { KeyKind::Witness } else { KeyKind::Note };
            let (uri, mut new_keys) = (token.uri()?, NewKeys::default());
            let key = create(&file, || make(&name, kind, uri.as_ref(), &mut new_keys))?;
            keep(new_keys);
            show(key.public())
        }
        Command::NewOprf { folder } => {
            let key = quoth_sets::oprf::Key::generate();
            write_secret(&folder.join(key.public().file_name()), key.to_secret_text().as_bytes())?;
            Ok(output::print(&key.public().to_string())?)
        }
        Command::Show { file } => show(KeyFile::read(&file)?.public()),
        Command::Renew { key, lifetime, signer } => {
            grant::renew(&config()?, &key, &lifetime, &signer)
        }
        Command::Rotate { file, token, lifetime, signer } => {
            rotate::rotate(&config()?, &file, token.uri()?, &lifetime, &signer)
        }
        Command::Adopt { predecessor, sign } => {
            rotate::adopt(&config()?, &predecessor, &read_key(&sign)?)
        }
    }
}

/// Saves the key that `make` returns. An existing file is never replaced.
pub fn create(path: &Path, make: impl FnOnce() -> Result<SigningKey>) -> Result<SigningKey> {
    let claim = File::options().write(true).create_new(true).mode(0o600).open(path);
    claim.with_context(|| format!("cannot create {}", path.display()))?;
    let saved = make().and_then(|key| {
        write_secret(path, key.to_secret_text().as_bytes())?;
        Ok(key)
    });
    saved.inspect_err(|_| drop(fs::remove_file(path)))
}

/// Makes a key on the token, or in memory if there is no token.
pub fn make(
    name: &str,
    kind: KeyKind,
    token: Option<&Uri>,
    new_keys: &mut NewKeys,
) -> Result<SigningKey> {
    let Some(uri) = token else { return Ok(SigningKey::generate(name, kind)?) };
    new_keys.make(uri, name).with_context(|| format!("cannot make the key {name} at {uri}"))
}

/// Says which keys are new, since a mistyped label generates a key where one was to be adopted.
pub fn keep(new_keys: NewKeys) {
    for (provenance, uri) in new_keys.keep() {
        match provenance {
            Provenance::Generated => eprintln!("generated the key {uri}"),
            Provenance::Adopted => eprintln!("adopted the existing key {uri}"),
        }
    }
}
