//! The inverse NTT. Each pass reduces the one output that no product reduced, so values are below
//! twice the prime in magnitude between passes, and eight times within one.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::field::{Field, Words, splat, to_doubles, vectors_mut};
use super::passes::{
    LANES, Quad, adjacent_pass, halves_pass, in_place, innermost, of_group, strided_pass, transpose,
};
use crate::kernels::Portable;

pub(super) struct Inverse {
    twiddles: Vec<f64>,
    innermost: Vec<[__m256d; 3]>,
    inverse_degree: f64,
}

impl Inverse {
    pub(super) fn new(portable: &Portable) -> Self {
        let twiddles: Vec<f64> =
            portable.inverse_twiddles.iter().map(|twiddle| twiddle.value as f64).collect();
        let innermost = innermost(&twiddles).map(cast).collect();
        Self { twiddles, innermost, inverse_degree: portable.inverse_degree.value as f64 }
    }

    #[target_feature(enable = "avx2,fma")]
    pub(super) fn run(&self, field: Field, values: &mut [u64]) {
        let data = vectors_mut(values);
        let load = |_, [a, b, c, d]: [Words; 4]| {
            transpose([to_doubles(a), to_doubles(b), to_doubles(c), to_doubles(d)])
        };
        let twiddles = |group| {
            let [a, b, c] = of_group(&self.twiddles, group);
            [splat(a), splat(b), splat(c)]
        };
        let layers = |quads: &mut _, twiddles: &_| two_layers(field, quads, twiddles);

        adjacent_pass(data, load, layers, |i| self.innermost[i], cast);
        let mut groups = data.len() / 4;
        let transposed = |_, words| transpose(cast(words));
        adjacent_pass(data, transposed, layers, |block| twiddles(groups + block), cast);
        while groups >= 4 {
            groups /= 4;
            strided_pass(data, groups, in_place, layers, twiddles, cast);
        }
        if groups == 2 {
            halves_pass(data, |_, a, b| {
                let (a, b) = (cast(a), cast(b));
                (cast(_mm256_add_pd(a, b)), cast(field.mul(_mm256_sub_pd(a, b), twiddles(1)[0])))
            });
        }
        for words in data {
            *words = field.to_residues(field.mul(cast(*words), splat(self.inverse_degree)));
        }
    }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn two_layers(field: Field, quads: &mut [Quad; LANES], twiddles: &[[__m256d; 3]; LANES]) {
    for (left, right, which) in [(0, 1, 1), (2, 3, 2), (0, 2, 0), (1, 3, 0)] {
        for (quad, twiddles) in quads.iter_mut().zip(twiddles) {
            let difference = _mm256_sub_pd(quad[left], quad[right]);
            quad[left] = _mm256_add_pd(quad[left], quad[right]);
            quad[right] = field.mul(difference, twiddles[which]);
        }
    }
    for quad in quads {
        quad[0] = field.reduce(quad[0]);
    }
}
