//! The crypto-agile event log of the TCG PC Client Platform Firmware Profile, section 10.

use std::collections::BTreeMap;

use quoth_merkle_commit::Digest;

use crate::event::{Event, HARDWARE_CRTM, NO_ACTION};
use crate::{BootError, extended};

const ALG_SHA256: u16 = 0x000b;
const SIGNATURE: &[u8] = b"Spec ID Event03\0";
const STARTUP_LOCALITY: &[u8] = b"StartupLocality\0";
const TRUNCATED: BootError = BootError::Log("is truncated");

/// The SHA-256 measurements of one boot.
///
/// A quote vouches only for their digests and order. An event's description is unverified unless
/// its digest is the hash of that description.
pub struct EventLog<'a> {
    events: Vec<Event<'a>>,
    startup_locality: u8,
}

struct Reader<'a>(&'a [u8]);

impl<'a> EventLog<'a> {
    /// Reads what Linux offers as `binary_bios_measurements`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, BootError> {
        let mut input = Reader(bytes);
        let sizes = input.digest_sizes()?;
        let mut log = Self { events: Vec::new(), startup_locality: 0 };
        while !input.0.is_empty() {
            let event = input.event(&sizes)?;
            // A hardware root of trust starts PCR 0 at 4, whether or not another event says so.
            if (event.kind, event.pcr) == (HARDWARE_CRTM, 0) {
                log.startup_locality = 4;
            }
            match (event.kind, event.data.strip_prefix(STARTUP_LOCALITY)) {
                (NO_ACTION, Some(&[locality])) => log.startup_locality = locality,
                (NO_ACTION, _) => {}
                _ => log.events.push(event),
            }
        }
        Ok(log)
    }

    /// What was measured into one PCR, in order.
    pub fn events(&self, pcr: u8) -> impl Iterator<Item = &Event<'a>> {
        self.events.iter().filter(move |event| event.pcr == u32::from(pcr))
    }

    /// Every event, in the log's order. A quote vouches only for the order within each PCR.
    pub(crate) fn all(&self) -> &[Event<'a>] {
        &self.events
    }

    /// The value that a PCR has if the log is true and complete.
    pub fn replay(&self, pcr: u8) -> Digest {
        let mut start = Digest([0; 32]);
        // Intel Boot Guard, for one, starts the TPM from locality 3.
        if pcr == 0 {
            start.0[31] = self.startup_locality;
        }
        extended(start, self.events(pcr).map(|event| event.digest))
    }
}

impl<'a> Reader<'a> {
    /// The first event has the layout of TPM 1.2, and says how long each bank's digests are.
    fn digest_sizes(&mut self) -> Result<BTreeMap<u16, u16>, BootError> {
        let header = self.bytes(28).and_then(|_| self.sized()).ok();
        let header = header.and_then(|header| header.strip_prefix(SIGNATURE));
        let mut header = Reader(header.ok_or(BootError::Log("is not that of a TPM 2.0"))?);
        header.bytes(8)?;
        (0..header.u32()?).map(|_| Ok((header.u16()?, header.u16()?))).collect()
    }

    fn event(&mut self, sizes: &BTreeMap<u16, u16>) -> Result<Event<'a>, BootError> {
        let (pcr, kind, mut sha256) = (self.u32()?, self.u32()?, None);
        for _ in 0..self.u32()? {
            let bank = self.u16()?;
            let size =
                sizes.get(&bank).ok_or(BootError::Log("has a bank that it does not list"))?;
            let digest = self.bytes(usize::from(*size))?;
            if bank == ALG_SHA256 {
                sha256 = digest.try_into().ok().map(Digest);
            }
        }
        let digest =
            sha256.ok_or(BootError::Log("lacks the SHA-256 bank; turn it on in the firmware"))?;
        Ok(Event { pcr, kind, digest, data: self.sized()? })
    }

    fn bytes(&mut self, length: usize) -> Result<&'a [u8], BootError> {
        self.0.split_off(..length).ok_or(TRUNCATED)
    }

    fn sized(&mut self) -> Result<&'a [u8], BootError> {
        let length = self.u32()?;
        self.bytes(length as usize)
    }

    fn u16(&mut self) -> Result<u16, BootError> {
        self.bytes(2)?.try_into().map(u16::from_le_bytes).map_err(|_| TRUNCATED)
    }

    fn u32(&mut self) -> Result<u32, BootError> {
        self.bytes(4)?.try_into().map(u32::from_le_bytes).map_err(|_| TRUNCATED)
    }
}

#[test]
fn a_hardware_crtm_starts_pcr_0_at_four() {
    let replayed = |kind: u32| {
        let banks = [SIGNATURE, &[0; 8], &[1, 0, 0, 0, 0x0b, 0, 32, 0]].concat();
        let event = [&[0; 4], &kind.to_le_bytes()[..], &[1, 0, 0, 0, 0x0b, 0], &[7; 32], &[0; 4]];
        let bytes = [&[0; 28][..], &[32, 0, 0, 0], &banks, &event.concat()].concat();
        EventLog::parse(&bytes).unwrap().replay(0)
    };
    let from = |last: u8| Digest::of_parts([&[0; 31][..], &[last], &[7; 32]]);
    assert_eq!([replayed(HARDWARE_CRTM), replayed(1)], [from(4), from(0)]);
}
