//! Logs and shards as files, and over HTTP. Everything here blocks.

mod files;
mod folder;
mod source;
mod store;
mod witness;

pub use files::{FileError, lock, write_atomically, write_secret};
pub use folder::{AppendError, FolderLog, Writer};
pub use source::{LogSource, SyncError};
pub use store::Store;
pub use witness::LocalWitness;

/// The time in Unix seconds.
pub fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs())
}
