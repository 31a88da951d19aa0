//! APSI (Cong et al., CCS 2021), both sides, with no I/O.
//!
//! A client puts at most one thing that it asks in each *bin* of a cuckoo hash table, and each bin
//! has some of the slots of a BFV ciphertext. The server evaluates every bin's polynomials at once.
//! There are two layouts:
//!
//! | Module | A client asks for | Answers |
//! |---|---|---|
//! | [`buckets`] | the bucket that would hold its item | carry Merkle paths |
//! | [`tags`] | its item's tag, as in Microsoft's APSI | carry no proof |

pub mod buckets;
mod messages;
pub mod tags;

pub use messages::{RequestError, SettingsError};

/// This scheme's name in manifests and releases.
pub const SCHEME: &str = "apsi";
