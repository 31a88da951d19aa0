//! `quoth exchange`

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use quoth_client::{Client, Config, Proof};
use quoth_merkle_commit::io::write_atomically;

use crate::{block_on, output};

/// More than a request may hold, so that the SDK refuses a longer file without all of it being read.
const READ_LIMIT: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// The dataset.
    name: String,
    /// The scheme that the query is for: sealpir, circuit, or an outside one. A dataset of any other is refused.
    #[arg(long, default_value = quoth_registry::DEFAULT_LOOKUP_ENGINE.scheme)]
    scheme: String,
    /// SEAL's GaloisKeys, after its RelinKeys if a circuit needs those; or an outside scheme's keys [default: none]
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
    /// SEAL ciphertexts laid end to end, one for each side of the matrix or input of the circuit. Repeat it for more queries.
    #[arg(long, value_name = "FILE", required = true)]
    query: Vec<PathBuf>,
    /// Where to write the replies' ciphertexts: shard after shard, and within each, query after query.
    #[arg(long, value_name = "FILE")]
    reply: PathBuf,
    /// The version that the query was made for [default: the latest]
    #[arg(long, value_name = "N")]
    version: Option<u64>,
    /// Say what the receipts proved, on standard error.
    #[arg(long)]
    explain: bool,
}

pub fn run(config: Config, arguments: &Arguments) -> Result<()> {
    let keys = arguments.keys.as_deref().map(read).transpose()?.unwrap_or_default();
    let queries = arguments.query.iter().map(|path| read(path)).collect::<Result<_>>()?;
    let client = Client::new(config)?;
    let Arguments { scheme, name, version, .. } = arguments;
    let verified = block_on(client.exchange_in(scheme, name, *version, keys, queries))?;
    let (path, reply) = (&arguments.reply, verified.replies().concat().concat());
    // Replacing a pipe, a device or a link would destroy it.
    if path.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
        std::fs::write(path, reply).with_context(|| format!("cannot write {}", path.display()))?;
    } else {
        write_atomically(path, reply)?;
    }
    let Proof { dataset, level, .. } = verified.proof();
    eprintln!("verified: version {}, level {level}; not proven", dataset.manifest().version);
    if arguments.explain {
        output::explain(output::BEFORE_DECRYPTING, verified.proof());
    }
    Ok(())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let outcome = File::open(path).and_then(|file| file.take(READ_LIMIT).read_to_end(&mut bytes));
    outcome.map(|_| bytes).with_context(|| format!("cannot read {}", path.display()))
}
