//! Many keys for little more than three scans: the batch code of the SealPIR paper.
//!
//! A key lies in three buckets of the dataset's [`Tiling`]. A client gives each of its keys one of
//! them by cuckoo hashing, and then asks every bucket once, in order, whatever the keys were.

use quoth_lattice::cuckoo;
use quoth_rows::{Location, Tiling, Window};
use quoth_scheme::lookup::{Schedule, Wanted};

use crate::Plan;

impl Plan {
    /// One query for each key, or else whole batches, if the dataset takes them and they cost the
    /// server less.
    pub fn cheapest_schedule(&self, keys: &[Vec<u8>]) -> Schedule {
        let batches = |tiling: Tiling| keys.len().div_ceil(tiling.batch.keys());
        let costs_less = |&tiling: &Tiling| {
            let batch_seconds = self.buckets() as f64 * self.seconds_for(Some(0));
            batches(tiling) as f64 * batch_seconds < keys.len() as f64 * self.seconds_for(None)
        };
        // Where an enclave cannot tell that copies agree, a key's answer could depend on its bucket,
        // and so on the other keys. Single lookups all ask the first copy.
        let comparable = self.table.tiling().filter(|_| self.table.has_comparable_copies());
        let Some(tiling) = comparable.filter(costs_less) else {
            return Schedule::singly(&self.table, keys, self.queries_per_call());
        };
        let queries_per_call = self.buckets_per_call();
        let mut schedule = Schedule { queries: Vec::new(), queries_per_call, keys: Vec::new() };
        for keys in keys.chunks(keys.len().div_ceil(batches(tiling))) {
            self.add_batch(tiling, keys, &mut schedule);
        }
        schedule
    }

    fn add_batch(&self, tiling: Tiling, keys: &[Vec<u8>], schedule: &mut Schedule) {
        let locations: Vec<Vec<Location>> =
            keys.iter().map(|key| self.table.locate_all(key)).collect();
        let homes = |key: usize| locations[key].iter().map(|location| location.home);
        // Keys with the same homes, such as neighbouring records, share the first one's query.
        let leaders: Vec<usize> = (0..keys.len())
            .map(|key| (0..key).find(|&other| homes(other).eq(homes(key))).unwrap_or(key))
            .collect();
        let rows = self.table.rows_per_copy();
        let buckets = cuckoo::place_vartime(keys.len(), self.buckets(), |key| {
            let leads = leaders[key] == key;
            homes(key).filter(move |_| leads).map(|home| tiling.bucket_of(home / rows, home % rows))
        });

        let first = schedule.queries.len();
        schedule.queries.extend((0..self.buckets()).map(|bucket| Wanted {
            bucket: Some(bucket),
            home: self.first_home(&tiling.window(bucket)),
        }));
        for (mut locations, leader) in locations.into_iter().zip(leaders) {
            schedule.keys.push(buckets[leader].map(|bucket| {
                let location = locations.swap_remove(tiling.window(bucket).copy);
                schedule.queries[first + bucket].home = location.home;
                (first + bucket, location)
            }));
        }
    }

    /// A bucket's tile, or else the whole matrix of the first copy.
    pub(crate) fn window(&self, bucket: Option<usize>) -> Window {
        match self.table.tiling().zip(bucket) {
            Some((tiling, bucket)) => tiling.window(bucket),
            None => Window { copy: 0, lines: 0..self.sides[0], columns: 0..self.stride() },
        }
    }

    /// A window with the lines of each matrix that a server stores. Only the first copy is ever
    /// scanned whole. The others are stored a row of tiles at a time, which keeps each tile together.
    pub(crate) fn bands(&self) -> impl Iterator<Item = Window> {
        let later = (0..self.buckets()).map(|bucket| self.window(Some(bucket)));
        let leftmost = later.filter(|tile| tile.copy > 0 && tile.columns.start == 0);
        std::iter::once(self.window(None)).chain(leftmost)
    }

    pub(crate) fn first_home(&self, window: &Window) -> usize {
        window.copy * self.table.rows_per_copy()
            + window.lines.start * self.stride()
            + window.columns.start
    }
}
