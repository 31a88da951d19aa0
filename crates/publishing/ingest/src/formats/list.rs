//! Lists with one item on each line, and lists of `HASH:count` such as Pwned Passwords.

use encoding_rs::Encoding;

use super::Text;
use crate::cells::{Cells, Source};
use crate::{Fault, ReadError};

pub(super) struct List(pub(super) Text);

pub(super) struct HashCounts(pub(super) Text);

impl Source for List {
    fn read(&mut self, row: &mut Cells) -> Result<bool, ReadError> {
        let more = self.0.advance()?;
        row.start(self.0.line.number);
        if !self.0.line.is_blank() {
            row.push(&self.0.line.text);
        }
        Ok(more)
    }

    fn encoding(&self) -> &'static Encoding {
        self.0.lines.encoding()
    }
}

impl Source for HashCounts {
    fn read(&mut self, row: &mut Cells) -> Result<bool, ReadError> {
        let more = self.0.advance()?;
        let line = &self.0.line;
        row.start(line.number);
        if let Some((hash, count)) = hash_count(&line.text) {
            row.push(hash);
            row.push(count);
        } else if !line.is_blank() {
            row.push(&line.text);
            row.fault = Some(Fault::NotHashCount);
        }
        Ok(more)
    }

    fn encoding(&self) -> &'static Encoding {
        self.0.lines.encoding()
    }
}

/// Whether most lines have a count after a hash of at least 128 bits.
pub(super) fn are_hash_counts(sample: &[&str]) -> bool {
    let hashes = sample.iter().filter_map(|line| hash_count(line));
    2 * hashes.filter(|(hash, _)| hash.len() >= 32).count() > sample.len()
}

fn hash_count(line: &str) -> Option<(&str, &str)> {
    let (hash, count) = line.split_once(':')?;
    let (hash, count) = (hash.trim(), count.trim());
    let is_count = !count.is_empty() && count.bytes().all(|byte| byte.is_ascii_digit());
    (is_count && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some((hash, count))
}
