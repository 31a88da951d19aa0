//! What the attester signs and how a client reads it back.
//!
//! A [`Transcript`] folds one exchange into a leaf. The leaves of a batch form a Merkle tree, whose
//! root the TPM quotes. A [`Receipt`] is that quote with one leaf's path.

mod cursor;
mod receipt;
pub mod tpm;
mod transcript;

pub use cursor::Malformed;
pub use receipt::{Receipt, ReceiptError};
pub use transcript::{Direction, Transcript, batch_digest, enrolment_digest};
