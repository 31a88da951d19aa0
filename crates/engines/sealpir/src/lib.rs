//! SealPIR (Angel, Chen, Laine and Setty, 2018), both sides, with no I/O.
//!
//! A publisher packs records into rows with a [`Packing`]. A [`Plan`], read from the manifest, says
//! where a key's rows lie. A [`Client`] asks for them, a [`Database`] answers without learning
//! which they are, and the client checks each row's Merkle path. Messages are in SEAL's format
//! or in a compact one, and a [`Batch`] answers many keys at once.

mod batch;
mod client;
mod columns;
mod compact;
mod cost;
mod expansion;
mod external;
#[cfg(test)]
mod noise;
mod packing;
mod plan;
mod server;
mod table;

use std::sync::LazyLock;

use quoth_lattice::{Backend, Parameters};

pub use batch::{Batch, Schedule, Wanted};
pub use client::{Client, Opening, Reply, ReplyError};
pub use external::{ExternalClient, ExternalError, ExternalKey};
pub use plan::{Digits, Layout, Plan, PlanError};
pub use server::{Database, EvaluationKeys, LoadError, Query};
pub use table::{
    BuildError, Extent, Keyed, Location, MAX_VALUE_BYTES, Options, Packing, RowFault, RowPacking,
    RowPlan, ShardError, Table,
};

/// This scheme's name in manifests and releases.
pub const SCHEME: &str = "sealpir";

/// Microsoft's defaults. 109 bits of modulus are the most that are 128-bit secure at this degree.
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
