//! Sums of 72-bit products, with their low 52 bits and the rest summed apart.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::field::{Field, WORD_BITS, low_bits, splat};
use crate::kernels::cells::{Cell, CiphertextBlock, Columns};

/// A sum of so many low parts fits a word.
const ROWS_PER_SUM: usize = 1 << (64 - WORD_BITS);

/// The cells are multiplied as they are stored, and what their bias adds is taken off at the end.
#[target_feature(enable = "avx512f,avx512ifma")]
pub(super) fn scan(
    field: Field,
    columns: Columns,
    vector: &[CiphertextBlock],
    products: &mut [CiphertextBlock],
) {
    let multiplier = |factor: u64| field.multiplier(factor % field.prime).map(splat);
    let (one, carry) = (multiplier(1), multiplier(1 << WORD_BITS));
    let minus_bias = multiplier(field.prime - Cell::BIAS % field.prime);
    let (zero, count) = (_mm512_setzero_si512(), products.len());
    products.fill(CiphertextBlock::default());
    for (run, vector) in vector.chunks(ROWS_PER_SUM).enumerate() {
        let correction = [0, 1].map(|half| {
            let total = vector.iter().fold(zero, |sum, it| _mm512_add_epi64(sum, cast(it[half])));
            field.mul(total, minus_bias)
        });
        let (entries, first) = (vector.as_chunks::<2>().0, run * ROWS_PER_SUM / 2);
        for (column, product) in products.iter_mut().enumerate() {
            let cells = columns.cells([column, count], first..first + entries.len());
            let [even, odd] = accumulate(cells, entries);
            for half in 0..2 {
                let low = _mm512_add_epi64(even[half][0], odd[half][0]);
                let high = _mm512_add_epi64(even[half][1], odd[half][1]);
                let high = _mm512_add_epi64(high, _mm512_srli_epi64::<WORD_BITS>(low));
                let sum = _mm512_add_epi64(field.mul(low_bits(low), one), field.mul(high, carry));
                let earlier = _mm512_add_epi64(cast(product[half]), correction[half]);
                product[half] = field.to_residues(_mm512_add_epi64(sum, earlier));
            }
        }
    }
}

/// The low and high sums of each half, for each of a cell's rows. Eight hide the latency of a product.
#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn accumulate(
    cells: impl Iterator<Item = Cell>,
    entries: &[[CiphertextBlock; 2]],
) -> [[[__m512i; 2]; 2]; 2] {
    let mut sums = [[[_mm512_setzero_si512(); 2]; 2]; 2];
    for (cell, rows) in cells.zip(entries) {
        let nibbles = _mm512_cvtepu8_epi64(_mm_cvtsi64_si128(cast(cell.high_nibbles)));
        let high = [_mm512_slli_epi64::<32>(nibbles), _mm512_slli_epi64::<28>(nibbles)];
        for row in 0..2 {
            let low = _mm512_cvtepu32_epi64(cast(cell.low_words[row]));
            let plain = _mm512_or_si512(low, _mm512_and_si512(high[row], splat(0xf << 32)));
            for ([low, high], &factor) in sums[row].iter_mut().zip(&rows[row]) {
                *low = _mm512_madd52lo_epu64(*low, plain, cast(factor));
                *high = _mm512_madd52hi_epu64(*high, plain, cast(factor));
            }
        }
    }
    sums
}
