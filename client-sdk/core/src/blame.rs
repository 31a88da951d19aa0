//! The three ways in which an operation fails, in every SDK. An absent key is none of them.

use std::fmt;
use std::ops::Deref;
use std::time::{Duration, UNIX_EPOCH};

use quoth_merkle_commit::log::{Lapse, LogError};

use crate::{BundleError, RequestError, VerifyError};

/// Whose fault it is.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller's: fix the configuration or the arguments.
    #[error("{0}")]
    BadInput(String),
    /// Nobody's, as far as can be told, and trying later is safe.
    /// A spent quota is one of these: see [`Error::quota_spent`].
    #[error("{0}")]
    Unavailable(Outage),
    /// The log's or the server's: do not try again, and do not tell the server.
    #[error("verification failed: {0}")]
    Unverified(VerifyError),
}

/// Why no answer came. It can be used as its message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Outage {
    message: String,
    quota_spent: Option<QuotaSpent>,
}

/// The server refused an intersection, and will until the quota resets. It is not tried again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QuotaSpent {
    /// In Unix seconds. This is the server's own word.
    pub resets_at: u64,
}

impl Error {
    /// An [`Error::Unavailable`] with this message.
    pub fn unavailable(cause: impl fmt::Display) -> Self {
        Self::Unavailable(cause.to_string().into())
    }

    /// The spent quota, if that is why this is [`Error::Unavailable`].
    pub fn quota_spent(&self) -> Option<QuotaSpent> {
        let Self::Unavailable(outage) = self else { return None };
        outage.quota_spent
    }
}

impl QuotaSpent {
    /// The end of the year 9999, which is the last time that RFC 3339 can write.
    const LATEST: u64 = 253_402_300_799;

    /// Reads the header's value.
    pub(crate) fn parse(resets_at: &str) -> Option<Self> {
        Some(Self { resets_at: resets_at.parse().ok().filter(|&time| time <= Self::LATEST)? })
    }

    pub(crate) fn into_error(self, reason: &str) -> Error {
        Error::Unavailable(Outage { message: format!("{self}; {reason}"), quota_spent: Some(self) })
    }
}

impl fmt::Display for QuotaSpent {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let time = UNIX_EPOCH + Duration::from_secs(self.resets_at);
        write!(formatter, "the quota is spent until {}", humantime::format_rfc3339_seconds(time))
    }
}

impl std::error::Error for QuotaSpent {}

impl From<String> for Outage {
    fn from(message: String) -> Self {
        Self { message, quota_spent: None }
    }
}

impl Deref for Outage {
    type Target = str;

    fn deref(&self) -> &str {
        &self.message
    }
}

impl From<VerifyError> for Error {
    fn from(error: VerifyError) -> Self {
        match error {
            VerifyError::Dataset(_, Lapse::Unlisted) => Self::BadInput(error.to_string()),
            other => Self::Unverified(other),
        }
    }
}

impl From<LogError> for Error {
    fn from(error: LogError) -> Self {
        Self::Unverified(error.into())
    }
}

impl From<RequestError> for Error {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Stopped => Self::Unverified(VerifyError::KeysDestroyed),
            RequestError::UnusableKeys | RequestError::Randomness | RequestError::External(_) => {
                Self::unavailable(error)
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
