//! Keeps the files of a folder log's state map: those of its last few states, and no others.

use std::fs;
use std::path::Path;

use super::files::{FileError, read_optional, write_atomically};
use crate::Digest;
use crate::log::{StateMap, tiles};

/// The roots of the states that are kept, one a line, newest first.
const ROOTS: &str = ".roots";
/// A reader may be in the middle of an earlier state. If that has gone, it starts again.
pub(super) const KEPT_STATES: usize = 32;

/// Every file is compared, so that one that is missing or damaged is rewritten.
pub(super) fn write(folder: &Path, state: &StateMap) -> Result<(), FileError> {
    for (&hash, content) in state.files() {
        let path = folder.join(tiles::state_path(hash));
        if read_optional(&path)?.as_ref() != Some(content) {
            write_atomically(&path, content)?;
        }
    }
    Ok(())
}

/// Deletes what readers no longer need, once the folder has published this state.
pub(super) fn sweep(folder: &Path, state: &StateMap) -> Result<(), FileError> {
    let listed = read_optional(&folder.join(ROOTS))?.unwrap_or_default();
    let mut roots = vec![state.root()];
    roots.extend(String::from_utf8_lossy(&listed).lines().flat_map(str::parse::<Digest>));
    roots.dedup();
    roots.truncate(KEPT_STATES);
    let lines: String = roots.iter().map(|root| format!("{root}\n")).collect();
    if lines.as_bytes() != listed {
        write_atomically(&folder.join(ROOTS), lines)?;
    }

    let is_current = |hash: Digest| state.files().contains_key(&hash);
    let read = |hash| fs::read(folder.join(tiles::state_path(hash))).ok();
    let earlier = StateMap::reachable(roots, |hash| (!is_current(hash)).then(|| read(hash))?);
    let files = folder.join(tiles::STATE);
    for file in fs::read_dir(&files).map_err(FileError::at(&files))? {
        let path = file.map_err(FileError::at(&files))?.path();
        let hash = path.file_name().and_then(|name| name.to_str()?.parse().ok());
        if hash.is_some_and(|hash| !is_current(hash) && !earlier.contains(&hash)) {
            fs::remove_file(&path).map_err(FileError::at(&path))?;
        }
    }
    Ok(())
}
