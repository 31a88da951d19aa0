//! The files of a folder log, and the log's state. Everything here blocks.

use std::fs::{self, File, Permissions};
use std::io::ErrorKind::{NotADirectory, NotFound, PermissionDenied, ReadOnlyFilesystem};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use quoth_client_core::{Config, Event, Place};

pub fn read(path: &Path, limit: usize) -> io::Result<Event> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(Event::Bytes(bytes))
}

pub fn path(config: &Config, place: &Place, name: &str) -> io::Result<PathBuf> {
    let folder = config.folder_of(place);
    Ok(folder
        .ok_or_else(|| io::Error::new(PermissionDenied, "this user has no home folder"))?
        .join(name))
}

pub fn load(path: &Path, known: &[u8]) -> io::Result<Event> {
    let Some(file) = unless_missing(File::open(path))? else { return Ok(Event::Missing) };
    let mut bytes = Vec::new();
    (&file).take(known.len() as u64).read_to_end(&mut bytes)?;
    if !known.is_empty() && bytes == known {
        return Ok(Event::Unchanged);
    }
    (&file).read_to_end(&mut bytes)?;
    Ok(Event::Bytes(bytes))
}

/// Locks the state as every SDK does, by the rule in `docs/design/protocol.md`. A writer holds the
/// lock while its draft is the only one, and deleting another's draft makes that one's rename fail.
pub fn save(path: &Path, known: &[u8], state: &[u8]) -> io::Result<Event> {
    let drafts = path.with_added_extension("pending");
    fs::create_dir_all(&drafts)?;
    let readable = Permissions::from_mode(0o666);
    let mut draft = tempfile::Builder::new().permissions(readable).tempfile_in(&drafts)?;
    draft.write_all(state)?;
    draft.as_file().sync_all()?;

    let listed = fs::read_dir(&drafts)?.collect::<io::Result<Vec<_>>>()?;
    let (own, others): (Vec<_>, Vec<_>) =
        listed.iter().partition(|it| Some(&*it.file_name()) == draft.path().file_name());
    if own.is_empty() {
        return Ok(Event::Conflict);
    }
    for other in others {
        unless_missing(fs::remove_file(other.path()))?;
    }
    let is_unchanged = match load(path, known)? {
        Event::Missing => known.is_empty(),
        loaded => matches!(loaded, Event::Unchanged),
    };
    if !is_unchanged || unless_missing(draft.persist(path).map_err(io::Error::from))?.is_none() {
        return Ok(Event::Conflict);
    }
    // A rename, and a new folder, survive a power cut only once the folders above are synced.
    for folder in path.ancestors().skip(1).take(2).filter_map(|folder| File::open(folder).ok()) {
        folder.sync_all().ok();
    }
    Ok(Event::Saved)
}

pub fn failure(error: io::Error) -> Event {
    match error.kind() {
        ReadOnlyFilesystem | PermissionDenied | NotADirectory => Event::ReadOnly(error.to_string()),
        _ => Event::Failed(error.to_string()),
    }
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

#[test]
fn of_writers_that_race_none_overwrites_what_it_has_not_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state.log");
    fs::create_dir(folder.path().join("state.log.pending")).unwrap();
    fs::write(folder.path().join("state.log.pending/left by a crash"), "half").unwrap();
    let count_one = || loop {
        let known = fs::read(&path).unwrap_or_default();
        let count = known.first_chunk().copied().map_or(0, u32::from_be_bytes);
        if let Event::Saved = save(&path, &known, &(count + 1).to_be_bytes()).unwrap() {
            return;
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..25).for_each(|_| count_one()));
        }
    });
    assert_eq!(fs::read(&path).unwrap(), 100_u32.to_be_bytes());
    assert_eq!(fs::read_dir(folder.path().join("state.log.pending")).unwrap().count(), 0);
}
