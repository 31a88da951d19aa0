//! The rows of a dataset that answers many keys at once: the batch code of the SealPIR paper.
//!
//! A shard holds three copies of its records, each in another order and each a matrix of its own.
//! Every matrix is cut into tiles, which are the *buckets*. So a key lies in three buckets, and a
//! client gives each of its keys one of them by cuckoo hashing. It then asks every bucket once, in
//! order, whatever the keys were. A single lookup asks the whole of the first copy.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::MAX_BATCH_KEYS;
use crate::error::BuildError;

pub(crate) const COPIES: usize = 3;

/// How many keys a dataset answers at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Batch {
    format: u32,
    keys: usize,
}

/// The matrix of each copy, cut into tiles for a batch. Homes fill it line by line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    /// The batch, which settles the number of tiles.
    pub batch: Batch,
    /// The matrix's lines and columns.
    pub sides: [usize; 2],
}

/// The part of a matrix that one query chooses a home in.
#[allow(missing_docs)]
pub struct Window {
    pub copy: usize,
    pub lines: Range<usize>,
    pub columns: Range<usize>,
}

impl Batch {
    /// The copies share no tags: records of one size have none, and keyword records get another tag
    /// and shard in each copy.
    const FORMAT_1: u32 = 1;
    /// A keyword record has one tag and one shard, and its home in each copy follows from the tag.
    const FORMAT_2: u32 = 2;

    /// A batch of this many keys.
    pub fn new(keys: usize) -> Result<Self, BuildError> {
        Some(Self { format: Self::FORMAT_2, keys }).filter(Self::is_known).ok_or(BuildError::Batch)
    }

    /// The number of keys.
    pub fn keys(self) -> usize {
        self.keys
    }

    /// The number of buckets, and so of queries.
    pub fn buckets(self) -> usize {
        COPIES * self.tiles()
    }

    fn is_known(&self) -> bool {
        matches!(self.format, Self::FORMAT_1 | Self::FORMAT_2)
            && (2..=MAX_BATCH_KEYS).contains(&self.keys)
    }

    pub(crate) fn shares_tags(self) -> bool {
        self.format == Self::FORMAT_2
    }

    pub(crate) fn without_tags(self) -> Self {
        Self { format: Self::FORMAT_1, ..self }
    }

    /// The tiles down and across one copy. A column costs about twice as much as a line, so they
    /// are tall and narrow.
    fn grid(self) -> [usize; 2] {
        let tiles = self.keys.div_ceil(2).max(self.keys.div_ceil(4) + 16);
        let down = (tiles / 2).isqrt();
        [down, tiles.div_ceil(down)]
    }

    pub(crate) fn tiles(self) -> usize {
        self.grid().iter().product()
    }
}

impl Tiling {
    /// A nearly square matrix of whole tiles with at least so many homes. A tile's width is a
    /// multiple of `step`, and its height is even, since lines are stored in pairs.
    pub(crate) fn holding(batch: Batch, homes: usize, step: usize) -> Self {
        let [down, across] = batch.grid();
        let columns = homes.isqrt().max(1).next_multiple_of(across * step);
        Self { batch, sides: [homes.div_ceil(columns).next_multiple_of(2 * down), columns] }
    }

    /// Whether the batch is of a known format, and the matrix is whole tiles with so many homes.
    pub(crate) fn fits(self, homes: usize) -> bool {
        let Self { batch, sides: [lines, columns] } = self;
        batch.is_known()
            && lines.checked_mul(columns) == Some(homes)
            && lines.is_multiple_of(2 * batch.grid()[0])
            && columns.is_multiple_of(batch.grid()[1])
    }

    pub(crate) fn homes(self) -> usize {
        self.sides.iter().product()
    }

    /// The tile that is this bucket.
    pub fn window(self, bucket: usize) -> Window {
        let ([down, across], tiles) = (self.batch.grid(), self.batch.tiles());
        let (height, width) = (self.sides[0] / down, self.sides[1] / across);
        let (copy, tile) = (bucket / tiles, bucket % tiles);
        let (line, column) = (tile / across * height, tile % across * width);
        Window { copy, lines: line..line + height, columns: column..column + width }
    }

    /// The bucket that holds a home, which is counted from the start of its copy.
    pub fn bucket_of(self, copy: usize, home: usize) -> usize {
        let ([down, across], [lines, columns]) = (self.batch.grid(), self.sides);
        let (line, column) = (home / columns, home % columns);
        (copy * down + line * down / lines) * across + column * across / columns
    }
}

impl Window {
    /// Its height and width.
    pub fn sides(&self) -> [usize; 2] {
        [self.lines.len(), self.columns.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// By Hall's theorem a key is left out only if some `k` keys have just `k - 1` buckets between
    /// them, and in a smallest such group each bucket is named at least twice. This sums the chance of
    /// that over all groups.
    fn chance_of_no_room(batch: Batch) -> f64 {
        let (keys, tiles) = (batch.keys, batch.tiles());
        // The chance that k keys name exactly n tiles of one copy, each at least twice.
        let mut twice = vec![vec![0.0; tiles + 1]; keys + 1];
        twice[0][0] = 1.0;
        let (mut groups, mut chance) = (keys as f64, 0.0);
        for k in 2..=keys {
            for n in 1..=tiles {
                let as_a_pair =
                    ((k - 1) * (tiles + 1 - n)) as f64 / tiles as f64 * twice[k - 2][n - 1];
                twice[k][n] = (n as f64 * twice[k - 1][n] + as_a_pair) / tiles as f64;
            }
            groups *= (keys + 1 - k) as f64 / k as f64;
            let most = tiles.min(k / 2);
            for (a, b) in (1..=most).flat_map(|a| (1..=most).map(move |b| (a, b))) {
                let third = (k - 1).checked_sub(a + b).and_then(|c| twice[k].get(c));
                chance += groups * twice[k][a] * twice[k][b] * third.unwrap_or(&0.0);
            }
        }
        chance
    }

    #[test]
    fn a_full_batch_leaves_a_key_out_less_often_than_once_in_a_million() {
        let chance = |keys| chance_of_no_room(Batch::new(keys).unwrap()).log2();
        let worst = (2..=MAX_BATCH_KEYS).map(chance).fold(f64::MIN, f64::max);
        println!("at most 2^{worst:.1}, and 2^{:.1} for 64 keys", chance(64));
        assert!(worst < -20.0);
        // Four keys are left out just when all have the same three buckets.
        let tiles = Batch::new(4).unwrap().tiles() as f64;
        assert!((chance(4) + 9.0 * tiles.log2()).abs() < 1e-9);
    }
}
