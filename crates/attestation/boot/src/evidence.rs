//! A node's PCR values, and the part of its event log that they bear out.

use std::collections::{BTreeMap, BTreeSet};

use quoth_merkle_commit::Digest;

use crate::prediction::BOOT_MARKS;
use crate::{Event, EventLog};

/// The PCRs that an attester quotes by default.
const USUAL_PCRS: [u8; 10] = [0, 2, 4, 7, 8, 9, 11, 12, 13, 14];
/// What else firmware may put in PCR 4: the note that a program has returned, and an error's separator.
const OTHER_MARKS: [&[u8]; 3] =
    [b"Returning from EFI Application from Boot Option", &[0xff; 4], &[1, 0, 0, 0]];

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

    /// A PCR's events, or none if they do not give its value. Nothing vouches for the order of two
    /// events in different PCRs.
    pub(crate) fn events(&self, pcr: u8) -> impl Iterator<Item = &'a Event<'a>> {
        let log = self.log.filter(|_| self.explains(pcr));
        log.map_or(&[][..], EventLog::all).iter().filter(move |event| event.pcr == u32::from(pcr))
    }

    /// The programs that the firmware measured. Its marks are known by their digests, since a log
    /// may garble their descriptions. Any other note is the hash of its own words.
    pub(crate) fn programs(&self) -> impl Iterator<Item = &'a Event<'a>> {
        let marks: Vec<_> = BOOT_MARKS.into_iter().chain(OTHER_MARKS).map(Digest::of).collect();
        self.events(4).filter(move |it| !marks.contains(&it.digest) && !it.is_of_its_words())
    }

    /// Secure Boot's state in words. Only "on" means that every program was checked.
    pub(crate) fn secure_boot(&self) -> &'static str {
        let variable = |events: &mut dyn Iterator<Item = &Event>, wanted: &str| {
            let mut variables = events.filter_map(Event::variable);
            variables.find(|(name, _)| name == wanted).map(|(_, value)| value == [1])
        };
        // Any program may have measured what follows the separator.
        let mut firmware = self.events(7).take_while(|event| event.digest != Digest::of(&[0; 4]));
        match variable(&mut firmware, "SecureBoot") {
            None => "not known",
            Some(false) => "off",
            Some(true) if variable(&mut self.events(7), "MokSBState") == Some(true) => {
                "on, but shim is set to check nothing"
            }
            Some(true) if !self.events(7).all(Event::is_of_its_words) => {
                "on, but an event that cannot be read may have set shim to check nothing"
            }
            Some(true) => "on",
        }
    }
}
