//! Which queries a lookup sends, settled before any is encrypted.

use quoth_rows::{Location, RowPlan};

/// The queries of a lookup. How many there are, and for which buckets, follows from the number of keys.
pub struct Schedule {
    /// The queries, in the order of sending.
    pub queries: Vec<Wanted>,
    /// The most of them that one call may hold.
    pub queries_per_call: usize,
    /// For each key, which query fetches it, and from where. `None` if no bucket had room for it.
    pub keys: Vec<Option<(usize, Location)>>,
}

/// What one query asks for.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// The bucket of a batch, which is public. With none, the query is for the whole shard.
    pub bucket: Option<usize>,
    /// The first of the rows to fetch, which is the client's secret.
    pub home: usize,
}

impl Schedule {
    /// One query for each key, repeated ones included.
    pub fn singly(table: &RowPlan, keys: &[Vec<u8>], queries_per_call: usize) -> Self {
        let locations: Vec<Location> = keys.iter().map(|key| table.locate(key)).collect();
        Self {
            queries: locations.iter().map(|location| Wanted::alone(location.home)).collect(),
            queries_per_call,
            keys: locations.into_iter().enumerate().map(Some).collect(),
        }
    }
}

impl Wanted {
    /// A single lookup of the rows from `home` on.
    pub fn alone(home: usize) -> Self {
        Self { bucket: None, home }
    }
}
