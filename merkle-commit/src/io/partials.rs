//! Deletes partial tiles that later ones have replaced.
//!
//! Each append writes the last tiles afresh, under new names. If all were kept, a log that grows
//! one entry at a time would take 128 times its size.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::FileError;
use super::state_files::KEPT_STATES;
use crate::log::tiles::{self, Tile};

/// A reader may hold a slightly older checkpoint, so this many partial forms of a bundle stay.
const KEPT_BUNDLES: usize = 8;

/// Deletes what readers no longer need, once the folder has published a checkpoint of this size.
pub(super) fn prune(folder: &Path, size: u64) -> Result<(), FileError> {
    let bundles =
        Tile::covering(0, size).map(|tile| (tile, tile.full().bundle_path(), KEPT_BUNDLES));
    // Tiles of hashes are small, and each state that is kept needs its own.
    let levels = (0..u64::BITS as usize).step_by(tiles::HEIGHT).enumerate();
    let hashes = levels.flat_map(|(level, height)| {
        Tile::covering(0, size >> height)
            .map(move |tile| (tile, tile.full().hash_path(level), KEPT_STATES))
    });
    for (tile, full_path, kept) in bundles.chain(hashes) {
        let partials = folder.join(full_path).with_extension("p");
        // Readers that miss a partial tile ask for the full one.
        let outcome = if tile == tile.full() {
            fs::remove_dir_all(&partials)
        } else {
            thin_out(&partials, tile, kept)
        };
        if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::NotFound) {
            return outcome.map_err(FileError::at(&partials));
        }
    }
    Ok(())
}

fn thin_out(partials: &Path, last: Tile, kept: usize) -> io::Result<()> {
    let forms = (1..=last.width).rev().map(|width| partials.join(width.to_string()));
    forms.filter(|path| path.exists()).skip(kept).try_for_each(fs::remove_file)
}
