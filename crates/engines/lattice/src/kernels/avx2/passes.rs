//! How both NTTs walk memory: two layers to a pass, on two groups of four vectors at a time.

use std::arch::x86_64::*;

use bytemuck::{Pod, cast};

use super::field::Words;

/// The four quarters of a group that two layers mix.
pub(super) type Quad = [__m256d; 4];

/// Quads in flight at once. One alone would leave the CPU waiting on its products.
pub(super) const LANES: usize = 2;

/// In the portable kernel's order, the twiddle of a group and those of its halves in the next layer.
#[inline]
pub(super) fn of_group<T: Copy>(twiddles: &[T], group: usize) -> [T; 3] {
    [twiddles[group], twiddles[2 * group], twiddles[2 * group + 1]]
}

/// The twiddles of the last two layers, whose groups lie inside one vector: four groups to an entry.
pub(super) fn innermost<T: Copy>(twiddles: &[T]) -> impl Iterator<Item = [[T; 4]; 3]> {
    (twiddles.len() / 4..twiddles.len() / 2).step_by(4).map(|first| {
        [0, 1, 2].map(|which| [0, 1, 2, 3].map(|lane| of_group(twiddles, first + lane)[which]))
    })
}

/// Loads are told the index of what they load, so that a first pass can read from elsewhere.
#[inline]
pub(super) fn in_place<T: Pod, Loaded: Pod>(_: usize, words: T) -> Loaded {
    cast(words)
}

/// The single outermost layer that an odd number of layers leaves over.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn halves_pass(
    data: &mut [Words],
    butterfly: impl Fn(usize, Words, Words) -> (Words, Words),
) {
    let (left, right) = data.split_at_mut(data.len() / 2);
    for (index, (a, b)) in left.iter_mut().zip(right).enumerate() {
        (*a, *b) = butterfly(index, *a, *b);
    }
}

/// Two layers over groups whose quarters are several vectors long.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn strided_pass<Twiddles: Copy>(
    data: &mut [Words],
    groups: usize,
    load: impl Fn(usize, Words) -> __m256d,
    layers: impl Fn(&mut [Quad; LANES], &[Twiddles; LANES]),
    twiddles: impl Fn(usize) -> Twiddles,
    store: impl Fn(__m256d) -> Words,
) {
    let data = data.as_chunks_mut::<LANES>().0;
    let quarter = data.len() / groups / 4;
    for (index, group) in data.chunks_exact_mut(4 * quarter).enumerate() {
        let twiddles = [twiddles(groups + index); LANES];
        let (a, rest) = group.split_at_mut(quarter);
        let (b, rest) = rest.split_at_mut(quarter);
        let (c, d) = rest.split_at_mut(quarter);
        for (step, (((a, b), c), d)) in a.iter_mut().zip(b).zip(c).zip(d).enumerate() {
            let at = |part: usize, i: usize| ((4 * index + part) * quarter + step) * LANES + i;
            let quad = |i: usize| {
                [
                    load(at(0, i), a[i]),
                    load(at(1, i), b[i]),
                    load(at(2, i), c[i]),
                    load(at(3, i), d[i]),
                ]
            };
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
pub(super) fn adjacent_pass<Twiddles>(
    data: &mut [Words],
    load: impl Fn(usize, [Words; 4]) -> Quad,
    layers: impl Fn(&mut [Quad; LANES], &[Twiddles; LANES]),
    twiddles: impl Fn(usize) -> Twiddles,
    store: impl Fn(Quad) -> [Words; 4],
) {
    let blocks = data.as_chunks_mut::<4>().0.as_chunks_mut::<LANES>().0;
    for (index, [first, second]) in blocks.iter_mut().enumerate() {
        let mut quads = [load(LANES * index, *first), load(LANES * index + 1, *second)];
        layers(&mut quads, &[twiddles(LANES * index), twiddles(LANES * index + 1)]);
        (*first, *second) = (store(quads[0]), store(quads[1]));
    }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn transpose([a, b, c, d]: Quad) -> Quad {
    let (even_ab, odd_ab) = (_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
    let (even_cd, odd_cd) = (_mm256_unpacklo_pd(c, d), _mm256_unpackhi_pd(c, d));
    [
        _mm256_permute2f128_pd::<0x20>(even_ab, even_cd),
        _mm256_permute2f128_pd::<0x20>(odd_ab, odd_cd),
        _mm256_permute2f128_pd::<0x31>(even_ab, even_cd),
        _mm256_permute2f128_pd::<0x31>(odd_ab, odd_cd),
    ]
}
