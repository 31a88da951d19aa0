//! Keys, from the text that a person typed to the bytes that are stored.

use caseless::Caseless;
use idna::uts46::{AsciiDenyList, DnsLength, Hyphens, Uts46};
use md4::Md4;
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
use unicode_normalization::UnicodeNormalization;

use crate::phone::PhoneRule;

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
    /// A phone number as `+` and digits.
    E164(PhoneRule),
    /// Whole bytes in hexadecimal, stored as lowercase digits.
    Hex,
    /// The publisher lists SHA-1 hashes. A client gives a password, which is always hashed.
    Sha1,
    /// The same with Windows' NTLM hashes, which are the MD4 of a password's UTF-16.
    Ntlm,
}

/// The text cannot be a key of this dataset. The message does not repeat it, as it may be secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum BadKey {
    #[error("the keys of an index dataset are whole numbers from 0")]
    Index,
    #[error("the key is not an email address")]
    Email,
    #[error("the key is not a domain name")]
    Domain,
    #[error("the key is not a whole phone number; write it with + and its calling code")]
    Phone,
    #[error("the number has no + and calling code, and no region says where it is from")]
    NoRegion,
    #[error(
        "a spreadsheet has turned the key into a rounded number; export the column again as text"
    )]
    Rounded,
    #[error("the key is not an even number of hexadecimal digits")]
    Hex,
    #[error("the key is not a SHA-1 hash, which has 40 hexadecimal digits")]
    Sha1,
    #[error("the key is not an NTLM hash, which has 32 hexadecimal digits")]
    Ntlm,
    #[error("the key is neither a domain name nor a URL with a host")]
    Host,
    #[error("a key of this dataset has {0} parts, with commas between them as in a row of CSV")]
    Parts(usize),
}

impl Normalization {
    /// The stored bytes that a key of one part stands for.
    pub fn apply(self, key: &str) -> Result<Vec<u8>, BadKey> {
        match self {
            Self::Index => key.trim().parse().map(Self::index_key).map_err(|_| BadKey::Index),
            _ => self.apply_as_text(key).map(String::into_bytes),
        }
    }

    /// The stored bytes of a key in a publisher's file. That holds hashes where clients give
    /// passwords, and otherwise this is [`Self::apply`].
    pub fn apply_to_listed(self, key: &str) -> Result<Vec<u8>, BadKey> {
        let hash = |digits| Self::Hex.apply(key).ok().filter(|hash| hash.len() == digits);
        match self {
            Self::Sha1 => hash(40).ok_or(BadKey::Sha1),
            Self::Ntlm => hash(32).ok_or(BadKey::Ntlm),
            _ => self.apply(key),
        }
    }

    /// Whether a client's key counts to the last byte, so that a line of spaces is a key.
    pub fn is_verbatim(self) -> bool {
        matches!(self, Self::Exact | Self::Sha1 | Self::Ntlm)
    }

    pub(crate) fn apply_as_text(self, key: &str) -> Result<String, BadKey> {
        let trimmed = key.trim();
        Ok(match self {
            // A record's number is stored as bytes, so it is never a part of a key.
            Self::Index => return Err(BadKey::Index),
            Self::Text if trimmed.is_ascii() => trimmed.to_owned(),
            Self::Text => trimmed.nfc().collect(),
            Self::Exact => key.to_owned(),
            Self::Casefold => casefold(trimmed),
            Self::Email => email(trimmed).ok_or(BadKey::Email)?,
            Self::Domain => domain(trimmed).ok_or(BadKey::Domain)?,
            Self::E164(rule) => rule.apply(trimmed)?,
            Self::Hex => hexadecimal(trimmed).ok_or(BadKey::Hex)?,
            Self::Sha1 => hex::encode(Sha1::digest(key)),
            Self::Ntlm => {
                let utf16: Vec<u8> = key.encode_utf16().flat_map(u16::to_le_bytes).collect();
                hex::encode(Md4::digest(utf16))
            }
        })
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
pub(crate) fn domain(name: &str) -> Option<String> {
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
