//! Sums of 72-bit products with no reduction inside the loop.
//!
//! Each sum is kept twice: exactly but modulo `2^32` in integer lanes, and in full but rounded in
//! doubles. While the rounding error is below `2^31`, the two together give the exact value.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::field::{Field, ROUNDER, Source, TWO_TO_52, Words, splat, to_doubles, vectors_mut};
use crate::kernels::Lift;
use crate::kernels::cells::{BLOCK, Cell, CiphertextBlock, Columns};

/// Centred factors give products below `2^70`. A sum of 128 stays below `2^77`, where a rounding
/// costs at most `2^23`, so all of them cost at most `2^30`.
const CELLS_PER_SUM: usize = 128 / 2;

/// Eight integers, in doubles and modulo `2^32`. The doubles hold slots 0, 1, 4, 5 and 2, 3, 6, 7,
/// the order in which a cell unpacks without a shuffle.
#[derive(Clone, Copy)]
struct Twofold {
    rounded: [__m256d; 2],
    wrapped: __m256i,
}

/// What unpacks a cell.
#[derive(Clone, Copy)]
struct Constants {
    nibble: __m256i,
    exponent: __m256i,
    offset: __m256d,
}

#[target_feature(enable = "avx2,fma")]
pub(super) fn scan(
    field: Field,
    columns: Columns,
    vector: &[CiphertextBlock],
    products: &mut [CiphertextBlock],
) {
    products.fill(CiphertextBlock::default());
    // The loop is bound by its loads. The compiler would load these in it, if it knew their values.
    let constants = std::hint::black_box(Constants {
        nibble: _mm256_set1_epi32(0xf),
        exponent: _mm256_set1_epi32((TWO_TO_52.to_bits() >> 32) as i32),
        offset: splat(TWO_TO_52 + Cell::BIAS as f64),
    });
    let mut sums = Vec::with_capacity(products.len());
    for (run, vector) in vector.chunks(2 * CELLS_PER_SUM).enumerate() {
        let entries: Vec<[Twofold; 2]> =
            vector.iter().map(|[c0, c1]| [prepare(field, *c0), prepare(field, *c1)]).collect();
        let (entries, first) = (entries.as_chunks::<2>().0, run * CELLS_PER_SUM);
        for column in 0..products.len() {
            let cells = columns.cells([column, products.len()], first..first + entries.len());
            sums.push(accumulate(cells, entries, constants));
        }
        // Done apart, since each is a long chain that would hold up the next column's loads.
        for (product, sum) in products.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            add_to_block(field, product, resolve(field, *sum));
        }
        sums.clear();
    }
}

#[target_feature(enable = "avx2,fma")]
pub(super) fn pack(prime: u64, cells: &mut [Cell], [left, right]: [&[u64]; 2]) {
    let centred = Source::new(prime, Lift::Centred).expect("the prime fits a cell");
    // The low and the high words of a block's eight biased slots.
    let words = |block: &[u64; BLOCK]| -> [__m256i; 2] {
        let bias =
            |slots| cast(_mm256_add_epi64(centred.lift_integers(slots), cast([Cell::BIAS; 4])));
        let [first, second]: [Words; 2] = cast(*block);
        let [first, second]: [__m256; 2] = cast(swap_middle([bias(first), bias(second)]));
        cast([
            _mm256_shuffle_ps::<0b10_00_10_00>(first, second),
            _mm256_shuffle_ps::<0b11_01_11_01>(first, second),
        ])
    };
    for ((cell, left), right) in cells.iter_mut().zip(left.as_chunks().0).zip(right.as_chunks().0) {
        let ([left_low, left_high], [right_low, right_high]) = (words(left), words(right));
        let [first, second] = cast(_mm256_or_si256(left_high, _mm256_slli_epi32::<4>(right_high)));
        let shorts = _mm_packus_epi32(first, second);
        let high_nibbles = cast(_mm_cvtsi128_si64(_mm_packus_epi16(shorts, shorts)));
        *cell = Cell { low_words: cast([left_low, right_low]), high_nibbles };
    }
}

