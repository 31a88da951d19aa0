//! SimplePIR's hint for one block, in the form in which InspiRING starts to pack it.
//!
//! Column `j` of the block, times the selector's masks, gives a polynomial `h_j`. Packing adds up one
//! *aggregate* for each automorphism `τ`: the sum over `j` of `x^j · τ(h_j(1/x)) / N`.
//!
//! An automorphism only moves slots. So slot `s` of an aggregate is `Σ ω_s^j · h_j[v] / N` for some
//! slot `v`, and one NTT over `j` gives that for every `s`.

use rayon::prelude::*;

use crate::lines::Lines;
use crate::{DEGREE, arithmetic};

/// Columns that are read together: half a cache line of each row.
const COLUMNS_AT_ONCE: usize = 16;

/// Entry `[v][s]` is that sum.
pub(super) struct Hint(Vec<[u64; DEGREE]>);

impl Hint {
    /// There is one mask for each `N` lines.
    pub(super) fn new(lines: &Lines, block: usize, masks: &[Vec<u64>]) -> Self {
        let ring = arithmetic();
        let mut masks: Vec<_> =
            masks.iter().map(|it| ring.divide_vartime(it, DEGREE as u64)).collect();
        masks.iter_mut().for_each(|mask| ring.forward(mask));

        let mut table = vec![[0; DEGREE]; DEGREE];
        table.par_chunks_mut(COLUMNS_AT_ONCE).enumerate().for_each(|(index, products)| {
            let first = block * DEGREE + index * COLUMNS_AT_ONCE;
            for (chunk, mask) in masks.iter().enumerate() {
                let words = (chunk * DEGREE..).take(DEGREE).map(|line| lines.words(line, first));
                let words: Vec<[u16; COLUMNS_AT_ONCE]> = words.collect();
                for (column, product) in products.iter_mut().enumerate() {
                    let mut column: Vec<u64> = words.iter().map(|it| it[column].into()).collect();
                    ring.forward(&mut column);
                    ring.multiply_add(product, &column, mask);
                }
            }
        });
        transpose(&mut table);
        table.par_iter_mut().for_each(|row| ring.forward(row));
        Self(table)
    }

    /// The slots of the aggregate for `x -> x^element`.
    pub(super) fn aggregate(&self, element: usize) -> Vec<u64> {
        let sources = arithmetic().sources(2 * DEGREE - element);
        sources.into_iter().enumerate().map(|(slot, source)| self.0[source][slot]).collect()
    }
}

/// In place, and a few rows at a time, so that each cache line is fetched once.
fn transpose(table: &mut [[u64; DEGREE]]) {
    const ROWS: usize = 8;
    let words = table.as_flattened_mut();
    for first in (0..DEGREE).step_by(ROWS) {
        for column in first..DEGREE {
            for row in first..column.min(first + ROWS) {
                words.swap(row * DEGREE + column, column * DEGREE + row);
            }
        }
    }
}
