//! What a lookup or an intersection gives its caller.

use quoth_records::{BadKey, Value};

use crate::Proof;

/// The result of a lookup or an intersection.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Matches {
    /// For each key or item, in order, what became of it.
    pub items: Vec<Membership<Value>>,
    /// For each item that was asked with its parent domains and found, the longest listed domain.
    pub matched: Vec<Option<String>>,
    /// What the receipts proved.
    pub proof: Proof,
}

/// What became of one key or item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Membership<Label> {
    /// It is in the dataset, with this value unless that is a set without labels.
    Found(Option<Label>),
    /// It is not in the dataset.
    Absent,
    /// The request had no room for it, so it may be present. Asking again would tell the server so.
    Unresolved,
    /// The dataset's rule refuses it. A stand-in was asked in its place.
    Invalid(BadKey),
}

impl<Label> Membership<Label> {
    /// `found`, `absent`, `unresolved` or `invalid`, as every SDK names it.
    pub fn status(&self) -> &'static str {
        match self {
            Self::Found(_) => "found",
            Self::Absent => "absent",
            Self::Unresolved => "unresolved",
            Self::Invalid(_) => "invalid",
        }
    }

    /// The value or label, if it was found and has one.
    pub fn value(&self) -> Option<&Label> {
        if let Self::Found(value) = self { value.as_ref() } else { None }
    }

    /// Why it is invalid. The message never repeats the key.
    pub fn cause(&self) -> Option<BadKey> {
        if let Self::Invalid(cause) = self { Some(*cause) } else { None }
    }
}

/// A value that was found, or `None` for one that is proven absent.
impl<Label> From<Option<Label>> for Membership<Label> {
    fn from(value: Option<Label>) -> Self {
        value.map_or(Self::Absent, |value| Self::Found(Some(value)))
    }
}
