//! Sequestered encryption (Biernacki et al., 2022), on both sides, with no I/O.
//!
//! A client encrypts its inputs with AES, and gives the key to an enclave that runs one committed
//! circuit. The circuit has no branch and no address that depends on a value, and each operation takes
//! a time that does not either. Only encrypted outputs leave the enclave.
//!
//! The paper's unit is hardware beside an untrusted processor, so it encrypts every value between two
//! operations. Here the whole program is inside the enclave, beside the key, where that would hide
//! nothing. So a message is encrypted whole, and is authenticated too.

mod cipher;
mod client;
mod evaluator;
mod float;
mod integer;
mod machine;
mod plan;

pub use cipher::MessageError;
pub use client::Client;
pub use evaluator::Evaluator;
pub use machine::{LANES, Lanes, operate};
pub use plan::Plan;

/// The name of this scheme in manifests and releases.
pub const SCHEME: &str = "sequestered";
