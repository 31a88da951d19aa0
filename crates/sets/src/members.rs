//! A set's members after the OPRF, which may be too many to hold in memory.

use std::io;

use crate::oprf::Output;

/// Members that are in memory.
#[derive(Clone, Copy)]
pub struct Content<'a> {
    /// The outputs of different items, in any order.
    pub outputs: &'a [Output],
    /// One for each of them, if the set has labels.
    pub labels: Option<&'a [&'a [u8]]>,
}

/// Members that can be read as often as a build needs.
pub trait Members {
    /// How many there are.
    fn count(&self) -> u64;

    /// `None` if the set has no labels.
    fn longest_label(&self) -> Option<usize>;

    /// Passes them all to `visit`, a batch at a time.
    fn scan(&self, visit: &mut dyn FnMut(Content) -> io::Result<()>) -> io::Result<()>;
}

/// The items, or their labels, are too many or too long for a shape.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the items do not fit the table")]
pub struct NoRoom;

impl Content<'_> {
    /// An item's label, which is empty if the set has none.
    pub fn label(&self, index: usize) -> &[u8] {
        self.labels.map_or(&[], |labels| labels[index])
    }
}

impl Members for Content<'_> {
    fn count(&self) -> u64 {
        self.outputs.len() as u64
    }

    fn longest_label(&self) -> Option<usize> {
        self.labels.map(|labels| labels.iter().map(|label| label.len()).max().unwrap_or(0))
    }

    fn scan(&self, visit: &mut dyn FnMut(Content) -> io::Result<()>) -> io::Result<()> {
        visit(*self)
    }
}
