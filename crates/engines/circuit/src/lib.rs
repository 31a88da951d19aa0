//! Any BFV circuit, on both sides, with no I/O. `docs/publishers/circuits.md` describes the language.
//!
//! A publisher's text is a [`Source`]: a public [`Circuit`], and the server's own inputs. Building it
//! gives rows and a [`Plan`], which exists only for secure parameters under which no output can fail
//! to decrypt. It also says for which inputs no result can wrap around.
//! A [`Client`] and an [`Evaluator`] exchange SEAL's serialisation.

mod choice;
mod client;
mod cost;
mod evaluator;
mod language;
mod layout;
mod noise;
mod plan;
mod settings;
mod source;
mod wrap;

pub use client::{Client, InputError, Values};
pub use evaluator::{Evaluator, Keys, LoadError, Query, Reply};
pub use language::{Circuit, CircuitError, Field};
pub use plan::Plan;
pub use settings::Settings;
pub use source::{Built, Source};

/// The name of this scheme in manifests and releases.
pub const SCHEME: &str = "circuit";
