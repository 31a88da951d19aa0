//! APSI (Cong et al., CCS 2021), both sides, with no I/O.
//!
//! Both sides first turn items into pseudorandom [`Member`]s with the verifiable [`oprf`]. The
//! publisher hashes its members into the bins of a [`Table`], and a [`Plan`], read from the manifest,
//! says how. A [`Client`] puts at most one member in each bin and encrypts some of their powers. A
//! [`Database`] evaluates, for each bundle of a bin, polynomials that vanish on its members and
//! spell out their labels.

mod choice;
mod client;
mod cuckoo;
mod filler;
mod inspection;
mod member;
mod noise;
pub mod oprf;
mod owners;
mod plan;
mod polynomials;
mod powers;
mod server;
mod settings;
mod table;

pub use choice::{ApsiFile, ApsiFileError, Options};
pub use client::{Client, Membership, Placement, Slots};
pub use member::{MAX_LABEL_BYTES, Member};
pub use owners::KeyOwners;
pub use plan::Plan;
pub use server::{Database, EvaluationKeys, LoadError, Query, RequestError};
pub use settings::{Settings, SettingsError};
pub use table::{BuildError, Content, Table};

/// This scheme's name in manifests and releases.
pub const SCHEME: &str = "apsi";

/// The version of queries and replies. It opens a request's evaluation keys.
const WIRE_FORMAT: u8 = 1;
