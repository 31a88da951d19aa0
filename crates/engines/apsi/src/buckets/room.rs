//! How many bins cuckoo hashing needs, when three shuffled copies of the rows fill them evenly.
//!
//! If some row gets no bin, then by Hall's theorem some `k` rows have only `k - 1` bins between
//! them, and in a smallest such group each bin is named at least twice. The chance of that is summed
//! over all groups.

use super::settings::CUCKOO_COPIES;

/// Groups of up to this many rows decide the size of a small table, so their ways are counted closely.
const SMALL_GROUP: usize = 20;

/// Whether any `batch` rows get a bin each, except with probability below `2^-40`.
pub(super) fn has_room(batch: usize, bins: usize, positions: usize) -> bool {
    // Any value gives a bound, and this one the best for large groups.
    const Z: f64 = 2.15;
    let (rows, all_bins) = (bins as f64 * positions as f64, CUCKOO_COPIES * bins);
    let (batch, size) = (batch.min(rows as usize), positions as f64);
    if batch > all_bins {
        return false;
    }
    // A group has at most `k!^3 / z^3k` times the value of `((1 + z/L)^L - 1 - z)^(k-1)` ways to
    // fill `k - 1` given bins of `L` positions. All the sums here are logarithms.
    let per_bin = ((1.0 + Z / size).powf(size) - 1.0 - Z).max(f64::MIN_POSITIVE);
    let (small, mut chance) = (small_groups_ways(bins), 0.0);
    let (mut groups, mut ways) = (0.0, 0.0);
    for k in 1..=batch {
        // This counts the groups, each times the chance of one way to send its rows to bins.
        groups +=
            ((batch + 1 - k) as f64 / k as f64 * (size / (rows + 1.0 - k as f64)).powi(3)).ln();
        let one_more_bin =
            if k > 1 { (all_bins + 2 - k) as f64 / (k - 1) as f64 * per_bin } else { 1.0 };
        ways += (one_more_bin * (k as f64 / Z).powi(3)).ln();
        chance += (groups + small.get(k).map_or(ways, |close| close.ln().min(ways))).exp();
    }
    chance.log2() < -40.0
}

/// For each small `k`, the ways in which `k` rows can name `k - 1` bins, each at least twice.
fn small_groups_ways(bins: usize) -> [f64; SMALL_GROUP + 1] {
    // The ways in which k rows can name exactly n bins of one copy, each at least twice.
    let mut twice = [[0.0; SMALL_GROUP + 1]; SMALL_GROUP + 1];
    twice[0][0] = 1.0;
    for (k, n) in (2..=SMALL_GROUP).flat_map(|k| (1..=bins.min(k / 2)).map(move |n| (k, n))) {
        let as_a_pair = ((k - 1) * (bins + 1 - n)) as f64 * twice[k - 2][n - 1];
        twice[k][n] = n as f64 * twice[k - 1][n] + as_a_pair;
    }
    std::array::from_fn(|k| {
        let splits = (0..k).flat_map(|a| (0..k - a).map(move |b| [a, b, k - 1 - a - b]));
        splits.map(|split| split.map(|n| twice[k][n]).iter().product::<f64>()).sum()
    })
}

#[cfg(test)]
mod tests {
    use quoth_lattice::cuckoo::place_vartime;
    use quoth_merkle_commit::Digest;
    use quoth_sets::least;

    use super::*;
    use crate::buckets::bins::Bins;
    use crate::buckets::{Settings, choose};

    fn placed(batch: usize, bins: usize, positions: usize, seed: u8) -> usize {
        let (any, _) = choose(quoth_sets::Size::new(1, None).unwrap(), Some(1), 1).unwrap();
        let settings = Settings { copies: CUCKOO_COPIES, bins, positions, ..any };
        let table = Bins::new(&settings, &[Digest([seed; 32])]);
        let choices = |row| table.of_row(row).map(|(bin, _)| bin);
        assert!(table.of_row(batch - 1).all(|(bin, at)| table.row_at(bin, at) == batch - 1));
        place_vartime(batch, settings.all_bins(), choices).into_iter().flatten().count()
    }

    #[test]
    fn tables_of_the_chosen_size_always_have_room_and_are_not_wasteful() {
        for batch in [2, 4, 10, 100, 3000] {
            let bins = least(1..1 << 16, |bins| has_room(batch, bins, 40));
            assert!(3 * bins < batch * 4 / 3 + 250, "{batch} rows take 3 times {bins} bins");
            assert!((0..20).all(|seed| placed(batch, bins, 40, seed) == batch));
        }
    }

    #[test]
    fn a_table_that_is_too_small_leaves_rows_out_and_is_not_taken() {
        assert!(placed(3000, 1050, 40, 0) < 3000);
        assert!(!has_room(3000, 1050, 40) && !has_room(7, 2, 40));
        // Four rows lack room just when they share all three bins, and 22^9 is the first above 2^40.
        assert!(!has_room(4, 21, 3000) && has_room(4, 22, 3000));
    }
}
