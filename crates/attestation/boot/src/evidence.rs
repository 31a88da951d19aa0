//! A node's PCR values, and the part of its event log that they bear out.

use std::collections::{BTreeMap, BTreeSet};

use quoth_merkle_commit::Digest;

use crate::{Event, EventLog};

/// The PCRs that an attester quotes by default.
const USUAL_PCRS: [u8; 10] = [0, 2, 4, 7, 8, 9, 11, 12, 13, 14];

/// What is known about one boot.
pub struct Evidence<'a> {
    pcrs: BTreeMap<u8, Digest>,
    log: Option<&'a EventLog<'a>>,
    replayed: BTreeSet<u8>,
}

impl<'a> Evidence<'a> {
    /// The values that a TPM quoted, and the log that its node gave.
    pub fn quoted(pcrs: BTreeMap<u8, Digest>, log: Option<&'a EventLog<'a>>) -> Self {
        let replays = |index: &u8| log.is_some_and(|log| log.replay(*index) == pcrs[index]);
        let replayed = pcrs.keys().copied().filter(replays).collect();
        Self { pcrs, log, replayed }
    }

    /// A log that is taken at its word.
    pub fn unverified(log: &'a EventLog<'a>) -> Self {
        Self::quoted(USUAL_PCRS.map(|index| (index, log.replay(index))).into(), Some(log))
    }

    /// The PCRs' values.
    pub fn pcrs(&self) -> &BTreeMap<u8, Digest> {
        &self.pcrs
    }

    /// The PCRs whose values the log does not give.
    pub fn unexplained(&self) -> Vec<u8> {
        self.pcrs.keys().copied().filter(|&index| !self.explains(index)).collect()
    }

    pub(crate) fn has_log(&self) -> bool {
        self.log.is_some()
    }

    pub(crate) fn explains(&self, pcr: u8) -> bool {
        self.replayed.contains(&pcr)
    }

    /// Whether the PCR was quoted, and something was measured into it.
    pub(crate) fn is_used(&self, pcr: u8) -> bool {
        self.pcrs.get(&pcr).is_some_and(|value| value.0 != [0; 32])
    }

    /// A PCR's events with their places in the log, or none if they do not give its value.
    pub(crate) fn placed(&self, pcr: u8) -> impl Iterator<Item = (usize, &'a Event<'a>)> {
        let log = self.log.filter(|_| self.explains(pcr));
        let all = log.map_or(&[][..], EventLog::all);
        all.iter().enumerate().filter(move |(_, event)| event.pcr == u32::from(pcr))
    }

    pub(crate) fn events(&self, pcr: u8) -> impl Iterator<Item = &'a Event<'a>> {
        self.placed(pcr).map(|(_, event)| event)
    }

    /// The programs that the firmware measured. Its notes and separators are their own hashes.
    pub(crate) fn programs(&self) -> impl Iterator<Item = (usize, &'a Event<'a>)> {
        self.placed(4).filter(|(_, event)| !event.is_of_its_words())
    }
}
