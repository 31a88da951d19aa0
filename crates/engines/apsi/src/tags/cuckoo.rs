//! The client's side of the hashing: at most one member in each bin.

use quoth_lattice::cuckoo::place_vartime;

use crate::tags::member::Spread;

/// Gives each member one of its bins, if any arrangement has room for it and those before it.
pub(crate) fn place(members: &[Spread], hashes: usize, bins: usize) -> Vec<Option<usize>> {
    place_vartime(members.len(), bins, |member| members[member].bins(hashes, bins))
}

/// Whether three hashes place all the members, except with probability below `2^-40`.
///
/// If they do not, then by Hall's theorem some `k` members have only `k - 1` bins between them, and
/// in a smallest such group each bin is named at least twice. This sums the chance of that over
/// all groups, counting the ways by the series of `(e^z - 1 - z)^(k-1)`.
pub(crate) fn has_room(members: usize, bins: usize) -> bool {
    // Any value gives a bound, and this one the best for large groups.
    const Z: f64 = 2.15;
    if bins < members.max(3) {
        return false;
    }
    let ln = |x: usize| (x as f64).ln();
    let (draws, per_bin) = (ln(bins) + ln(bins - 1) + ln(bins - 2), (Z.exp() - 1.0 - Z).ln());
    let (mut exponent, mut chance) = (-per_bin, 0.0);
    for k in 1..=members {
        exponent += ln(members + 1 - k) - ln(k);
        exponent += if k > 1 { ln(bins + 2 - k) - ln(k - 1) } else { 0.0 };
        exponent += ln(3 * k) + ln(3 * k - 1) + ln(3 * k - 2) + per_bin - 3.0 * Z.ln() - draws;
        // A member's own bins differ, so fewer than four always fit.
        chance += if k > 3 { exponent.exp() } else { 0.0 };
    }
    chance.log2() < -40.0
}

#[cfg(test)]
mod tests {
    use quoth_sets::least;

    use super::*;
    use crate::tags::Member;
    use quoth_sets::oprf::Output;

    fn members(count: usize, seed: u8) -> Vec<Spread> {
        (0..count as u64).map(|n| Member::new(&Output([seed; 32]), n).spread()).collect()
    }

    fn placed(members: &[Spread], hashes: usize, bins: usize) -> usize {
        let homes = place(members, hashes, bins);
        let mut taken = std::collections::BTreeSet::new();
        for (member, home) in members.iter().zip(homes).filter_map(|(m, home)| Some((m, home?))) {
            assert!(taken.insert(home) && member.bins(hashes, bins).any(|bin| bin == home));
        }
        taken.len()
    }

    #[test]
    fn tables_of_the_chosen_size_always_have_room_and_are_not_wasteful() {
        for count in [2, 4, 10, 100, 3000] {
            let bins = least(0..1 << 20, |bins| has_room(count, bins));
            assert!(bins < count * 4 / 3 + 500, "{count} members take {bins} bins");
            assert!((0..40).all(|seed| placed(&members(count, seed), 3, bins) == count));
        }
        assert!(!has_room(3000, 3300) && !has_room(4, 20));
    }

    #[test]
    fn members_move_aside_up_to_the_known_threshold_and_the_rest_are_left_out() {
        // Three hashes fill 91.8% of a large table.
        assert_eq!(placed(&members(9000, 0), 3, 10_000), 9000);
        assert!((9180..9700).contains(&placed(&members(10_000, 0), 3, 10_000)));
        assert_eq!(placed(&members(50, 0), 1, 1), 1);
    }
}
