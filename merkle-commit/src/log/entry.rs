//! The text of an entry: seven lines under one signature.

use signed_note::{Note, Signature};

use super::{SignError, SigningKey, Statement, Subject, keys};
use crate::Digest;

const HEADER: &str = "quoth/v1/entry";
const NO_PREDECESSOR: &str = "none";

/// An entry before it is signed, or after its signature was checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The log it is meant for, so that it cannot be copied into another.
    pub origin: String,
    /// The type of statement.
    pub kind: String,
    /// What the entry is about.
    pub subject: Subject,
    /// Its place in that subject's history, from 1, so that it cannot be replayed.
    pub sequence: u64,
    /// The hash of the text of the subject's previous entry, so that none can be left out.
    pub predecessor: Option<Digest>,
    /// The statement, as one line of JSON.
    pub body: String,
}

impl Entry {
    /// The largest signed entry. A bundle stores an entry's length in two bytes.
    pub const MAX_BYTES: usize = u16::MAX as usize;

    /// The signed note. Each field must be one line, and the whole must fit in a bundle.
    pub fn sign(&self, key: &SigningKey) -> Result<Vec<u8>, SignError> {
        let text = self.text();
        Self::parse(text.as_bytes()).ok_or(SignError::Malformed)?;
        let note = key.sign_note(&text)?;
        if note.len() <= Self::MAX_BYTES { Ok(note) } else { Err(SignError::Malformed) }
    }

    /// The seven lines that are signed.
    pub fn text(&self) -> String {
        let Self { origin, kind, subject, sequence, predecessor, body } = self;
        let predecessor = predecessor.map_or(NO_PREDECESSOR.to_owned(), |hash| hash.to_string());
        format!("{HEADER}\n{origin}\n{kind}\n{subject}\n{sequence}\n{predecessor}\n{body}\n")
    }

    /// The first two lines of every entry, in this format and any later one, say which log it is for.
    pub(super) fn is_meant_for(text: &[u8], origin: &str) -> bool {
        let mut lines = text.split(|&byte| byte == b'\n');
        lines
            .next()
            .is_some_and(|header| header.starts_with(b"quoth/") && header.ends_with(b"/entry"))
            && lines.next() == Some(origin.as_bytes())
    }

    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let lines: Vec<&str> = std::str::from_utf8(text).ok()?.split_terminator('\n').collect();
        let [HEADER, origin, kind, subject, sequence, predecessor, body] = lines[..] else {
            return None;
        };
        Some(Self {
            origin: origin.to_owned(),
            kind: kind.to_owned(),
            subject: Subject::parse(subject)?,
            sequence: sequence.parse().ok()?,
            predecessor: match predecessor {
                NO_PREDECESSOR => None,
                hash => Some(hash.parse().ok()?),
            },
            body: body.to_owned(),
        })
    }

    /// Reads a signed entry and the label on its signature, without checking that signature.
    pub(crate) fn from_note_unchecked(signed: &[u8]) -> Option<(Self, String)> {
        let (text, signer) = split_unchecked(signed)?;
        Some((Self::parse(text)?, signer))
    }

    /// Reads an entry that has any number of signatures, without checking them.
    pub(super) fn of_note_unchecked(signed: &[u8]) -> Option<Self> {
        Self::parse(Note::from_bytes(signed).ok()?.text())
    }

    /// `None` if this release does not understand the type or the body.
    pub fn statement(&self) -> Option<Statement> {
        Statement::parse(&self.kind, &self.body)
    }
}

/// The text of a note that has one signature, and the label of the key that it claims to be by.
pub(super) fn split_unchecked(signed: &[u8]) -> Option<(&[u8], String)> {
    let (text, line) = std::str::from_utf8(signed).ok()?.strip_suffix('\n')?.rsplit_once("\n\n")?;
    let signature = Signature::from_bytes(line.as_bytes()).ok()?;
    Some((&signed[..=text.len()], keys::label(signature.name(), signature.id())))
}

/// The signature lines of a note.
pub(super) fn signatures_unchecked(signed: &[u8]) -> impl Iterator<Item = Signature> {
    let parts = str::from_utf8(signed).ok().and_then(|note| note.rsplit_once("\n\n"));
    let lines = parts.into_iter().flat_map(|(_, lines)| lines.split('\n'));
    lines.filter_map(|line| Signature::from_bytes(line.as_bytes()).ok())
}

/// The labels of the keys that a note claims to be signed by.
pub(super) fn signers_unchecked(signed: &[u8]) -> impl Iterator<Item = String> {
    signatures_unchecked(signed).map(|signature| keys::label(signature.name(), signature.id()))
}
