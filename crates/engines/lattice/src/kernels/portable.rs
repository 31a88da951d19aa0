//! Integer kernels for any CPU: the reference for the others, and the only ones that see secrets.
//!
//! All but `convert`, `pack` and the scans run in constant time.

use super::cells::{BLOCK, Cell, CiphertextBlock, Columns, NarrowCell};
use super::{Kernels, Lift, Switch, bit_reverse};
use crate::modulus::{Modulus, Multiplier, subtract_if_possible};

pub(crate) struct Portable {
    pub(super) modulus: Modulus,
    /// Entry `i` is `root^bit_reverse(i)`, so a layer with `n` groups reads entries `n..2n`.
    pub(super) twiddles: Vec<Multiplier>,
    pub(super) inverse_twiddles: Vec<Multiplier>,
    pub(super) inverse_degree: Multiplier,
}

impl Portable {
    pub(super) fn new(modulus: Modulus, degree: usize) -> Option<Self> {
        let root = modulus.smallest_root_vartime(2 * degree as u64)?;
        let table = |root| {
            let powers: Vec<u64> = std::iter::successors(Some(1), |&x| Some(modulus.mul(x, root)))
                .take(degree)
                .collect();
            (0..degree)
                .map(|i| modulus.multiplier_vartime(powers[bit_reverse(i, degree)]))
                .collect()
        };
        Some(Self {
            modulus,
            twiddles: table(root),
            inverse_twiddles: table(modulus.invert_vartime(root)),
            inverse_degree: modulus.multiplier_vartime(modulus.invert_vartime(degree as u64)),
        })
    }
}

#[inline]
fn layer(
    values: &mut [u64],
    twiddles: &[Multiplier],
    groups: usize,
    butterfly: impl Fn(u64, u64, Multiplier) -> (u64, u64),
) {
    let width = values.len() / groups;
    for (group, &twiddle) in values.chunks_exact_mut(width).zip(&twiddles[groups..]) {
        let (left, right) = group.split_at_mut(width / 2);
        for (a, b) in left.iter_mut().zip(right) {
            (*a, *b) = butterfly(*a, *b, twiddle);
        }
    }
}

impl Kernels for Portable {
    /// Values stay below four times the prime, after Harvey, and are reduced at the end.
    fn forward(&self, values: &mut [u64]) {
        let (q, twice) = (self.modulus, 2 * self.modulus.value());
        for depth in 0..values.len().ilog2() {
            layer(values, &self.twiddles, 1 << depth, |a, b, twiddle| {
                let (a, product) = (subtract_if_possible(a, twice), q.mul_lazily(b, twiddle));
                (a + product, a + twice - product)
            });
        }
        for value in values {
            *value = subtract_if_possible(subtract_if_possible(*value, twice), q.value());
        }
    }

    /// Values stay below twice the prime.
    fn inverse(&self, values: &mut [u64]) {
        let (q, twice) = (self.modulus, 2 * self.modulus.value());
        for depth in (0..values.len().ilog2()).rev() {
            layer(values, &self.inverse_twiddles, 1 << depth, |a, b, twiddle| {
                (subtract_if_possible(a + b, twice), q.mul_lazily(a + twice - b, twiddle))
            });
        }
        for value in values {
            *value = q.mul_by(*value, self.inverse_degree);
        }
    }

    fn add(&self, target: &mut [u64], other: &[u64]) {
        for (target, &other) in target.iter_mut().zip(other) {
            *target = self.modulus.add(*target, other);
        }
    }

    fn multiply_add(&self, target: &mut [u64], a: &[u64], b: &[u64]) {
        for ((target, &a), &b) in target.iter_mut().zip(a).zip(b) {
            *target = self.modulus.add(*target, self.modulus.mul(a, b));
        }
    }

    fn combine(&self, target: &mut [u64], terms: &[(&[u64], u64)], _: u64) {
        let q = self.modulus;
        target.fill(0);
        for &(words, factor) in terms {
            let factor = q.multiplier_vartime(factor);
            for (target, &word) in target.iter_mut().zip(words) {
                *target = q.add(*target, q.mul_by(word, factor));
            }
        }
    }

    fn subtract_scale(&self, target: &mut [u64], other: &[u64], factor: u64) {
        let q = self.modulus;
        let factor = q.multiplier_vartime(factor);
        for (target, &other) in target.iter_mut().zip(other) {
            *target = q.mul_by(q.sub(*target, other), factor);
        }
    }

    fn add_switch(&self, target: &mut [u64], switch: &Switch) {
        let mut sum = vec![0; target.len()];
        self.multiply_add_many(&mut sum, switch.pairs);
        self.subtract_scale(&mut sum, switch.remainder, switch.inverse);
        self.add(target, &sum);
    }

    fn butterfly(&self, a: &mut [u64], b: &mut [u64], factors: &[u64]) {
        let q = self.modulus;
        for ((a, b), &factor) in a.iter_mut().zip(b).zip(factors) {
            (*a, *b) = (q.add(*a, *b), q.mul(q.sub(*a, *b), factor));
        }
    }

    fn convert(&self, target: &mut [u64], source: &[u64], from: u64, lift: Lift) {
        let q = self.modulus;
        let wrap = if lift == Lift::Centred { q.reduce(from) } else { 0 };
        for (target, &x) in target.iter_mut().zip(source) {
            *target = q.sub(q.reduce(x), if x > from / 2 { wrap } else { 0 });
        }
    }

    fn pack(&self, cells: &mut [Cell], [left, right]: [&[u64]; 2]) {
        for ((cell, left), right) in
            cells.iter_mut().zip(left.as_chunks().0).zip(right.as_chunks().0)
        {
            *cell = Cell::pack([left, right], self.modulus.value());
        }
    }

    /// Products are below `2^71`, so a sum has room for `2^56` of them.
    fn scan(&self, columns: Columns, vector: &[CiphertextBlock], products: &mut [CiphertextBlock]) {
        let (prime, count) = (i128::from(self.modulus.value()), products.len());
        for (column, product) in products.iter_mut().enumerate() {
            let cells: Vec<_> = columns.cells([column, count], 0..vector.len() / 2).collect();
            for slot in 0..BLOCK {
                let mut sums = [0i128; 2];
                for (row, entry) in vector.iter().enumerate() {
                    let plain = i128::from(cells[row / 2].centred(row % 2, slot));
                    sums[0] += plain * i128::from(entry[0][slot] as i64);
                    sums[1] += plain * i128::from(entry[1][slot] as i64);
                }
                [product[0][slot], product[1][slot]] = sums.map(|sum| sum.rem_euclid(prime) as u64);
            }
        }
    }

    fn scan_narrow(
        &self,
        cells: &[NarrowCell],
        vector: &[CiphertextBlock],
        products: &mut [CiphertextBlock],
    ) {
        for (cells, product) in cells.chunks_exact(vector.len()).zip(products) {
            *product = CiphertextBlock::default();
            for (cell, entry) in cells.iter().zip(vector) {
                let plain = cell.residues();
                product
                    .iter_mut()
                    .zip(entry)
                    .for_each(|(sum, half)| self.multiply_add(sum, half, &plain));
            }
        }
    }
}
