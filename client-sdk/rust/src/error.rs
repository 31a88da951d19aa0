//! The three ways in which a lookup fails. An absent key is none of them.

use quoth_client_core::{BundleError, RequestError, VerifyError};
use quoth_merkle_commit::io::SyncError;
use quoth_merkle_commit::log::Lapse;

/// Whose fault it is.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller's: fix the configuration or the arguments.
    #[error("{0}")]
    BadInput(String),
    /// Nobody's, as far as can be told: nothing was decrypted, and trying later is safe.
    /// A spent quota is one of these: see [`Error::quota_spent`].
    #[error("{0}")]
    Unavailable(String),
    /// The log's or the server's: do not try again, and do not tell the server.
    #[error("verification failed: {0}")]
    Unverified(VerifyError),
}

impl From<VerifyError> for Error {
    fn from(error: VerifyError) -> Self {
        match error {
            VerifyError::Dataset(_, Lapse::Unlisted) => Self::BadInput(error.to_string()),
            other => Self::Unverified(other),
        }
    }
}

impl From<RequestError> for Error {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Stopped => Self::Unverified(VerifyError::KeysDestroyed),
            RequestError::UnusableKeys | RequestError::Randomness | RequestError::External(_) => {
                Self::Unavailable(error.to_string())
            }
            _ => Self::BadInput(error.to_string()),
        }
    }
}

impl From<BundleError> for Error {
    fn from(error: BundleError) -> Self {
        match error {
            BundleError::NotABundle => Self::BadInput(error.to_string()),
            BundleError::Damaged => Self::Unverified(VerifyError::DamagedBundle),
        }
    }
}

impl From<SyncError> for Error {
    fn from(error: SyncError) -> Self {
        match error {
            SyncError::Invalid(cause) => Self::Unverified(cause.into()),
            SyncError::Unavailable { .. } => Self::Unavailable(error.to_string()),
            SyncError::State(_) | SyncError::DamagedState(_) => Self::BadInput(error.to_string()),
        }
    }
}
