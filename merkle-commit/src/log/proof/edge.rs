//! The right edge of the log's tree: the partial tile of each level.
//!
//! Those few hashes give the root. Every entry lies under one of them, by a path that changes only
//! when a tile fills, so a leaf of the state map can carry that path.

use super::bytes::Input;
use super::file::Item;
use crate::Digest;
use crate::log::tiles::{HEIGHT, Tile, WIDTH};
use crate::log::{Checkpoint, LogError};
use crate::tree::{Tree, leaf_hash, root_from_path};

const LEVELS: usize = u64::BITS as usize / HEIGHT;

/// Partial tiles that hash to a checkpoint's root.
pub(in crate::log) struct Edge {
    pub checkpoint: Checkpoint,
    /// The hashes of each level's tile, from level 0.
    rows: Vec<Vec<Digest>>,
}

impl Edge {
    /// The tiles that make up the edge of a tree of this size, each with its level.
    pub fn tiles(size: u64) -> Vec<(usize, Tile)> {
        let tiles = (0..LEVELS).map(|level| (level, last_tile(size, level)));
        tiles.filter(|(_, tile)| tile.width > 0).collect()
    }

    /// Takes those tiles, laid end to end.
    pub fn new(checkpoint: Checkpoint, tiles: &[u8]) -> Result<Self, LogError> {
        let mut input = Input(tiles);
        let row = |level| input.digests(last_tile(checkpoint.size, level).width as usize);
        let rows: Vec<_> =
            (0..LEVELS).map(row).collect::<Option<_>>().ok_or(LogError::ForgedTiles)?;
        if root_of(rows.iter().map(Vec::as_slice)) != checkpoint.root {
            return Err(LogError::ForgedTiles);
        }
        Ok(Self { checkpoint, rows })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.rows.iter().flatten().flat_map(|hash| hash.0).collect()
    }

    /// Whether the item's entry is in the tree, at its index.
    pub fn includes(&self, item: &Item) -> bool {
        let height = path_length(item.index, self.checkpoint.size);
        let (leaves, row) = (1 << height, &self.rows[height / HEIGHT]);
        let top = root_from_path(leaf_hash(&item.signed), item.index % leaves, leaves, &item.path);
        let listed = row.get((item.index / leaves % WIDTH) as usize);
        item.index < self.checkpoint.size && top.is_ok_and(|top| listed == Some(&top))
    }

    /// The tiles that were the edge of a smaller tree, and are full now. They are the lowest levels.
    pub fn tiles_filled_since(&self, size: u64) -> Vec<(usize, Tile)> {
        let tiles = (0..LEVELS).map(|level| (level, last_tile(size, level).full()));
        tiles
            .filter(|&(level, it)| it.index < last_tile(self.checkpoint.size, level).index)
            .collect()
    }

    /// Whether this tree starts with an earlier one, given [`Edge::tiles_filled_since`] then.
    pub fn extends(&self, earlier: &Checkpoint, filled: &[Vec<u8>]) -> Result<bool, LogError> {
        if earlier.size > self.checkpoint.size {
            return Ok(false);
        }
        let (mut rows, width) = (self.rows.clone(), |level| last_tile(earlier.size, level).width);
        // Each full tile is checked against the tile above it, so the highest comes first.
        for (level, tile) in filled.iter().enumerate().rev() {
            let damaged =
                || LogError::DamagedTile(last_tile(earlier.size, level).full().hash_path(level));
            rows[level] = Input(tile).digests(WIDTH as usize).ok_or_else(damaged)?;
            if Tree::new(rows[level].clone()).root() != rows[level + 1][width(level + 1) as usize] {
                return Err(damaged());
            }
        }
        let then = rows.iter().enumerate().map(|(level, row)| &row[..width(level) as usize]);
        Ok(root_of(then) == earlier.root)
    }
}

/// How many hashes lead from an entry to the edge of a tree of this size.
pub(super) fn path_length(index: u64, size: u64) -> usize {
    let heights = (0..LEVELS).map(|level| level * HEIGHT);
    heights.take_while(|height| index >> height < size >> height).last().unwrap_or(0)
}

fn last_tile(size: u64, level: usize) -> Tile {
    let length = size >> (level * HEIGHT);
    Tile { index: length / WIDTH, width: length % WIDTH }
}

/// The lower levels together stand in for one more hash at the end of the level above them.
fn root_of<'a>(rows: impl Iterator<Item = &'a [Digest]>) -> Digest {
    let root = rows.fold(None, |below: Option<Digest>, row| {
        let hashes: Vec<Digest> = row.iter().copied().chain(below).collect();
        (!hashes.is_empty()).then(|| Tree::new(hashes).root())
    });
    root.unwrap_or_else(|| Digest::of(&[]))
}
