//! Exit codes. Scripts depend on them.

use quoth_client::Error;
use quoth_enrol::EnrolError;
use quoth_merkle_commit::io::AppendError;

#[derive(Clone, Copy)]
pub enum Exit {
    Done = 0,
    Absent = 1,
    BadInput = 2,
    Unavailable = 3,
    Unverified = 4,
}

impl Exit {
    /// An error that says nothing else is about a file or an argument that the user gave.
    pub fn for_error(error: &anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(EnrolError::Attester(_) | EnrolError::Randomness) => return Self::Unavailable,
            Some(_) => return Self::Unverified,
            None => {}
        }
        match (error.downcast_ref(), error.downcast_ref()) {
            (Some(Error::Unavailable(_)), _) | (_, Some(AppendError::File(_))) => Self::Unavailable,
            (Some(Error::Unverified(_)), _)
            | (_, Some(AppendError::Damaged(_) | AppendError::WitnessRefused)) => Self::Unverified,
            _ => Self::BadInput,
        }
    }
}

pub fn unavailable(message: String) -> anyhow::Error {
    Error::Unavailable(message).into()
}
