//! Keeps evaluation keys by their digest, so that a client that reuses its keys uploads them only
//! once. The cache is bounded in bytes.
//!
//! Most keys are never used again. The cache is a segmented LRU, so that those cannot push out the
//! keys that are.

use std::num::NonZeroUsize;

use bytes::Bytes;
use lru::LruCache;
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use quoth_merkle_commit::Digest;

const MISSES_REMEMBERED: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

pub struct KeyCache {
    capacity: usize,
    contents: Mutex<Contents>,
    gauge: Gauge,
}

struct Contents {
    /// Keys that nobody has asked for by their digest. They may always have a quarter of the room.
    new: Segment,
    reused: Segment,
    /// Digests that were asked for and not found. Their keys count as reused once they are uploaded.
    missed: LruCache<Digest, ()>,
}

struct Segment {
    keys: LruCache<Digest, Bytes>,
    bytes: usize,
}

impl KeyCache {
    pub fn new(capacity: usize, gauge: Gauge) -> Self {
        let [new, reused] = [(); 2].map(|()| Segment { keys: LruCache::unbounded(), bytes: 0 });
        let contents = Contents { new, reused, missed: LruCache::new(MISSES_REMEMBERED) };
        Self { capacity, contents: Mutex::new(contents), gauge }
    }

    pub fn get(&self, digest: Digest) -> Option<Bytes> {
        let Contents { new, reused, missed } = &mut *self.contents.lock();
        let found = new.take(digest).or_else(|| reused.take(digest));
        match &found {
            Some(keys) => reused.put(digest, keys.clone()),
            None => drop(missed.push(digest, ())),
        }
        found
    }

    /// This does not count as a use.
    pub fn peek(&self, digest: Digest) -> Option<Bytes> {
        let Contents { new, reused, .. } = &*self.contents.lock();
        new.keys.peek(&digest).or(reused.keys.peek(&digest)).cloned()
    }

    /// Copies the keys, since a slice of the request would keep all of it alive.
    pub fn insert(&self, keys: &[u8]) {
        if keys.len() > self.capacity {
            return;
        }
        let (digest, copy) = (Digest::of(keys), Bytes::copy_from_slice(keys));
        let Contents { new, reused, missed } = &mut *self.contents.lock();
        match missed.pop(&digest).is_some() || reused.keys.contains(&digest) {
            true => reused.put(digest, copy),
            false => new.put(digest, copy),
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
    fn put(&mut self, digest: Digest, keys: Bytes) {
        self.bytes += keys.len();
        self.bytes -= self.keys.put(digest, keys).map_or(0, |same| same.len());
    }

    fn take(&mut self, digest: Digest) -> Option<Bytes> {
        self.keys.pop(&digest).inspect(|keys| self.bytes -= keys.len())
    }

    fn evict(&mut self) {
        self.bytes -= self.keys.pop_lru().map_or(0, |(_, keys)| keys.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has(cache: &KeyCache, keys: &[u8]) -> bool {
        cache.get(Digest::of(keys)).is_some_and(|found| found == keys)
    }

    fn flood(cache: &KeyCache) {
        (0..100u32).for_each(|keys| cache.insert(&keys.to_be_bytes()));
    }

    #[test]
    fn the_least_recently_used_keys_make_room() {
        let cache = KeyCache::new(10, Gauge::default());
        for keys in [b"aaaa", b"bbbb", b"aaaa", b"cccc"] {
            cache.insert(keys);
        }
        cache.insert(b"over the capacity");
        assert!(has(&cache, b"aaaa") && has(&cache, b"cccc"));
        assert!(!has(&cache, b"bbbb") && !has(&cache, b"over the capacity"));
        assert_eq!(cache.gauge.get(), 8);
    }

    #[test]
    fn keys_that_are_used_once_do_not_push_out_those_that_are_reused() {
        let cache = KeyCache::new(16, Gauge::default());
        cache.insert(b"soon");
        cache.insert(b"late");
        assert!(has(&cache, b"soon"));
        flood(&cache);
        assert!(!has(&cache, b"late"));
        cache.insert(b"late");
        flood(&cache);
        assert!(has(&cache, b"soon") && has(&cache, b"late"));
        assert_eq!(cache.gauge.get(), 16);
    }

    #[test]
    fn reused_keys_leave_room_for_new_ones() {
        let cache = KeyCache::new(16, Gauge::default());
        for keys in [b"aaaa", b"bbbb", b"cccc", b"dddd", b"eeee"] {
            cache.insert(keys);
            assert!(has(&cache, keys));
        }
        assert!(!has(&cache, b"aaaa") && has(&cache, b"bbbb"));
    }
}
