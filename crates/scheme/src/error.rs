//! The errors of every engine. No message here holds a key or a result.

use quoth_merkle_commit::Name;

/// Why a manifest cannot be served or queried.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum PlanError {
    #[error("this release has no engine for the dataset's scheme, {0}")]
    UnknownScheme(Name),
    #[error("the dataset's scheme is not {0}")]
    OtherScheme(&'static str),
    #[error("the dataset's parameters are malformed: {0}")]
    Malformed(String),
    #[error("the dataset's parameters are unsafe: {0}")]
    Unsafe(String),
    #[error("the dataset's rows do not fit the plaintext space")]
    OutsidePlaintextSpace,
    #[error("the dataset's {0} does not agree with its rows")]
    Inconsistent(&'static str),
}

/// Why a key or a query could not be made.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum QueryError {
    #[error("the operating system gave no randomness")]
    Randomness,
    #[error("the dataset uses the {0} engine, which cannot work with an external key")]
    NoExternalKeys(&'static str),
    #[error(transparent)]
    External(#[from] ExternalError),
}

/// Why a reply gave no result, although its receipt held.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ReplyError {
    #[error("the reply is malformed: {0}")]
    Malformed(String),
    #[error("a decrypted row is not the one that the dataset's commitment holds")]
    Path,
    #[error(transparent)]
    External(#[from] ExternalError),
}

/// Why other code that holds the secret key could not do its part.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the code that holds the secret key failed: {0}")]
pub struct ExternalError(pub String);

impl PlanError {
    /// Makes a [`PlanError::Malformed`].
    pub fn malformed(cause: impl ToString) -> Self {
        Self::Malformed(cause.to_string())
    }

    /// Makes a [`PlanError::Unsafe`].
    pub fn not_safe(cause: impl ToString) -> Self {
        Self::Unsafe(cause.to_string())
    }
}

impl ReplyError {
    /// Makes a [`ReplyError::Malformed`].
    pub fn malformed(cause: impl ToString) -> Self {
        Self::Malformed(cause.to_string())
    }
}

#[cfg(feature = "lookup")]
impl From<quoth_rows::Inconsistent> for PlanError {
    fn from(quoth_rows::Inconsistent(what): quoth_rows::Inconsistent) -> Self {
        Self::Inconsistent(what)
    }
}
