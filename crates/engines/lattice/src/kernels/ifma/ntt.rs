//! Both NTTs, with Harvey's lazy butterflies.
//!
//! A forward layer adds at most twice the prime to a value, so fifteen stay far below `2^52` with no
//! reduction. An inverse layer keeps every value below twice the prime.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::field::{Field, Multiplier, Words, splat, subtract_if_possible};
use crate::kernels::Portable;

type Pair = [__m512i; 2];

pub(super) struct Tables {
    forward: Twiddles,
    inverse: Twiddles,
    inverse_degree: [u64; 2],
}

/// The factors and their quotients, in the portable kernels' order.
struct Twiddles([Vec<u64>; 2]);

impl Tables {
    pub(super) fn new(field: Field, portable: &Portable) -> Self {
        let [forward, inverse] = [&portable.twiddles, &portable.inverse_twiddles].map(|twiddles| {
            let part =
                |part: usize| twiddles.iter().map(|it| field.multiplier(it.value)[part]).collect();
            Twiddles([0, 1].map(part))
        });
        Self { forward, inverse, inverse_degree: field.multiplier(portable.inverse_degree.value) }
    }

    /// Takes any values below `2^51`.
    #[target_feature(enable = "avx512f,avx512ifma")]
    pub(super) fn forward(&self, field: Field, values: &mut [u64]) {
        let butterfly = |[x, y]: Pair, twiddle| {
            let product = field.mul(y, twiddle);
            [_mm512_add_epi64(x, product), difference(field, x, product)]
        };
        let data: &mut [Words] = values.as_chunks_mut().0;
        for depth in 0..data.len().ilog2() {
            self.forward.across_vectors(data, 1 << depth, butterfly);
        }
        for (index, words) in (data.len() / 2..).zip(data.as_chunks_mut::<2>().0) {
            let pair = butterfly(regroup::<8, 4>(cast(*words)), self.forward.in_lanes::<4>(index));
            let pair = butterfly(regroup::<4, 2>(pair), self.forward.in_lanes::<2>(index));
            let pair = butterfly(regroup::<2, 1>(pair), self.forward.in_lanes::<1>(index));
            let [first, second] = regroup::<1, 8>(pair);
            *words = [field.to_residues(first), field.to_residues(second)];
        }
    }

    #[target_feature(enable = "avx512f,avx512ifma")]
    pub(super) fn inverse(&self, field: Field, values: &mut [u64]) {
        let butterfly = |[x, y]: Pair, twiddle| {
            let sum = subtract_if_possible(_mm512_add_epi64(x, y), 2 * field.prime);
            [sum, field.mul(difference(field, x, y), twiddle)]
        };
        let data: &mut [Words] = values.as_chunks_mut().0;
        for (index, words) in (data.len() / 2..).zip(data.as_chunks_mut::<2>().0) {
            let pair = butterfly(regroup::<8, 1>(cast(*words)), self.inverse.in_lanes::<1>(index));
            let pair = butterfly(regroup::<1, 2>(pair), self.inverse.in_lanes::<2>(index));
            let pair = butterfly(regroup::<2, 4>(pair), self.inverse.in_lanes::<4>(index));
            *words = cast(regroup::<4, 8>(pair));
        }
        for depth in (0..data.len().ilog2()).rev() {
            self.inverse.across_vectors(data, 1 << depth, butterfly);
        }
        for words in data {
            let scaled = field.mul(cast(*words), self.inverse_degree.map(splat));
            *words = cast(subtract_if_possible(scaled, field.prime));
        }
    }
}

impl Twiddles {
    /// A layer whose butterflies pair whole vectors.
    #[inline]
    #[target_feature(enable = "avx512f,avx512ifma")]
    fn across_vectors(
        &self,
        data: &mut [Words],
        groups: usize,
        butterfly: impl Fn(Pair, Multiplier) -> Pair,
    ) {
        let half = data.len() / groups / 2;
        for (index, group) in (groups..).zip(data.chunks_exact_mut(2 * half)) {
            let twiddle = [splat(self.0[0][index]), splat(self.0[1][index])];
            let (left, right) = group.split_at_mut(half);
            for (x, y) in left.iter_mut().zip(right) {
                [*x, *y] = cast(butterfly(cast([*x, *y]), twiddle));
            }
        }
    }

    /// For a layer that pairs values `DISTANCE` apart, among the sixteen whose own twiddle has this index.
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn in_lanes<const DISTANCE: usize>(&self, index: usize) -> Multiplier {
        let groups: Words = std::array::from_fn(|lane| (lane / DISTANCE) as u64);
        let spread = |table: &[u64]| {
            let words: &Words =
                table[index * 8 / DISTANCE..].first_chunk().expect("a layer follows");
            _mm512_permutexvar_epi64(cast(groups), cast(*words))
        };
        [spread(&self.0[0]), spread(&self.0[1])]
    }
}

/// Needs `y` below twice the prime.
#[inline]
#[target_feature(enable = "avx512f")]
fn difference(field: Field, x: __m512i, y: __m512i) -> __m512i {
    _mm512_sub_epi64(_mm512_add_epi64(x, splat(2 * field.prime)), y)
}

/// Takes sixteen values whose lanes pair those `FROM` apart, and pairs those `TO` apart. In their
/// own order they are paired 8 apart.
#[inline]
#[target_feature(enable = "avx512f")]
fn regroup<const FROM: usize, const TO: usize>([x, y]: Pair) -> Pair {
    const fn place(value: usize, distance: usize) -> usize {
        value / distance % 2 * 8 + value / distance / 2 * distance + value % distance
    }
    let [left, right]: Pair = cast(
        const {
            let (mut sources, mut value) = ([0u64; 16], 0);
            while value < 16 {
                sources[place(value, TO)] = place(value, FROM) as u64;
                value += 1;
            }
            sources
        },
    );
    [_mm512_permutex2var_epi64(x, left, y), _mm512_permutex2var_epi64(x, right, y)]
}
