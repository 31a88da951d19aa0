//! The memory that reading one file may take. A few bytes of Parquet can stand for gigabytes, and
//! the parquet crate allocates whatever a file asks for.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;

use crate::ReadError;

const MIB: usize = 1 << 20;

/// DuckDB's pages, which are the largest in common use, end at about 100 MB.
const PAGE_BYTES: usize = 128 * MIB;
/// Each byte that a page takes in the file lets it be this much larger.
const PAGE_RATIO: usize = 16;
const HELD_BYTES: usize = 256 * MIB;
/// Each byte of the file lets this much more be held.
const HELD_RATIO: usize = 64;
/// The most that one row may hold, in all of its columns.
pub(super) const ROW_BYTES: usize = 16 * MIB;

/// What in a Parquet file is too large to read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Oversized {
    #[error(
        "a page of the column {column:?} holds over {} MiB once decompressed; write the file again with smaller pages or row groups, or as CSV",
        limit / MIB
    )]
    Page { column: String, limit: usize },
    #[error(
        "the pages that are read together take over {} MiB of memory, at the column {column:?}; write the file again with smaller pages or row groups, with fewer columns, or as CSV",
        limit / MIB
    )]
    Pages { column: String, limit: usize },
    #[error(
        "a list or a map in the column {column:?} is too long to hold in memory; write the file again without that column, or as JSON Lines"
    )]
    List { column: String },
    #[error(
        "line {line}: the row holds over {} MiB; write the file again without its largest column",
        ROW_BYTES / MIB
    )]
    Row { line: u64 },
    #[error(
        "the columns are nested over {} deep, or their full names are too long to hold; write the file again with flatter columns",
        super::footer::MAX_DEPTH
    )]
    Schema,
}

/// Shared by all of a file's columns.
pub(super) struct Budget {
    pub(super) limit: usize,
    held: AtomicUsize,
    max_bytes: u64,
    decompressed: AtomicUsize,
}

/// A part of the budget, which is given back when this is dropped.
pub(super) struct Lease {
    budget: Arc<Budget>,
    bytes: usize,
}

struct Leased<T> {
    content: T,
    _lease: Lease,
}

/// The most that a page may hold, given what it takes in the file.
pub(super) fn page_limit(stored_bytes: usize) -> usize {
    PAGE_BYTES.saturating_add(stored_bytes.saturating_mul(PAGE_RATIO))
}

impl Budget {
    pub(super) fn new(file_bytes: u64, max_bytes: u64) -> Arc<Self> {
        let file_bytes = usize::try_from(file_bytes).unwrap_or(usize::MAX);
        let limit = HELD_BYTES.saturating_add(file_bytes.saturating_mul(HELD_RATIO));
        Arc::new(Self { limit, held: 0.into(), max_bytes, decompressed: 0.into() })
    }

    /// `None` if less than that is left.
    pub(super) fn lease(self: &Arc<Self>, bytes: usize) -> Option<Lease> {
        (bytes <= self.limit - self.held.load(Relaxed)).then(|| {
            self.held.fetch_add(bytes, Relaxed);
            Lease { budget: self.clone(), bytes }
        })
    }

    /// Counts a page towards `--max-bytes`, since the sizes in the file's footer may be false.
    pub(super) fn count_page(&self, bytes: usize) -> Result<(), ReadError> {
        let total = self.decompressed.fetch_add(bytes, Relaxed).saturating_add(bytes);
        if total as u64 > self.max_bytes {
            Err(ReadError::TooLarge(self.max_bytes))
        } else {
            Ok(())
        }
    }
}

impl Lease {
    /// Lasts for as long as any decoder or value still points into the content.
    pub(super) fn attach(self, content: impl AsRef<[u8]> + Send + 'static) -> Bytes {
        Bytes::from_owner(Leased { content, _lease: self })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.budget.held.fetch_sub(self.bytes, Relaxed);
    }
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for Leased<T> {
    fn as_ref(&self) -> &[u8] {
        self.content.as_ref()
    }
}
