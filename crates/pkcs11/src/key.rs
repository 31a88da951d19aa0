//! The file that says where a key is, and signing with that key.

use std::error::Error;
use std::fmt;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use cryptoki::mechanism::Mechanism;
use cryptoki::mechanism::eddsa::{EddsaParams, EddsaSignatureScheme};
use cryptoki::object::{Attribute, AttributeType, KeyType, ObjectClass, ObjectHandle};
use cryptoki::session::Session;
use quoth_merkle_commit::log::{ExternalKey, KeyError, PublicKey, SigningKey};

use crate::token::{Token, find_key, names};
use crate::{TokenError, Uri, UriError};

const HEADER: &str = "quoth/v1/pkcs11-key";

/// A key file of three lines: the format, the public key and the URI. It holds no secret.
#[derive(Clone, Debug)]
pub struct TokenKey {
    /// The public key, against which every signature is checked.
    pub public: PublicKey,
    /// Where the private key is.
    pub uri: Uri,
}

/// Why a key file could not be read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum FormatError {
    #[error("it is in a later format than this release of Quoth reads")]
    Version,
    #[error("it must have three lines: {HEADER}, a public key, and a URI with object= or id=")]
    Lines,
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error(transparent)]
    Uri(#[from] UriError),
}

impl TokenKey {
    /// Whether a key file is of this kind, in this format or any later one.
    pub fn is_meant_by(text: &str) -> bool {
        let header = text.lines().next().unwrap_or_default();
        header.starts_with("quoth/") && header.ends_with("/pkcs11-key")
    }

    /// Checks that the module loads and the token is there. It needs no PIN.
    pub fn find_token(&self) -> Result<(), TokenError> {
        Token::find(&self.uri).map(drop)
    }

    /// Logs in and finds the key now, so that a long job does not fail at its end for want of a PIN.
    pub fn open(&self) -> Result<SigningKey, TokenError> {
        Ok(self.clone().through(Connection::open(&self.uri)?))
    }

    pub(crate) fn through(self, connection: Connection) -> SigningKey {
        let public = self.public.clone();
        SigningKey::external(public, OpenKey { file: self, connection: Mutex::new(connection) })
    }
}

impl FromStr for TokenKey {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        match text.trim_end().lines().collect::<Vec<_>>()[..] {
            [HEADER, public, uri] => {
                let key = Self { public: public.parse()?, uri: uri.parse()? };
                if key.uri.names_a_key() { Ok(key) } else { Err(FormatError::Lines) }
            }
            [HEADER, ..] => Err(FormatError::Lines),
            _ => Err(FormatError::Version),
        }
    }
}

impl fmt::Display for TokenKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEADER}\n{}\n{}", self.public, self.uri)
    }
}

struct OpenKey {
    file: TokenKey,
    connection: Mutex<Connection>,
}

impl ExternalKey for OpenKey {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Box<dyn Error + Send + Sync>> {
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        match connection.sign(message) {
            // A token may close a session that sat idle while a dataset was built.
            Err(lost @ TokenError::Lost(_)) => {
                *connection = Connection::open(&self.file.uri)
                    .map_err(|error| if error.is_unavailable() { lost } else { error })?;
                Ok(connection.sign(message)?)
            }
            outcome => Ok(outcome?),
        }
    }

    fn file_text(&self) -> String {
        self.file.to_string()
    }
}

/// A session that is logged in, and a private key on an Edwards curve.
pub(crate) struct Connection {
    pub session: Session,
    pub private: ObjectHandle,
}

impl Connection {
    fn open(uri: &Uri) -> Result<Self, TokenError> {
        let session = Token::find(uri)?.log_in(uri)?;
        let private = find_key(&session, ObjectClass::PRIVATE_KEY, &names(uri))?;
        Self::new(session, private.ok_or(TokenError::NoKey)?)
    }

    pub fn new(session: Session, private: ObjectHandle) -> Result<Self, TokenError> {
        match session.get_attributes(private, &[AttributeType::KeyType])?[..] {
            [Attribute::KeyType(KeyType::EC_EDWARDS)] => Ok(Self { session, private }),
            _ => Err(TokenError::NotEd25519),
        }
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, TokenError> {
        let mechanism = Mechanism::Eddsa(EddsaParams::new(EddsaSignatureScheme::Pure));
        self.session.sign(&mechanism, self.private, message).map_err(|error| {
            TokenError::lost_or(error, |cause| TokenError::NotSigned {
                bytes: message.len(),
                cause,
            })
        })
    }

    /// Whether the private key belongs to this public key.
    pub fn is_pair_of(&self, public: &PublicKey) -> Result<bool, TokenError> {
        // The text of every note ends in a newline, so this signature cannot pass for a note's.
        let message = b"quoth/v1/key-check";
        Ok(public.has_signed(message, &self.sign(message)?))
    }
}
