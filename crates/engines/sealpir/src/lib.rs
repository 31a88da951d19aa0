//! SealPIR (Angel, Chen, Laine and Setty, 2018), both sides, with no I/O.
//!
//! The rows of a shard fill a matrix, whose sides the [`Plan`] gives. A [`Client`] asks for some, and
//! a [`Database`] answers without learning which they are. Messages are in SEAL's format or in a
//! compact one, and a batch answers many keys at once. `engine.rs` joins this to the rest of Quoth.

mod batch;
mod client;
mod columns;
mod compact;
mod cost;
mod engine;
mod expansion;
mod external;
mod keys;
#[cfg(test)]
mod noise;
mod packing;
mod plan;
mod server;

use std::sync::LazyLock;

use quoth_lattice::{Backend, Parameters};

pub use client::{Client, Reply};
pub use engine::Key;
pub use keys::{EvaluationKeys, KeyedRounds};
pub use plan::{Digits, Plan};
pub use server::{Database, LoadError, Query};

/// This scheme's name in manifests and releases.
pub const SCHEME: &str = "sealpir";

/// Microsoft's defaults. `docs/design/security.md` gives their security.
const DEGREE: usize = 4096;
const PRIMES: [u64; 3] = [0xf_fffe_e001, 0xf_fffc_4001, 0x1f_fffe_0001];
const PLAIN_MODULUS: u64 = 2_056_193;

/// The only BFV parameters that this scheme accepts.
pub fn parameters() -> &'static Parameters {
    static PARAMETERS: LazyLock<Parameters> = LazyLock::new(|| {
        Parameters::new(DEGREE, &PRIMES, PLAIN_MODULUS, Backend::Fastest)
            .expect("the constants are valid")
    });
    &PARAMETERS
}
