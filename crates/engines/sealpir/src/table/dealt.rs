//! Records of one size, for batches. The rows are those of the plain layout, but each copy deals
//! them to its tiles in an order of its own: one to every tile, and then again.

use quoth_merkle_commit::Digest;

use crate::Plan;
use crate::batch::Batch;

/// The home, in one copy, of the rows that the plain layout has at `plain_home`.
pub(super) fn home(plan: &Plan, batch: Batch, copy: usize, plain_home: usize) -> usize {
    let (group, tiles) = (plain_home / plan.span, batch.tiles());
    Round::new(batch, copy, group / tiles).home(plan, group % tiles)
}

/// The same for each home of the plain layout in turn, without end.
pub(super) fn homes(plan: &Plan, batch: Batch, copy: usize) -> impl Iterator<Item = usize> {
    let rounds = (0..).map(move |number| Round::new(batch, copy, number));
    rounds.flat_map(move |round| (0..batch.tiles()).map(move |turn| round.home(plan, turn)))
}

/// Whether a copy's tiles hold this many rows of the plain layout, with no record cut by an edge.
pub(super) fn fits(plan: &Plan, plain_rows: u64) -> bool {
    plan.window(Some(0)).columns.len().is_multiple_of(plan.span)
        && plain_rows <= plan.homes() as u64
}

/// One deal to every tile. Each turn draws a lot, whose rank is its tile.
struct Round {
    copy: usize,
    number: usize,
    lots: Vec<(u64, usize)>,
}

impl Round {
    fn new(batch: Batch, copy: usize, number: usize) -> Self {
        let four_lots = |block: usize| {
            let fields = [copy, number, block].map(|field| (field as u64).to_be_bytes());
            let hash = Digest::tagged("deal", &[&fields[0], &fields[1], &fields[2]]).0;
            [0, 1, 2, 3].map(|lot| u64::from_be_bytes(hash.as_chunks().0[lot]))
        };
        Self { copy, number, lots: (0..).flat_map(four_lots).zip(0..batch.tiles()).collect() }
    }

    fn home(&self, plan: &Plan, turn: usize) -> usize {
        let tile = self.lots.iter().filter(|&&lot| lot < self.lots[turn]).count();
        let window = plan.window(Some(self.copy * self.lots.len() + tile));
        let (offset, width) = (self.number * plan.span, window.columns.len());
        plan.first_home(&window) + offset / width * plan.stride() + offset % width
    }
}
