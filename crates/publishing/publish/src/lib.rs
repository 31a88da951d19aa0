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
mod changes;
mod circuit;
mod compare;
mod content;
mod differences;
mod duplicates;
mod error;
mod files;
mod guards;
mod key_list;
mod keyed;
mod lookups;
mod next_version;
mod options;
mod outside;
mod partitioned;
mod places;
mod progress;
mod prune;
mod publication;
mod publish_error;
mod publisher;
mod reading;
mod retirement;
mod rollback;
mod set;
mod settings;
mod side_by_side;
mod sizing;
mod standing;
mod stored_rows;
mod storing;

pub use audit::{Auditor, Comparison, Deployment, Explanation, FileRecords, Leeway};
pub use build::{Build, Rows};
pub use changes::{Applied, ChangeError, ChangeFiles};
pub use circuit::CircuitEngine;
pub use content::{Content, Contents, Mode, Partitioned, Source};
pub use differences::Differences;
pub use error::SourceError;
pub use files::{Files, Place};
pub use guards::{GuardError, Overrides};
pub use key_list::KeyList;
pub use keyed::Record;
pub use next_version::{NextVersion, Request};
pub use options::{DatasetMode, Layout, Options};
pub use outside::Outside;
pub use partitioned::{GatherError, Part, Share, Worker};
pub use places::Places;
pub use progress::{Progress, Silent};
pub use prune::{FileKind, Need, PruneRequest, Pruned, Pruner, Reason};
pub use publication::Publication;
pub use publish_error::PublishError;
pub use publisher::Publisher;
pub use quoth_registry::{OutsidePlan, Plan, SetPlan};
pub use quoth_scheme::Cost;
pub use retirement::UNTIL_RETIRED;
pub use set::{OprfFolder, SetBuilder, SetEngine, SetOprf, SetOptions, SetOutputs};
pub use settings::Settings;
pub use sizing::Sizing;
