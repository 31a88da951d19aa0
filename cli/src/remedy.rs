//! The command with which an administrator mends an error.
//!
//! A receipt that fails may also come from an impostor, so no remedy says to trust it unseen.

use quoth_client::{Error, VerifyError};
use quoth_merkle_commit::io::{AppendError, SyncError};
use quoth_merkle_commit::log::{Lapse, LogError, Objection};
use quoth_publish::PublishError;

const RENEW: &str = "find the key with `quoth log status`, and have root run `quoth key renew KEY`";

pub fn for_error(error: &anyhow::Error) -> Option<&'static str> {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(Error::Unverified(error)), _) => for_answer(error),
        (_, Some(PublishError::Append(error))) => for_append(error),
        _ => (error.downcast_ref().and_then(for_append))
            .or(error.downcast_ref().and_then(for_sync))
            .or(error.downcast_ref().and_then(for_log)),
    }
}

fn for_answer(error: &VerifyError) -> Option<&'static str> {
    use VerifyError::{Dataset, Enclave, EnclaveScheme, Log, Node, UnknownBoot};
    Some(match error {
        Log(error) => return for_log(error),
        Dataset(_, Lapse::SignerExpired)
        | Node(Lapse::SignerExpired)
        | Enclave(Lapse::SignerExpired) => RENEW,
        Enclave(Lapse::Unlisted) | EnclaveScheme => {
            "if the server runs your build, release its enclave with `quoth release FILE --scheme NAME`"
        }
        Node(Lapse::Unlisted | Lapse::Expired) => {
            "if the node is yours, enrol it with `quoth node enroll ADDRESS --name NAME --platform NAME`"
        }
        UnknownBoot => {
            "see how the node booted with `quoth node inspect ADDRESS`, and list a boot that you expect with `quoth platform add`"
        }
        _ => return None,
    })
}

fn for_append(error: &AppendError) -> Option<&'static str> {
    match error {
        AppendError::Inadmissible(Objection::GrantExpired) => Some(RENEW),
        AppendError::Unreadable(error) => for_sync(error),
        _ => None,
    }
}

pub fn for_sync(error: &SyncError) -> Option<&'static str> {
    if let SyncError::Invalid(error) = error { for_log(error) } else { None }
}

fn for_log(error: &LogError) -> Option<&'static str> {
    matches!(error, LogError::Stale { .. }).then_some(
        "run `quoth log refresh` for a folder log; for a log server, see that `quoth-log` and its witnesses are running",
    )
}
