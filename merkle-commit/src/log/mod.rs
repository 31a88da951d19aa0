//! The transparency log: signed entries in a C2SP `tlog-tiles` tree under a witnessed checkpoint.
//!
//! Inclusion does not prove that an entry is the latest. So a [`Reader`] either replays the whole
//! log into a [`Registry`], or reads some subjects of a [`StateMap`] that witnesses have replayed.
//! Nothing here does I/O or reads a clock.

mod catch_up;
mod checkpoint;
mod entry;
mod error;
mod history;
mod keys;
mod ledger;
pub mod pieces;
mod proof;
mod reader;
mod registry;
mod seen;
mod state;
mod statement;
pub mod tiles;
mod verified;
mod view;

pub use checkpoint::{Checkpoint, Trust};
pub use entry::Entry;
pub use error::LogError;
pub use history::{History, LoggedVersion};
pub use keys::{ExternalKey, KeyError, KeyKind, PublicKey, SignError, SigningKey};
pub use proof::file::{Item, Leaf, MapFile};
pub use proof::map::StateMap;
pub use proof::walk::Needs;
pub use reader::{Reader, Update};
pub use registry::{
    Lapse, Limits, Listed, Listing, Objection, Refusal, Registry, Room, SignedManifest,
};
pub use statement::{
    Audit, Grant, Level, Node, Platform, PlatformDuty, Release, Retirement, Revocation, Role,
    Statement, Subject,
};
pub use verified::{Record, VerifiedLog};
pub use view::LogView;
