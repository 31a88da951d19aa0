//! The code generated from `quoth/v1/quoth.proto`, and the limits that both ends apply.

/// The largest request: a full set of unseeded keys and a call's worth of unseeded queries fit.
pub const MAX_REQUEST_BYTES: usize = 32 << 20;

/// The largest response.
pub const MAX_RESPONSE_BYTES: usize = 64 << 20;

/// A request's headers. All but the timeout repeat parts of its body, so that a gateway can route
/// it without reading that, and a server ignores them.
pub mod header {
    /// How long the caller will wait, as gRPC writes it. REST takes it too.
    pub const TIMEOUT: &str = "grpc-timeout";
    /// The dataset's name.
    pub const DATASET: &str = "quoth-dataset";
    /// The shard's number.
    pub const SHARD: &str = "quoth-shard";
    /// The first 16 bits of the least key hash in the partition, as four hex digits. They mean the
    /// same keys in every version, however many partitions it has.
    pub const PARTITION: &str = "quoth-partition";
    /// The SHA-256 of the evaluation keys in hex, which leads to the replica that has them.
    pub const KEYS: &str = "quoth-keys";
}

/// What a refusal may carry: as metadata over gRPC, and as headers over REST.
pub mod refusal {
    /// The seconds to wait before trying again.
    pub const RETRY_AFTER: &str = "retry-after";
    /// When the caller's spent quota resets, in Unix seconds. A server that is only busy has none.
    pub const QUOTA_RESETS_AT: &str = "quoth-quota-resets-at";
    /// Each of them.
    pub const ALL: [&str; 2] = [RETRY_AFTER, QUOTA_RESETS_AT];
}

/// The package `quoth.v1`.
#[allow(missing_docs, clippy::all)]
pub mod v1 {
    include!(concat!(env!("OUT_DIR"), "/quoth.v1.rs"));
    include!(concat!(env!("OUT_DIR"), "/quoth.v1.serde.rs"));
}
