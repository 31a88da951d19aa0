//! The NTT, two layers to a pass over memory.
//!
//! Going forward nothing is reduced but the products, so a layer adds at most one prime to a
//! value's magnitude. Going back each pass reduces the one output that no product reduced, so
//! values stay below twice the prime.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::field::{Field, Words, splat, to_doubles, vectors_mut};
use crate::kernels::Portable;
use crate::modulus::Multiplier;

/// The four quarters of a group that two layers mix.
type Quad = [__m256d; 4];

/// The twiddle of a group, and those of its two halves in the next layer.
type Twiddles = [__m256d; 3];

/// Quads in flight at once. One alone would leave the CPU waiting on its products.
const LANES: usize = 2;

pub(super) struct Tables {
    forward: Direction,
    inverse: Direction,
    inverse_degree: f64,
}

struct Direction {
    /// In the portable kernel's order, centred.
    scalars: Vec<f64>,
    /// The last two layers, whose groups lie inside one vector: four groups to an entry.
    innermost: Vec<Twiddles>,
}

impl Tables {
    pub(super) fn new(portable: &Portable) -> Self {
        let prime = portable.modulus.value();
        let centre = |x: &Multiplier| {
            if x.value > prime / 2 { -((prime - x.value) as f64) } else { x.value as f64 }
        };
        let direction = |twiddles: &[Multiplier]| {
            let scalars: Vec<f64> = twiddles.iter().map(centre).collect();
            let gather = |first: usize, step: usize| -> __m256d {
                cast(std::array::from_fn::<f64, 4, _>(|lane| scalars[first + lane * step]))
            };
            let innermost = (scalars.len() / 4..scalars.len() / 2)
                .step_by(4)
                .map(|group| [gather(group, 1), gather(2 * group, 2), gather(2 * group + 1, 2)])
                .collect();
            Direction { scalars, innermost }
        };
        Self {
            forward: direction(&portable.twiddles),
            inverse: direction(&portable.inverse_twiddles),
            inverse_degree: centre(&portable.inverse_degree),
        }
    }
}

impl Direction {
    #[inline]
    fn of_group(&self, group: usize) -> Twiddles {
        [self.scalars[group], self.scalars[2 * group], self.scalars[2 * group + 1]].map(splat)
    }
}

#[target_feature(enable = "avx2,fma")]
pub(super) fn forward(field: Field, tables: &Tables, values: &mut [u64]) {
    let (table, data) = (&tables.forward, vectors_mut(values));
    let layers = |quads: &mut _, twiddles: &_| forward_layers(field, quads, twiddles);
    let mut groups = if data.len().ilog2() % 2 == 1 {
        let twiddle = splat(table.scalars[1]);
        halves_pass(data, |a, b| {
            let (a, product) = (to_doubles(a), field.mul(to_doubles(b), twiddle));
            (cast(_mm256_add_pd(a, product)), cast(_mm256_sub_pd(a, product)))
        });
        2
    } else {
        strided_pass(data, table, 1, |words| to_doubles(words), layers, cast);
        4
    };
    while groups < data.len() / 4 {
        strided_pass(data, table, groups, cast, layers, cast);
        groups *= 4;
    }
    adjacent_pass(data, cast, layers, |block| table.of_group(groups + block), |quad| cast(quad));
    let store = |quad: Quad| {
        let [a, b, c, d] = transpose(quad);
        let finish = |x| field.to_residues(field.reduce(x));
        [finish(a), finish(b), finish(c), finish(d)]
    };
    adjacent_pass(data, |words| transpose(cast(words)), layers, |i| table.innermost[i], store);
}

