//! Bytes that are written once, and then read any number of times.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::entry;

const BUFFER_BYTES: usize = 256 << 10;

/// Bytes that can only be appended to. Any number of threads may read them at once.
#[derive(Default)]
pub struct Spool {
    file: Option<File>,
    bytes_in_file: u64,
    /// What follows the bytes in the file.
    buffer: Vec<u8>,
}

/// Reads a part of a [`Spool`] from its start to its end.
pub struct Reader<'a> {
    spool: &'a Spool,
    /// What is not yet in the buffer.
    rest: Range<u64>,
    buffer: Vec<u8>,
    /// How much of the buffer has been given out.
    used: usize,
}

impl Spool {
    /// The number of bytes.
    pub fn len(&self) -> u64 {
        self.bytes_in_file + self.buffer.len() as u64
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Appends bytes as they are.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.buffer.extend_from_slice(bytes);
        self.spill_if_full()
    }

    /// Appends the parts as one entry, for [`Reader::entry`].
    pub fn push(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        entry::write(&mut self.buffer, &[], parts);
        self.spill_if_full()
    }

    /// Fills a buffer with the bytes from `start` on.
    pub fn read_at(&self, start: u64, buffer: &mut [u8]) -> io::Result<()> {
        let in_file = self.bytes_in_file.saturating_sub(start).min(buffer.len() as u64);
        let (head, tail) = buffer.split_at_mut(in_file as usize);
        if let Some(file) = &self.file {
            file.read_exact_at(head, start)?;
        }
        let offset = start.saturating_sub(self.bytes_in_file) as usize;
        let buffered = self.buffer.get(offset..offset + tail.len());
        tail.copy_from_slice(buffered.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    /// Starts to read these bytes.
    pub fn reader(&self, range: Range<u64>) -> Reader<'_> {
        Reader { spool: self, rest: range, buffer: Vec::new(), used: 0 }
    }

    fn spill_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() < BUFFER_BYTES {
            return Ok(());
        }
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        file.write_all_at(&self.buffer, self.bytes_in_file)?;
        self.bytes_in_file += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Reader<'_> {
    /// Whether everything has been read.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.used == self.buffer.len() && self.rest.is_empty()
    }

    /// The next so many bytes.
    #[inline]
    pub fn bytes(&mut self, count: usize) -> io::Result<&[u8]> {
        self.want(count)?;
        let bytes = self.buffer[self.used..].get(..count).ok_or(io::ErrorKind::UnexpectedEof)?;
        self.used += count;
        Ok(bytes)
    }

    /// The next `N` bytes.
    pub fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        self.bytes(N).map(|bytes| bytes.try_into().expect("there are N bytes"))
    }

    /// The next entry that [`Spool::push`] wrote, or `None` at the end.
    pub fn entry(&mut self) -> io::Result<Option<&[u8]>> {
        if self.is_empty() {
            return Ok(None);
        }
        self.want(entry::MAX_HEADER_BYTES)?;
        let content = entry::locate(&self.buffer[self.used..])?;
        Ok(Some(&self.bytes(content.end)?[content.start..]))
    }

    /// Has so many unread bytes in the buffer, or else all that are left.
    #[inline]
    fn want(&mut self, count: usize) -> io::Result<()> {
        if self.buffer.len() - self.used >= count { Ok(()) } else { self.refill(count) }
    }

    fn refill(&mut self, count: usize) -> io::Result<()> {
        let kept = self.buffer.len() - self.used;
        self.buffer.copy_within(self.used.., 0);
        let more = (self.rest.end - self.rest.start).min((count.max(BUFFER_BYTES) - kept) as u64);
        self.buffer.resize(kept + more as usize, 0);
        self.spool.read_at(self.rest.start, &mut self.buffer[kept..])?;
        (self.rest.start, self.used) = (self.rest.start + more, 0);
        Ok(())
    }
}
