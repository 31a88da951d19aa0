//! Reads the log's state by proof: a few subjects of a Merkle map, in place of every entry.
//!
//! | Module | Holds |
//! |---|---|
//! | `file`, `map` | the map's files, and how a writer makes them from a replay |
//! | `head` | the signatures on the map's root |
//! | `edge` | the last tiles of the tree, which prove inclusion and consistency |
//! | `walk` | which files some subjects need |
//! | `excerpt` | those subjects, once they are checked |
//! | `memory` | what no later state may take back |

pub(super) mod bytes;
mod edge;
pub(super) mod excerpt;
pub(super) mod file;
pub(super) mod head;
pub(super) mod map;
pub(super) mod memory;
pub(super) mod walk;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::pieces::side_by_side;
use super::tiles::{self, Tile};
use super::{Checkpoint, LogError, LogView, Reader, Subject, Update};
use crate::Digest;
use edge::Edge;
use excerpt::Excerpt;
use memory::Mark;
use walk::{Needs, Walk};

/// Bounds what a log can make a client hold. Only the list of datasets has no smaller bound.
const MAX_BYTES_PER_READ: usize = 1 << 30;

/// Files of the map, by their hashes.
type Files = BTreeMap<Digest, Arc<[u8]>>;

/// The latest state that a reader has read by proof, and the files of it that were fetched.
#[derive(Clone)]
pub(super) struct Proven {
    pub(super) edge: Arc<Edge>,
    pub(super) state_root: Digest,
    files: Files,
}

impl Reader {
    /// Reads some subjects by proof, with up to `width` fetches at a time. Call it again with the
    /// same update to read more. On failure nothing changes.
    pub async fn prove<E: From<LogError>, Fetching: Future<Output = Result<Vec<u8>, E>>>(
        &mut self,
        update: &Update,
        needs: &Needs,
        width: usize,
        fetch: impl Fn(String) -> Fetching,
    ) -> Result<LogView, E> {
        let state_root = update.state_root.ok_or(LogError::UnsignedState)?;
        let edge = self.edge_of(&update.checkpoint, width, &fetch).await?;
        let files = self.proven.as_ref().map(|it| it.files.clone()).unwrap_or_default();
        let mut proven = Proven { edge, state_root, files };
        self.proven.iter().try_for_each(|seen| seen.check_same_state(&proven))?;

        let (needs, mut total) = (self.with_known_datasets(needs), 0);
        let walk = loop {
            let walk = Walk::new(state_root, &proven.files, &needs)?;
            if walk.missing.is_empty() {
                break walk;
            }
            let missing: Vec<Digest> = walk.missing.into_iter().collect();
            for hashes in missing.chunks(tiles::WIDTH as usize) {
                let fetches = hashes.iter().map(|&hash| fetch(tiles::state_path(hash))).collect();
                for (&hash, file) in hashes.iter().zip(side_by_side(width, fetches).await?) {
                    total += file.len();
                    if Digest::of(&file) != hash || total > MAX_BYTES_PER_READ {
                        return Err(LogError::DamagedTile(tiles::state_path(hash)).into());
                    }
                    proven.files.insert(hash, file.into());
                }
            }
        };
        let excerpt = Excerpt::open(&self.trust, update, proven.edge.clone(), walk).await?;
        self.remember(&excerpt)?;
        self.settle(&update.checkpoint);
        self.proven = Some(Arc::new(proven.without_stale_files()));
        Ok(excerpt.into())
    }

