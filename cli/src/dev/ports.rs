//! The ports of `quoth dev`. They outlast a restart, so that apps and open pages keep working.

use std::collections::BTreeMap;
use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use quoth_merkle_commit::io::write_atomically;

use crate::exit::unavailable;

const FILE: &str = "ports.toml";

/// Holds each port from the start until its listener is ready for it.
pub struct Ports {
    file: PathBuf,
    /// Each listener's port, including those of listeners that only an earlier run had.
    chosen: BTreeMap<String, u16>,
    held: BTreeMap<String, TcpListener>,
}

impl Ports {
    /// With `first`, the listeners get that port and those after it. Otherwise each gets the port
    /// that it had before, if that is free.
    pub fn reserve(dir: &Path, listeners: &[String], first: Option<u16>) -> Result<Self> {
        let file = dir.join(FILE);
        let chosen = match file.exists() && first.is_none() {
            true => toml::from_str(&fs::read_to_string(&file)?)
                .with_context(|| format!("{} is damaged; delete it", file.display()))?,
            false => BTreeMap::new(),
        };
        let mut ports = Self { file, chosen, held: BTreeMap::new() };
        for (offset, name) in listeners.iter().enumerate() {
            let listener = match (first, ports.chosen.get(name)) {
                (Some(first @ 1..), _) => Some(bind_given(usize::from(first) + offset)?),
                (_, Some(&port)) => bind_again(name, port),
                _ => None,
            };
            ports.held.extend(listener.map(|listener| (name.clone(), listener)));
        }
        Ok(ports)
    }

    /// The listener, for a server in this process.
    pub fn listen(&mut self, name: &str) -> Result<TcpListener> {
        let listener = self.held.remove(name).map_or_else(|| bind(0), Ok)?;
        self.chosen.insert(name.to_owned(), listener.local_addr()?.port());
        Ok(listener)
    }

    /// Frees the port for another process. `start` is given an address to listen on, and returns
    /// the one that it got.
    pub fn hand_over(
        &mut self,
        name: &str,
        start: impl FnOnce(String) -> Result<String>,
    ) -> Result<String> {
        let held = self.held.remove(name).map(|listener| listener.local_addr()).transpose()?;
        let address = start(format!("127.0.0.1:{}", held.map_or(0, |it| it.port())))?;
        self.chosen.insert(name.to_owned(), address.parse::<std::net::SocketAddr>()?.port());
        Ok(address)
    }

    pub fn save(&self) -> Result<()> {
        let text = toml::to_string(&self.chosen)?;
        Ok(write_atomically(&self.file, format!("# `quoth dev` uses these ports again.\n{text}"))?)
    }
}

fn bind_given(port: usize) -> Result<TcpListener> {
    let port = port.try_into().ok().context("--port leaves no room for the servers' ports")?;
    bind(port).map_err(|error| {
        unavailable(format!("cannot listen on port {port}: {error}; give another --port"))
    })
}

fn bind_again(name: &str, port: u16) -> Option<TcpListener> {
    let moved =
        |error: &_| eprintln!("`{name}` moves to a new port, as it cannot have {port}: {error}");
    bind(port).inspect_err(moved).ok()
}

fn bind(port: u16) -> std::io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
}
