//! The way to a node that is to be enrolled.

use quoth_wire::{Attester, Control, WireError};

/// A node's attester. Nothing that it says is trusted, so the way there needs no protection.
#[derive(Clone, Debug)]
pub enum Candidate {
    /// Its own socket.
    Local(Attester),
    /// The `HOST:PORT` of its `--enroll-listen`, or of a sealed node.
    Remote(String),
}

impl Candidate {
    /// One conversation.
    pub fn ask(&self, question: &Control) -> Result<Control, WireError> {
        self.attester().ask(question)
    }

    /// The same, for the other conversations.
    pub fn attester(&self) -> Attester {
        match self {
            Self::Local(attester) => attester.clone(),
            Self::Remote(address) => Attester(address.into()),
        }
    }
}
