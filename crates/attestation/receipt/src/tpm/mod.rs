//! The few TPM 2.0 structures that a verifier needs, parsed here so that clients need no TPM stack.
//! Names in capitals are those of the TPM 2.0 Library specification, part 2.

mod key;
mod launch;
mod quote;

pub use key::{AttestationKey, KeyError};
pub use launch::{DynamicLaunch, LaunchError};
pub use quote::{Quote, QuoteError};

const ALG_RSA: u16 = 0x0001;
const ALG_SHA256: u16 = 0x000b;
const ALG_NULL: u16 = 0x0010;
const ALG_RSASSA: u16 = 0x0014;
const ALG_ECDSA: u16 = 0x0018;
const ALG_ECC: u16 = 0x0023;
const ECC_NIST_P256: u16 = 0x0003;
