//! From a publisher's file to a version in the log.
//!
//! [`Publisher::prepare`] takes a [`Request`], fills in the options that were left out from the
//! dataset's latest version, builds the file, and applies the guards: against losing most of the
//! records, against changed settings, and on a set's OPRF key. Only the [`Publication`] that it
//! returns can be stored and logged, so a guard is skipped only by naming it in [`Overrides`].
//!
//! Underneath, a file is read into [`Content`], which keeps its records on disk. That becomes a
//! [`Build`], for a set by way of its OPRF. A circuit, or a file for an [`Outside`] scheme, has no
//! records and becomes a [`Build`] directly. The same records and options always give the same
//! roots, so an [`Auditor`] can go the same way and compare.

mod audit;
mod build;
mod circuit;
mod compare;
mod content;
mod cost;
mod error;
mod guards;
mod lookups;
mod next_set;
mod next_version;
mod oprf_folder;
mod options;
mod outside;
mod progress;
mod publish_error;
mod publisher;
mod set;
mod settings;
mod spool;
mod standing;
mod stateless;

pub use audit::{Auditor, Comparison, Deployment, FileRecords, Leeway};
pub use build::{Build, Rows};
pub use compare::Differences;
pub use content::{Content, Mode, Source};
pub use cost::{Cost, Sizing};
pub use error::SourceError;
pub use guards::{GuardError, Overrides};
pub use next_set::SetOprf;
pub use next_version::{NextVersion, Request};
pub use oprf_folder::{Evaluated, OprfFolder};
pub use options::{DatasetMode, DuplicatePolicy, Engine, Layout, Options};
pub use outside::{Outside, OutsidePlan, is_built_in};
pub use progress::{Progress, Silent};
pub use publish_error::PublishError;
pub use publisher::{Publication, Publisher, Rollback};
pub use settings::{Change, Settings};
pub use spool::Record;

use quoth_merkle_commit::Manifest;

/// The checked reading of any manifest that this release can build.
#[derive(Clone, Debug)]
pub enum Plan {
    /// A dataset for lookups.
    Lookups(quoth_sealpir::Plan),
    /// The same, for the stateless engine.
    Stateless(quoth_stateless::Plan),
    /// A set.
    Set(quoth_apsi::Plan),
    /// A circuit.
    Circuit(quoth_circuit::Plan),
    /// A dataset of a scheme that was written with the enclave kit.
    Outside(OutsidePlan),
}

impl Plan {
    /// Reads and checks a manifest.
    pub fn from_manifest(manifest: &Manifest) -> Result<Self, SourceError> {
        match manifest.scheme.as_str() {
            quoth_apsi::SCHEME => quoth_apsi::Plan::from_manifest(manifest)
                .map(Self::Set)
                .map_err(SourceError::unknown),
            quoth_circuit::SCHEME => quoth_circuit::Plan::from_manifest(manifest)
                .map(Self::Circuit)
                .map_err(SourceError::unknown),
            _ if let Some(plan) = OutsidePlan::from_manifest(manifest) => Ok(Self::Outside(plan)),
            quoth_stateless::SCHEME => quoth_stateless::Plan::from_manifest(manifest)
                .map(Self::Stateless)
                .map_err(SourceError::unknown),
            _ => quoth_sealpir::Plan::from_manifest(manifest)
                .map(Self::Lookups)
                .map_err(SourceError::unknown),
        }
    }

    /// The public half of its OPRF key, if it is a set.
    pub fn oprf_key(&self) -> Option<quoth_apsi::oprf::PublicKey> {
        if let Self::Set(plan) = self { Some(plan.oprf_key()) } else { None }
    }

    /// The number of records, if it is a dataset for lookups.
    pub fn records(&self) -> Option<u64> {
        match self {
            Self::Lookups(plan) => Some(plan.records()),
            Self::Stateless(plan) => Some(plan.table().records()),
            Self::Set(_) | Self::Circuit(_) | Self::Outside(_) => None,
        }
    }
}
