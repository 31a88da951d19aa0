//! The configuration's file and the files that it names, for programs that have a file system.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use quoth_merkle_commit::io::{LogSource, TlsRoots};

use super::Config;
use crate::{Error, Place};

impl Config {
    /// Reads a `quoth.toml`.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let bad = |cause: &dyn Display| Error::BadInput(format!("{}: {cause}", path.display()));
        let text = std::fs::read(path).map_err(|error| bad(&error))?;
        let config = Self::from_toml(&text).map_err(|error| bad(&error))?;
        Ok(Self { folder: path.parent().unwrap_or(path).to_owned(), ..config })
    }

    /// Every file that may hold the log's state, in order of preference.
    pub fn state_paths(&self) -> Vec<PathBuf> {
        let path = |(place, name): (Place, String)| Some(self.folder_of(&place)?.join(name));
        self.state_files().into_iter().filter_map(path).collect()
    }

    /// `None` for the user's folder, if the user has no home.
    pub fn folder_of(&self, place: &Place) -> Option<PathBuf> {
        match place {
            Place::Folder(folder) => Some(self.folder.join(folder)),
            Place::User => xdg::BaseDirectories::with_prefix("quoth").get_state_home(),
        }
    }

    /// The certificate authorities to trust over HTTPS.
    pub fn tls_roots(&self) -> Result<TlsRoots, Error> {
        let Some(file) = &self.ca_file else { return Ok(TlsRoots::default()) };
        TlsRoots::load(&self.folder.join(file))
            .map_err(|error| Error::BadInput(format!("ca_file is unusable: {error}")))
    }

    /// Where the log is read from.
    pub fn log_source(&self) -> Result<LogSource, Error> {
        Ok(LogSource::with_roots(&self.log, &self.folder, &self.tls_roots()?))
    }
}
