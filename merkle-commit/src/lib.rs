//! Commitments to datasets, and the transparency log that says which of them are current.
//!
//! [`tree`] and [`Manifest`] are all that an enclave needs. The `log` feature adds signed entries
//! and a reader that does no I/O; the `io` feature adds the folders and HTTP around them.

mod digest;
#[cfg(feature = "io")]
pub mod io;
pub mod json;
#[cfg(feature = "log")]
pub mod log;
mod manifest;
mod name;
mod partition;
pub mod tree;

pub use digest::Digest;
pub use manifest::{Manifest, ManifestError, Shard};
pub use name::{InvalidName, Name};
pub use partition::{PartitionError, PartitionList, PartitionProof, Partitions};
