//! Why a call got no answer, sorted by what the client does about it. Nothing vouches for any of it.

use std::time::Duration;

use quoth_proto::refusal::{QUOTA_RESETS_AT, RETRY_AFTER};

use crate::{Error, QuotaSpent, VerifyError};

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
    pub const UNIMPLEMENTED: u32 = 12;
    pub const INTERNAL: u32 = 13;
    pub const UNAVAILABLE: u32 = 14;
    pub const UNAUTHENTICATED: u32 = 16;
}

/// The error to end with, unless the remedy works.
pub(super) struct Setback {
    pub remedy: Remedy,
    pub error: Error,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Remedy {
    /// The server is busy, or the connection failed: send the same again, after at least this pause.
    Resend(Duration),
    /// A server or a gateway has nothing to serve the call with yet: send the same again.
    AwaitServer,
    /// The server has forgotten the keys, or takes no upload of them: send them whole.
    SendKeys,
    /// The server does not hold this version: ask for an earlier one.
    NextVersion,
    /// The log retired the version meanwhile, or its keyed enclave was replaced: start again.
    Restart,
    /// The server calls the request malformed, which only a caller who made it can mend.
    MendRequest,
    None,
}

impl Setback {
    /// Reads a status, with the response's headers and trailers.
    pub fn from_status(code: u32, words: &str, headers: &[(String, String)]) -> Self {
        let words = quoth_printable::excerpt(words);
        let reason = format!("the server said: {words}");
        let asked = header(headers, RETRY_AFTER).and_then(|seconds| seconds.parse().ok());
        let asked = asked.map(Duration::from_secs);
        let quota_spent = header(headers, QUOTA_RESETS_AT).and_then(QuotaSpent::parse);
        let remedy = match code {
            code::RESOURCE_EXHAUSTED => match quota_spent {
                Some(spent) => return spent.into_error(&reason).into(),
                None => Remedy::Resend(asked.unwrap_or(PAUSE_WHEN_BUSY)),
            },
            code::UNAVAILABLE if asked.is_none() => Remedy::AwaitServer,
            // A connection that breaks behind a gateway shows as one of the last two.
            code::UNAVAILABLE | code::CANCELLED | code::UNKNOWN => {
                Remedy::Resend(asked.unwrap_or_default())
            }
            code::FAILED_PRECONDITION | code::UNIMPLEMENTED => Remedy::SendKeys,
            code::NOT_FOUND => Remedy::NextVersion,
            code::INVALID_ARGUMENT | code::OUT_OF_RANGE => Remedy::MendRequest,
            code::UNAUTHENTICATED | code::PERMISSION_DENIED => {
                return not_authorised(&words).into();
            }
            _ => Remedy::None,
        };
        Self { remedy, error: Error::unavailable(reason) }
    }
}

pub(super) fn header<'a>(headers: &'a [(String, String)], wanted: &str) -> Option<&'a str> {
    headers.iter().rev().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
}

/// A token that is missing or refused is the caller's to fix.
pub(super) fn not_authorised(cause: &str) -> Error {
    Error::BadInput(format!("not authorised: {cause}"))
}

impl<E: Into<Error>> From<E> for Setback {
    fn from(error: E) -> Self {
        match error.into() {
            Error::Unverified(VerifyError::Retired) => Self {
                remedy: Remedy::Restart,
                error: Error::unavailable("the version was retired while it was being asked"),
            },
            error => Self { remedy: Remedy::None, error },
        }
    }
}