#[target_feature(enable = "avx2,fma")]
pub(super) fn inverse(field: Field, tables: &Tables, values: &mut [u64]) {
    let (table, data) = (&tables.inverse, vectors_mut(values));
    let layers = |quads: &mut _, twiddles: &_| inverse_layers(field, quads, twiddles);
    let load = |[a, b, c, d]: [Words; 4]| {
        transpose([to_doubles(a), to_doubles(b), to_doubles(c), to_doubles(d)])
    };
    adjacent_pass(data, load, layers, |i| table.innermost[i], |quad| cast(transpose(quad)));
    let mut groups = data.len() / 4;
    adjacent_pass(data, cast, layers, |block| table.of_group(groups + block), |quad| cast(quad));
    while groups > 4 {
        groups /= 4;
        strided_pass(data, table, groups, cast, layers, cast);
    }
    let finish = |x| field.to_residues(field.mul(x, splat(tables.inverse_degree)));
    if groups == 4 {
        strided_pass(data, table, 1, cast, layers, finish);
    } else {
        let twiddle = splat(table.scalars[1]);
        halves_pass(data, |a, b| {
            let (a, b) = (cast(a), cast(b));
            (finish(_mm256_add_pd(a, b)), finish(field.mul(_mm256_sub_pd(a, b), twiddle)))
        });
    }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn forward_layers(field: Field, quads: &mut [Quad; LANES], twiddles: &[Twiddles; LANES]) {
    for (left, right, which) in [(0, 2, 0), (1, 3, 0), (0, 1, 1), (2, 3, 2)] {
        for (quad, twiddles) in quads.iter_mut().zip(twiddles) {
            let product = field.mul(quad[right], twiddles[which]);
            quad[right] = _mm256_sub_pd(quad[left], product);
            quad[left] = _mm256_add_pd(quad[left], product);
        }
    }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn inverse_layers(field: Field, quads: &mut [Quad; LANES], twiddles: &[Twiddles; LANES]) {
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

/// The single outermost layer that an odd number of layers leaves over.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn halves_pass(data: &mut [Words], butterfly: impl Fn(Words, Words) -> (Words, Words)) {
    let (left, right) = data.split_at_mut(data.len() / 2);
    for (a, b) in left.iter_mut().zip(right) {
        (*a, *b) = butterfly(*a, *b);
    }
}

/// Two layers over groups whose quarters are several vectors long.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn strided_pass(
    data: &mut [Words],
    table: &Direction,
    groups: usize,
    load: impl Fn(Words) -> __m256d,
    layers: impl Fn(&mut [Quad; LANES], &[Twiddles; LANES]),
    store: impl Fn(__m256d) -> Words,
) {
    let data = data.as_chunks_mut::<LANES>().0;
    let quarter = data.len() / groups / 4;
    for (index, group) in data.chunks_exact_mut(4 * quarter).enumerate() {
        let twiddles = [table.of_group(groups + index); LANES];
        let (a, rest) = group.split_at_mut(quarter);
        let (b, rest) = rest.split_at_mut(quarter);
        let (c, d) = rest.split_at_mut(quarter);
        for (((a, b), c), d) in a.iter_mut().zip(b).zip(c).zip(d) {
            let quad = |i: usize| [load(a[i]), load(b[i]), load(c[i]), load(d[i])];
            let mut quads = [quad(0), quad(1)];
            layers(&mut quads, &twiddles);
            for (i, [w, x, y, z]) in quads.into_iter().enumerate() {
                (a[i], b[i], c[i], d[i]) = (store(w), store(x), store(y), store(z));
            }
        }
    }
}

/// Two layers over blocks of four adjacent vectors.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn adjacent_pass(
    data: &mut [Words],
    load: impl Fn([Words; 4]) -> Quad,
    layers: impl Fn(&mut [Quad; LANES], &[Twiddles; LANES]),
    twiddles: impl Fn(usize) -> Twiddles,
    store: impl Fn(Quad) -> [Words; 4],
) {
    let blocks = data.as_chunks_mut::<4>().0.as_chunks_mut::<LANES>().0;
    for (index, [first, second]) in blocks.iter_mut().enumerate() {
        let mut quads = [load(*first), load(*second)];
        layers(&mut quads, &[twiddles(LANES * index), twiddles(LANES * index + 1)]);
        (*first, *second) = (store(quads[0]), store(quads[1]));
    }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn transpose([a, b, c, d]: Quad) -> Quad {
    let (even_ab, odd_ab) = (_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
    let (even_cd, odd_cd) = (_mm256_unpacklo_pd(c, d), _mm256_unpackhi_pd(c, d));
    [
        _mm256_permute2f128_pd::<0x20>(even_ab, even_cd),
        _mm256_permute2f128_pd::<0x20>(odd_ab, odd_cd),
        _mm256_permute2f128_pd::<0x31>(even_ab, even_cd),
        _mm256_permute2f128_pd::<0x31>(odd_ab, odd_cd),
    ]
}
