//! Fetches a log's files from a folder or a static host.

use std::fs::File;
use std::future::ready;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::TlsRoots;
use crate::log::pieces::without_pauses;
use crate::log::tiles::{self, Tile};
use crate::log::{LogError, Reader, VerifiedLog};

const HTTP_TIMEOUT: Duration = Duration::from_secs(30);

/// Where a log is read from. Nothing that it returns is trusted.
#[derive(Clone, Debug)]
pub struct LogSource(Place);

#[derive(Clone, Debug)]
enum Place {
    Folder(PathBuf),
    Http(ureq::Agent, String),
}

/// Why a reader could not catch up.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum SyncError {
    #[error("cannot fetch {location} of the log: {cause}")]
    Unavailable { location: String, cause: io::Error },
    #[error(transparent)]
    Invalid(#[from] LogError),
}

impl LogSource {
    /// An `http://` or `https://` prefix, or else a folder, relative to `base`.
    pub fn new(location: &str, base: &Path) -> Self {
        Self::with_roots(location, base, &TlsRoots::default())
    }

    /// Like [`LogSource::new`], with the certificate authorities to trust over HTTPS.
    pub fn with_roots(location: &str, base: &Path, roots: &TlsRoots) -> Self {
        Self(if Self::is_url(location) {
            let agent = roots.agent().timeout_global(Some(HTTP_TIMEOUT)).build();
            Place::Http(agent.into(), location.trim_end_matches('/').to_owned())
        } else {
            Place::Folder(base.join(location))
        })
    }

    /// Whether a location is a URL rather than a folder.
    pub fn is_url(location: &str) -> bool {
        location.starts_with("http://") || location.starts_with("https://")
    }

    /// Brings the reader up to the log's checkpoint. If nothing is new, that is one request.
    pub fn sync(&self, reader: &mut Reader, now: u64) -> Result<VerifiedLog, SyncError> {
        let checkpoint = self.checkpoint()?;
        match self.sync_to(reader, &checkpoint, now) {
            // The log may have grown meanwhile, and deleted a partial tile.
            Err(error @ SyncError::Unavailable { .. }) => match self.checkpoint() {
                Ok(later) if later != checkpoint => self.sync_to(reader, &later, now),
                _ => Err(error),
            },
            outcome => outcome,
        }
    }

    /// The signed checkpoint that the log offers, unchecked.
    pub fn checkpoint(&self) -> Result<Vec<u8>, SyncError> {
        self.fetch(tiles::CHECKPOINT)
    }

    /// Brings the reader up to this checkpoint.
    pub fn sync_to(
        &self,
        reader: &mut Reader,
        signed_checkpoint: &[u8],
        now: u64,
    ) -> Result<VerifiedLog, SyncError> {
        let update = reader.begin(signed_checkpoint, now)?;
        without_pauses(reader.catch_up(update, |path| ready(self.fetch(&path))))
    }

    /// Checks the tiles of hashes, which a replay does not read.
    pub fn check_tiles(&self, log: &VerifiedLog) -> Result<(), SyncError> {
        for (tile, level, hashes) in tiles::hash_tiles(&log.tree()) {
            let fetch = |tile: Tile| ready(self.fetch(&tile.hash_path(level)));
            if !without_pauses(tile.fetch(fetch))?.starts_with(&hashes) {
                return Err(LogError::DamagedTile(tile.hash_path(level)).into());
            }
        }
        Ok(())
    }

    fn fetch(&self, path: &str) -> Result<Vec<u8>, SyncError> {
        let (location, body): (String, io::Result<Box<dyn Read>>) = match &self.0 {
            Place::Folder(folder) => {
                let path = folder.join(path);
                (path.display().to_string(), File::open(path).map(|file| Box::new(file) as _))
            }
            Place::Http(agent, prefix) => {
                let url = format!("{prefix}/{path}");
                let response = agent.get(&url).call().map_err(ureq::Error::into_io);
                (url, response.map(|response| Box::new(response.into_body().into_reader()) as _))
            }
        };
        // One byte past the limit is enough for the parser to refuse the file.
        let mut bytes = Vec::new();
        match body.and_then(|body| body.take(tiles::MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
            Ok(_) => Ok(bytes),
            Err(cause) => Err(SyncError::Unavailable { location, cause }),
        }
    }
}
