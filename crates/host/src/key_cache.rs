//! Evaluation keys by digest, so that a client sends its megabyte once. Bounded in bytes.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use lru::LruCache;
use prometheus_client::metrics::gauge::Gauge;
use quoth_merkle_commit::Digest;

pub struct KeyCache {
    capacity: usize,
    contents: Mutex<Contents>,
    gauge: Gauge,
}

struct Contents {
    keys: LruCache<Digest, Bytes>,
    bytes: usize,
}

impl KeyCache {
    pub fn new(capacity: usize, gauge: Gauge) -> Self {
        Self {
            capacity,
            contents: Mutex::new(Contents { keys: LruCache::unbounded(), bytes: 0 }),
            gauge,
        }
    }

    pub fn get(&self, digest: Digest) -> Option<Bytes> {
        self.contents().keys.get(&digest).cloned()
    }

    /// Copies the keys, since a slice of the request would keep all of it alive.
    pub fn insert(&self, keys: &[u8]) {
        if keys.len() > self.capacity {
            return;
        }
        let (digest, copy) = (Digest::of(keys), Bytes::copy_from_slice(keys));
        let mut contents = self.contents();
        if contents.keys.put(digest, copy).is_none() {
            contents.bytes += keys.len();
        }
        while contents.bytes > self.capacity
            && let Some((_, evicted)) = contents.keys.pop_lru()
        {
            contents.bytes -= evicted.len();
        }
        self.gauge.set(contents.bytes as i64);
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[test]
fn the_least_recently_used_keys_make_room() {
    let cache = KeyCache::new(10, Gauge::default());
    let has = |keys: &[u8]| cache.get(Digest::of(keys)).is_some_and(|found| found == keys);
    for keys in [b"aaaa", b"bbbb", b"aaaa", b"cccc"] {
        cache.insert(keys);
    }
    cache.insert(b"over the capacity");
    assert!(has(b"aaaa") && has(b"cccc") && !has(b"bbbb") && !has(b"over the capacity"));
    assert_eq!(cache.gauge.get(), 8);
}
