//! How a call ends.

use quoth_client_core::Error;
use serde::Serialize;

use crate::{Base64, Reply};

/// What the SDKs for Go and the JVM are handed: `{"result": …}` or `{"error": …}`.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Ended<T = Reply> {
    Result(T),
    Error(Failure),
}

/// An [`Error`] as JSON.
#[derive(Debug, Serialize)]
pub struct Failure {
    /// Its class.
    pub kind: Fault,
    /// It holds no key and no result.
    pub message: String,
    /// The short name of the check that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<&'static str>,
    /// When a spent quota resets, in Unix seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<u64>,
    /// If one was asked for, and the node signed a forgery.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bundle: Option<Base64>,
}

/// The variants of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Fault {
    BadInput,
    Unavailable,
    Unverified,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (kind, check) = match &error {
            Error::BadInput(_) => (Fault::BadInput, None),
            Error::Unavailable(_) => (Fault::Unavailable, None),
            Error::Unverified(cause) => (Fault::Unverified, Some(cause.check())),
        };
        let resets_at = error.quota_spent().map(|quota| quota.resets_at);
        Self { kind, message: error.to_string(), check, resets_at, bundle: None }
    }
}

impl<T> From<Error> for Ended<T> {
    fn from(error: Error) -> Self {
        Self::Error(error.into())
    }
}
