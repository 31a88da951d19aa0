//! How the server gets every power that it needs from the few that the client sends.
//!
//! After Paterson and Stockmeyer, a polynomial is `Σ x^(i (l + 1)) p_i(x)`, with each `p_i` of
//! degree at most `l`. That needs the *low* powers, up to `l`, and the *high* multiples of `l + 1`.

use std::collections::BTreeMap;

/// `x^power = x^left * x^right`
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub(crate) power: usize,
    pub(crate) left: usize,
    pub(crate) right: usize,
}

pub(crate) fn high_powers(low_degree: usize, degree: usize) -> impl Iterator<Item = usize> {
    (low_degree + 1..=degree).step_by(low_degree + 1)
}

pub(crate) fn needed(low_degree: usize, degree: usize) -> impl Iterator<Item = usize> {
    (1..=low_degree).chain(high_powers(low_degree, degree))
}

/// The products that make the other powers, in rounds that depend on earlier ones only. Each power
/// is made in the earliest round that can. `None` if one cannot be made at all.
pub(crate) fn rounds(
    sources: &[usize],
    low_degree: usize,
    degree: usize,
) -> Option<Vec<Vec<Step>>> {
    let mut depths: BTreeMap<usize, usize> = sources.iter().map(|&power| (power, 0)).collect();
    let mut rounds: Vec<Vec<Step>> = Vec::new();
    for power in needed(low_degree, degree).filter(|power| !sources.contains(power)) {
        let ways = depths.range(..=power / 2).filter_map(|(&left, &left_depth)| {
            let right_depth = *depths.get(&(power - left))?;
            Some((left_depth.max(right_depth), left_depth.min(right_depth), left))
        });
        let (round, _, left) = ways.min()?;
        rounds.resize(rounds.len().max(round + 1), Vec::new());
        rounds[round].push(Step { power, left, right: power - left });
        depths.insert(power, round + 1);
    }
    Some(rounds)
}
