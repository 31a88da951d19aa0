//! How much of the log each key may fill.
//!
//! The accounts follow from the entries alone, so every writer works out the same ones, after a
//! restart or a restore too. Only writers act on them: readers honour an entry that overspends.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Add, Div, Sub};

use super::Objection;
use crate::log::ledger::MAX_ENTRIES;

/// The most that writers let a log hold, which is half of what a new client will download.
const MAX_LOG_BYTES: i64 = 512 << 20;
/// A key's revocations may overdraw its budget by the budget divided by this.
const OVERDRAFT: i64 = 16;
/// The log's size divided by this is reserved for root's revocations. As much again is reserved for
/// root's other entries and other keys' revocations.
const RESERVE: i64 = 32;

/// An amount of space in the log. What is left of a budget is negative once that is overdrawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Room {
    /// A number of entries.
    pub entries: i64,
    /// Their size in bundles, which is what a new client downloads.
    pub bytes: i64,
}

/// The limits under which entries are admitted. Every Quoth writer uses the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// What a grant lets its key add.
    pub budget: Room,
    /// The most that a new client replays.
    pub log: Room,
}

#[derive(Clone, Default)]
pub(super) struct Accounts {
    limits: Limits,
    used: Room,
    /// What is left of each key's budget, by its label.
    left: BTreeMap<String, Room>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            budget: Room { entries: 100_000, bytes: 64 << 20 },
            log: Room { entries: MAX_ENTRIES as i64, bytes: MAX_LOG_BYTES },
        }
    }
}

impl Accounts {
    pub(super) fn new(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    pub(super) fn left(&self, label: &str) -> Room {
        self.left.get(label).copied().unwrap_or_default()
    }

    /// Clients download an entry whether or not they honour it.
    pub(super) fn count(&mut self, signed: &[u8]) {
        self.used = self.used + Room::of(signed);
    }

    /// The index in the log of the entry that was counted last.
    pub(super) fn last_index(&self) -> u64 {
        self.used.entries as u64 - 1
    }

    pub(super) fn charge(&mut self, label: &str, signed: &[u8]) {
        if let Some(left) = self.left.get_mut(label) {
            *left = *left - Room::of(signed);
        }
    }

    /// A new grant refills the key's budget, and one that repeats the current grant adds another
    /// budget. Grants have no field for this, since it would stop every client that does not know
    /// it.
    pub(super) fn grant(&mut self, label: String, is_repeated: bool) {
        let (left, budget) = (self.left.entry(label).or_default(), self.limits.budget);
        *left = if is_repeated { left.max(Room::default()) + budget } else { left.max(budget) };
    }

    /// `payer` is the label of the key that signed, unless that is root.
    pub(super) fn afford(
        &self,
        signed: &[u8],
        payer: Option<&str>,
        revokes: bool,
    ) -> Result<(), Objection> {
        let (Limits { budget, log }, cost) = (self.limits, Room::of(signed));
        let (free, reserve) = (log - self.used, log / RESERVE);
        let fits = match (payer, revokes) {
            // Running clients fetch only new entries, so root's revocation reaches them however
            // many bytes the log has.
            (None, true) => free.entries > 0,
            (None, false) | (Some(_), true) => (free - reserve).holds(cost),
            (Some(_), false) => (free - reserve - reserve).holds(cost),
        };
        let overdraft = if revokes { budget / OVERDRAFT } else { Room::default() };
        match payer {
            _ if !fits => Err(Objection::LogFull),
            Some(label) if !(self.left(label) + overdraft).holds(cost) => {
                Err(Objection::BudgetSpent(label.to_owned()))
            }
            _ => Ok(()),
        }
    }
}

impl Room {
    /// The space that one entry takes.
    pub fn of(signed: &[u8]) -> Self {
        Self { entries: 1, bytes: (size_of::<u16>() + signed.len()) as i64 }
    }

    /// Whether there is room for `other` in this, by both measures.
    pub fn holds(self, other: Self) -> bool {
        self.entries >= other.entries && self.bytes >= other.bytes
    }

    fn max(self, other: Self) -> Self {
        Self { entries: self.entries.max(other.entries), bytes: self.bytes.max(other.bytes) }
    }
}

impl Add for Room {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { entries: self.entries + other.entries, bytes: self.bytes + other.bytes }
    }
}

impl Sub for Room {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { entries: self.entries - other.entries, bytes: self.bytes - other.bytes }
    }
}

impl Div<i64> for Room {
    type Output = Self;

    fn div(self, parts: i64) -> Self {
        Self { entries: self.entries / parts, bytes: self.bytes / parts }
    }
}

impl fmt::Display for Room {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { entries, bytes } = Room::max(*self, Self::default());
        write!(f, "{entries} entries and {:.1} MiB", bytes as f64 / f64::from(1 << 20))
    }
}
