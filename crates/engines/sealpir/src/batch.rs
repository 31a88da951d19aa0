//! Many keys for little more than three scans: the batch code of the SealPIR paper.
//!
//! A shard holds three copies of its records, each in another order and each a matrix of its own.
//! Every matrix is cut into tiles, which are the *buckets*. So a key lies in three buckets, and a
//! client gives each of its keys one of them by cuckoo hashing. It then asks every bucket once, in
//! order, whatever the keys were. A single lookup asks the whole of the first copy.

use std::ops::Range;

use quoth_lattice::cuckoo;
use serde::{Deserialize, Serialize};

use crate::{BuildError, Layout, Location, Plan};

pub(crate) const COPIES: usize = 3;

/// How many keys a dataset answers at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Batch {
    format: u32,
    keys: usize,
}

/// The queries that a lookup sends. How many, and for which buckets, follows from the number of keys.
#[non_exhaustive]
pub struct Schedule {
    /// In the order of sending.
    pub queries: Vec<Wanted>,
    /// For each key, which query fetches it, and from where. `None` if no bucket had room for it.
    pub keys: Vec<Option<(usize, Location)>>,
}

/// What one query asks for.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Wanted {
    /// Public. With none, the query is for the whole dataset.
    pub bucket: Option<usize>,
    /// The first of the rows to fetch, which is the client's secret.
    pub home: usize,
}

/// The homes that one query chooses among.
pub(crate) struct Window {
    pub(crate) copy: usize,
    pub(crate) lines: Range<usize>,
    pub(crate) columns: Range<usize>,
}

impl Batch {
    /// The copies share no tags: records of one size have none, and keyword records get another tag
    /// and shard in each copy.
    const FORMAT_1: u32 = 1;
    /// A keyword record has one tag and one shard, and its home in each copy follows from the tag.
    const FORMAT_2: u32 = 2;
    /// The most keys in a batch.
    pub const MAX_KEYS: usize = 256;

    /// For this many keys at once.
    pub fn new(keys: usize) -> Result<Self, BuildError> {
        Some(Self { format: Self::FORMAT_2, keys }).filter(Self::is_known).ok_or(BuildError::Batch)
    }

    /// How many keys.
    pub fn keys(self) -> usize {
        self.keys
    }

    fn is_known(&self) -> bool {
        matches!(self.format, Self::FORMAT_1 | Self::FORMAT_2)
            && (2..=Self::MAX_KEYS).contains(&self.keys)
    }

    pub(crate) fn shares_tags(self) -> bool {
        self.format == Self::FORMAT_2
    }

    pub(crate) fn without_tags(self) -> Self {
        Self { format: Self::FORMAT_1, ..self }
    }

    /// The tiles down and across one copy. A column costs about twice as much as a line, so they
    /// are tall and narrow.
    pub(crate) fn grid(self) -> [usize; 2] {
        let tiles = self.keys.div_ceil(2).max(self.keys.div_ceil(4) + 16);
        let down = (tiles / 2).isqrt();
        [down, tiles.div_ceil(down)]
    }

    pub(crate) fn tiles(self) -> usize {
        self.grid().iter().product()
    }

    /// A nearly square matrix of whole tiles with at least so many homes. A tile's width is a
    /// multiple of `step`, and its height is even, since lines are stored in pairs.
    pub(crate) fn sides(self, homes: usize, step: usize) -> [usize; 2] {
        let [down, across] = self.grid();
        let columns = homes.isqrt().max(1).next_multiple_of(across * step);
        [homes.div_ceil(columns).next_multiple_of(2 * down), columns]
    }

    /// Whether the plan is three matrices of whole tiles.
    pub(crate) fn fits(self, plan: &Plan) -> bool {
        let [lines, columns] = plan.sides[..] else { return false };
        self.is_known()
            && plan.has_paths()
            && (plan.has_tags() || !self.shares_tags())
            && plan.rows.is_multiple_of(COPIES)
            && lines.checked_mul(columns) == Some(plan.homes())
            && lines.is_multiple_of(2 * self.grid()[0])
            && columns.is_multiple_of(self.grid()[1])
    }
}

impl Wanted {
    /// A single lookup of the rows from `home` on.
    pub fn alone(home: usize) -> Self {
        Self { bucket: None, home }
    }
}

impl Plan {
    /// The batches that the dataset was built for, if any.
    pub fn batch(&self) -> Option<Batch> {
        self.batch
    }

    /// The number of queries in a batch, or 0.
    pub fn buckets(&self) -> usize {
        self.batch.map_or(0, |batch| COPIES * batch.tiles())
    }

    /// One query for each key, repeated ones included.
    pub fn schedule_singly(&self, keys: &[Vec<u8>]) -> Schedule {
        let locations: Vec<Location> = keys.iter().map(|key| self.locate(key)).collect();
        Schedule {
            queries: locations.iter().map(|location| Wanted::alone(location.home)).collect(),
            keys: locations.into_iter().enumerate().map(Some).collect(),
        }
    }

