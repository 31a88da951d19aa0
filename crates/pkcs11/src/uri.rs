//! The `pkcs11:` URIs of RFC 7512, which name a module, a token and a key.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::str::FromStr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::PIN_VARIABLE;

const PATH: [&str; 8] =
    ["manufacturer", "model", "serial", "slot-id", "token", "object", "id", "type"];
const QUERY: [&str; 2] = ["module-path", "pin-source"];

const ESCAPED_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b':');
const ESCAPED_IN_QUERY: &AsciiSet = &ESCAPED_IN_PATH.remove(b'/');

/// A URI that names a module by its path, and holds no PIN.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Uri(BTreeMap<&'static str, Vec<u8>>);

/// Why a text is not a usable URI. No message quotes a value, since one might be a PIN.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum UriError {
    #[error("a PKCS#11 URI has the form pkcs11:token=LABEL;object=LABEL?module-path=FILE")]
    Malformed,
    #[error(
        "the URI is saved in the key file, so it must not hold pin-value; \
         use pin-source=FILE, or set {PIN_VARIABLE}"
    )]
    HoldsPin,
    #[error(
        "the URI has {0}= where it is not supported; it takes {path} before the '?', and {query} after it",
        path = PATH.join(", "),
        query = QUERY.join(" and ")
    )]
    Unsupported(String),
    #[error("the URI gives {0} twice")]
    Repeated(&'static str),
    #[error("the URI's {0} is empty, or has a '%' without two hexadecimal digits")]
    Value(&'static str),
    #[error("the URI's {0} must be the absolute path of a file")]
    NotAbsolute(&'static str),
    #[error("the URI must end with ?module-path=FILE, which names the token's PKCS#11 library")]
    NoModule,
    #[error("the URI's type must be private")]
    NotPrivate,
}

impl Uri {
    /// The same token, with no key named.
    pub fn without_key(&self) -> Self {
        let mut token = self.clone();
        token.0.retain(|name, _| !["object", "id"].contains(name));
        token
    }

    /// The URI for one of several keys, whose labels all start with this URI's `object`.
    /// `None` if it has an `id`, which could name only one of them.
    pub fn for_role(&self, role: &str) -> Option<Self> {
        let labelled = |prefix: &[u8]| self.with_label([prefix, b"-", role.as_bytes()].concat());
        self.get("id").is_none().then(|| self.get("object").map_or_else(|| self.clone(), labelled))
    }

    /// Whether `other` has every attribute that this URI has.
    pub fn covers(&self, other: &Self) -> bool {
        self.0.iter().all(|(name, value)| other.0.get(name) == Some(value))
    }

    pub(crate) fn names_a_key(&self) -> bool {
        self.get("object").or(self.get("id")).is_some()
    }

    pub(crate) fn with_label(&self, label: Vec<u8>) -> Self {
        let mut labelled = self.clone();
        labelled.0.insert("object", label);
        labelled
    }

    pub(crate) fn get(&self, attribute: &str) -> Option<&[u8]> {
        self.0.get(attribute).map(Vec::as_slice)
    }

    pub(crate) fn module(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0["module-path"]))
    }

    pub(crate) fn pin_file(&self) -> Option<&Path> {
        let source = self.get("pin-source")?;
        let path = source.strip_prefix(b"file://").or(source.strip_prefix(b"file:"));
        Some(Path::new(OsStr::from_bytes(path.unwrap_or(source))))
    }

    /// An unknown attribute is refused, since to ignore it could select another key.
    fn add(&mut self, attribute: &str, known: &[&'static str]) -> Result<(), UriError> {
        let (name, value) = attribute.split_once('=').ok_or(UriError::Malformed)?;
        let unsupported = || UriError::Unsupported(name.to_owned());
        let name = *known.iter().find(|known| **known == name).ok_or_else(unsupported)?;
        let is_escape =
            |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
        if value.is_empty() || !value.split('%').skip(1).all(is_escape) {
            return Err(UriError::Value(name));
        }
        match self.0.insert(name, percent_decode_str(value).collect()) {
            Some(_) => Err(UriError::Repeated(name)),
            None => Ok(()),
        }
    }

    fn join(&self, names: &[&str], separator: &str, escaped: &'static AsciiSet) -> String {
        let encoded = |name| Some(format!("{name}={}", percent_encode(self.get(name)?, escaped)));
        names.iter().copied().filter_map(encoded).collect::<Vec<_>>().join(separator)
    }
}

impl FromStr for Uri {
    type Err = UriError;

    fn from_str(text: &str) -> Result<Self, UriError> {
        // After a wrong separator, a PIN would be saved as part of another attribute's value.
        if text.contains("pin-value=") {
            return Err(UriError::HoldsPin);
        }
        let text = text.strip_prefix("pkcs11:").ok_or(UriError::Malformed)?;
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        let mut uri = Self(BTreeMap::new());
        path.split_terminator(';').try_for_each(|attribute| uri.add(attribute, &PATH))?;
        query.split_terminator('&').try_for_each(|attribute| uri.add(attribute, &QUERY))?;
        uri.get("module-path").ok_or(UriError::NoModule)?;
        // A relative path would name another file in each folder where a command runs.
        if !uri.module().is_absolute() {
            Err(UriError::NotAbsolute("module-path"))
        } else if uri.pin_file().is_some_and(Path::is_relative) {
            Err(UriError::NotAbsolute("pin-source"))
        } else if uri.get("type").is_some_and(|class| class != b"private") {
            Err(UriError::NotPrivate)
        } else {
            Ok(uri)
        }
    }
}

impl fmt::Display for Uri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.join(&PATH, ";", ESCAPED_IN_PATH);
        write!(f, "pkcs11:{path}?{}", self.join(&QUERY, "&", ESCAPED_IN_QUERY))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_decoded_and_written_back() {
        let text = "pkcs11:token=a%20b%3Bc;id=%00%FF%0A;type=private?module-path=/lib/a%26b.so";
        let uri: Uri = text.parse().unwrap();
        assert_eq!(uri.get("token").unwrap(), b"a b;c");
        assert_eq!(uri.get("id").unwrap(), [0, 255, 10]);
        assert_eq!(uri.module(), Path::new("/lib/a&b.so"));
        assert_eq!(uri.to_string(), text);
    }

    #[test]
    fn a_pins_file_is_a_path_or_a_file_uri() {
        for source in ["/run/pin", "file:/run/pin", "file:///run/pin"] {
            let uri: Uri = format!("pkcs11:?module-path=/m&pin-source={source}").parse().unwrap();
            assert_eq!(uri.pin_file(), Some(Path::new("/run/pin")));
        }
    }

    #[test]
    fn what_could_select_the_wrong_key_or_save_a_pin_is_refused() {
        let unsupported = |name: &str| UriError::Unsupported(name.into());
        for (text, error) in [
            ("token=a?module-path=/m", UriError::Malformed),
            ("pkcs11:token?module-path=/m", UriError::Malformed),
            ("pkcs11:token=a", UriError::NoModule),
            ("pkcs11:?module-path=/m&pin-value=1", UriError::HoldsPin),
            ("pkcs11:?module-path=/m;pin-value=1", UriError::HoldsPin),
            ("pkcs11:label=a?module-path=/m", unsupported("label")),
            ("pkcs11:?module-path=/m&object=a", unsupported("object")),
            ("pkcs11:id=a;id=b?module-path=/m", UriError::Repeated("id")),
            ("pkcs11:id=%1?module-path=/m", UriError::Value("id")),
            ("pkcs11:object=?module-path=/m", UriError::Value("object")),
            ("pkcs11:?module-path=m.so", UriError::NotAbsolute("module-path")),
            ("pkcs11:?module-path=/m&pin-source=|/bin/ask", UriError::NotAbsolute("pin-source")),
            (
                "pkcs11:?module-path=/m&pin-source=file://host/a",
                UriError::NotAbsolute("pin-source"),
            ),
            ("pkcs11:type=cert?module-path=/m", UriError::NotPrivate),
        ] {
            assert_eq!(text.parse::<Uri>(), Err(error), "{text}");
        }
    }
}
