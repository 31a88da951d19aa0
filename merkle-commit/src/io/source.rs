//! Fetches a log's files from a folder or a static host.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::files::{FileError, lock, read_optional, write_atomically};
use crate::log::{LogError, Reader, VerifiedLog, tiles};

/// Bundles cannot be checked until all have come, so this bounds what a host can make a client hold.
const MAX_BUNDLE_BYTES_PER_SYNC: usize = 1 << 30;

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
    #[error("cannot keep the log's state in {0}")]
    State(#[from] FileError),
    #[error("{}: {}", .0.display(), LogError::DamagedState)]
    DamagedState(PathBuf),
}

impl LogSource {
    /// An `http://` or `https://` prefix, or else a folder, relative to `base`.
    pub fn new(location: &str, base: &Path) -> Self {
        Self(if location.starts_with("http://") || location.starts_with("https://") {
            let agent = ureq::Agent::config_builder().timeout_global(Some(HTTP_TIMEOUT)).build();
            Place::Http(agent.into(), location.trim_end_matches('/').to_owned())
        } else {
            Place::Folder(base.join(location))
        })
    }

    /// Brings the reader up to the log's checkpoint. If nothing is new, that is one request.
    pub fn sync(&self, reader: &mut Reader, now: u64) -> Result<VerifiedLog, SyncError> {
        let update = reader.begin(&self.fetch(tiles::CHECKPOINT)?, now)?;
        let (mut bundles, mut total) = (Vec::new(), 0);
        for tile in update.bundles() {
            // A log may delete a partial bundle once the full one exists.
            let full = |error| self.fetch(&tile.full().bundle_path()).or(Err(error));
            let bundle = self.fetch(&tile.bundle_path()).or_else(full)?;
            total += bundle.len();
            if total > MAX_BUNDLE_BYTES_PER_SYNC
                || tiles::decode_bundle(&bundle, tiles::WIDTH).is_none()
            {
                return Err(LogError::DamagedBundle(tile.bundle_path()).into());
            }
            bundles.push(bundle);
        }
        Ok(reader.finish(update, &bundles)?)
    }

    /// Like [`LogSource::sync`], and shares what was seen with other processes through a file.
    pub fn sync_with_state(
        &self,
        reader: &mut Reader,
        state: &Path,
        now: u64,
    ) -> Result<VerifiedLog, SyncError> {
        let _lock = lock(&state.with_extension("lock"))?;
        let saved = read_optional(state)?;
        if let Some(saved) = saved.as_ref().filter(|saved| **saved != reader.save()) {
            let restored =
                Reader::restore(reader.trust().clone(), saved).map_err(|error| match error {
                    LogError::DamagedState => SyncError::DamagedState(state.to_owned()),
                    other => other.into(),
                })?;
            if restored.size() > reader.size() {
                *reader = restored;
            }
        }
        let log = self.sync(reader, now)?;
        let current = reader.save();
        if saved.as_ref() != Some(&current) {
            write_atomically(state, [&current[..]])?;
        }
        Ok(log)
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
