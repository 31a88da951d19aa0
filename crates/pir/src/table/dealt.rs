//! Records of one size, for batches. The rows are those of the plain layout, but each copy deals
//! them to its tiles in an order of its own: one to every tile, and then again.

use quoth_merkle_commit::Digest;

use crate::Plan;
use crate::batch::Batch;

/// The home, in one copy, of the rows that the plain layout has at `plain_home`.
pub(super) fn home(plan: &Plan, batch: Batch, copy: usize, plain_home: usize) -> usize {
    let (group, tiles) = (plain_home / plan.span, batch.tiles());
    let (round, turn) = (group / tiles, group % tiles);
    let window = plan.window(Some(copy * tiles + shuffled(copy, round, turn, tiles)));
    let (offset, width) = (round * plan.span, window.columns.len());
    plan.first_home(&window) + offset / width * plan.stride() + offset % width
}

/// Whether a copy's tiles hold this many rows of the plain layout, with no record cut by an edge.
pub(super) fn fits(plan: &Plan, plain_rows: u64) -> bool {
    plan.window(Some(0)).columns.len().is_multiple_of(plan.span)
        && plain_rows <= plan.homes() as u64
}

/// The rank of this turn's lot among those of its round.
fn shuffled(copy: usize, round: usize, turn: usize, tiles: usize) -> usize {
    let four_lots = |block: usize| {
        let fields = [copy, round, block].map(|field| (field as u64).to_be_bytes());
        let hash = Digest::tagged("deal", &[&fields[0], &fields[1], &fields[2]]).0;
        [0, 1, 2, 3].map(|lot| u64::from_be_bytes(hash.as_chunks().0[lot]))
    };
    let lots: Vec<(u64, usize)> = (0..).flat_map(four_lots).zip(0..tiles).collect();
    lots.iter().filter(|&&lot| lot < lots[turn]).count()
}
