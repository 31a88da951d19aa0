//! Writes that a crash leaves either whole or undone.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// An I/O error with the file that it concerns.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// What went wrong.
    pub cause: io::Error,
}

impl FileError {
    /// Adds the path to an I/O error, in the form that `map_err` takes.
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self { path: path.to_owned(), cause }
    }
}

/// Replaces a file, making its folder if need be.
pub fn write_atomically(path: &Path, content: impl AsRef<[u8]>) -> Result<(), FileError> {
    copy_atomically(path, content.as_ref())
}

/// Refuses a path that holds anything but an empty file or one that has one of these starts, so
/// that an output can replace only an earlier output of its own kind.
pub fn ensure_replaceable(path: &Path, starts: &[&[u8]]) -> io::Result<()> {
    let Ok(existing) = path.symlink_metadata() else { return Ok(()) };
    let mut found = Vec::new();
    if existing.is_file() {
        let longest = starts.iter().map(|start| start.len()).max().unwrap_or(0);
        File::open(path)?.take(longest as u64).read_to_end(&mut found)?;
        if found.is_empty() || starts.iter().any(|start| found.starts_with(start)) {
            return Ok(());
        }
    }
    let refusal = format!("{} exists, and would be overwritten", path.display());
    Err(io::Error::new(io::ErrorKind::AlreadyExists, refusal))
}

/// Like [`write_atomically`], for content of any size.
pub fn copy_atomically(path: &Path, content: impl Read) -> Result<(), FileError> {
    replace(path, 0o666, content).map_err(FileError::at(path))
}

/// Like [`write_atomically`], but only the owner can ever read the file.
pub fn write_secret(path: &Path, content: &[u8]) -> Result<(), FileError> {
    replace(path, 0o600, content).map_err(FileError::at(path))
}

/// Waits for an exclusive lock, which lasts until the file is dropped or the process dies.
pub fn lock(path: &Path) -> Result<File, FileError> {
    let locked = || {
        make_folder(folder_of(path))?;
        let file = File::options().create(true).append(true).open(path)?;
        file.lock().map(|()| file)
    };
    locked().map_err(FileError::at(path))
}

/// `None` if there is no such file.
pub(super) fn read_optional(path: &Path) -> Result<Option<Vec<u8>>, FileError> {
    match fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some).map_err(FileError::at(path)),
    }
}

fn replace(path: &Path, mode: u32, mut content: impl Read) -> io::Result<()> {
    let folder = folder_of(path);
    make_folder(folder)?;
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    io::copy(&mut content, &mut file)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

/// A new folder survives a power cut only once its parent is synced.
fn make_folder(folder: &Path) -> io::Result<()> {
    if folder.exists() {
        return Ok(());
    }
    make_folder(folder_of(folder))?;
    fs::create_dir_all(folder)?;
    File::open(folder_of(folder))?.sync_all()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
