//! Which files bring a reader up to a checkpoint. The caller says how a file is fetched.

use super::tiles::{self, Tile};
use super::{LogError, Reader, Update, VerifiedLog};
use crate::tree::leaf_hash;

/// Bundles cannot be checked until all have come, so this bounds what a host can make a client hold.
const MAX_BUNDLE_BYTES_PER_SYNC: usize = 1 << 30;

impl Reader {
    /// Fetches the bundles that an update needs, by their paths, and then does [`Reader::finish`].
    pub async fn catch_up<E: From<LogError>, Fetching: Future<Output = Result<Vec<u8>, E>>>(
        &mut self,
        update: Update,
        fetch: impl Fn(String) -> Fetching,
    ) -> Result<VerifiedLog, E> {
        let wanted: Vec<Tile> = update.bundles().collect();
        let (mut bundles, mut total) = (Vec::new(), 0);
        // The last bundle comes first, since a log that grows soon deletes its partial form.
        for tile in wanted.iter().rev() {
            let bundle = tile.fetch(|tile| fetch(tile.bundle_path())).await?;
            total += bundle.len();
            if total > MAX_BUNDLE_BYTES_PER_SYNC
                || tiles::decode_bundle(&bundle, tiles::WIDTH).is_none()
            {
                return Err(LogError::DamagedBundle(tile.bundle_path()).into());
            }
            bundles.push(bundle);
        }
        bundles.reverse();
        match self.finish_in_pieces(update, &bundles).await {
            Err(LogError::ForgedEntries) => {}
            outcome => return Ok(outcome?),
        }
        // The log's own tiles of hashes may show which bundle is at fault.
        for (&tile, bundle) in wanted.iter().zip(&bundles) {
            let entries = tiles::decode_bundle(bundle, tiles::WIDTH).unwrap_or_default();
            let hashes = tile.fetch(|tile| fetch(tile.hash_path(0))).await;
            if hashes.is_ok_and(|hashes| !tile.matches(&entries, &hashes)) {
                return Err(LogError::ForgedBundle(tile.bundle_path()).into());
            }
        }
        Err(LogError::ForgedEntries.into())
    }
}

impl Tile {
    /// Falls back to the full tile, since a log may delete a partial one once that exists.
    pub(crate) async fn fetch<E, Fetching: Future<Output = Result<Vec<u8>, E>>>(
        self,
        fetch: impl Fn(Self) -> Fetching,
    ) -> Result<Vec<u8>, E> {
        match fetch(self).await {
            Err(error) if self != self.full() => fetch(self.full()).await.or(Err(error)),
            outcome => outcome,
        }
    }

    /// Whether the tile's entries have the leaf hashes that the log lists for them.
    pub(crate) fn matches(self, entries: &[impl AsRef<[u8]>], hashes: &[u8]) -> bool {
        let leaves = entries.iter().take(self.width as usize).map(|it| leaf_hash(it.as_ref()).0);
        hashes.starts_with(&leaves.flatten().collect::<Vec<_>>())
    }
}
