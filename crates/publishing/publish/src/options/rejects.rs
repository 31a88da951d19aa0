//! `--rejects`: bad rows go to a file, and the others are read.

use std::path::Path;

use quoth_ingest::{REJECTS_STARTS, Rejected, RejectsFile};
use quoth_merkle_commit::io::ensure_replaceable;

use crate::publish_error::{refuse, require};
use crate::{Content, Files, Place, Progress, PublishError, Source};

pub(super) fn read_into(
    path: &Path,
    files: &Files,
    source: &Source,
    progress: &dyn Progress,
) -> Result<Content, PublishError> {
    require(
        !files.include(path),
        "--rejects names the file that is being read, or one in its folder",
    )?;
    ensure_replaceable(path, &REJECTS_STARTS.map(str::as_bytes))
        .or_else(|it| refuse(it.to_string()))?;
    // Only its owner can read it, and it takes an earlier one's place only at the end.
    let unwritable =
        |error| PublishError::Options(format!("cannot write {}: {error}", path.display()));
    let file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path));
    let rejects = file.and_then(|file| RejectsFile::new(file, files.are_several()));
    let (mut rejects, mut count) = (rejects.map_err(unwritable)?, 0);
    let content = Content::read_with(files, source, |rejected| {
        count += 1;
        Ok(match files.place(rejected.line) {
            Place::Line(_) => rejects.add(None, &rejected),
            Place::InFile { file, line } => {
                rejects.add(Some(&file), &Rejected { line, ..rejected })
            }
        }?)
    });
    rejects.finish().and_then(|file| Ok(file.persist(path)?)).map_err(unwritable)?;
    progress.note(&format!("{count} rejected rows are in {}", path.display()));
    content.map_err(|error| files.blame(error))
}
