//! Four residues at a time, as integers in doubles, and the slot-by-slot kernels built on them.

use std::arch::x86_64::*;

use bytemuck::cast;

use crate::kernels::Lift;

/// The forward NTT sets this limit.
pub(super) const MAX_BITS: u32 = 45;

/// Adding this to an integer in `[0, 2^52)` leaves that integer in the mantissa.
pub(super) const TWO_TO_52: f64 = (1u64 << 52) as f64;

/// Adding this rounds anything smaller than `2^51` in magnitude to an integer.
pub(super) const ROUNDER: f64 = 1.5 * TWO_TO_52;

/// Four words in memory: residues between kernels, the bits of doubles inside an NTT.
pub(super) type Words = [u64; 4];

#[derive(Clone, Copy)]
pub(super) struct Field {
    pub(super) prime: __m256d,
    reciprocal: __m256d,
}

#[inline]
pub(super) fn splat(x: f64) -> __m256d {
    cast([x; 4])
}

#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn to_doubles(residues: Words) -> __m256d {
    _mm256_sub_pd(_mm256_or_pd(cast(residues), splat(TWO_TO_52)), splat(TWO_TO_52))
}

#[inline]
pub(super) fn vectors(values: &[u64]) -> &[Words] {
    values.as_chunks().0
}

#[inline]
pub(super) fn vectors_mut(values: &mut [u64]) -> &mut [Words] {
    values.as_chunks_mut().0
}

impl Field {
    pub(super) fn new(prime: u64) -> Self {
        Self { prime: splat(prime as f64), reciprocal: splat(1.0 / prime as f64) }
    }

    /// Subtracts the nearest multiple of the prime. Needs `|x| < 2^50 * prime`; the result is then
    /// smaller than the prime in magnitude, and exact because the FMA rounds only once.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub(super) fn reduce(self, x: __m256d) -> __m256d {
        let rounded = _mm256_fmadd_pd(x, self.reciprocal, splat(ROUNDER));
        _mm256_fnmadd_pd(_mm256_sub_pd(rounded, splat(ROUNDER)), self.prime, x)
    }

    /// Needs `|a| <= 2^50` and `|b| < prime`. The second FMA recovers what the product rounded
    /// away. The result is smaller than the prime in magnitude.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub(super) fn mul(self, a: __m256d, b: __m256d) -> __m256d {
        let high = _mm256_mul_pd(a, b);
        _mm256_add_pd(self.reduce(high), _mm256_fmsub_pd(a, b, high))
    }

    /// Needs `|x| < prime`.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub(super) fn to_residues(self, x: __m256d) -> Words {
        let negative = _mm256_cmp_pd::<_CMP_LT_OQ>(x, _mm256_setzero_pd());
        let offset = _mm256_blendv_pd(
            splat(TWO_TO_52),
            _mm256_add_pd(self.prime, splat(TWO_TO_52)),
            negative,
        );
        cast(_mm256_xor_pd(_mm256_add_pd(x, offset), splat(TWO_TO_52)))
    }

    /// Needs a multiple of the prime in `[2^52, 2^53)` as the offset, and `|x - offset| < 2^51`.
    /// The prime is odd, so rounding from the middle of its range is an exact floor.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub(super) fn offset_to_residues(self, x: __m256d, offset: f64) -> Words {
        let middle =
            _mm256_fmadd_pd(_mm256_sub_pd(self.prime, splat(1.0)), splat(0.5), splat(offset));
        let rounded = _mm256_fmadd_pd(_mm256_sub_pd(x, middle), self.reciprocal, splat(ROUNDER));
        let reduced = _mm256_fnmadd_pd(_mm256_sub_pd(rounded, splat(ROUNDER)), self.prime, x);
        cast(_mm256_sub_epi64(cast(reduced), cast(splat(offset))))
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub(super) fn add_residues(self, a: Words, b: Words) -> Words {
        let prime = _mm256_xor_pd(_mm256_add_pd(self.prime, splat(TWO_TO_52)), splat(TWO_TO_52));
        let sum = _mm256_add_epi64(cast(a), cast(b));
        let less = cast(_mm256_sub_epi64(sum, cast(prime)));
        cast(_mm256_blendv_pd(less, cast(sum), less))
    }

    #[target_feature(enable = "avx2,fma")]
    pub(super) fn add_all(self, target: &mut [u64], other: &[u64]) {
        for (target, &other) in vectors_mut(target).iter_mut().zip(vectors(other)) {
            *target = self.add_residues(*target, other);
        }
    }

    #[target_feature(enable = "avx2,fma")]
    pub(super) fn multiply_add_all(self, target: &mut [u64], a: &[u64], b: &[u64]) {
        for ((target, &a), &b) in vectors_mut(target).iter_mut().zip(vectors(a)).zip(vectors(b)) {
            let product = self.to_residues(self.mul(to_doubles(a), to_doubles(b)));
            *target = self.add_residues(*target, product);
        }
    }

    #[target_feature(enable = "avx2,fma")]
    pub(super) fn subtract_scale_all(self, target: &mut [u64], other: &[u64], factor: u64) {
        for (target, &other) in vectors_mut(target).iter_mut().zip(vectors(other)) {
            *target = self.to_residues(self.mul(difference(*target, other), splat(factor as f64)));
        }
    }

    #[target_feature(enable = "avx2,fma")]
    pub(super) fn butterfly_all(self, a: &mut [u64], b: &mut [u64], factors: &[u64]) {
        for ((a, b), &factor) in vectors_mut(a).iter_mut().zip(vectors_mut(b)).zip(vectors(factors))
        {
            let product = self.mul(difference(*a, *b), to_doubles(factor));
            (*a, *b) = (self.add_residues(*a, *b), self.to_residues(product));
        }
    }

    #[target_feature(enable = "avx2,fma")]
    pub(super) fn convert_all(self, target: &mut [u64], source: &[u64], from: Source) {
        for (target, &source) in vectors_mut(target).iter_mut().zip(vectors(source)) {
            *target = self.to_residues(self.reduce(from.lift_doubles(source)));
        }
    }
}

/// How to read residues of some modulus as integers.
#[derive(Clone, Copy)]
pub(super) struct Source {
    /// What to subtract from residues in the upper half.
    wrap: u64,
}

impl Source {
    pub(super) const UNSIGNED: Self = Self { wrap: 0 };

    /// `None` if the modulus is too large for these kernels.
    pub(super) fn new(modulus: u64, lift: Lift) -> Option<Self> {
        (modulus >> MAX_BITS == 0)
            .then_some(Self { wrap: if lift == Lift::Centred { modulus } else { 0 } })
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub(super) fn lift_integers(self, residues: Words) -> __m256i {
        let upper_half = _mm256_cmpgt_epi64(cast(residues), cast([self.wrap / 2; 4]));
        _mm256_sub_epi64(cast(residues), _mm256_and_si256(upper_half, cast([self.wrap; 4])))
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn lift_doubles(self, residues: Words) -> __m256d {
        let offset = _mm256_add_epi64(self.lift_integers(residues), cast(splat(ROUNDER)));
        _mm256_sub_pd(cast(offset), splat(ROUNDER))
    }
}

/// The two offsets of `2^52` cancel.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn difference(a: Words, b: Words) -> __m256d {
    _mm256_sub_pd(_mm256_or_pd(cast(a), splat(TWO_TO_52)), _mm256_or_pd(cast(b), splat(TWO_TO_52)))
}
