//! Exit codes. Scripts depend on them.

use quoth_client::Error;
use quoth_enrol::EnrolError;
use quoth_merkle_commit::io::{AppendError, SyncError};
use quoth_merkle_commit::log::{LogError, SignError};
use quoth_pkcs11::TokenError;
use quoth_publish::{GatherError, PublishError};
use quoth_receipt::tpm::LaunchError;
use quoth_store::StoreError;

#[derive(Clone, Copy)]
pub enum Exit {
    Done = 0,
    Absent = 1,
    BadInput = 2,
    Unavailable = 3,
    Unverified = 4,
}

/// The log says something other than what was worked out here.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Mismatch(pub String);

impl Exit {
    /// A prune has left files that may hold what was to be erased.
    pub const LEFT: Self = Self::Absent;

    /// An error that says nothing else is about a file or an argument that the user gave.
    pub fn for_error(error: &anyhow::Error) -> Self {
        (error.downcast_ref().map(Self::for_client))
            .or(error.downcast_ref().map(Self::for_enrolment))
            .or(error.downcast_ref().map(Self::for_append))
            .or(error.downcast_ref().map(Self::for_sync))
            .or(error.downcast_ref().map(Self::for_publishing))
            .or(error.downcast_ref().map(Self::for_store))
            .or(error.downcast_ref().map(Self::for_token))
            .or(error.is::<LogError>().then_some(Self::Unverified))
            .or((error.is::<LaunchError>() || error.is::<Mismatch>()).then_some(Self::Unverified))
            .unwrap_or(Self::BadInput)
    }

    fn for_client(error: &Error) -> Self {
        match error {
            Error::BadInput(_) => Self::BadInput,
            Error::Unavailable(_) => Self::Unavailable,
            Error::Unverified(_) => Self::Unverified,
        }
    }

    fn for_enrolment(error: &EnrolError) -> Self {
        match error {
            EnrolError::Attester(_) | EnrolError::Randomness => Self::Unavailable,
            EnrolError::NoCertificate(_) => Self::BadInput,
            _ => Self::Unverified,
        }
    }

    fn for_append(error: &AppendError) -> Self {
        match error {
            AppendError::Unreadable(error) => Self::for_sync(error),
            AppendError::Unsigned(SignError::External(error)) => {
                error.downcast_ref().map_or(Self::Unavailable, Self::for_token)
            }
            AppendError::File(_) | AppendError::Unconfirmed(_) => Self::Unavailable,
            AppendError::Damaged(_)
            | AppendError::WitnessRefused
            | AppendError::BrokenPromise(_) => Self::Unverified,
            _ => Self::BadInput,
        }
    }

    fn for_publishing(error: &PublishError) -> Self {
        match error {
            PublishError::Scratch(_) | PublishError::NotDeleted(_) => Self::Unavailable,
            PublishError::KeysUnreadable(_) => Self::Unavailable,
            PublishError::Gather(GatherError::Unreadable(..)) => Self::Unavailable,
            PublishError::ListUnreadable(.., error) if !error.is_missing_or_damaged() => {
                Self::for_store(error)
            }
            PublishError::Store(error) | PublishError::RowsGone(error) => Self::for_store(error),
            PublishError::Incomplete(_, cause) => Self::for_publishing(cause),
            PublishError::Append(error) => Self::for_append(error),
            _ => Self::BadInput,
        }
    }

    fn for_store(error: &StoreError) -> Self {
        if error.is_bad_location() { Self::BadInput } else { Self::Unavailable }
    }

    fn for_token(error: &TokenError) -> Self {
        if error.is_unavailable() { Self::Unavailable } else { Self::BadInput }
    }

    fn for_sync(error: &SyncError) -> Self {
        match error {
            SyncError::Unavailable { .. } => Self::Unavailable,
            SyncError::Invalid(_) => Self::Unverified,
        }
    }
}

pub fn unavailable(message: String) -> anyhow::Error {
    Error::unavailable(message).into()
}
