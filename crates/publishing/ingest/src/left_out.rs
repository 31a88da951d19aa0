//! Lines that are neither records nor faults. They are counted, so that none is dropped silently.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

/// Why a line gives no record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LeftOut {
    /// The table's header again, as in files that were joined.
    RepeatedHeader,
    /// A row of totals, under `--totals skip`.
    Totals,
    /// A hash with a count of 0, which Pwned Passwords adds to hide a range's size.
    Padding,
    /// A line of a hosts file that names only the machine itself, or an address.
    LocalHost,
    /// An Adblock rule that allows something.
    Exception,
    /// An Adblock rule that changes a page.
    ElementRule,
    /// An Adblock rule for a path or a pattern.
    PathRule,
    /// An Adblock rule whose options apply it to only some of a domain's requests.
    NarrowedRule,
}

/// For each cause, how many lines were left out, and the first of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally(BTreeMap<LeftOut, (u64, u64)>);

impl Tally {
    pub(crate) fn add(&mut self, cause: LeftOut, line: u64) {
        self.0.entry(cause).or_insert((0, line)).0 += 1;
    }

    /// Adds the tally of a file that follows this many lines.
    pub fn append(&mut self, other: &Self, lines_before: u64) {
        for (cause, count, first) in other.iter() {
            self.0.entry(cause).or_insert((0, lines_before + first)).0 += count;
        }
    }

    /// Each cause, with its count and its first line.
    pub fn iter(&self) -> impl Iterator<Item = (LeftOut, u64, u64)> {
        self.0.iter().map(|(&cause, &(count, first))| (cause, count, first))
    }
}

/// The name of such lines, in the plural.
impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::RepeatedHeader => "repeated headers",
            Self::Totals => "rows of totals",
            Self::Padding => "hashes with a count of 0",
            Self::LocalHost => "lines for local names or addresses",
            Self::Exception => "exceptions",
            Self::ElementRule => "element rules",
            Self::PathRule => "rules for paths or patterns",
            Self::NarrowedRule => "rules that options narrow",
        })
    }
}
