//! Checkpoints (C2SP `tlog-checkpoint`), and what a client needs to believe one.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use signed_note::Note;

use super::{LogError, PublicKey};
use crate::Digest;

/// How far a witness's clock may run ahead of the client's.
const MAX_CLOCK_SKEW_SECONDS: u64 = 300;

/// The keys and limits that a client is given out of band. Everything else comes from the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trust {
    /// The log's name, which every checkpoint and entry repeats.
    pub origin: String,
    /// The key that signs checkpoints.
    pub log_key: PublicKey,
    /// The key that grants roles.
    pub root_key: PublicKey,
    /// The keys that cosign checkpoints, with the time.
    pub witnesses: Vec<PublicKey>,
    /// How many different witnesses must have cosigned recently.
    #[serde(default = "Trust::default_quorum")]
    pub witness_quorum: NonZeroUsize,
    /// The age up to which a cosignature is recent. A withheld revocation can go unseen for this
    /// long.
    #[serde(default = "Trust::default_max_age")]
    pub max_age_seconds: u64,
}

/// The size and root of a log at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// The log's name.
    pub origin: String,
    /// The number of entries.
    pub size: u64,
    /// The root over them.
    pub root: Digest,
}

impl Trust {
    /// Trust in one witness, with the default limits.
    pub fn new(
        origin: String,
        log_key: PublicKey,
        root_key: PublicKey,
        witness: PublicKey,
    ) -> Self {
        Self {
            origin,
            log_key,
            root_key,
            witnesses: vec![witness],
            witness_quorum: Self::default_quorum(),
            max_age_seconds: Self::default_max_age(),
        }
    }

    /// The name under which every client keeps this log's state, so that each sees what the others
    /// saw.
    pub fn state_name(&self) -> String {
        format!("{:.16}.log", Digest::of(self.origin.as_bytes()).to_string())
    }

    fn default_quorum() -> NonZeroUsize {
        NonZeroUsize::MIN
    }

    fn default_max_age() -> u64 {
        3600
    }

    /// Checks that the log signed this checkpoint, whenever that was and whoever saw it.
    pub fn open(&self, signed: &[u8]) -> Result<Checkpoint, LogError> {
        Ok(Checkpoint::open(signed, &self.origin, &self.log_key)?.0)
    }

    /// Checks a checkpoint's signature, witnesses and age. Also returns when it goes stale.
    pub(super) fn verify(&self, signed: &[u8], now: u64) -> Result<(Checkpoint, u64), LogError> {
        let (checkpoint, note) = Checkpoint::open(signed, &self.origin, &self.log_key)?;
        // A cosignature does not cover the witness's name, so count keys rather than names.
        let by_key: BTreeMap<_, _> = self
            .witnesses
            .iter()
            .filter_map(|witness| Some((witness.material(), witness.cosigned_at(&note)?)))
            .collect();
        let (found, needed) = (by_key.len(), self.witness_quorum.get());
        if found < needed {
            return Err(LogError::TooFewWitnesses { found, needed });
        }
        let latest_believable = now.saturating_add(MAX_CLOCK_SKEW_SECONDS);
        let mut times: Vec<u64> =
            by_key.into_values().filter(|&time| time <= latest_believable).collect();
        times.sort_unstable_by(|a, b| b.cmp(a));
        let witnessed_at = times.get(needed - 1).ok_or(LogError::FutureDated)?;
        let fresh_until = witnessed_at.saturating_add(self.max_age_seconds);
        if now > fresh_until {
            return Err(LogError::Stale { overdue_seconds: now - fresh_until });
        }
        Ok((checkpoint, fresh_until))
    }
}

impl Checkpoint {
    /// Checks the log's own signature and origin, and nothing else.
    pub(crate) fn open(
        signed: &[u8],
        origin: &str,
        log_key: &PublicKey,
    ) -> Result<(Self, Note), LogError> {
        let note = Note::from_bytes(signed).map_err(|_| LogError::MalformedCheckpoint)?;
        log_key.signature_on(&note).ok_or(LogError::UnsignedCheckpoint)?;
        let checkpoint = Self::parse(note.text()).ok_or(LogError::MalformedCheckpoint)?;
        if checkpoint.origin != origin {
            return Err(LogError::OtherLog);
        }
        Ok((checkpoint, note))
    }

    /// Extension lines are ignored, as the specification asks.
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let mut lines = std::str::from_utf8(text).ok()?.split_terminator('\n');
        let (origin, size, root) = (lines.next()?, lines.next()?, lines.next()?);
        Some(Self {
            origin: origin.to_owned(),
            size: size.parse().ok().filter(|parsed: &u64| parsed.to_string() == size)?,
            root: Digest(BASE64_STANDARD.decode(root).ok()?.try_into().ok()?),
        })
    }

    /// The text that the log and its witnesses sign.
    pub fn text(&self) -> String {
        format!("{}\n{}\n{}\n", self.origin, self.size, BASE64_STANDARD.encode(self.root))
    }
}
