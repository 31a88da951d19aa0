//! Circuits under BFV, on both sides, with no I/O. `docs/design/circuits.md` describes the design.
//!
//! ```text
//! Circuit ──lowering──► gates on slots ──staging──► stages, with relinearisations and modulus switches
//! ```
//!
//! [`Built::new`] gives rows and a [`Plan`], which exists only for secure parameters under which no
//! output can fail to decrypt. A [`Client`] and an [`Evaluator`] exchange SEAL's serialisation.

mod build;
mod client;
mod cost;
mod evaluator;
mod layout;
mod lowering;
mod noise;
mod plan;
mod settings;
mod stage;
mod staging;

pub use build::Built;
pub use client::Client;
pub use evaluator::{Evaluator, Keys, Query, Reply, StageEvaluator};
pub use plan::Plan;
pub use settings::Settings;

/// The name of this scheme in manifests and releases.
pub const SCHEME: &str = "circuit";
