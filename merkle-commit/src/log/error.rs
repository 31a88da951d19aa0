//! The ways in which a log fails the first of the client's checks.

/// Why a log cannot be believed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum LogError {
    #[error("the log's checkpoint is malformed")]
    MalformedCheckpoint,
    #[error("the log's checkpoint is not signed by the log's key")]
    UnsignedCheckpoint,
    #[error("the checkpoint belongs to another log")]
    OtherLog,
    #[error("the log's checkpoint has {found} of the {needed} witness signatures that it needs")]
    TooFewWitnesses { found: usize, needed: usize },
    #[error("the log's checkpoint is dated in the future; check this machine's clock")]
    FutureDated,
    #[error("the log's checkpoint went stale {overdue_seconds} s ago")]
    Stale { overdue_seconds: u64 },
    #[error("the log was rolled back from {seen} entries to {offered}")]
    RolledBack { seen: u64, offered: u64 },
    #[error("the log has forked: it no longer holds the entries seen before")]
    Forked,
    #[error("the log claims {0} entries, more than a client replays")]
    TooLarge(u64),
    #[error("the log's entry bundle {0} is damaged or too large")]
    DamagedBundle(String),
    #[error("the log's entries do not hash to its checkpoint")]
    ForgedEntries,
    #[error("the log's entries do not hash to its checkpoint: the bundle {0} is damaged")]
    ForgedBundle(String),
    #[error("the log's tile {0} is damaged")]
    DamagedTile(String),
    #[error("the log's tiles do not hash to its checkpoint")]
    ForgedTiles,
    #[error("the log's state is not signed by the log's key and a quorum of witnesses")]
    UnsignedState,
    #[error("the log and its witnesses signed a false state: {subject} {lie}")]
    FalseState { subject: String, lie: &'static str },
    #[error("the log and its witnesses signed two different states for the same {0} entries")]
    TwoStates(u64),
    #[error("{signer} signed a false state: the log's first {size} entries do not replay to it")]
    WrongState { size: u64, signer: String },
    #[error("{0} is not in the part of the log that was read or saved")]
    NotFetched(String),
    #[error("root signed log entry {0}, which this release does not understand; upgrade Quoth")]
    NotUnderstood(u64),
    #[error("the saved state of the log is damaged, or from a later release")]
    DamagedState,
    #[error("the copy of the log is damaged, or from a later release")]
    DamagedExport,
}
