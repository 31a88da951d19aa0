//! The chance that a row decrypts wrongly, by the method of `ipir-sp`'s `SECURITY_ANALYSIS.md`.
//!
//! Its authors ask for a certificate for each database that is served. The selector's errors and
//! all rounding get their worst case. The keys' errors get a Chernoff bound, with this shard's own
//! weights. It is all in integers, so every enclave decides alike.

use crate::{DEGREE, MODULUS, QUERY_BITS, REPLY_MODULUS};

/// A shard is refused unless the chance is below 2 to the minus this.
pub(crate) const REQUIRED_BITS: u32 = 80;

const PLAIN_MODULUS: u64 = 1 << 16;

/// The sampler gives no larger error.
const ERROR_BOUND: u64 = 65;

/// For an error `X`, `ln E exp(u (X - mean))` is at most this times `u^2`, while `|u| <= 1/4`.
const MOMENT_FACTOR: u128 = 100;

/// Chernoff's parameter is 2 to the minus this. Weights are below `2^29`, so `|u| <= 1/4`.
const SCALE_BITS: u32 = 31;

/// The chance is below 2 to the minus this. `heaviest` is [`Packer::heaviest`] over all blocks.
///
/// [`Packer::heaviest`]: crate::packer::Packer::heaviest
pub(crate) fn failure_bits(rows: usize, blocks: usize, heaviest: u128) -> u32 {
    let column_sum = rows as u64 * (PLAIN_MODULUS - 1);
    let selector = (ERROR_BOUND + MODULUS.div_ceil(2 << QUERY_BITS) + 1) * column_sum;
    let reply = MODULUS.div_ceil(2 * REPLY_MODULUS) + 1 + MODULUS % PLAIN_MODULUS;
    // The errors' mean is below `2^-47`, which all the weights together bring to less than 1.
    let room = (MODULUS / PLAIN_MODULUS / 2).saturating_sub(selector + reply + 1);
    let exponent = (u128::from(room) << SCALE_BITS).saturating_sub(MOMENT_FACTOR * heaviest);
    // 1.44 is just under log2(e). Any coefficient can fail, in either direction.
    let bits = ((exponent * 144 / 100) >> (2 * SCALE_BITS)) as u32;
    bits.saturating_sub((2 * blocks * DEGREE).next_power_of_two().ilog2())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{MAX_BLOCKS, MAX_ROWS};

    /// A little more than real shards have.
    const USUAL: u128 = 1 << 59;

    #[test]
    fn the_largest_shape_passes_unless_its_weights_are_heavy() {
        assert_eq!(failure_bits(MAX_ROWS, MAX_BLOCKS, USUAL), 124);
        assert!(failure_bits(MAX_ROWS, MAX_BLOCKS, 4 * USUAL) < REQUIRED_BITS);
        assert_eq!(failure_bits(2 * MAX_ROWS, 1, USUAL), 0);
    }

    #[test]
    fn the_sampler_is_as_the_bound_assumes() {
        let table = inspiring::gaussian::default_cdf_table();
        assert_eq!(table.len() as u64, 2 * ERROR_BOUND + 1);
        // A draw gives the first value whose threshold it does not pass, or else zero.
        let ends: Vec<i128> =
            [0].into_iter().chain(table.iter().map(|&it| i128::from(it) + 1)).collect();
        let mut counts: Vec<(i128, i128)> =
            (-i128::from(ERROR_BOUND)..).zip(ends.windows(2).map(|it| it[1] - it[0])).collect();
        counts.push((0, (1 << 64) - ends[table.len()]));
        assert!(counts.iter().map(|(value, count)| value * count).sum::<i128>().abs() < 1 << 17);
        for u in (-250..=250).filter(|&step| step != 0).map(|step| f64::from(step) / 1000.0) {
            let terms =
                counts.iter().map(|&(value, count)| count as f64 * (u * value as f64).exp());
            assert!((terms.sum::<f64>() / 2f64.powi(64)).ln() <= MOMENT_FACTOR as f64 * u * u);
        }
    }
}
