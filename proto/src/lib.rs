//! The code generated from `quoth/v1/quoth.proto`, and the limits that both ends apply.

/// The largest request: a full set of unseeded keys and a call's worth of unseeded queries fit.
pub const MAX_REQUEST_BYTES: usize = 32 << 20;

/// The largest response.
pub const MAX_RESPONSE_BYTES: usize = 64 << 20;

/// The package `quoth.v1`.
#[allow(missing_docs, clippy::all)]
pub mod v1 {
    include!(concat!(env!("OUT_DIR"), "/quoth.v1.rs"));
    include!(concat!(env!("OUT_DIR"), "/quoth.v1.serde.rs"));
}
