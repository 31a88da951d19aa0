//! Paths and entry bundles of C2SP `tlog-tiles`.

use super::Entry;
use crate::Digest;
use crate::tree::Tree;

/// The path of the signed checkpoint.
pub const CHECKPOINT: &str = "checkpoint";
/// The folder of the state map's files. It is under `tile`, which proxies for a log already forward.
pub const STATE: &str = "tile/state";
/// Tree levels from one tile level to the next.
pub const HEIGHT: usize = 8;
/// Hashes in a full tile, and entries in a full bundle.
pub const WIDTH: u64 = 1 << HEIGHT;
/// No file of a log is larger than a bundle of the largest entries.
pub const MAX_FILE_BYTES: u64 = WIDTH * (2 + Entry::MAX_BYTES as u64);

/// One tile of a row that has `length` items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    /// Its place in the row.
    pub index: u64,
    /// How many items it holds.
    pub width: u64,
}

impl Tile {
    /// The tiles that change when a row grows from `old_length` to `new_length`.
    pub fn covering(old_length: u64, new_length: u64) -> impl Iterator<Item = Self> {
        (old_length / WIDTH..new_length.div_ceil(WIDTH))
            .filter(move |_| old_length < new_length)
            .map(move |index| Self { index, width: (new_length - index * WIDTH).min(WIDTH) })
    }

    /// The positions of its items in the row.
    pub fn range(self) -> std::ops::Range<usize> {
        let start = self.index * WIDTH;
        start as usize..(start + self.width) as usize
    }

    /// The full tile that replaces this one once the log has grown past it.
    pub fn full(self) -> Self {
        Self { width: WIDTH, ..self }
    }

    /// Its path as an entry bundle.
    pub fn bundle_path(self) -> String {
        self.path("entries")
    }

    /// Its path as a tile of hashes.
    pub fn hash_path(self, level: usize) -> String {
        self.path(&level.to_string())
    }

    fn path(self, row: &str) -> String {
        let mut digits = format!("{:03}", self.index % 1000);
        let mut rest = self.index / 1000;
        while rest > 0 {
            digits = format!("x{:03}/{digits}", rest % 1000);
            rest /= 1000;
        }
        match self.width {
            WIDTH => format!("tile/{row}/{digits}"),
            width => format!("tile/{row}/{digits}.p/{width}"),
        }
    }
}

/// The path of the state map's file that has this hash.
pub fn state_path(hash: Digest) -> String {
    format!("{STATE}/{hash}")
}

/// Every tile of hashes that a tree of this size has, with its level and its content.
pub fn hash_tiles(tree: &Tree) -> impl Iterator<Item = (Tile, usize, Vec<u8>)> {
    (0..u64::BITS as usize).step_by(HEIGHT).flat_map(move |height| {
        let hashes = tree.complete_subtrees(height);
        Tile::covering(0, hashes.len() as u64).map(move |tile| {
            (tile, height / HEIGHT, hashes[tile.range()].iter().flat_map(|hash| hash.0).collect())
        })
    })
}

/// Lays entries end to end, each behind its length.
///
/// # Panics
/// If one is longer than [`Entry::MAX_BYTES`].
pub fn encode_bundle(entries: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut bundle = Vec::new();
    for entry in entries.iter().map(AsRef::as_ref) {
        bundle.extend(u16::try_from(entry.len()).expect("entries fit a bundle").to_be_bytes());
        bundle.extend(entry);
    }
    bundle
}

/// `None` if the bundle ends inside an entry, or has more than `max_entries`.
pub fn decode_bundle(mut bundle: &[u8], max_entries: u64) -> Option<Vec<&[u8]>> {
    let mut entries = Vec::new();
    while !bundle.is_empty() && (entries.len() as u64) < max_entries {
        let (length, rest) = bundle.split_first_chunk()?;
        let (entry, rest) = rest.split_at_checked(u16::from_be_bytes(*length).into())?;
        entries.push(entry);
        bundle = rest;
    }
    bundle.is_empty().then_some(entries)
}
