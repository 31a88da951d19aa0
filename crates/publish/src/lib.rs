//! From a publisher's file to a version in the log.
//!
//! A file is read into [`Content`], which keeps its records on disk. That becomes a [`Build`], for a
//! set by way of its OPRF, and a [`Publisher`] stores and logs it. The same records and options always
//! give the same roots, so an auditor can go the same way and compare.

mod build;
mod compare;
mod content;
mod cost;
mod error;
mod lookups;
mod oprf_folder;
mod publisher;
mod set;
mod spool;

pub use build::{Build, Rows};
pub use compare::Differences;
pub use content::{Content, Mode, Source};
pub use cost::{Cost, Sizing};
pub use error::SourceError;
pub use oprf_folder::{Evaluated, OprfFolder};
pub use publisher::{PublishError, Publisher};
pub use spool::Record;

use quoth_merkle_commit::Manifest;

/// The checked reading of any manifest that this release can build.
#[derive(Clone, Debug)]
pub enum Plan {
    /// A dataset for lookups.
    Lookups(quoth_pir::Plan),
    /// A set.
    Set(quoth_psi::Plan),
}

impl Plan {
    /// Reads and checks a manifest.
    pub fn from_manifest(manifest: &Manifest) -> Result<Self, SourceError> {
        match manifest.scheme.as_str() {
            quoth_psi::SCHEME => quoth_psi::Plan::from_manifest(manifest)
                .map(Self::Set)
                .map_err(SourceError::unknown),
            _ => quoth_pir::Plan::from_manifest(manifest)
                .map(Self::Lookups)
                .map_err(SourceError::unknown),
        }
    }
}