    /// The same, or whole batches if they cost the server less and it has compared their copies.
    pub fn schedule(&self, keys: &[Vec<u8>]) -> Schedule {
        // Where an enclave cannot tell that copies agree, a key's answer could depend on its bucket,
        // and so on the other keys. Single lookups all ask the first copy.
        let comparable = self.batch.filter(|batch| batch.shares_tags() || !self.has_tags());
        let Some(batch) = comparable else { return self.schedule_singly(keys) };
        let batches = keys.len().div_ceil(batch.keys);
        if batches as f64 * self.estimated_batch_seconds()
            >= keys.len() as f64 * self.estimated_seconds()
        {
            return self.schedule_singly(keys);
        }
        let mut schedule = Schedule { queries: Vec::new(), keys: Vec::new() };
        keys.chunks(keys.len().div_ceil(batches))
            .for_each(|keys| self.add_batch(keys, &mut schedule));
        schedule
    }

    fn has_tags(&self) -> bool {
        matches!(self.layout, Layout::Keyword { .. })
    }

    fn add_batch(&self, keys: &[Vec<u8>], schedule: &mut Schedule) {
        let locations: Vec<Vec<Location>> = keys.iter().map(|key| self.locate_all(key)).collect();
        let homes = |key: usize| locations[key].iter().map(|location| location.home);
        // Keys with the same homes, such as neighbouring records, share the first one's query.
        let leaders: Vec<usize> = (0..keys.len())
            .map(|key| (0..key).find(|&other| homes(other).eq(homes(key))).unwrap_or(key))
            .collect();
        let buckets = cuckoo::place_vartime(keys.len(), self.buckets(), |key| {
            let leads = leaders[key] == key;
            homes(key).filter(move |_| leads).map(|home| self.bucket_of(home))
        });

        let first = schedule.queries.len();
        schedule.queries.extend((0..self.buckets()).map(|bucket| Wanted {
            bucket: Some(bucket),
            home: self.first_home(&self.window(Some(bucket))),
        }));
        for (mut locations, leader) in locations.into_iter().zip(leaders) {
            schedule.keys.push(buckets[leader].map(|bucket| {
                let location = locations.swap_remove(self.window(Some(bucket)).copy);
                schedule.queries[first + bucket].home = location.home;
                (first + bucket, location)
            }));
        }
    }

    pub(crate) fn window(&self, bucket: Option<usize>) -> Window {
        let [down, across] = bucket.and(self.batch).map_or([1, 1], Batch::grid);
        let (height, width) = (self.sides[0] / down, self.stride() / across);
        let (copy, tile) = bucket.map_or((0, 0), |it| (it / (down * across), it % (down * across)));
        let (line, column) = (tile / across * height, tile % across * width);
        Window { copy, lines: line..line + height, columns: column..column + width }
    }

    /// A window with the lines of each matrix that a server stores. Only the first copy is ever
    /// scanned whole. The others are stored a row of tiles at a time, which keeps each tile together.
    pub(crate) fn bands(&self) -> impl Iterator<Item = Window> {
        let later = (0..self.buckets()).map(|bucket| self.window(Some(bucket)));
        let leftmost = later.filter(|tile| tile.copy > 0 && tile.columns.start == 0);
        std::iter::once(self.window(None)).chain(leftmost)
    }

    pub(crate) fn first_home(&self, window: &Window) -> usize {
        window.copy * self.rows_per_copy()
            + window.lines.start * self.stride()
            + window.columns.start
    }

    fn bucket_of(&self, home: usize) -> usize {
        let [down, across] = self.batch.map_or([1, 1], Batch::grid);
        let (copy, home) = (home / self.rows_per_copy(), home % self.rows_per_copy());
        let (line, column) = (home / self.stride(), home % self.stride());
        (copy * down + line * down / self.sides[0]) * across + column * across / self.stride()
    }
}

impl Window {
    /// Its height and width. A query with one side has no use for the second.
    pub(crate) fn sides(&self) -> [usize; 2] {
        [self.lines.len(), self.columns.len()]
    }
}

/// By Hall's theorem a key is left out only if some `k` keys have just `k - 1` buckets between
/// them, and in a smallest such group each bucket is named at least twice. This sums the chance of
/// that over all groups.
#[cfg(test)]
fn chance_of_no_room(batch: Batch) -> f64 {
    let (keys, tiles) = (batch.keys, batch.tiles());
    // The chance that k keys name exactly n tiles of one copy, each at least twice.
    let mut twice = vec![vec![0.0; tiles + 1]; keys + 1];
    twice[0][0] = 1.0;
    let (mut groups, mut chance) = (keys as f64, 0.0);
    for k in 2..=keys {
        for n in 1..=tiles {
            let as_a_pair = ((k - 1) * (tiles + 1 - n)) as f64 / tiles as f64 * twice[k - 2][n - 1];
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
    let worst = (2..=Batch::MAX_KEYS).map(chance).fold(f64::MIN, f64::max);
    println!("at most 2^{worst:.1}, and 2^{:.1} for 64 keys", chance(64));
    assert!(worst < -20.0);
    // Four keys are left out just when all have the same three buckets.
    let tiles = Batch::new(4).unwrap().tiles() as f64;
    assert!((chance(4) + 9.0 * tiles.log2()).abs() < 1e-9);
}
