//! Records of one size, for batches. The rows are those of the plain layout, but each copy deals
//! them to its tiles in an order of its own: one to every tile, and then again.
//!
//! Homes here count from the start of their copy.

use quoth_merkle_commit::Digest;

use crate::batch::Tiling;

/// The home, in one copy, of the rows that the plain layout has at `plain_home`.
pub(crate) fn home(tiling: Tiling, span: usize, copy: usize, plain_home: usize) -> usize {
    let (group, tiles) = (plain_home / span, tiling.batch.tiles());
    Round::new(tiling, copy, group / tiles).home(span, group % tiles)
}

/// The [`home`] of each span of the plain layout in turn, without end.
pub(crate) fn homes(tiling: Tiling, span: usize, copy: usize) -> impl Iterator<Item = usize> {
    let rounds = (0..).map(move |number| Round::new(tiling, copy, number));
    rounds.flat_map(move |round| (0..tiling.batch.tiles()).map(move |turn| round.home(span, turn)))
}

/// Whether a copy's tiles hold this many rows of the plain layout, with no record cut by an edge.
pub(crate) fn fits(tiling: Tiling, span: usize, plain_rows: u64) -> bool {
    tiling.window(0).columns.len().is_multiple_of(span) && plain_rows <= tiling.homes() as u64
}

/// One deal to every tile. Each turn draws a lot, whose rank is its tile.
struct Round {
    tiling: Tiling,
    number: usize,
    lots: Vec<(u64, usize)>,
}

impl Round {
    fn new(tiling: Tiling, copy: usize, number: usize) -> Self {
        let four_lots = |block: usize| {
            let fields = [copy, number, block].map(|field| (field as u64).to_be_bytes());
            let hash = Digest::tagged("deal", &[&fields[0], &fields[1], &fields[2]]).0;
            [0, 1, 2, 3].map(|lot| u64::from_be_bytes(hash.as_chunks().0[lot]))
        };
        let lots = (0..).flat_map(four_lots).zip(0..tiling.batch.tiles()).collect();
        Self { tiling, number, lots }
    }

    fn home(&self, span: usize, turn: usize) -> usize {
        let tile = self.lots.iter().filter(|&&lot| lot < self.lots[turn]).count();
        let (window, offset) = (self.tiling.window(tile), self.number * span);
        let (line, column) = (offset / window.columns.len(), offset % window.columns.len());
        (window.lines.start + line) * self.tiling.sides[1] + window.columns.start + column
    }
}
