//! Finds a repeated tag, in memory that does not grow with the shard.

use std::collections::HashMap;

use crate::stream::Record;

/// The tags of the records that one lookup could fetch along with the next.
pub(super) struct RecentTags {
    /// The bytes of the stream that a lookup fetches.
    reach: usize,
    starts: HashMap<u128, usize>,
    /// The offset at which the map was last pruned.
    pruned: usize,
}

impl RecentTags {
    pub(super) fn new(reach: usize) -> Self {
        Self { reach, starts: HashMap::new(), pruned: 0 }
    }

    /// Takes the records in order, and says whether one within reach had this tag.
    pub(super) fn is_repeat(&mut self, Record { tag, start, .. }: Record) -> bool {
        let reach = self.reach;
        if start - self.pruned > 4 * reach {
            self.starts.retain(|_, earlier| start - *earlier < reach);
            self.pruned = start;
        }
        let earlier = self.starts.insert(u128::from_be_bytes(tag), start);
        earlier.is_some_and(|earlier| start - earlier < reach)
    }
}
