//! `quoth key`

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use quoth_client::Config;
use quoth_merkle_commit::io::write_secret;
use quoth_merkle_commit::log::{KeyKind, SigningKey};

use super::options::{Lifetime, Signer};
use super::{grant, rotate};
use crate::output;
use crate::publisher::read_key;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a private key that only you can read, and print its public key.
    New {
        /// The file to write, which must not exist.
        file: PathBuf,
        /// What the log will call the key.
        #[arg(long)]
        name: String,
        /// Make a witness's key, which cosigns checkpoints.
        #[arg(long)]
        witness: bool,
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
    let show = |key: SigningKey| Ok(output::print(&key.public().to_string())?);
    match command {
        Command::New { file, name, witness } => {
            show(create(&file, &name, if witness { KeyKind::Witness } else { KeyKind::Note })?)
        }
        Command::Show { file } => show(read_key(&file)?),
        Command::Renew { key, lifetime, signer } => {
            grant::renew(&config()?, &key, &lifetime, &signer)
        }
        Command::Rotate { file, lifetime, signer } => {
            rotate::rotate(&config()?, &file, &lifetime, &signer)
        }
        Command::Adopt { predecessor, sign } => {
            rotate::adopt(&config()?, &predecessor, &read_key(&sign)?)
        }
    }
}

/// Makes a key and saves it. An existing file is never replaced.
pub fn create(path: &Path, name: &str, kind: KeyKind) -> Result<SigningKey> {
    let key = SigningKey::generate(name, kind)?;
    let claim = File::options().write(true).create_new(true).mode(0o600).open(path);
    claim.with_context(|| format!("cannot create {}", path.display()))?;
    write_secret(path, key.to_secret_text().as_bytes())?;
    Ok(key)
}
