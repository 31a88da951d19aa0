//! What can go wrong with a token, in an administrator's words.

use std::io;
use std::path::PathBuf;

use cryptoki::error::{Error, RvError};
use quoth_merkle_commit::log::KeyError;

use crate::PIN_VARIABLE;

/// Why a token could not be used.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum TokenError {
    #[error("cannot load the PKCS#11 module {}: {cause}", path.display())]
    Module { path: PathBuf, cause: String },
    #[error("the PKCS#11 module {} did not start ({cause}); check its own settings", path.display())]
    Start { path: PathBuf, cause: String },
    #[error("no token matches the URI; the module has the tokens {0:?}")]
    NoToken(Vec<String>),
    #[error("the tokens {0:?} all match the URI; add token= or serial= to it")]
    SeveralTokens(Vec<String>),
    #[error("the token needs a PIN; set {PIN_VARIABLE}, or add pin-source=FILE to the URI")]
    NoPin,
    #[error("cannot read the PIN from {}: {cause}", path.display())]
    PinFile { path: PathBuf, cause: io::Error },
    #[error(
        "the token refused the PIN from {0}; correct it before you try again, or the token may lock"
    )]
    WrongPin(String),
    #[error("the token's PIN is locked or has expired; reset it with the token's own tools")]
    PinUnusable,
    #[error("the token has no private key that matches the URI")]
    NoKey,
    #[error("the token has no public key for that private key")]
    NoPublicKey,
    #[error("{0} keys on the token match the URI; add id= or object= to it")]
    SeveralKeys(usize),
    #[error("no private key matches the URI, but another object has its label or its id")]
    NameTaken,
    #[error("the key on the token is not an Ed25519 key")]
    NotEd25519,
    #[error("the token lets that private key be read; use a key that is marked as sensitive")]
    Readable,
    #[error("the token's private key and public key of that name are not a pair")]
    NotAPair,
    #[error(
        "the token did not generate an Ed25519 key ({0}); make one with the token's own tools, \
         and give --pkcs11 a URI that names it with object="
    )]
    NotGenerated(String),
    #[error(
        "the token did not sign a message of {bytes} bytes ({cause}); check that the key may sign \
         with CKM_EDDSA, and that the token takes messages of that size"
    )]
    NotSigned { bytes: usize, cause: String },
    #[error("the token was removed, or its connection was lost ({0})")]
    Lost(String),
    #[error("the token failed ({0})")]
    Failed(String),
    #[error(transparent)]
    Key(#[from] KeyError),
}

impl TokenError {
    /// Whether the same command may succeed later, with no change to its arguments or files.
    pub fn is_unavailable(&self) -> bool {
        matches!(self, Self::Start { .. } | Self::NoToken(_) | Self::Lost(_) | Self::Failed(_))
    }

    /// A lost token is reported as such at any step. Any other failure goes to `otherwise`.
    pub(crate) fn lost_or(error: Error, otherwise: impl FnOnce(String) -> Self) -> Self {
        match error {
            Error::Pkcs11(
                RvError::DeviceError
                | RvError::DeviceRemoved
                | RvError::TokenNotPresent
                | RvError::SessionClosed
                | RvError::SessionHandleInvalid
                | RvError::UserNotLoggedIn
                | RvError::KeyHandleInvalid
                | RvError::ObjectHandleInvalid,
                _,
            ) => Self::Lost(describe(&error)),
            _ => otherwise(describe(&error)),
        }
    }
}

impl From<Error> for TokenError {
    fn from(error: Error) -> Self {
        Self::lost_or(error, Self::Failed)
    }
}

/// Names the call and its result. The library's own message is a paragraph of the standard.
pub(crate) fn describe(error: &Error) -> String {
    match error {
        Error::Pkcs11(code, function) => format!("C_{function:?} returned {code:?}"),
        Error::LibraryLoading(cause) => cause.to_string(),
        other => other.to_string(),
    }
}

#[test]
fn a_token_that_has_logged_its_user_out_is_reconnected_to() {
    let failed = |code| Error::Pkcs11(code, cryptoki::context::Function::Sign).into();
    assert!(matches!(failed(RvError::UserNotLoggedIn), TokenError::Lost(_)));
    assert!(matches!(failed(RvError::MechanismInvalid), TokenError::Failed(_)));
}
