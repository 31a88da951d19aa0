//! Why a call got no answer, sorted by what the client does about it. Nothing vouches for any of it.

use std::time::Duration;

use quoth_proto::refusal::{QUOTA_RESETS_AT, RETRY_AFTER};

use crate::{Error, QuotaSpent, RequestError, VerifyError};

/// Quick retries would multiply the load on a server that already has too much.
const PAUSE_WHEN_BUSY: Duration = Duration::from_secs(1);

/// The gRPC status codes that a client tells apart.
pub(super) mod code {
    pub const OK: u32 = 0;
    pub const CANCELLED: u32 = 1;
    pub const UNKNOWN: u32 = 2;
    pub const INVALID_ARGUMENT: u32 = 3;
    pub const NOT_FOUND: u32 = 5;
    pub const PERMISSION_DENIED: u32 = 7;
    pub const RESOURCE_EXHAUSTED: u32 = 8;
    pub const FAILED_PRECONDITION: u32 = 9;
    pub const OUT_OF_RANGE: u32 = 11;
    pub const INTERNAL: u32 = 13;
    pub const UNAVAILABLE: u32 = 14;
    pub const UNAUTHENTICATED: u32 = 16;
}

pub(super) enum Setback {
    /// The server is busy or restarting: send the same again, after at least this pause.
    Busy(String, Duration),
    /// A server or a gateway has nothing to serve the call with: send the same again.
    NotServing(String),
    /// The connection failed: send the same again.
    Unreachable(String),
    /// The server has forgotten the keys: send them whole.
    KeysUnknown(String),
    /// The server does not hold this version: ask for an earlier one.
    NotHeld(String),
    /// The log retired the version meanwhile: start again.
    Retired,
    /// The server calls the request malformed.
    Rejected(String),
    /// Nothing helps.
    Final(Error),
}

impl Setback {
    /// Reads a status, with the response's headers and trailers.
    pub fn from_status(code: u32, words: &str, headers: &[(String, String)]) -> Self {
        let words = quoth_printable::excerpt(words);
        let reason = format!("the server said: {words}");
        let asked = header(headers, RETRY_AFTER).and_then(|seconds| seconds.parse().ok());
        let asked = asked.map(Duration::from_secs);
        match code {
            code::RESOURCE_EXHAUSTED => {
                match header(headers, QUOTA_RESETS_AT).and_then(QuotaSpent::parse) {
                    Some(spent) => Self::Final(spent.into_error(&reason)),
                    None => Self::Busy(reason, asked.unwrap_or(PAUSE_WHEN_BUSY)),
                }
            }
            code::UNAVAILABLE if asked.is_none() => Self::NotServing(reason),
            // A connection that breaks behind a gateway shows as one of the last two.
            code::UNAVAILABLE | code::CANCELLED | code::UNKNOWN => {
                Self::Busy(reason, asked.unwrap_or_default())
            }
            code::FAILED_PRECONDITION => Self::KeysUnknown(reason),
            code::NOT_FOUND => Self::NotHeld(reason),
            code::INVALID_ARGUMENT | code::OUT_OF_RANGE => Self::Rejected(reason),
            code::UNAUTHENTICATED | code::PERMISSION_DENIED => not_authorised(&words).into(),
            _ => Error::unavailable(reason).into(),
        }
    }

    /// The least pause before sending the same again, if that may help.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Busy(_, pause) => Some(*pause),
            Self::NotServing(_) | Self::Unreachable(_) => Some(Duration::ZERO),
            _ => None,
        }
    }
}

pub(super) fn header<'a>(headers: &'a [(String, String)], wanted: &str) -> Option<&'a str> {
    headers.iter().rev().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
}

/// A token that is missing or refused is the caller's to fix.
pub(super) fn not_authorised(cause: &str) -> Error {
    Error::BadInput(format!("not authorised: {cause}"))
}

/// The client's own requests are well formed, so even a rejection is not the caller's fault.
impl From<Setback> for Error {
    fn from(setback: Setback) -> Self {
        match setback {
            Setback::Final(error) => error,
            Setback::Retired => {
                Self::unavailable("the version was retired while it was being asked")
            }
            Setback::Busy(reason, _)
            | Setback::NotServing(reason)
            | Setback::Unreachable(reason)
            | Setback::KeysUnknown(reason)
            | Setback::NotHeld(reason)
            | Setback::Rejected(reason) => Self::unavailable(reason),
        }
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<RequestError> for Setback {
    fn from(error: RequestError) -> Self {
        Self::Final(error.into())
    }
}

impl From<VerifyError> for Setback {
    fn from(error: VerifyError) -> Self {
        match error {
            VerifyError::Retired => Self::Retired,
            other => Self::Final(other.into()),
        }
    }
}
