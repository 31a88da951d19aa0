//! Eight residues at a time, as integers below `2^52` that are reduced only when they must be.

use std::arch::x86_64::*;

use bytemuck::cast;

use crate::kernels::Lift;

pub(super) const WORD_BITS: u32 = 52;

pub(super) type Words = [u64; 8];

/// A fixed factor, and its quotient `factor * 2^52 / prime`, after Shoup.
pub(super) type Multiplier = [__m512i; 2];

#[derive(Clone, Copy)]
pub(super) struct Field {
    pub(super) prime: u64,
    one: [u64; 2],
}

#[inline]
pub(super) fn splat(x: u64) -> __m512i {
    cast([x; 8])
}

#[inline]
#[target_feature(enable = "avx512f")]
pub(super) fn low_bits(x: __m512i) -> __m512i {
    _mm512_and_si512(x, splat((1 << WORD_BITS) - 1))
}

/// A difference that wraps is the larger of the two.
#[inline]
#[target_feature(enable = "avx512f")]
pub(super) fn subtract_if_possible(x: __m512i, bound: u64) -> __m512i {
    _mm512_min_epu64(x, _mm512_sub_epi64(x, splat(bound)))
}

impl Field {
    pub(super) fn new(prime: u64) -> Self {
        Self { prime, one: [1, (1 << WORD_BITS) / prime] }
    }

    /// The two words of a [`Multiplier`].
    pub(super) fn multiplier(self, factor: u64) -> [u64; 2] {
        [factor, ((u128::from(factor) << WORD_BITS) / u128::from(self.prime)) as u64]
    }

    /// Needs `x < 2^52`. The estimated quotient is short by at most one, so the result is below
    /// twice the prime.
    #[inline]
    #[target_feature(enable = "avx512f,avx512ifma")]
    pub(super) fn mul(self, x: __m512i, [factor, quotient]: Multiplier) -> __m512i {
        let zero = _mm512_setzero_si512();
        let (product, estimate) =
            (_mm512_madd52lo_epu64(zero, x, factor), _mm512_madd52hi_epu64(zero, x, quotient));
        low_bits(_mm512_madd52lo_epu64(product, estimate, splat((1 << WORD_BITS) - self.prime)))
    }

    /// Needs `x < 2^52`.
    #[inline]
    #[target_feature(enable = "avx512f,avx512ifma")]
    pub(super) fn to_residues(self, x: __m512i) -> Words {
        cast(subtract_if_possible(self.mul(x, self.one.map(splat)), self.prime))
    }

    /// Gives integers below `from` plus the prime, which are congruent to the lifted residues.
    #[target_feature(enable = "avx512f")]
    pub(super) fn lift_all(self, target: &mut [u64], source: &[u64], from: u64, lift: Lift) {
        let wrap = splat(if lift == Lift::Centred { self.prime - from % self.prime } else { 0 });
        for (target, &source) in
            target.as_chunks_mut::<8>().0.iter_mut().zip(source.as_chunks::<8>().0)
        {
            let upper_half = _mm512_cmpgt_epu64_mask(cast(source), splat(from / 2));
            *target = cast(_mm512_mask_add_epi64(cast(source), upper_half, cast(source), wrap));
        }
    }
}
