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
        for tile in &wanted {
            let bundle = tile.fetch(|tile| fetch(tile.bundle_path())).await?;
            total += bundle.len();
            if total > MAX_BUNDLE_BYTES_PER_SYNC
                || tiles::decode_bundle(&bundle, tiles::WIDTH).is_none()
            {
                return Err(LogError::DamagedBundle(tile.bundle_path()).into());
            }
            bundles.push(bundle);
        }
        match self.finish_in_pieces(update, &bundles).await {
            Err(LogError::ForgedEntries) => {}
            outcome => return Ok(outcome?),
        }
        for (&tile, bundle) in wanted.iter().zip(&bundles) {
            let hashes = tile.fetch(|tile| fetch(tile.hash_path(0))).await.ok();
            let entries = tiles::decode_bundle(bundle, tiles::WIDTH).map(|it| (tile, it));
            match blame(entries.into_iter(), |_| hashes.clone()) {
                LogError::ForgedEntries => {}
                damaged => return Err(damaged.into()),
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
}

/// Given entries that do not hash to their checkpoint, names the first bundle that does not match
/// its tile of hashes either.
pub(crate) fn blame<'a>(
    mut bundles: impl Iterator<Item = (Tile, Vec<&'a [u8]>)>,
    hashes_of: impl Fn(Tile) -> Option<Vec<u8>>,
) -> LogError {
    let damaged = bundles.find(|(tile, entries)| {
        let leaves = entries.iter().take(tile.width as usize).flat_map(|entry| leaf_hash(entry).0);
        hashes_of(*tile).is_some_and(|hashes| !hashes.starts_with(&leaves.collect::<Vec<_>>()))
    });
    damaged.map_or(LogError::ForgedEntries, |(tile, _)| LogError::ForgedBundle(tile.bundle_path()))
}
