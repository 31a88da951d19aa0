//! Sums of 90-bit products, at four instructions a product.
//!
//! The products are added to a large number, which rounds away their low bits. A second FMA recovers
//! what each addition lost, and those losses have a sum of their own. Both sums are exact.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::field::{Field, ROUNDER, TWO_TO_52, splat};
use super::scan::{add_to_block, centred_block};
use crate::kernels::cells::{CiphertextBlock, NarrowCell, prefetch};

/// For a prime of `b` bits, so many products stay below `2^(2b + 4)`. The large number moves in steps
/// of `2^(2b - 47)`, or of 1, so it has room for them, and they lose at most `2^47` together.
const CELLS_PER_SUM: usize = 32;

/// About 2 KiB, which hides the latency of main memory.
const PREFETCH_CELLS: usize = 40;

#[target_feature(enable = "avx2,fma")]
pub(super) fn scan(
    field: Field,
    bits: u32,
    cells: &[NarrowCell],
    vector: &[CiphertextBlock],
    products: &mut [CiphertextBlock],
) {
    let large = splat(ROUNDER * (1u64 << (2 * bits).saturating_sub(47)) as f64);
    let entries: Vec<_> = vector
        .iter()
        .map(|&[c0, c1]| [centred_block(field, c0), centred_block(field, c1)])
        .collect();
    for (cells, product) in cells.chunks_exact(vector.len()).zip(products) {
        *product = CiphertextBlock::default();
        for (cells, entries) in cells.chunks(CELLS_PER_SUM).zip(entries.chunks(CELLS_PER_SUM)) {
            let mut sums = [[(large, _mm256_setzero_pd()); 2]; 2];
            for (cell, entry) in cells.iter().zip(entries) {
                prefetch(std::ptr::from_ref(cell).wrapping_add(PREFETCH_CELLS));
                let plain = unpack(cell);
                for (sums, half) in sums.iter_mut().zip(entry) {
                    for (((sum, lost), &factor), plain) in sums.iter_mut().zip(half).zip(plain) {
                        let before = std::mem::replace(sum, _mm256_fmadd_pd(factor, plain, *sum));
                        let loss = _mm256_fmadd_pd(factor, plain, _mm256_sub_pd(before, *sum));
                        *lost = _mm256_add_pd(*lost, loss);
                    }
                }
            }
            let join = |(sum, lost)| _mm256_add_pd(field.reduce(_mm256_sub_pd(sum, large)), lost);
            for (half, [first, second]) in product.iter_mut().zip(sums) {
                add_to_block(field, half, [join(first), join(second)]);
            }
        }
    }
}

/// Builds doubles by writing the stored bits under the exponent of `2^52`.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn unpack(cell: &NarrowCell) -> [__m256d; 2] {
    let exponent = _mm256_set1_epi32((TWO_TO_52.to_bits() >> 32) as i32);
    let high = _mm256_or_si256(_mm256_cvtepu16_epi32(cast(cell.high_words)), exponent);
    [
        _mm256_sub_pd(cast(_mm256_unpacklo_epi32(cast(cell.low_words), high)), splat(TWO_TO_52)),
        _mm256_sub_pd(cast(_mm256_unpackhi_epi32(cast(cell.low_words), high)), splat(TWO_TO_52)),
    ]
}
