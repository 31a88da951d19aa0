//! Reads version 1 of the cache: a header, a checksum, and pairs in the order of their inputs.
//!
//! An input is a hash of the item's SHA-256, so such a file gives outputs only for known items.

use std::fs::File;
use std::io::{self, BufReader, Read};

use quoth_merkle_commit::Digest;
use quoth_sets::oprf::{Input, Output, PublicKey};
use quoth_spool::Sorter;
use sha2::{Digest as _, Sha256};

use super::{OutputFile, OutputWriter};

const HEADER: &[u8; 20] = b"quoth/v1/oprf-cache\n";
const CHECKSUM_TAG: &str = "quoth/v1/oprf-cache";

/// The file's outputs for the items that have these hashes, in today's format. It fails if the
/// file is of another format, or is damaged.
pub(super) fn convert(
    file: File,
    key: PublicKey,
    items: impl Iterator<Item = io::Result<Digest>>,
) -> io::Result<OutputFile> {
    let (bytes, mut file) = (file.metadata()?.len(), BufReader::new(file));
    let (header, checksum): (_, [u8; 32]) = (read_array(&mut file)?, read_array(&mut file)?);
    if header != *HEADER {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let body_bytes = bytes.saturating_sub((header.len() + checksum.len()) as u64);

    let mut by_input = Sorter::new();
    for hash in items {
        let hash = hash?;
        by_input.push(&Input::hashed_item(hash).0, &[&hash.0])?;
    }
    let mut by_input = by_input.finish();
    let mut next_item = || -> io::Result<_> {
        Ok(by_input.read()?.map(|(input, hash)| (input, hash.as_chunks::<32>().0[0])))
    };
    let (mut item, mut by_hash) = (next_item()?, Sorter::new());
    let mut hasher = checksum_up_to_body(key, body_bytes);
    for _ in 0..body_bytes / 64 {
        let (input, output): ([u8; 32], [u8; 32]) =
            (read_array(&mut file)?, read_array(&mut file)?);
        hasher.update([input, output].as_flattened());
        while let Some((wanted, hash)) = item.filter(|(wanted, _)| *wanted <= input) {
            if wanted == input {
                by_hash.push(&hash, &[&output])?;
            }
            item = next_item()?;
        }
    }
    if hasher.finalize()[..] != checksum {
        return Err(io::ErrorKind::InvalidData.into());
    }

    let (mut sorted, mut writer) =
        (by_hash.finish(), OutputWriter::new(tempfile::tempfile()?, key)?);
    while let Some((hash, output)) = sorted.read()? {
        writer.push((Digest(hash), Output(output.as_chunks().0[0])))?;
    }
    writer.finish()
}

/// The checksum is [`Digest::tagged`] of the key and the body, which is too long to pass whole.
fn checksum_up_to_body(key: PublicKey, body_bytes: u64) -> Sha256 {
    let add = |hasher: Sha256, field: &str| {
        hasher.chain_update((field.len() as u64).to_be_bytes()).chain_update(field)
    };
    add(add(Sha256::new(), CHECKSUM_TAG), &key.to_string()).chain_update(body_bytes.to_be_bytes())
}

fn read_array<const N: usize>(file: &mut impl Read) -> io::Result<[u8; N]> {
    let mut array = [0; N];
    file.read_exact(&mut array).map(|()| array)
}
