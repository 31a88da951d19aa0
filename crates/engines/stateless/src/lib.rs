//! Lookups that need no stored keys: SimplePIR with InspiRING packing, from the `ipir-sp` crate.
//!
//! A shard is a matrix in which each *line* holds one row and its Merkle path. A *selection* picks
//! one line, under a secret of its own, and a query has one for each row that a lookup fetches.
//! The client is `ipir-sp`'s. The server gives the bytes of `ipir-sp`'s own, in less time and
//! memory. `docs/design/stateless.md` has the formats, the assumptions and the bound on failure.

mod certificate;
mod client;
mod engine;
mod lines;
mod packer;
mod plan;
mod scan;
mod server;

use std::sync::LazyLock;

use inspiring::RlweParams;
use ipir_sp::{ProductionSimplePirParams, SimplePirProfile};
use quoth_lattice::PrimeRing;

pub use client::{Client, Pending};
pub use plan::Plan;
pub use server::{Database, LoadError, Query, QueryError};

/// This scheme's name in manifests and releases.
pub const SCHEME: &str = "stateless";

/// The first byte of every query and reply, and the `format` of the parameters.
const FORMAT: u8 = 1;

/// The only profile that this scheme accepts. The constants below follow from it.
const PROFILE: SimplePirProfile = SimplePirProfile::P16Q49;
const DEGREE: usize = ipir_sp::params::POLY_LEN;
const MODULUS: u64 = ipir_sp::params::SINGLE_CRT_Q;
const MODULUS_BITS: usize = 56;
const GADGET_DIGITS: usize = ipir_sp::params::GADGET_ELL;
const QUERY_BITS: usize = PROFILE.minimum_query_bits();
const REPLY_MODULUS: u64 = ipir_sp::params::Q_PRIME_1;

/// A line is a whole number of blocks, and each block comes back as one ciphertext.
const BLOCK_BYTES: usize = 2 * DEGREE;
const PACKING_KEYS_BYTES: usize = 2 * GADGET_DIGITS * DEGREE * MODULUS_BITS / 8;
const C1_BYTES: usize = DEGREE * MODULUS_BITS / 8;
const C2_BYTES: usize = DEGREE * REPLY_MODULUS.ilog2() as usize / 8;

fn profile(lines: usize, blocks: usize) -> ProductionSimplePirParams {
    ProductionSimplePirParams::new(lines as u64, (8 * BLOCK_BYTES * blocks) as u64, PROFILE)
        .expect("a plan has a block, and a polynomial's worth of lines")
}

/// The ring, which is the same for every shape.
fn ring() -> &'static RlweParams {
    static SMALLEST: LazyLock<ProductionSimplePirParams> = LazyLock::new(|| profile(DEGREE, 1));
    SMALLEST.rlwe()
}

/// The same ring with the same order of slots, and quicker transforms.
fn arithmetic() -> &'static PrimeRing {
    static RING: LazyLock<PrimeRing> =
        LazyLock::new(|| PrimeRing::new(MODULUS, DEGREE).expect("the profile's prime has an NTT"));
    &RING
}
