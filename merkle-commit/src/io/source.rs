//! Fetches a log's files from a folder or a static host.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::TlsRoots;
use super::files::{FileError, lock, read_start, write_atomically};
use crate::log::tiles::{self, Tile};
use crate::log::{LogError, Reader, VerifiedLog};
use crate::tree::leaf_hash;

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
        Self::with_roots(location, base, &TlsRoots::default())
    }

    /// The same, with the authorities to believe over HTTPS.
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
        self.sync_to(reader, &self.checkpoint()?, now)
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
        let (wanted, mut bundles, mut total) = (update.bundles(), Vec::new(), 0);
        for tile in update.bundles() {
            let bundle = self.fetch_tile(tile, Tile::bundle_path)?;
            total += bundle.len();
            if total > MAX_BUNDLE_BYTES_PER_SYNC
                || tiles::decode_bundle(&bundle, tiles::WIDTH).is_none()
            {
                return Err(LogError::DamagedBundle(tile.bundle_path()).into());
            }
            bundles.push(bundle);
        }
        Ok(reader.finish(update, &bundles).map_err(|error| match error {
            LogError::ForgedEntries => blame(
                wanted.zip(bundles.iter().flat_map(|it| tiles::decode_bundle(it, tiles::WIDTH))),
                |tile| self.fetch_tile(tile, |tile| tile.hash_path(0)).ok(),
            ),
            other => other,
        })?)
    }

    /// Like [`LogSource::sync`], and shares what was seen with other processes through a file.
    pub fn sync_with_state(
        &self,
        reader: &mut Reader,
        state: &Path,
        now: u64,
    ) -> Result<VerifiedLog, SyncError> {
        // Held across the fetch, or a process could save a checkpoint newer than the one in flight.
        let lock = lock(&state.with_extension("lock"))?;
        let synced = self.sync_under_lock(reader, state, now);
        // Closing is not enough: a child that was forked meanwhile has the file open too.
        lock.unlock().map_err(FileError::at(state))?;
        synced
    }

    fn sync_under_lock(
        &self,
        reader: &mut Reader,
        state: &Path,
        now: u64,
    ) -> Result<VerifiedLog, SyncError> {
        let heading = reader.state_heading();
        let saved_heading = read_start(state, heading.len() as u64)?;
        if saved_heading.as_ref().is_some_and(|saved| *saved != heading) {
            let saved = fs::read(state).map_err(FileError::at(state))?;
            reader.merge(&saved).map_err(|error| match error {
                LogError::DamagedState => SyncError::DamagedState(state.to_owned()),
                other => other.into(),
            })?;
        }
        let log = self.sync(reader, now)?;
        if saved_heading != Some(reader.state_heading()) {
            write_atomically(state, [&reader.save()[..]])?;
        }
        Ok(log)
    }

    /// Checks the tiles of hashes, which witnesses and other tools read and a [`Reader`] does not.
    pub fn check_tiles(&self, log: &VerifiedLog) -> Result<(), SyncError> {
        for (tile, level, hashes) in tiles::hash_tiles(&log.tree()) {
            if !self.fetch_tile(tile, |tile| tile.hash_path(level))?.starts_with(&hashes) {
                return Err(LogError::DamagedTile(tile.hash_path(level)).into());
            }
        }
        Ok(())
    }

    /// A log may delete a partial tile once the full one exists.
    fn fetch_tile(&self, tile: Tile, path: impl Fn(Tile) -> String) -> Result<Vec<u8>, SyncError> {
        match self.fetch(&path(tile)) {
            Err(error) if tile != tile.full() => self.fetch(&path(tile.full())).or(Err(error)),
            outcome => outcome,
        }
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

/// Given entries that miss their checkpoint, names the first bundle that also misses its hashes.
pub(super) fn blame<'a>(
    mut bundles: impl Iterator<Item = (Tile, Vec<&'a [u8]>)>,
    hashes_of: impl Fn(Tile) -> Option<Vec<u8>>,
) -> LogError {
    let damaged = bundles.find(|(tile, entries)| {
        let leaves = entries.iter().take(tile.width as usize).flat_map(|entry| leaf_hash(entry).0);
        hashes_of(*tile).is_some_and(|hashes| !hashes.starts_with(&leaves.collect::<Vec<_>>()))
    });
    damaged.map_or(LogError::ForgedEntries, |(tile, _)| LogError::ForgedBundle(tile.bundle_path()))
}
