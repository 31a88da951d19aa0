//! The forward NTT, at five instructions a butterfly.
//!
//! Every value carries an offset: a multiple of the prime `p` near `1.5 * 2^52`. Doubles of that
//! size are exactly the integers, so each FMA rounds to an integer for free. And `y w mod p` is `p`
//! times the fractional part of `y (1 + w/p)`. That product is above `2^52`, so rounding it gives an
//! integer, and the fraction is its rounding error, which a second FMA recovers.
//!
//! The fraction is at most 2 in magnitude and right to within `2^-51`, so `p` times it rounds to the
//! exact residue while `p < 2^45`. Fifteen layers then move a value by less than the `2^51` that
//! would take it out of its range.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::field::{Field, ROUNDER, Source, Words, splat, vectors_mut};
use super::passes::{
    LANES, Quad, adjacent_pass, halves_pass, in_place, innermost, of_group, strided_pass, transpose,
};
use crate::kernels::Portable;

/// `1 + w/p` to twice a double's precision: the nearest double, and what is left.
type Ratio = [__m256d; 2];

pub(super) struct Forward {
    offset: f64,
    ratios: Vec<[f64; 2]>,
    innermost: Vec<[Ratio; 3]>,
}

impl Forward {
    pub(super) fn new(portable: &Portable) -> Self {
        let prime = portable.modulus.value();
        let ratio = |twiddle: u64| {
            let nearest = (prime + twiddle) as f64 / prime as f64;
            let exact_shortfall = (-nearest).mul_add(prime as f64, (prime + twiddle) as f64);
            [nearest, exact_shortfall / prime as f64]
        };
        let ratios: Vec<[f64; 2]> =
            portable.twiddles.iter().map(|twiddle| ratio(twiddle.value)).collect();
        let across_lanes =
            |lanes: [[f64; 2]; 4]| [0, 1].map(|part| cast(lanes.map(|ratio| ratio[part])));
        Self {
            offset: (ROUNDER as u64 / prime * prime) as f64,
            innermost: innermost(&ratios).map(|twiddles| twiddles.map(across_lanes)).collect(),
            ratios,
        }
    }

    /// Transforms the residues that `read` gives for each vector of `values`, lifted as `from` says.
    #[target_feature(enable = "avx2,fma")]
    pub(super) fn run(
        &self,
        field: Field,
        values: &mut [u64],
        read: impl Fn(usize, Words) -> Words,
        from: Source,
    ) {
        let data = vectors_mut(values);
        let load = |index, words| {
            cast(_mm256_add_epi64(from.lift_integers(read(index, words)), cast(splat(self.offset))))
        };
        let broadcast = |[nearest, rest]: [f64; 2]| [splat(nearest), splat(rest)];
        let twiddles = |group| {
            let [a, b, c] = of_group(&self.ratios, group);
            [broadcast(a), broadcast(b), broadcast(c)]
        };
        let layers = |quads: &mut _, ratios: &_| two_layers(field, quads, ratios);

        let mut groups = if data.len().ilog2() % 2 == 1 {
            let half = data.len() / 2;
            halves_pass(data, |index, a, b| {
                let [a, b]: [Words; 2] =
                    cast(butterfly(field, load(index, a), load(half + index, b), twiddles(1)[0]));
                (a, b)
            });
            2
        } else {
            strided_pass(data, 1, load, layers, twiddles, cast);
            4
        };
        while groups < data.len() / 4 {
            strided_pass(data, groups, in_place, layers, twiddles, cast);
            groups *= 4;
        }
        // Short loops overlap their iterations, where one long loop would wait on its own results.
        let transposed = |quad| cast(transpose(quad));
        adjacent_pass(data, in_place, layers, |block| twiddles(groups + block), transposed);
        adjacent_pass(data, in_place, layers, |i| self.innermost[i], transposed);
        for words in data {
            *words = field.offset_to_residues(cast(*words), self.offset);
        }
    }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn two_layers(field: Field, quads: &mut [Quad; LANES], ratios: &[[Ratio; 3]; LANES]) {
    for (left, right, which) in [(0, 2, 0), (1, 3, 0), (0, 1, 1), (2, 3, 2)] {
        for (quad, ratios) in quads.iter_mut().zip(ratios) {
            [quad[left], quad[right]] = butterfly(field, quad[left], quad[right], ratios[which]);
        }
    }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn butterfly(field: Field, x: __m256d, y: __m256d, [nearest, rest]: Ratio) -> [__m256d; 2] {
    let rounding_error = _mm256_fmsub_pd(y, nearest, _mm256_mul_pd(y, nearest));
    let fraction = _mm256_fmadd_pd(y, rest, rounding_error);
    [_mm256_fmadd_pd(fraction, field.prime, x), _mm256_fnmadd_pd(fraction, field.prime, x)]
}
