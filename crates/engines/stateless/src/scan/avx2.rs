//! The kernel for AVX2. One `vpmaddwd` multiplies two inputs' digits into eight outputs.

use std::arch::x86_64::{
    __m256i, _MM_HINT_T0, _mm_prefetch, _mm256_add_epi32, _mm256_and_si256, _mm256_madd_epi16,
    _mm256_set1_epi32, _mm256_setzero_si256, _mm256_srai_epi32,
};

use bytemuck::cast;

use super::{CHUNK, DIGITS, Kernel, Pairs, RUN, Step, Sums, Tile, add_halves};

/// The kernel, if this CPU can run it.
pub(super) fn kernel() -> Option<Kernel> {
    is_x86_feature_detected!("avx2").then_some(|tile, pairs, sums, ahead| {
        // SAFETY: this is handed out only where the CPU has AVX2.
        unsafe { multiply_tile(tile, pairs, sums, ahead) }
    })
}

/// A sum is `low + 2^16 · high`. A run adds less than `2^31 - 2^16` to `low`, and then all but 16
/// bits of that move to `high`, which stays below `2^21` over a tile's 64 runs.
#[target_feature(enable = "avx2")]
fn multiply_tile(tile: &Tile, pairs: &Pairs, sums: &mut Sums, ahead: &[Step]) {
    let mut low = [[_mm256_setzero_si256(); 2]; DIGITS];
    let mut high = low;
    let (mut next, stride) = (ahead.as_ptr().cast::<i8>(), size_of_val(ahead).div_ceil(CHUNK / 2));
    // Unrolled, a run's sums would be reordered into a tree that does not fit the registers.
    let run = std::hint::black_box(RUN);
    for (steps, pairs) in tile.chunks_exact(run).zip(pairs.chunks_exact(run)) {
        for (&step, pair) in steps.iter().zip(pairs) {
            _mm_prefetch::<_MM_HINT_T0>(next);
            next = next.wrapping_add(stride);
            let words: [__m256i; 2] = cast(step);
            for (low, &digits) in low.iter_mut().zip(pair) {
                let digits = _mm256_set1_epi32(cast(digits));
                for (low, words) in low.iter_mut().zip(words) {
                    *low = _mm256_add_epi32(*low, _mm256_madd_epi16(words, digits));
                }
            }
        }
        for (low, high) in low.as_flattened_mut().iter_mut().zip(high.as_flattened_mut()) {
            *high = _mm256_add_epi32(*high, _mm256_srai_epi32::<16>(*low));
            *low = _mm256_and_si256(*low, _mm256_set1_epi32(0xffff));
        }
    }
    add_halves(sums, cast([low, high]));
}
