//! The kernel for AVX-512 with VNNI. One `vpdpwssd` adds two inputs' products to a whole strip.

use std::arch::x86_64::{
    _MM_HINT_T0, _mm_prefetch, _mm512_add_epi32, _mm512_and_si512, _mm512_dpwssd_epi32,
    _mm512_set1_epi32, _mm512_setzero_si512, _mm512_srai_epi32,
};

use bytemuck::cast;

use super::{CHUNK, DIGITS, Kernel, Pairs, RUN, Step, Sums, Tile, add_halves};

/// The kernel, if this CPU can run it.
pub(super) fn kernel() -> Option<Kernel> {
    let usable = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni");
    usable.then_some(|tile, pairs, sums, ahead| {
        // SAFETY: this is handed out only where the CPU has AVX-512 and VNNI.
        unsafe { multiply_tile(tile, pairs, sums, ahead) }
    })
}

/// The bounds are those of the AVX2 kernel. Even and odd steps have sums of their own, since each
/// addition waits for a whole product.
#[target_feature(enable = "avx512f,avx512vnni")]
fn multiply_tile(tile: &Tile, pairs: &Pairs, sums: &mut Sums, ahead: &[Step]) {
    let mut low = [[_mm512_setzero_si512(); DIGITS]; 2];
    let mut high = low;
    let (mut next, stride) = (ahead.as_ptr().cast::<i8>(), size_of_val(ahead).div_ceil(CHUNK / 2));
    let (steps, pairs) = (tile.as_chunks::<2>().0, pairs.as_chunks::<2>().0);
    for (steps, pairs) in steps.chunks_exact(RUN).zip(pairs.chunks_exact(RUN)) {
        for (steps, pairs) in steps.iter().zip(pairs) {
            for ((low, &step), pair) in low.iter_mut().zip(steps).zip(pairs) {
                _mm_prefetch::<_MM_HINT_T0>(next);
                next = next.wrapping_add(stride);
                for (low, &digits) in low.iter_mut().zip(pair) {
                    *low = _mm512_dpwssd_epi32(*low, cast(step), _mm512_set1_epi32(cast(digits)));
                }
            }
        }
        for (low, high) in low.as_flattened_mut().iter_mut().zip(high.as_flattened_mut()) {
            *high = _mm512_add_epi32(*high, _mm512_srai_epi32::<16>(*low));
            *low = _mm512_and_si512(*low, _mm512_set1_epi32(0xffff));
        }
    }
    low.into_iter().zip(high).for_each(|(low, high)| add_halves(sums, cast([low, high])));
}
