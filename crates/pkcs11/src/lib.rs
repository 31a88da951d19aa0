//! Ed25519 keys that stay on a PKCS#11 token, such as an HSM or a KMS.
//!
//! A [`TokenKey`] says where such a key is, and opens as an ordinary signing key. [`NewKeys`]
//! generates or adopts one.

mod error;
mod key;
mod new_keys;
mod token;
mod uri;

pub use error::TokenError;
pub use key::{FormatError, TokenKey};
pub use new_keys::{NewKeys, Provenance};
pub use uri::{Uri, UriError};

/// The environment variable that holds the PIN, for a URI without `pin-source`.
const PIN_VARIABLE: &str = "QUOTH_PKCS11_PIN";
