//! Which enclaves a node will launch.

use std::collections::HashMap;
use std::fs;

use anyhow::{Context, Result, bail};
use quoth_merkle_commit::Digest;
use quoth_wire::{MAX_EXCHANGE_BYTES, WireError};

use crate::accept::Connection;
use crate::sandbox::Executable;

const ONLY_ITS_OWN: &str = "a sealed node launches only the enclaves in its image";

pub enum Programs {
    /// Any program that a server sends. Clients judge it by its digest.
    Any,
    /// Only these programs. No other code runs at all, so the sandbox is a second line of defence
    /// and not the only one.
    Only(HashMap<Digest, Vec<u8>>),
}

impl Programs {
    pub fn in_folder(folder: &str) -> Result<Self> {
        let read = |entry: std::io::Result<fs::DirEntry>| {
            let program = fs::read(entry?.path())?;
            Ok((Digest::of(&program), program))
        };
        Ok(Self::Only(fs::read_dir(folder)?.map(read).collect::<Result<_>>()?))
    }

    /// Reads the executable that a server wants launched.
    pub fn receive(&self, server: &mut Connection) -> Result<Executable> {
        let Self::Only(own) = self else {
            return Executable::seal(&server.receive_data(MAX_EXCHANGE_BYTES)?);
        };
        let digest = match server.receive_data(own.values().map(Vec::len).max().unwrap_or(0)) {
            Err(WireError::TooLarge) => bail!("{ONLY_ITS_OWN}, and this one is larger than those"),
            sent => Digest::of(&sent?),
        };
        Executable::seal(own.get(&digest).with_context(|| format!("{ONLY_ITS_OWN}, not {digest}"))?)
    }
}
