//! One measurement, and the firmware's description of it.

use std::fmt;

use quoth_merkle_commit::Digest;

const POST_CODE: u32 = 0x1;
pub const NO_ACTION: u32 = 0x3;
const SEPARATOR: u32 = 0x4;
const CRTM_CONTENTS: u32 = 0x7;
const CRTM_VERSION: u32 = 0x8;
const VARIABLE: u32 = 0x8000_0001;
pub const APPLICATION: u32 = 0x8000_0003;
const BOOT_DRIVER: u32 = 0x8000_0004;
const RUNTIME_DRIVER: u32 = 0x8000_0005;
const ACTION: u32 = 0x8000_0007;
const FIRMWARE_BLOB: u32 = 0x8000_0008;
const FIRMWARE_BLOB_2: u32 = 0x8000_000a;
pub const HARDWARE_CRTM: u32 = 0x8000_0010;
const AUTHORITY: u32 = 0x8000_00e0;

/// An entry of the event log.
pub struct Event<'a> {
    /// The PCR that was extended.
    pub pcr: u32,
    /// The digest that it was extended with.
    pub digest: Digest,
    pub(crate) kind: u32,
    pub(crate) data: &'a [u8],
}

impl Event<'_> {
    /// The name and value in a `UEFI_VARIABLE_DATA`.
    fn variable(&self) -> Option<(String, &[u8])> {
        let name_units = u64::from_le_bytes(self.data.get(16..24)?.try_into().ok()?);
        let name_bytes = usize::try_from(name_units).ok()?.checked_mul(2)?;
        let (name, value) = self.data.get(32..)?.split_at_checked(name_bytes)?;
        let units: Vec<_> = name.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
        Some((String::from_utf16_lossy(&units), value))
    }
}

/// One line, with the log's own words quoted and escaped.
impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_of_its_words = self.digest == Digest::of(self.data);
        match (self.kind, self.variable()) {
            (POST_CODE | CRTM_CONTENTS | HARDWARE_CRTM | FIRMWARE_BLOB | FIRMWARE_BLOB_2, _) => {
                write!(f, "firmware code")
            }
            (CRTM_VERSION, _) => write!(f, "the firmware's version"),
            (BOOT_DRIVER | RUNTIME_DRIVER, _) => write!(f, "a driver or an option ROM"),
            (APPLICATION, _) => write!(f, "a program that the firmware started"),
            (SEPARATOR, _) if is_of_its_words => write!(f, "the end of the firmware's own part"),
            (ACTION, _) if is_of_its_words => {
                write!(f, "the firmware's note {:?}", String::from_utf8_lossy(self.data))
            }
            (VARIABLE, Some((name, &[value]))) if is_of_its_words => {
                write!(f, "the variable {name:?}, which is {value}")
            }
            (VARIABLE, Some((name, value))) if is_of_its_words => {
                write!(f, "the variable {name:?}, of {} bytes", value.len())
            }
            (AUTHORITY, Some((name, _))) if is_of_its_words => {
                write!(f, "the entry of {name:?} that allowed a program")
            }
            (kind, _) => write!(f, "an event of type {kind:#x} that cannot be explained"),
        }
    }
}
