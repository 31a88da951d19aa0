//! The partitions that a build has stored so far, for the next run if this one is killed.
//!
//! A line holds a checksum, a partition's number and its description. The checksum covers the build's
//! outline too, so it rules out a torn line and another build's line alike.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use quoth_merkle_commit::Digest;

use super::Outline;
use crate::{OprfFolder, Progress};

const FILE_NAME: &str = "partitions.journal";

/// It only saves time, so no failure here stops a publication.
pub(crate) struct Journal {
    path: PathBuf,
    outline: Digest,
    finished: BTreeMap<u32, String>,
    file: Option<Mutex<File>>,
}

impl Journal {
    /// Reads what an earlier run of the same build left, and drops what any other did.
    pub(crate) fn open(folder: &OprfFolder, outline: &Outline, progress: &dyn Progress) -> Self {
        let path = folder.pending(&outline.template.name).join(FILE_NAME);
        let text = fs::read(&path).unwrap_or_default();
        let mut journal =
            Self { path, outline: outline.digest(), finished: BTreeMap::new(), file: None };
        let text = String::from_utf8_lossy(&text);
        journal.finished = text.lines().filter_map(|line| journal.parse(line)).collect();
        match append_to(&journal.path, !journal.finished.is_empty()) {
            Ok(file) => journal.file = Some(file.into()),
            Err(error) => progress.note(&format!(
                "warning: this build cannot be resumed if it is interrupted: {}: {error}",
                journal.path.display()
            )),
        }
        journal
    }

    /// The partition's description, if an earlier run stored it.
    pub(super) fn finished(&self, number: u32) -> Option<&str> {
        self.finished.get(&number).map(String::as_str)
    }

    pub(super) fn record(&self, number: u32, description: &str) {
        let entry = format!("{number} {description}");
        // The line starts afresh, in case the last one was cut short.
        let line = format!("\n{} {entry}", self.checksum(&entry));
        if let Some(Ok(mut file)) = self.file.as_ref().map(Mutex::lock) {
            file.write_all(line.as_bytes()).ok();
        }
    }

    /// Deletes a dataset's journal, and its folder unless that holds more.
    pub(crate) fn remove(pending: &Path) {
        fs::remove_file(pending.join(FILE_NAME)).and_then(|()| fs::remove_dir(pending)).ok();
    }

    fn parse(&self, line: &str) -> Option<(u32, String)> {
        let (checksum, entry) = line.split_once(' ')?;
        let (number, description) = entry.split_once(' ')?;
        (checksum.parse().ok() == Some(self.checksum(entry)))
            .then_some((number.parse().ok()?, description.to_owned()))
    }

    fn checksum(&self, entry: &str) -> Digest {
        Digest::tagged("journal", &[&self.outline.0, entry.as_bytes()])
    }
}

fn append_to(path: &Path, keeps_lines: bool) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    let file = File::options().create(true).append(true).mode(0o600).open(path)?;
    if keeps_lines { Ok(file) } else { file.set_len(0).map(|()| file) }
}
