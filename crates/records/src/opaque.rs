//! All that Quoth knows of a scheme that was written with the enclave kit.

use serde::{Deserialize, Serialize};

/// The `records` of such a scheme's manifest: what a client needs to carry its messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Opaque {
    /// The version of this format.
    kit: u32,
    queries_per_call: usize,
    reply_bytes: usize,
}

impl Opaque {
    const KIT: u32 = 1;
    /// As many as a server takes.
    pub const MAX_QUERIES: usize = 1000;
    /// A mebibyte less than a server gives.
    pub const MAX_BYTES: usize = 63 << 20;

    /// `None` unless a call has 1 to [`Opaque::MAX_QUERIES`], whose replies fit [`Opaque::MAX_BYTES`].
    pub fn new(queries_per_call: usize, reply_bytes: usize) -> Option<Self> {
        let fits = (1..=Self::MAX_QUERIES).contains(&queries_per_call)
            && reply_bytes <= Self::MAX_BYTES / queries_per_call;
        fits.then_some(Self { kit: Self::KIT, queries_per_call, reply_bytes })
    }

    /// `None` if a manifest's `records` are anything else.
    pub fn from_json(records: &serde_json::Value) -> Option<Self> {
        let stored = Self::deserialize(records).ok().filter(|stored| stored.kit == Self::KIT)?;
        Self::new(stored.queries_per_call, stored.reply_bytes)
    }

    /// What goes in a manifest's `records`.
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(self).expect("these are three numbers")
    }

    /// The most queries under one receipt.
    pub fn queries_per_call(&self) -> usize {
        self.queries_per_call
    }

    /// The most bytes in the reply to one query.
    pub fn reply_bytes(&self) -> usize {
        self.reply_bytes
    }
}
