//! A large matrix of plaintexts, laid out so that a product reads it once, front to back.

use std::ops::Range;

use bytemuck::Zeroable;
use memmap2::MmapMut;
use rayon::prelude::*;

use crate::kernels::{BLOCK, Cell, CiphertextBlock, Strides};
use crate::parameters::Parameters;
use crate::poly::{Ciphertext, Ntt, Plaintext};

/// Slots that one thread takes at a time.
const SLOTS_PER_TASK: usize = 512;

/// Blocks of a ciphertext that are copied in or out together. One alone is a single cache line,
/// which would leave the CPU waiting on memory.
const BLOCKS_PER_TILE: usize = 8;

/// Cells of a run that are written together. One alone would be a cache miss each.
const PAIRS_PER_WRITE: usize = 4;

type Tile = [[u64; BLOCK]; BLOCKS_PER_TILE];

/// Plaintexts in the NTT domain, ordered by prime, block of slots, column, then row.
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
        let (pairs, blocks) = (rows.div_ceil(2), parameters.degree() / BLOCK);
        let bytes = [columns, pairs, blocks, rings.len()]
            .into_iter()
            .try_fold(size_of::<Cell>(), usize::checked_mul)
            .filter(|&bytes| bytes > 0)
            .ok_or(MatrixError::Shape { rows, columns })?;
        let mut cells = huge_pages(bytes).map_err(|cause| MatrixError::Memory { bytes, cause })?;

        let runs = bytemuck::cast_slice_mut::<u8, Cell>(&mut cells).chunks_exact_mut(pairs);
        deal(runs, columns).into_par_iter().enumerate().for_each(|(column, mut runs)| {
            let mut packed = vec![Cell::zeroed(); PAIRS_PER_WRITE * runs.len()];
            for first in (0..pairs).step_by(PAIRS_PER_WRITE) {
                for (pair, cells) in (first..pairs).zip(packed.chunks_exact_mut(runs.len())) {
                    // An odd matrix repeats its last row, which is then multiplied by zero.
                    let [left, right] = [2 * pair, (2 * pair + 1).min(rows - 1)]
                        .map(|row| parameters.lift_plaintext(&entry(row, column)));
                    for (limb, (cells, ring)) in
                        cells.chunks_exact_mut(blocks).zip(rings).enumerate()
                    {
                        ring.fast.pack(cells, [left.limb(limb), right.limb(limb)]);
                    }
                }
                let step = runs.len();
                for (index, run) in runs.iter_mut().enumerate() {
                    let cells = packed[index..].iter().step_by(step);
                    run[first..].iter_mut().zip(cells).for_each(|(target, &cell)| *target = cell);
                }
            }
        });
        Ok(Self { parameters: parameters.clone(), rows, columns, cells })
    }

    /// For each column, the sum over the rows of `vector[row] * entry(row, column)`.
    /// Only these rows and columns take part. The first of the rows must be even.
    ///
    /// Slots do not mix, so the products overwrite the vector while it is still in the cache.
    pub fn multiply(
        &self,
        mut vector: Vec<Ciphertext<Ntt>>,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> Vec<Ciphertext<Ntt>> {
        assert!(
            rows.start.is_multiple_of(2) && rows.end <= self.rows && columns.end <= self.columns
        );
        let (parameters, limbs) = (&self.parameters, self.parameters.fresh_limbs());
        assert!(
            vector.len() == rows.len() && vector.iter().all(|entry| entry.limb_count() == limbs)
        );
        vector.resize_with(rows.len().max(columns.len()), || parameters.zero_ciphertext());

        let tasks_per_limb = parameters.degree() / SLOTS_PER_TASK;
        let limbs_of_halves =
            vector.iter_mut().flat_map(|entry| &mut entry.0).flat_map(|half| half.limbs_mut());
        let spans = limbs_of_halves
            .flat_map(|limb| limb.chunks_mut(SLOTS_PER_TASK))
            .map(bytemuck::cast_slice_mut);
        let tasks = deal(spans, tasks_per_limb * limbs);
        let cells = bytemuck::cast_slice::<u8, Cell>(&self.cells);
        let shares = cells.par_chunks_exact(cells.len() / tasks.len());
        tasks.into_par_iter().zip(shares).enumerate().for_each(|(task, (mut halves, cells))| {
            self.multiply_slots(task / tasks_per_limb, cells, [&rows, &columns], &mut halves);
        });
        vector.truncate(columns.len());
        vector
    }

    /// `halves` holds the same slots of each half of each ciphertext.
    fn multiply_slots(
        &self,
        limb: usize,
        cells: &[Cell],
        [rows, columns]: [&Range<usize>; 2],
        halves: &mut [&mut [Tile]],
    ) {
        let (pairs, stride) = (rows.len().div_ceil(2), self.rows.div_ceil(2));
        let strides = Strides { column: stride, block: self.columns * stride };
        let start = columns.start * stride + rows.start / 2;
        let mut entries = vec![vec![CiphertextBlock::default(); 2 * pairs]; BLOCKS_PER_TILE];
        let mut sums = vec![vec![CiphertextBlock::default(); columns.len()]; BLOCKS_PER_TILE];
        let mut blocks = cells.chunks_exact(strides.block);
        for tile in 0..SLOTS_PER_TASK / BLOCK / BLOCKS_PER_TILE {
            for (half, tiles) in halves[..2 * rows.len()].iter().enumerate() {
                for (entries, block) in entries.iter_mut().zip(&tiles[tile]) {
                    entries.as_flattened_mut()[half] = *block;
                }
            }
            for ((entries, sums), cells) in entries.iter().zip(&mut sums).zip(&mut blocks) {
                self.parameters.rings[limb].fast.scan(&cells[start..], strides, entries, sums);
            }
            for (half, tiles) in halves[..2 * columns.len()].iter_mut().enumerate() {
                for (sums, block) in sums.iter().zip(&mut tiles[tile]) {
                    *block = sums.as_flattened()[half];
                }
            }
        }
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

/// Zeroed memory. Huge pages are quicker to fault in and to scan, but it works without them.
pub(crate) fn huge_pages(bytes: usize) -> std::io::Result<MmapMut> {
    let memory = MmapMut::map_anon(bytes)?;
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}
