//! A limit on the messages that all exchanges hold together, whoever sends them.

use std::io::{self, Read};
use std::sync::atomic::{AtomicUsize, Ordering};

/// The limit is twenty times what an honest server sends ahead for one enclave.
const MAX_BYTES: usize = 1 << 30;

pub static MESSAGES: Memory = Memory::new();

pub struct Memory {
    held: AtomicUsize,
    allowed: AtomicUsize,
}

/// Counts what is read through it, until it is dropped.
pub struct Metered<'a, R> {
    memory: &'a Memory,
    input: R,
    bytes: usize,
}

/// Call it before threads start. glibc would spread them over eight heaps a core, and each heap
/// keeps the most that it ever held, so memory would creep up under a long overload.
pub fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    #[allow(unsafe_code)]
    // SAFETY: it takes two integers, and no other thread is allocating.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

impl Memory {
    const fn new() -> Self {
        Self { held: AtomicUsize::new(0), allowed: AtomicUsize::new(MAX_BYTES) }
    }

    pub fn held(&self) -> usize {
        self.held.load(Ordering::Relaxed)
    }

    /// Sets the limit for messages that are yet to come. It never exceeds `MAX_BYTES`.
    pub fn allow(&self, bytes: usize) {
        self.allowed.store(bytes.min(MAX_BYTES), Ordering::Relaxed);
    }

    pub fn meter<R>(&self, input: R) -> Metered<'_, R> {
        Metered { memory: self, input, bytes: 0 }
    }
}

impl<R> Metered<'_, R> {
    pub fn count(&mut self, bytes: usize) -> io::Result<()> {
        self.bytes += bytes;
        let Memory { held, allowed } = self.memory;
        if held.fetch_add(bytes, Ordering::Relaxed) + bytes > allowed.load(Ordering::Relaxed) {
            return Err(io::Error::other("the attester holds too many messages for its memory"));
        }
        Ok(())
    }
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.input.read(buffer)?;
        self.count(bytes).map(|()| bytes)
    }
}

impl<R> Drop for Metered<'_, R> {
    fn drop(&mut self) {
        self.memory.held.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

#[test]
fn a_read_fails_while_others_hold_the_memory() {
    let memory = Memory::new();
    let read = |bytes| memory.meter(io::repeat(0)).read_exact(&mut vec![0; bytes]).is_ok();
    let mut others = memory.meter(());
    others.count(MAX_BYTES - 10).unwrap();
    assert!(read(10) && !read(11) && read(10));
    drop(others);
    assert!(read(11));
}
