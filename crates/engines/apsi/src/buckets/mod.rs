//! Labelled APSI in which an item is a bucket's number, and its label is that bucket and its path.
//!
//! A shard's rows are its buckets. They are dealt evenly to the bins, so every bin's polynomial has
//! the same points: the *positions* in a bin. The polynomials are kept in Lagrange's basis for those
//! points. Their coefficients are then the labels themselves, and what a client sends in place of
//! powers is a *selector* for each position, which is 1 in the bins that ask for it and 0 elsewhere.
//! So the enclave interpolates nothing, multiplies no two ciphertexts, and needs no keys.

mod bins;
mod choice;
mod client;
mod noise;
mod plan;
mod room;
mod server;
mod settings;

pub use choice::choose;
pub use client::{Client, Fetched, Placement};
pub use plan::Plan;
pub use server::{Database, Query};
pub use settings::Settings;

/// The `format` of the parameters, and the one byte of a request's evaluation keys.
const FORMAT: u8 = 2;
