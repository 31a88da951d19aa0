//! A large matrix of plaintexts, laid out so that a product reads it once, front to back.

use memmap2::MmapMut;
use rayon::prelude::*;

use crate::kernels::{BLOCK, Cell, CiphertextBlock};
use crate::parameters::Parameters;
use crate::poly::{Ciphertext, Ntt, Plaintext};

/// Slots that one thread takes at a time.
const SLOTS_PER_TASK: usize = 512;

/// Plaintexts in the NTT domain, ordered by prime, block of slots, pair of columns, then row.
/// The share of the vector that one block needs then stays in the first-level cache.
pub struct PlaintextMatrix {
    parameters: Parameters,
    rows: usize,
    columns: usize,
    cells: MmapMut,
}

/// Why a matrix could not be built.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum MatrixError {
    #[error("a plaintext matrix needs primes of at most {} bits", Cell::BITS)]
    PrimeTooLarge,
    #[error("a plaintext matrix cannot be {rows} by {columns}")]
    Shape { rows: usize, columns: usize },
    #[error("cannot allocate {bytes} bytes for the plaintext matrix: {cause}")]
    Memory { bytes: usize, cause: std::io::Error },
}

impl PlaintextMatrix {
    /// Builds the matrix on the current thread pool from `entry(row, column)`.
    pub fn build(
        parameters: &Parameters,
        rows: usize,
        columns: usize,
        entry: impl Fn(usize, usize) -> Plaintext + Sync,
    ) -> Result<Self, MatrixError> {
        let rings = &parameters.rings[..parameters.fresh_limbs()];
        if rings.iter().any(|ring| ring.modulus.bits() > Cell::BITS) {
            return Err(MatrixError::PrimeTooLarge);
        }
        let (pairs, blocks) = (columns.div_ceil(2), parameters.degree() / BLOCK);
        let bytes = [rows, pairs, blocks, rings.len()]
            .into_iter()
            .try_fold(size_of::<Cell>(), usize::checked_mul)
            .filter(|&bytes| bytes > 0)
            .ok_or(MatrixError::Shape { rows, columns })?;
        let mut cells =
            MmapMut::map_anon(bytes).map_err(|cause| MatrixError::Memory { bytes, cause })?;
        // Huge pages speed up the scan by a fifth, but it works without them.
        #[cfg(target_os = "linux")]
        let _ = cells.advise(memmap2::Advice::HugePage);

        let runs = bytemuck::cast_slice_mut::<u8, Cell>(&mut cells).chunks_exact_mut(rows);
        deal(runs, pairs).into_par_iter().enumerate().for_each(|(pair, mut runs)| {
            for row in 0..rows {
                // An odd matrix repeats its last column, whose second product is then dropped.
                let [left, right] = [2 * pair, (2 * pair + 1).min(columns - 1)]
                    .map(|column| parameters.lift_plaintext(&entry(row, column)));
                for (limb, (runs, ring)) in runs.chunks_exact_mut(blocks).zip(rings).enumerate() {
                    let slots =
                        left.limb(limb).as_chunks().0.iter().zip(right.limb(limb).as_chunks().0);
                    for (run, (left, right)) in runs.iter_mut().zip(slots) {
                        run[row] = Cell::pack([left, right], ring.modulus.value());
                    }
                }
            }
        });
        Ok(Self { parameters: parameters.clone(), rows, columns, cells })
    }

    /// For each column, the sum over the rows of `vector[row] * entry(row, column)`.
    pub fn multiply(&self, vector: &[Ciphertext<Ntt>]) -> Vec<Ciphertext<Ntt>> {
        assert_eq!(vector.len(), self.rows);
        let (parameters, pairs) = (&self.parameters, self.columns.div_ceil(2));
        let tasks_per_limb = parameters.degree() / SLOTS_PER_TASK;
        let mut products: Vec<_> =
            (0..self.columns).map(|_| parameters.zero_ciphertext()).collect();
        let halves = products.iter_mut().flat_map(|product| &mut product.0);
        let spans = halves
            .flat_map(|half| half.limbs_mut().flat_map(|limb| limb.chunks_mut(SLOTS_PER_TASK)));
        let cells = bytemuck::cast_slice::<u8, Cell>(&self.cells);

        deal(spans, tasks_per_limb * parameters.fresh_limbs())
            .into_par_iter()
            .zip(cells.par_chunks_exact(self.rows * pairs * SLOTS_PER_TASK / BLOCK))
            .enumerate()
            .for_each(|(task, (mut outputs, cells))| {
                let (limb, start) = (task / tasks_per_limb, task % tasks_per_limb * SLOTS_PER_TASK);
                let inputs: Vec<&[[u64; BLOCK]]> = vector
                    .iter()
                    .flat_map(|entry| &entry.0)
                    .map(|half| half.limb(limb)[start..].as_chunks().0)
                    .collect();
                let mut entries = vec![CiphertextBlock::default(); self.rows];
                let mut sums = vec![CiphertextBlock::default(); 2 * pairs];
                for (block, cells) in cells.chunks_exact(self.rows * pairs).enumerate() {
                    for (entry, input) in entries.as_flattened_mut().iter_mut().zip(&inputs) {
                        *entry = input[block];
                    }
                    parameters.rings[limb].fast.scan(cells, &entries, &mut sums);
                    for (output, sum) in outputs.iter_mut().zip(sums.as_flattened()) {
                        output.as_chunks_mut().0[block] = *sum;
                    }
                }
            });
        products
    }
}

/// Deals items out like cards, so that threads can own interleaved parts of one buffer.
fn deal<T>(items: impl Iterator<Item = T>, hands: usize) -> Vec<Vec<T>> {
    let mut dealt: Vec<Vec<T>> = (0..hands).map(|_| Vec::new()).collect();
    for (index, item) in items.enumerate() {
        dealt[index % hands].push(item);
    }
    dealt
}
