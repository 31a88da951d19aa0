//! APSI's own layout, whose answers carry no proof. Quoth builds it from APSI's parameter files, and
//! serves the sets that were stored in it.
//!
//! Both sides first turn OPRF outputs into [`Member`]s. The publisher hashes its members into the
//! bins of a [`Table`], and a [`Plan`], read from the manifest, says how. A [`Client`] puts at most
//! one member in each bin and encrypts some of their powers. A [`Database`] evaluates, for each
//! bundle of a bin, polynomials that vanish on its members and spell out their labels.

mod apsi_file;
mod client;
mod cost;
mod cuckoo;
mod filler;
mod inspection;
mod member;
mod noise;
mod plan;
mod polynomials;
mod powers;
mod server;
mod settings;
mod table;

pub use apsi_file::{ApsiFile, ApsiFileError};
pub use client::{Client, Placement, Slots};
pub use member::Member;
pub use plan::Plan;
pub use server::{Database, EvaluationKeys, LoadError, Query};
pub use settings::Settings;
pub use table::{BuildError, Table, Version};

/// The version of queries and replies. It opens a request's evaluation keys.
const WIRE_FORMAT: u8 = 1;
