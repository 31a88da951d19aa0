//! Data that may not fit in memory. A [`Spool`] keeps it in the order in which it came, and a
//! [`Sorter`] gives it back in the order of its keys.
//!
//! Both write to files in `TMPDIR` once their buffers are full. The files have no names, so not even
//! a killed process leaves one behind.

mod entry;
mod sorter;
mod spool;
#[cfg(test)]
mod tests;

pub use sorter::{Sorted, Sorter};
pub use spool::{Reader, Spool};