/// The sums for both halves of a ciphertext. Six registers hold them, so nothing spills.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn accumulate(
    cells: impl Iterator<Item = Cell>,
    entries: &[[[Twofold; 2]; 2]],
    constants: Constants,
) -> [Twofold; 2] {
    let zero = Twofold { rounded: [_mm256_setzero_pd(); 2], wrapped: _mm256_setzero_si256() };
    let mut sums = [zero; 2];
    for (cell, rows) in cells.zip(entries) {
        let nibbles = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(cast(cell.high_nibbles)));
        let high = [_mm256_and_si256(nibbles, constants.nibble), _mm256_srli_epi32::<4>(nibbles)];
        for row in 0..2 {
            let plain = unpack(cast(cell.low_words[row]), high[row], constants);
            for (sum, factor) in sums.iter_mut().zip(&rows[row]) {
                for i in 0..2 {
                    sum.rounded[i] =
                        _mm256_fmadd_pd(plain.rounded[i], factor.rounded[i], sum.rounded[i]);
                }
                let product = _mm256_mullo_epi32(plain.wrapped, factor.wrapped);
                sum.wrapped = _mm256_add_epi32(sum.wrapped, product);
            }
        }
    }
    sums
}

/// Builds doubles by writing the stored bits under the exponent of `2^52`. The bias is a multiple
/// of `2^32`, so the low words need no correction.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn unpack(low: __m256i, high: __m256i, constants: Constants) -> Twofold {
    let high = _mm256_or_si256(high, constants.exponent);
    let first = _mm256_sub_pd(cast(_mm256_unpacklo_epi32(low, high)), constants.offset);
    let second = _mm256_sub_pd(cast(_mm256_unpackhi_epi32(low, high)), constants.offset);
    Twofold { rounded: [first, second], wrapped: low }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn prepare(field: Field, block: [u64; BLOCK]) -> Twofold {
    let rounded = centred_block(field, block);
    Twofold { rounded, wrapped: low_words(rounded) }
}

/// The block's centred residues, in the order of [`Twofold::rounded`].
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn centred_block(field: Field, block: [u64; BLOCK]) -> [__m256d; 2] {
    let [first, second]: [Words; 2] = cast(block);
    swap_middle([field.reduce(to_doubles(first)), field.reduce(to_doubles(second))])
}

/// Adds integers that are in that order, and smaller than `2^51` in magnitude.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn add_to_block(field: Field, block: &mut [u64; BLOCK], terms: [__m256d; 2]) {
    for (words, term) in vectors_mut(block).iter_mut().zip(swap_middle(terms)) {
        *words = field.to_residues(field.reduce(_mm256_add_pd(to_doubles(*words), term)));
    }
}

/// The exact sum, reduced to less than `2^31` plus the prime in magnitude.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn resolve(field: Field, sum: Twofold) -> [__m256d; 2] {
    let word = Field::new(1 << 32);
    let rounded_low = low_words([word.reduce(sum.rounded[0]), word.reduce(sum.rounded[1])]);
    let error = _mm256_sub_epi32(sum.wrapped, rounded_low);
    let error = swap_middle([
        _mm256_cvtepi32_pd(_mm256_castsi256_si128(error)),
        _mm256_cvtepi32_pd(_mm256_extracti128_si256::<1>(error)),
    ]);
    [
        _mm256_add_pd(field.reduce(sum.rounded[0]), error[0]),
        _mm256_add_pd(field.reduce(sum.rounded[1]), error[1]),
    ]
}

/// Integers smaller than `2^51` in magnitude, modulo `2^32`.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn low_words([first, second]: [__m256d; 2]) -> __m256i {
    let bits = |x| _mm256_castpd_ps(_mm256_add_pd(x, splat(ROUNDER)));
    _mm256_castps_si256(_mm256_shuffle_ps::<0b10_00_10_00>(bits(first), bits(second)))
}

/// Converts between slot order and the order of [`Twofold::rounded`], either way.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn swap_middle([first, second]: [__m256d; 2]) -> [__m256d; 2] {
    [_mm256_permute2f128_pd::<0x20>(first, second), _mm256_permute2f128_pd::<0x31>(first, second)]
}
