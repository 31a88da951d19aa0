//! Logs as files, and over HTTP. Everything here blocks.

mod append;
mod files;
mod folder;
mod https;
mod partials;
mod server;
mod source;
mod state_files;
mod witness;

pub use append::{AppendError, Draft, Log};
pub use files::{
    FileError, copy_atomically, ensure_replaceable, lock, write_atomically, write_secret,
};
pub use folder::{FolderLog, Writer};
pub use https::TlsRoots;
pub use server::LogServer;
pub use source::{LogSource, SyncError};
pub use witness::LocalWitness;

/// The time in Unix seconds.
pub fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs())
}
