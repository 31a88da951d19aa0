//! The kernel for any CPU.

use super::{DIGITS, Pairs, RUN, STRIP, Step, Sums, Tile};

/// A run cannot overflow: see [`RADIX`](super::RADIX). Checks would only keep this from being vectorised.
pub(super) fn multiply_tile(tile: &Tile, pairs: &Pairs, sums: &mut Sums, _: &[Step]) {
    for (steps, pairs) in tile.chunks_exact(RUN).zip(pairs.chunks_exact(RUN)) {
        let mut run = [[0_i32; STRIP]; DIGITS];
        for (step, pair) in steps.iter().zip(pairs) {
            for (run, &[x, y]) in run.iter_mut().zip(pair) {
                for (sum, &[a, b]) in run.iter_mut().zip(step) {
                    let both =
                        (i32::from(a) * i32::from(x)).wrapping_add(i32::from(b) * i32::from(y));
                    *sum = sum.wrapping_add(both);
                }
            }
        }
        let widened = sums.as_flattened_mut().iter_mut().zip(run.as_flattened());
        widened.for_each(|(sum, &run)| *sum = sum.wrapping_add(run.into()));
    }
}
