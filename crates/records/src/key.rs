//! Keys, from the text that a person typed to the bytes that are stored.

use std::fmt;
use std::str::FromStr;

use caseless::Caseless;
use idna::uts46::{AsciiDenyList, DnsLength, Hyphens, Uts46};
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
use unicode_normalization::UnicodeNormalization;

use crate::phone::Region;

/// A rule never changes once released. A better one gets a new version.
///
/// A manifest writes the version, as in `text/v1`. `Display` leaves it out and `FromStr` allows it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Normalization {
    /// Outer white space is dropped and the rest is put in Unicode's NFC.
    #[default]
    Text,
    /// The key's UTF-8, as it is.
    Exact,
    /// A decimal number from 0, stored as eight big-endian bytes.
    Index,
    /// As `Text`, with Unicode's full case folding.
    Casefold,
    /// `Casefold` before the `@` and `Domain` after it. Dots and `+tags` stay.
    Email,
    /// The ASCII form under UTS 46, without a final dot.
    Domain,
    /// A phone number as `+` and digits. One with no calling code is taken to be of this region.
    E164(Region),
    /// Whole bytes in hexadecimal, stored as lowercase digits.
    Hex,
    /// The publisher lists SHA-1 hashes. A client gives a password, which is always hashed.
    Sha1,
}

/// The text cannot be a key of this dataset. The message does not repeat it, as it may be secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum BadKey {
    #[error("the keys of an index dataset are whole numbers from 0")]
    Index,
    #[error("the key is not an email address")]
    Email,
    #[error("the key is not a domain name")]
    Domain,
    #[error("the key is not a whole phone number; write it with + and its calling code")]
    Phone,
    #[error(
        "a spreadsheet has turned the key into a rounded number; export the column again as text"
    )]
    Rounded,
    #[error("the key is not an even number of hexadecimal digits")]
    Hex,
    #[error("the key is not a SHA-1 hash, which has 40 hexadecimal digits")]
    Sha1,
}

/// A name is not that of a rule which this release knows.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "there is no rule {0:?}; this release has text, exact, casefold, email, domain, hex, sha1, and e164:REGION with a region such as US or GB"
)]
pub struct UnknownRule(String);

impl Normalization {
    /// The stored bytes that a client's key stands for.
    pub fn apply(self, key: &str) -> Result<Vec<u8>, BadKey> {
        let trimmed = key.trim();
        let text = match self {
            Self::Index => return trimmed.parse().map(Self::index_key).map_err(|_| BadKey::Index),
            Self::Text if trimmed.is_ascii() => trimmed.to_owned(),
            Self::Text => trimmed.nfc().collect(),
            Self::Exact => key.to_owned(),
            Self::Casefold => casefold(trimmed),
            Self::Email => email(trimmed).ok_or(BadKey::Email)?,
            Self::Domain => domain(trimmed).ok_or(BadKey::Domain)?,
            Self::E164(region) => region.e164(trimmed)?,
            Self::Hex => hexadecimal(trimmed).ok_or(BadKey::Hex)?,
            Self::Sha1 => hex::encode(Sha1::digest(key)),
        };
        Ok(text.into_bytes())
    }

    /// The stored bytes of a key in a publisher's file. Only `Sha1` differs from [`Self::apply`].
    pub fn apply_to_listed(self, key: &str) -> Result<Vec<u8>, BadKey> {
        match self {
            Self::Sha1 => {
                Self::Hex.apply(key).ok().filter(|hash| hash.len() == 40).ok_or(BadKey::Sha1)
            }
            _ => self.apply(key),
        }
    }

    /// The bytes under which the record with this number is stored.
    pub fn index_key(index: u64) -> Vec<u8> {
        index.to_be_bytes().to_vec()
    }
}

fn casefold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.nfd().default_case_fold().nfc().collect()
}

fn email(address: &str) -> Option<String> {
    let (mailbox, host) = address.split_once('@')?;
    let needs_quotes = |c: char| c.is_whitespace() || c.is_control() || "\"(),:;<>[\\]".contains(c);
    if mailbox.is_empty() || mailbox.contains(needs_quotes) {
        return None;
    }
    Some(format!("{}@{}", casefold(mailbox), domain(host)?))
}

/// Blocklists hold names with underscores and odd hyphens, which resolve though no registry sells them.
fn domain(name: &str) -> Option<String> {
    let (denied, length) = (AsciiDenyList::EMPTY, DnsLength::VerifyAllowRootDot);
    let ascii = Uts46::new().to_ascii(name.as_bytes(), denied, Hyphens::Allow, length).ok()?;
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    ascii.bytes().all(is_allowed).then(|| ascii.strip_suffix('.').unwrap_or(&ascii).to_owned())
}

fn hexadecimal(text: &str) -> Option<String> {
    let mut digits = text.to_ascii_lowercase();
    if digits.starts_with("0x") {
        digits.drain(..2);
    }
    digits.retain(|c| !matches!(c, ':' | '-' | ' '));
    let is_bytes = digits.len().is_multiple_of(2) && digits.bytes().all(|b| b.is_ascii_hexdigit());
    (is_bytes && !digits.is_empty()).then_some(digits)
}

impl fmt::Display for Normalization {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Text => "text",
            Self::Exact => "exact",
            Self::Index => "index",
            Self::Casefold => "casefold",
            Self::Email => "email",
            Self::Domain => "domain",
            Self::E164(region) => return write!(formatter, "e164:{region}"),
            Self::Hex => "hex",
            Self::Sha1 => "sha1",
        })
    }
}

/// The rules that a publisher may choose, which `index` is not.
impl FromStr for Normalization {
    type Err = UnknownRule;

    fn from_str(name: &str) -> Result<Self, UnknownRule> {
        use Normalization::*;
        let short = name.strip_suffix("/v1").unwrap_or(name);
        let rule = match short.strip_prefix("e164:") {
            Some(region) => Region::find(region).map(E164),
            None => [Text, Exact, Casefold, Email, Domain, Hex, Sha1]
                .into_iter()
                .find(|rule| rule.to_string() == short),
        };
        rule.ok_or_else(|| UnknownRule(name.to_owned()))
    }
}

impl From<Normalization> for String {
    fn from(rule: Normalization) -> Self {
        format!("{rule}/v1")
    }
}

impl TryFrom<String> for Normalization {
    type Error = UnknownRule;

    fn try_from(name: String) -> Result<Self, UnknownRule> {
        let rule = name.parse().unwrap_or(Self::Index);
        if String::from(rule) == name { Ok(rule) } else { Err(UnknownRule(name)) }
    }
}
