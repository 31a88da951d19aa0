//! The Merkle tree of RFC 6962, used for a shard's rows, a quote's batch and the log alike.

use crate::Digest;

/// A tree with all its nodes, so that any proof is a few look-ups.
///
/// Level 0 holds the leaf hashes. A last node without a sibling moves up unchanged, which gives
/// the same root as the RFC's split at the largest power of two.
pub struct Tree {
    levels: Vec<Vec<Digest>>,
}

/// A proof has the wrong length, or does not lead to the root.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the Merkle proof does not hold")]
pub struct BadProof;

/// The hash of a leaf with this content.
pub fn leaf_hash(content: &[u8]) -> Digest {
    Digest::of_parts([&[0], content])
}

fn node_hash(left: &Digest, right: &Digest) -> Digest {
    Digest::of_parts([&[1][..], &left.0, &right.0])
}

/// The length of the longest inclusion path in a tree of this size.
pub fn depth(size: u64) -> usize {
    (u64::BITS - size.saturating_sub(1).leading_zeros()) as usize
}

/// The length of one leaf's inclusion path. `index` must be below `size`.
pub fn path_length(index: u64, size: u64) -> usize {
    sibling_sides(index, size).count()
}

impl Tree {
    /// Builds the tree over leaves that [`leaf_hash`] made.
    pub fn new(leaf_hashes: Vec<Digest>) -> Self {
        let parents = |level: &Vec<Digest>| {
            let (pairs, odd) = level.as_chunks();
            let joined = pairs.iter().map(|[left, right]| node_hash(left, right));
            (level.len() > 1).then(|| joined.chain(odd.iter().copied()).collect())
        };
        Self { levels: std::iter::successors(Some(leaf_hashes), parents).collect() }
    }

    /// Builds the tree over a shard's rows, laid end to end.
    pub fn of_rows(rows: &[u8], row_bytes: usize) -> Self {
        Self::new(rows.chunks(row_bytes).map(leaf_hash).collect())
    }

    /// The number of leaves.
    pub fn size(&self) -> u64 {
        self.levels[0].len() as u64
    }

    /// The root, which for no leaves is the hash of nothing.
    pub fn root(&self) -> Digest {
        self.levels.last().and_then(|top| top.first().copied()).unwrap_or_else(|| Digest::of(&[]))
    }

    /// The roots of the complete subtrees that have `2^height` leaves.
    pub fn complete_subtrees(&self, height: usize) -> &[Digest] {
        self.levels.get(height).map_or(&[], |level| &level[..self.levels[0].len() >> height])
    }

    /// The nodes at this height, which is at most the tree's depth. They are the leaves of a tree
    /// with the same root.
    pub fn level(&self, height: usize) -> &[Digest] {
        &self.levels[height]
    }

    /// A leaf's siblings, from the leaf up.
    pub fn inclusion_path(&self, index: u64) -> impl Iterator<Item = Digest> {
        self.path_from(0, index as usize)
    }

    /// Proof that the first `old_size` leaves, at most all of them, had an earlier root.
    pub fn consistency_proof(&self, old_size: u64) -> Vec<Digest> {
        if old_size == 0 || old_size == self.size() {
            return Vec::new();
        }
        let height = old_size.trailing_zeros() as usize;
        let index = (old_size as usize - 1) >> height;
        // The old tree's last complete subtree, unless that is the old root itself.
        let start = (index > 0).then(|| self.levels[height][index]);
        start.into_iter().chain(self.path_from(height, index)).collect()
    }

    fn path_from(&self, height: usize, index: usize) -> impl Iterator<Item = Digest> {
        let levels = self.levels[height..].iter().enumerate();
        levels.filter_map(move |(up, level)| level.get((index >> up) ^ 1).copied())
    }
}

/// The root that a leaf and its path lead to.
pub fn root_from_path(
    leaf_hash: Digest,
    index: u64,
    size: u64,
    path: &[Digest],
) -> Result<Digest, BadProof> {
    if index >= size || path.len() != path_length(index, size) {
        return Err(BadProof);
    }
    Ok(sibling_sides(index, size)
        .zip(path)
        .fold(leaf_hash, |node, (side, sibling)| side.join(&node, sibling)))
}

/// Checks that the tree `new` extends the tree `old`. Each is a size and a root.
pub fn verify_consistency(
    old: (u64, Digest),
    new: (u64, Digest),
    proof: &[Digest],
) -> Result<(), BadProof> {
    let ((old_size, old_root), (new_size, _)) = (old, new);
    // Every tree extends the empty one, so a proof of that would show nothing.
    if old_size == 0 {
        return Err(BadProof);
    }
    if old_size >= new_size {
        return if old == new && proof.is_empty() { Ok(()) } else { Err(BadProof) };
    }
    let height = old_size.trailing_zeros();
    let (index, width) = ((old_size - 1) >> height, ((new_size - 1) >> height) + 1);
    let (&start, path) =
        if index == 0 { (&old_root, proof) } else { proof.split_first().ok_or(BadProof)? };
    let rebuilt_new = root_from_path(start, index, width, path)?;
    // The old tree has the same path without the siblings on the right.
    let left_siblings =
        sibling_sides(index, width).zip(path).filter(|(side, _)| *side == Side::Left);
    let rebuilt_old = left_siblings.fold(start, |node, (side, sibling)| side.join(&node, sibling));
    if (rebuilt_old, rebuilt_new) == (old_root, new.1) { Ok(()) } else { Err(BadProof) }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Left,
    Right,
}

impl Side {
    fn join(self, node: &Digest, sibling: &Digest) -> Digest {
        match self {
            Self::Left => node_hash(sibling, node),
            Self::Right => node_hash(node, sibling),
        }
    }
}

fn sibling_sides(index: u64, size: u64) -> impl Iterator<Item = Side> {
    (0..depth(size)).filter_map(move |height| {
        let (node, last) = (index >> height, (size - 1) >> height);
        if node % 2 == 1 { Some(Side::Left) } else { (node < last).then_some(Side::Right) }
    })
}
