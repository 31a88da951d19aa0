//! The transparency log: signed entries in a C2SP `tlog-tiles` tree under a witnessed checkpoint.
//!
//! Inclusion does not prove that an entry is the latest, so a [`Reader`] replays the whole log
//! into a [`Registry`]. Nothing here does I/O or reads a clock.

mod catch_up;
mod checkpoint;
mod entry;
mod error;
mod history;
mod keys;
mod ledger;
pub mod pieces;
mod reader;
mod registry;
mod state;
mod statement;
pub mod tiles;
mod verified;

pub use checkpoint::{Checkpoint, Trust};
pub use entry::Entry;
pub use error::LogError;
pub use history::{History, LoggedVersion};
pub use keys::{ExternalKey, KeyError, KeyKind, PublicKey, SignError, SigningKey};
pub use reader::{Reader, Update};
pub use registry::{
    Lapse, Limits, Listed, Listing, Objection, Refusal, Registry, Room, SignedManifest,
};
pub use statement::{
    Audit, Grant, Level, Node, Platform, PlatformDuty, Release, Retirement, Revocation, Role,
    Statement, Subject,
};
pub use verified::{Record, VerifiedLog};
