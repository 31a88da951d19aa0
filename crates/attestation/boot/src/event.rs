//! One measurement, and the firmware's description of it.

use std::fmt;

use quoth_merkle_commit::Digest;

const POST_CODE: u32 = 0x1;
pub const NO_ACTION: u32 = 0x3;
const SEPARATOR: u32 = 0x4;
const CRTM_CONTENTS: u32 = 0x7;
const CRTM_VERSION: u32 = 0x8;
const TAGGED: u32 = 0x6;
pub const LOADER: u32 = 0xd;
const NONHOST_INFO: u32 = 0x11;
const VARIABLE: u32 = 0x8000_0001;
pub const APPLICATION: u32 = 0x8000_0003;
const BOOT_DRIVER: u32 = 0x8000_0004;
const RUNTIME_DRIVER: u32 = 0x8000_0005;
const ACTION: u32 = 0x8000_0007;
const FIRMWARE_BLOB: u32 = 0x8000_0008;
const FIRMWARE_BLOB_2: u32 = 0x8000_000a;
pub const HARDWARE_CRTM: u32 = 0x8000_0010;
const AUTHORITY: u32 = 0x8000_00e0;

/// GRUB logs one of these before a text, and hashes the text alone.
const GRUB_LABELS: [&str; 3] = ["grub_cmd: ", "kernel_cmdline: ", "module_cmdline: "];
/// The type and subtype of the part of a UEFI device path that names a file.
const FILE_PATH: [u8; 2] = [4, 4];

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
    /// Whether the digest vouches for the whole description.
    pub(crate) fn is_of_its_words(&self) -> bool {
        self.digest == Digest::of(self.data)
    }

    /// The name and value in a `UEFI_VARIABLE_DATA`, if the digest vouches for them.
    pub(crate) fn variable(&self) -> Option<(String, &[u8])> {
        let name_units = u64::from_le_bytes(self.data.get(16..24)?.try_into().ok()?);
        let name_bytes = usize::try_from(name_units).ok()?.checked_mul(2)?;
        let (name, value) = self.data.get(32..)?.split_at_checked(name_bytes)?;
        self.is_of_its_words().then(|| (utf16(name), value))
    }

    /// A command of GRUB's or a kernel's command line, if the digest vouches for it.
    pub(crate) fn text(&self) -> Option<String> {
        let is_hashed = |bytes: &[u8]| Digest::of(bytes) == self.digest;
        if let Some(text) = GRUB_LABELS.iter().find_map(|it| self.data.strip_prefix(it.as_bytes()))
        {
            let text = text.strip_suffix(&[0]).unwrap_or(text);
            return is_hashed(text).then(|| String::from_utf8_lossy(text).into_owned());
        }
        // systemd writes UTF-16, and hashes it with or without the final zero.
        let is_hashed =
            self.is_of_its_words() || self.data.strip_suffix(&[0, 0]).is_some_and(is_hashed);
        (is_hashed && is_utf16(self.data)).then(|| utf16(self.data))
    }

    /// The file or object that the log says was measured. Nothing vouches for this.
    pub(crate) fn label(&self) -> Option<String> {
        let bytes = match self.kind {
            APPLICATION => return self.file_path(),
            TAGGED => self.data.get(8..)?,
            LOADER => self.data,
            _ => return None,
        };
        Some(match is_utf16(bytes) {
            true => utf16(bytes),
            false => String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned(),
        })
    }

    /// The file in a `UEFI_IMAGE_LOAD_EVENT`.
    fn file_path(&self) -> Option<String> {
        let (mut nodes, mut path) = (self.data.get(32..)?, String::new());
        while let &[kind, subtype, low, high, ..] = nodes {
            let node = nodes.split_off(..usize::from(u16::from_le_bytes([low, high])))?.get(4..)?;
            if [kind, subtype] == FILE_PATH {
                path += &utf16(node);
            }
        }
        Some(path).filter(|path| !path.is_empty())
    }
}

/// The texts of a boot start with an ASCII character.
fn is_utf16(bytes: &[u8]) -> bool {
    matches!(bytes, [1..=127, 0, ..])
}

fn utf16(bytes: &[u8]) -> String {
    let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
    String::from_utf16_lossy(&units).trim_end_matches('\0').to_owned()
}

/// One line, with the log's own words quoted and escaped.
impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_of_its_words = self.is_of_its_words();
        if let Some(text) = self.text().filter(|_| self.kind == LOADER) {
            return write!(f, "the text {text:?}");
        }
        if let Some(label) = self.label() {
            return write!(f, "what the log calls {label:?}");
        }
        match (self.kind, self.variable()) {
            (POST_CODE | CRTM_CONTENTS | HARDWARE_CRTM | FIRMWARE_BLOB | FIRMWARE_BLOB_2, _) => {
                write!(f, "firmware code")
            }
            (CRTM_VERSION, _) => write!(f, "the firmware's version"),
            (NONHOST_INFO, _) => write!(f, "facts about the hardware around the firmware"),
            (BOOT_DRIVER | RUNTIME_DRIVER, _) => write!(f, "a driver or an option ROM"),
            (APPLICATION, _) => write!(f, "a program that the firmware started"),
            (SEPARATOR, _) if is_of_its_words => write!(f, "the end of the firmware's own part"),
            (ACTION, _) if is_of_its_words => {
                write!(f, "the firmware's note {:?}", String::from_utf8_lossy(self.data))
            }
            (VARIABLE, Some((name, &[value]))) => {
                write!(f, "the variable {name:?}, which is {value}")
            }
            (VARIABLE, Some((name, value))) => {
                write!(f, "the variable {name:?}, of {} bytes", value.len())
            }
            (AUTHORITY, Some((name, _))) => {
                write!(f, "the entry of {name:?} that allowed a program")
            }
            (kind, _) => write!(f, "an event of type {kind:#x} that cannot be explained"),
        }
    }
}
