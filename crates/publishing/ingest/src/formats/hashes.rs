//! Lists of `HASH:count`, such as Pwned Passwords, whole or as range files.

use super::Text;
use crate::cells::{Cells, Source};
use crate::{Fault, LeftOut, Purpose, ReadError, Reading, Tally};

/// A range file is named for this many digits, which its hashes leave out.
const PREFIX_DIGITS: usize = 5;
/// What is then left of an NTLM hash and of a SHA-1 hash.
const SUFFIX_DIGITS: [usize; 2] = [32 - PREFIX_DIGITS, 40 - PREFIX_DIGITS];

/// What a file's name and its rule say about its lines.
#[derive(Default)]
pub(crate) struct Dialect {
    /// The start of every hash, if the file is named as a range file is.
    prefix: Option<String>,
    is_for_passwords: bool,
}

pub(super) struct Hashes {
    text: Text,
    dialect: Dialect,
    left_out: Tally,
}

impl Dialect {
    pub(crate) fn of(file_name: &str, reading: &Reading) -> Self {
        if reading.columns.reader.is_first() || reading.purpose == Purpose::Index {
            return Self::default();
        }
        let stem = file_name.split('.').next();
        let prefix = stem.filter(|stem| stem.len() == PREFIX_DIGITS && is_hexadecimal(stem));
        Self { prefix: prefix.map(str::to_owned), is_for_passwords: reading.is_for_passwords() }
    }

    /// Whether most lines have a count after a hash of at least 128 bits, or after the end of one.
    pub(crate) fn recognises(&self, sample: &[&str]) -> bool {
        let hashes = sample.iter().filter_map(|line| hash_count(line));
        2 * hashes.filter(|(hash, _)| hash.len() >= 32 || self.is_suffix(hash)).count()
            > sample.len()
    }

    fn is_suffix(&self, hash: &str) -> bool {
        (self.is_for_passwords || self.prefix.is_some()) && SUFFIX_DIGITS.contains(&hash.len())
    }

    /// Adds a line's cells, and says whether the line is a record and not padding.
    fn split(&self, line: &str, row: &mut Cells) -> Result<bool, Fault> {
        let (hash, count) = hash_count(line).ok_or(Fault::NotHashCount)?;
        let is_suffix = self.is_suffix(hash);
        match &self.prefix {
            Some(prefix) if is_suffix => row.push(&format!("{prefix}{hash}")),
            None if is_suffix => return Err(Fault::UnnamedRange),
            _ => row.push(hash),
        }
        row.push(count);
        Ok(count != "0" || !(is_suffix || self.is_for_passwords))
    }
}

impl Hashes {
    pub(super) fn new(text: Text, dialect: Dialect) -> Self {
        Self { text, dialect, left_out: Tally::default() }
    }
}

impl Source for Hashes {
    fn read(&mut self, row: &mut Cells) -> Result<bool, ReadError> {
        while self.text.advance()? {
            let line = &self.text.line;
            row.start(line.number);
            match self.dialect.split(&line.text, row) {
                Ok(false) => {
                    self.left_out.add(LeftOut::Padding, line.number);
                    continue;
                }
                Err(fault) if !line.is_blank() => row.reject(&line.text, fault),
                Ok(true) | Err(_) => {}
            }
            return Ok(true);
        }
        Ok(false)
    }

    fn left_out(&self) -> Tally {
        self.left_out.clone()
    }
}

fn hash_count(line: &str) -> Option<(&str, &str)> {
    let (hash, count) = line.split_once(':')?;
    let (hash, count) = (hash.trim(), count.trim());
    let is_count = !count.is_empty() && count.bytes().all(|byte| byte.is_ascii_digit());
    (is_count && is_hexadecimal(hash)).then_some((hash, count))
}

fn is_hexadecimal(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
