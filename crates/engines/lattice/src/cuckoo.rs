//! Cuckoo hashing, with which a client gives each thing that it asks a part of the query.

use std::collections::VecDeque;

/// Gives each of `members` one of its `choices` among `bins`, at most one to a bin. Members move
/// aside along the shortest chain, so one is left out only if no arrangement has room for it and
/// those before it.
pub fn place_vartime<Choices: IntoIterator<Item = usize>>(
    members: usize,
    bins: usize,
    choices: impl Fn(usize) -> Choices,
) -> Vec<Option<usize>> {
    let mut homes = vec![None; members];
    let mut occupants: Vec<Option<usize>> = vec![None; bins];
    // For each bin, the last newcomer whose search reached it, and who would then move into it.
    let mut reached = vec![(usize::MAX, 0); bins];
    for newcomer in 0..members {
        let (mut movers, mut vacancy) = (VecDeque::from([newcomer]), None);
        while let (None, Some(mover)) = (vacancy, movers.pop_front()) {
            for bin in choices(mover) {
                if reached[bin].0 != newcomer {
                    reached[bin] = (newcomer, mover);
                    match occupants[bin] {
                        Some(occupant) => movers.push_back(occupant),
                        None => vacancy = Some(bin),
                    }
                }
            }
        }
        while let Some(bin) = vacancy {
            let mover = reached[bin].1;
            occupants[bin] = Some(mover);
            vacancy = homes[mover].replace(bin);
        }
    }
    homes
}
