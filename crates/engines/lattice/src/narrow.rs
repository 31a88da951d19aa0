//! A matrix of plaintexts under a single prime, at six bytes for each coefficient in place of eight.

use std::io;

use memmap2::MmapMut;
use rayon::prelude::*;

use crate::kernels::cells::{BLOCK, CiphertextBlock, NarrowCell};
use crate::matrix::{deal, huge_pages};
use crate::parameters::Parameters;
use crate::poly::{Ciphertext, Ntt, Poly};

/// Lines are made a few at a time, so that their cells are written together. They hold about so many
/// plaintexts at most.
const PLAINTEXTS_AT_ONCE: usize = 1024;

/// Plaintexts in the NTT domain, ordered by block of slots, column, then line.
pub struct NarrowMatrix {
    parameters: Parameters,
    lines: usize,
    columns: usize,
    cells: MmapMut,
}

impl NarrowMatrix {
    /// `line` gives the plaintexts of one line. Fails if there is no memory.
    ///
    /// # Panics
    /// If the parameters have more than one prime, or one of over 48 bits.
    pub fn new(
        parameters: &Parameters,
        [lines, columns]: [usize; 2],
        line: impl Fn(usize) -> Vec<Poly<Ntt>> + Sync,
    ) -> io::Result<Self> {
        assert!(parameters.primes().map(|prime| prime < 1 << NarrowCell::BITS).eq([true]));
        let blocks = parameters.degree() / BLOCK;
        let mut cells = huge_pages(blocks * columns * lines * size_of::<NarrowCell>())?;
        let at_once = PLAINTEXTS_AT_ONCE.div_ceil(columns);
        for first in (0..lines).step_by(at_once) {
            let made: Vec<_> =
                (first..lines.min(first + at_once)).into_par_iter().map(&line).collect();
            let runs = bytemuck::cast_slice_mut(&mut cells).chunks_exact_mut(lines);
            let columns = deal(runs, columns).into_par_iter().enumerate();
            columns.for_each(|(column, runs): (_, Vec<&mut [NarrowCell]>)| {
                for (block, run) in runs.into_iter().enumerate() {
                    for (cell, line) in run[first..].iter_mut().zip(&made) {
                        *cell = NarrowCell::pack(&line[column].limb(0).as_chunks().0[block]);
                    }
                }
            });
        }
        Ok(Self { parameters: parameters.clone(), lines, columns, cells })
    }

    /// For each column, the sum over the lines of `vector[line] * plaintext`.
    pub fn multiply(
        &self,
        vector: &[Ciphertext<Ntt>],
    ) -> impl IndexedParallelIterator<Item = Ciphertext<Ntt>> {
        assert_eq!(vector.len(), self.lines);
        let (degree, columns) = (self.parameters.degree(), self.columns);
        let mut products = vec![CiphertextBlock::default(); degree / BLOCK * columns];
        let cells = bytemuck::cast_slice(&self.cells).par_chunks_exact(columns * self.lines);
        cells.zip(products.par_chunks_exact_mut(columns)).enumerate().for_each(
            |(block, (cells, products))| {
                let entry = |it: &Ciphertext<Ntt>| {
                    it.0.each_ref().map(|half| half.limb(0).as_chunks().0[block])
                };
                let entries: Vec<_> = vector.iter().map(entry).collect();
                self.parameters.rings[0].fast.scan_narrow(cells, &entries, products);
            },
        );
        (0..columns).into_par_iter().map(move |column| {
            Ciphertext([0, 1].map(|half| {
                let blocks = products[column..].iter().step_by(columns).map(|it| it[half]);
                Poly::from_words(degree, Vec::from_iter(blocks).into_flattened())
            }))
        })
    }
}
