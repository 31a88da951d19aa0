//! Deletes partial tiles that later ones have replaced.
//!
//! Each append writes the last bundle afresh, under a new name. If all were kept, a log that grows
//! one entry at a time would take 128 times its size.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::FileError;
use crate::log::tiles::{self, Tile};

/// A reader may hold a slightly older checkpoint, so the latest partial bundles stay, up to this
/// size in all. With entries of under 2 KiB, that is all of them.
const KEPT_BYTES: u64 = 64 << 20;

/// Deletes what readers no longer need, once the folder has published a checkpoint of this size.
pub(super) fn prune(folder: &Path, size: u64) -> Result<(), FileError> {
    for tile in Tile::covering(0, size) {
        if tile == tile.full() {
            remove_partials_of(&folder.join(tile.bundle_path()))?;
        } else {
            thin_out(folder, tile)?;
        }
    }
    for (level, height) in (0..u64::BITS as usize).step_by(tiles::HEIGHT).enumerate() {
        for tile in Tile::covering(0, size >> height).filter(|tile| *tile == tile.full()) {
            remove_partials_of(&folder.join(tile.hash_path(level)))?;
        }
    }
    Ok(())
}

/// Readers that miss a partial tile ask for the full one.
fn remove_partials_of(full_tile: &Path) -> Result<(), FileError> {
    let partials = full_tile.with_extension("p");
    unless_missing(fs::remove_dir_all(&partials)).map_err(FileError::at(&partials))
}

fn thin_out(folder: &Path, last: Tile) -> Result<(), FileError> {
    let mut total = 0;
    for width in (1..last.width).rev() {
        let path = folder.join(Tile { width, ..last }.bundle_path());
        let outcome = fs::metadata(&path).and_then(|file| {
            total += file.len();
            if total > KEPT_BYTES { fs::remove_file(&path) } else { Ok(()) }
        });
        unless_missing(outcome).map_err(FileError::at(&path))?;
    }
    Ok(())
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
