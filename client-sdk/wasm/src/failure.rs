//! Errors as JavaScript gets them: whose fault it is, and which check failed.

use std::fmt::Display;

use quoth_client_core::{RequestError, VerifyError};
use quoth_merkle_commit::log::{Lapse, LogError};
use wasm_bindgen::JsValue;

use crate::objects::object;

/// Thrown as `{kind, message, check, bundle}`.
pub struct Failure {
    kind: &'static str,
    message: String,
    check: Option<&'static str>,
    bundle: JsValue,
}

impl Failure {
    pub(crate) fn bad_input(cause: impl Display) -> Self {
        Self::new("bad-input", cause.to_string(), None)
    }

    pub(crate) fn unverified(error: VerifyError) -> Self {
        Self::new("unverified", format!("verification failed: {error}"), Some(check(&error)))
    }

    pub(crate) fn with_bundle(self, bundle: JsValue) -> Self {
        Self { bundle, ..self }
    }

    fn new(kind: &'static str, message: String, check: Option<&'static str>) -> Self {
        Self { kind, message, check, bundle: JsValue::UNDEFINED }
    }
}

impl From<VerifyError> for Failure {
    fn from(error: VerifyError) -> Self {
        match error {
            VerifyError::Dataset(_, Lapse::Unlisted) => Self::bad_input(error),
            other => Self::unverified(other),
        }
    }
}

impl From<LogError> for Failure {
    fn from(error: LogError) -> Self {
        match error {
            LogError::DamagedState => Self::bad_input(error),
            other => Self::unverified(other.into()),
        }
    }
}

impl From<RequestError> for Failure {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Stopped => Self::unverified(VerifyError::KeysDestroyed),
            RequestError::UnusableKeys | RequestError::Randomness => {
                Self::new("unavailable", error.to_string(), None)
            }
            _ => Self::bad_input(error),
        }
    }
}

impl From<Failure> for JsValue {
    fn from(Failure { kind, message, check, bundle }: Failure) -> Self {
        object! { kind: kind, message: message, check: check, bundle: bundle }
    }
}

/// The names are those of `CHECKS` in the TypeScript SDK.
fn check(error: &VerifyError) -> &'static str {
    use VerifyError::*;
    match error {
        Log(_) => "log",
        Dataset(..) | Retired | NotAudited(_) | UnknownSchema => "manifest",
        Parameters(_) => "manifest",
        Oprf(_) => "oprf",
        Receipt(_) | DamagedBundle => "receipt",
        Node(_) | AttestationKey(_) | KeyName => "node",
        Quote(_) => "quote",
        NoPcrs | UnknownBoot => "boot",
        Enclave(_) | EnclaveScheme | Level { .. } => "enclave",
        BatchPath | Transcript => "transcript",
        Incomplete { .. } | ReplyCount => "complete",
        Reply(_) | KeysDestroyed => "contents",
    }
}
