//! Keeps evaluation keys by their digest, so that a client that reuses its keys uploads them only
//! once. The cache is bounded in bytes.
//!
//! Most keys are never used again. The cache is a segmented LRU, so that those cannot push out the
//! keys that are.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use bytes::Bytes;
use lru::LruCache;
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use quoth_merkle_commit::Digest;

const MISSES_REMEMBERED: NonZeroUsize = NonZeroUsize::new(4096).unwrap();
/// An entry takes memory beside its keys, so tiny ones cannot be free.
const LEAST_ENTRY_BYTES: usize = 4096;
/// All the exchanges of one call name the keys that were uploaded for it, which is not yet reuse.
const ONE_CALL: Duration = Duration::from_secs(60);

pub struct KeyCache {
    capacity: usize,
    contents: Mutex<Contents>,
    gauge: Gauge,
}

struct Contents {
    /// Keys that no second call has asked for. They may always have a quarter of the room.
    new: Segment,
    reused: Segment,
    /// Digests that were asked for and not found. Their keys count as reused once they are uploaded.
    missed: LruCache<Digest, ()>,
}

struct Segment {
    keys: LruCache<Digest, Entry>,
    bytes: usize,
}

struct Entry {
    keys: Bytes,
    reused_from: Instant,
}

impl KeyCache {
    pub fn new(capacity: usize, gauge: Gauge) -> Self {
        let [new, reused] = [(); 2].map(|()| Segment { keys: LruCache::unbounded(), bytes: 0 });
        let contents = Contents { new, reused, missed: LruCache::new(MISSES_REMEMBERED) };
        Self { capacity, contents: Mutex::new(contents), gauge }
    }

    pub fn get(&self, digest: Digest) -> Option<Bytes> {
        let Contents { new, reused, missed } = &mut *self.contents.lock();
        let Some(entry) = new.take(digest).or_else(|| reused.take(digest)) else {
            missed.push(digest, ());
            return None;
        };
        let keys = entry.keys.clone();
        if Instant::now() < entry.reused_from { new } else { reused }.put(digest, entry);
        Some(keys)
    }

    /// This does not count as a use.
    pub fn peek(&self, digest: Digest) -> Option<Bytes> {
        let Contents { new, reused, .. } = &*self.contents.lock();
        new.keys.peek(&digest).or(reused.keys.peek(&digest)).map(|entry| entry.keys.clone())
    }

    /// Takes keys that an exchange has used.
    pub fn insert(&self, keys: &[u8]) {
        self.store(keys, Instant::now());
    }

    /// Takes keys that the exchanges of a call are about to name.
    pub fn insert_ahead(&self, keys: &[u8]) {
        self.store(keys, Instant::now() + ONE_CALL);
    }

    /// Copies the keys, since a slice of the request would keep all of it alive.
    fn store(&self, keys: &[u8], reused_from: Instant) {
        if room_for(keys) > self.capacity {
            return;
        }
        let (digest, keys) = (Digest::of(keys), Bytes::copy_from_slice(keys));
        let Contents { new, reused, missed } = &mut *self.contents.lock();
        if missed.pop(&digest).is_some() || reused.keys.contains(&digest) {
            reused.put(digest, Entry { keys, reused_from: Instant::now() });
        } else {
            new.put(digest, Entry { keys, reused_from });
        }
        while new.bytes + reused.bytes > self.capacity {
            match new.bytes > self.capacity / 4 || reused.keys.len() <= 1 {
                true => new.evict(),
                false => reused.evict(),
            }
        }
        self.gauge.set((new.bytes + reused.bytes) as i64);
    }
}

impl Segment {
    fn put(&mut self, digest: Digest, entry: Entry) {
        self.bytes += room_for(&entry.keys);
        self.bytes -= self.keys.put(digest, entry).map_or(0, |same| room_for(&same.keys));
    }

    fn take(&mut self, digest: Digest) -> Option<Entry> {
        self.keys.pop(&digest).inspect(|entry| self.bytes -= room_for(&entry.keys))
    }

    fn evict(&mut self) {
        self.bytes -= self.keys.pop_lru().map_or(0, |(_, entry)| room_for(&entry.keys));
    }
}

fn room_for(keys: &[u8]) -> usize {
    keys.len().max(LEAST_ENTRY_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_room_for(entries: usize) -> KeyCache {
        KeyCache::new(entries * LEAST_ENTRY_BYTES, Gauge::default())
    }

    fn has(cache: &KeyCache, keys: &[u8]) -> bool {
        cache.get(Digest::of(keys)).is_some_and(|found| found == keys)
    }

    fn flood(cache: &KeyCache) {
        (0..100u32).for_each(|keys| cache.insert(&keys.to_be_bytes()));
    }

    #[test]
    fn the_least_recently_used_keys_make_room() {
        let (cache, too_large) = (with_room_for(2), [0; 2 * LEAST_ENTRY_BYTES + 1]);
        for keys in [b"aaaa", b"bbbb", b"aaaa", b"cccc"] {
            cache.insert(keys);
        }
        cache.insert(&too_large);
        assert!(has(&cache, b"aaaa") && has(&cache, b"cccc"));
        assert!(!has(&cache, b"bbbb") && !has(&cache, &too_large));
        assert_eq!(cache.gauge.get(), cache.capacity as i64);
    }

    #[test]
    fn keys_that_are_used_once_do_not_push_out_those_that_are_reused() {
        let cache = with_room_for(4);
        cache.insert(b"soon");
        cache.insert(b"late");
        assert!(has(&cache, b"soon"));
        flood(&cache);
        assert!(!has(&cache, b"late"));
        cache.insert(b"late");
        flood(&cache);
        for keys in (100..200u32).map(u32::to_be_bytes) {
            cache.insert_ahead(&keys);
            assert!(has(&cache, &keys) && has(&cache, &keys));
        }
        assert!(has(&cache, b"soon") && has(&cache, b"late"));
        assert_eq!(cache.gauge.get(), cache.capacity as i64);
    }

    #[test]
    fn reused_keys_leave_room_for_new_ones() {
        let cache = with_room_for(4);
        for keys in [b"aaaa", b"bbbb", b"cccc", b"dddd", b"eeee"] {
            cache.insert(keys);
            assert!(has(&cache, keys));
        }
        assert!(!has(&cache, b"aaaa") && has(&cache, b"bbbb"));
    }
}