    /// The checkpoint's edge, once it is shown to extend all that this reader has seen.
    async fn edge_of<E: From<LogError>, Fetching: Future<Output = Result<Vec<u8>, E>>>(
        &self,
        checkpoint: &Checkpoint,
        width: usize,
        fetch: &impl Fn(String) -> Fetching,
    ) -> Result<Arc<Edge>, E> {
        let fetch_rows = |tiles: Vec<(usize, Tile)>| {
            let row = |(level, tile): (usize, Tile)| async move {
                let mut row = tile.fetch(|tile| fetch(tile.hash_path(level))).await?;
                row.truncate(tile.width as usize * size_of::<Digest>());
                Ok::<_, E>(row)
            };
            side_by_side(width, tiles.into_iter().map(row).collect())
        };
        let edge = match self.proven.as_ref().filter(|it| it.edge.checkpoint == *checkpoint) {
            Some(proven) => proven.edge.clone(),
            None => {
                let rows = fetch_rows(Edge::tiles(checkpoint.size)).await?;
                Arc::new(Edge::new(checkpoint.clone(), &rows.concat())?)
            }
        };
        for earlier in self.tips().into_iter().filter(|tip| tip != checkpoint) {
            let filled = fetch_rows(edge.tiles_filled_since(earlier.size)).await?;
            if !edge.extends(&earlier, &filled)? {
                return Err(LogError::Forked.into());
            }
        }
        Ok(edge)
    }

    /// A list of datasets is also asked for each one that was seen before, so it cannot drop one.
    fn with_known_datasets(&self, needs: &Needs) -> Needs {
        let mut needs = needs.clone();
        if needs.all_datasets {
            let replayed = self.ledger.registry.dataset_names().cloned().map(Subject::Dataset);
            needs.subjects.extend(self.memory.datasets().chain(replayed));
        }
        needs
    }

    /// Refuses an excerpt that takes back what an earlier proof or replay showed.
    fn remember(&mut self, excerpt: &Excerpt) -> Result<(), LogError> {
        for (subject, leaf) in &excerpt.leaves {
            let replayed = self.ledger.registry.leaf(subject, &self.ledger.entries);
            for mark in
                self.memory.get(subject).into_iter().chain(&replayed.map(|it| Mark::of(&it)))
            {
                mark.check(subject, leaf.as_ref())?;
            }
        }
        let memory = Arc::make_mut(&mut self.memory);
        excerpt.leaves.values().flatten().for_each(|leaf| memory.note(leaf));
        Ok(())
    }
}

impl Proven {
    /// The later of the two, with every file of it that either has.
    pub(super) fn joined(&self, other: &Self) -> Result<Self, LogError> {
        self.check_same_state(other)?;
        let is_later = other.edge.checkpoint.size > self.edge.checkpoint.size;
        let (mut later, earlier) =
            if is_later { (other.clone(), self) } else { (self.clone(), other) };
        later.files.extend(earlier.files.clone());
        Ok(later.without_stale_files())
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let (checkpoint, edge) = (self.edge.checkpoint.text(), self.edge.to_bytes());
        let parts = [checkpoint.as_bytes(), &edge, &self.state_root.0];
        bytes::pack(parts.into_iter().chain(self.files.values().map(AsRef::as_ref)))
    }

    pub(super) fn parse(saved: &[u8]) -> Option<Self> {
        let parts = bytes::unpack(saved)?;
        let ([checkpoint, edge, state_root], files) = parts.split_first_chunk()?;
        Some(Self {
            edge: Arc::new(Edge::new(Checkpoint::parse(checkpoint)?, edge).ok()?),
            state_root: Digest((*state_root).try_into().ok()?),
            files: by_hash(files),
        })
    }

    /// The same entries replay to one state only.
    fn check_same_state(&self, other: &Self) -> Result<(), LogError> {
        if self.edge.checkpoint == other.edge.checkpoint && self.state_root != other.state_root {
            return Err(LogError::TwoStates(self.edge.checkpoint.size));
        }
        Ok(())
    }

    fn without_stale_files(mut self) -> Self {
        let reached = walk::reachable([self.state_root], |hash| self.files.get(&hash).cloned());
        self.files.retain(|hash, _| reached.contains(hash));
        self
    }
}

fn by_hash(files: &[&[u8]]) -> Files {
    files.iter().map(|&file| (Digest::of(file), file.into())).collect()
}
