//! Lists with one item on each line, and lists of `HASH:count` such as Pwned Passwords.

use crate::Fault;
use crate::cells::Cells;

pub(super) fn item(line: &str, row: &mut Cells) -> Result<(), Fault> {
    row.push(line);
    Ok(())
}

pub(super) fn hash_and_count(line: &str, row: &mut Cells) -> Result<(), Fault> {
    let (hash, count) = hash_count(line).ok_or(Fault::NotHashCount)?;
    row.push(hash);
    row.push(count);
    Ok(())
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
