//! The attester: Argos's security monitor, and the only code that uses the key behind receipts.
//!
//! It launches enclaves, and so knows what code they run. It relays their messages, and so knows
//! what they were asked and what they answered. It has the TPM sign that, and nothing else.

mod accept;
mod deadline;
mod enclave;
mod enrolment;
mod memory;
mod programs;
mod sandbox;
pub mod sealed;
mod session;
pub mod sidecar;
mod signer;
mod tpm;
mod waiting;
