//! The protocol between server, attester and enclave: frames on one byte stream.
//!
//! A connection to the attester carries one conversation.
//!
//! ```text
//! launch    Launch, executable, manifest, rows…, End  →  Launched    the enclave lives until either side closes
//! exchange  Open, messages…, End                      →  messages…, Attested
//! enrol     Identify → Identity      Activate → Activated      Enrol → Quoted
//!           ReadEk → Ek              Certify → Certified
//! watch     ReadBoot → Boot
//! ```
//!
//! The attester speaks the first two to an enclave as well, over its standard input and output:
//! without the executable and `Open`, and answered by `Ready` and `Done`. Any step may be answered
//! by `Refused` instead. An enclave that says `ReadyForGroups` may also be sent a `Group`.
//! For a dataset with partitions, the rows of each one follow its proof.
//! A server that hangs up cancels its exchange, unless the enclave has begun it.
//! A node that has its boot's event log sends that after `Identity`, as data.

#[cfg(unix)]
mod client;
mod control;
mod frame;
#[cfg(unix)]
mod stream;

#[cfg(unix)]
pub use client::{Attester, Cancellation, RunningEnclave};
pub use control::{
    Attestation, Boot, Control, EkTemplate, Handle, Identity, KeyCertificate, KeyToCertify, Launch,
    Nonce, Outcome, PcrQuote, Timings,
};
pub use frame::{Channel, Frame, MAX_EXCHANGE_BYTES, Message, WireError};
#[cfg(unix)]
pub use stream::tune_tcp;

/// How a refusal starts if the TPM found fault with the request, and was not merely busy or away.
pub const REFUSED_BY_TPM: &str = "the TPM refuses the request";

/// The most bytes in an event log. Real ones have some tens of thousands.
pub const MAX_EVENT_LOG_BYTES: usize = 4 << 20;

/// What a message is. The attester hashes the number and gives it no meaning.
pub mod kind {
    /// Evaluation keys, which open every request.
    pub const KEYS: u8 = 1;
    /// One query.
    pub const QUERY: u8 = 2;
    /// The reply to one query.
    pub const REPLY: u8 = 3;
    /// What the queries were built on, such as the digest of an OPRF round. It follows the keys.
    pub const CONTEXT: u8 = 4;
    /// The number of the partition that is asked, as a u32. It comes before the keys.
    pub const PARTITION: u8 = 5;
    /// A client's secret key, which only a keyed enclave can unwrap. It follows the keys.
    pub const WRAPPED_KEY: u8 = 6;
    /// Which stage of a circuit is to be evaluated, as a u32. It follows the keys.
    pub const STAGE: u8 = 7;
}
