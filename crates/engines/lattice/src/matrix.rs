//! A large matrix of plaintexts, laid out so that a product reads it once, front to back.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use memmap2::MmapMut;
use rayon::prelude::*;

use crate::kernels::cells::{
    BLOCK, Cell, CiphertextBlock, Columns, HighNibbles, LowWords, prefetch,
};
use crate::parameters::Parameters;
use crate::poly::{Ciphertext, Ntt, Plaintext};

/// Slots that one thread takes at a time.
const SLOTS_PER_TASK: usize = 512;

/// Blocks of a ciphertext that are copied in or out together. One alone is a single cache line,
/// which would leave the CPU waiting on memory.
const BLOCKS_PER_TILE: usize = 2;

/// How far ahead tiles are prefetched, since each lies in another ciphertext.
const TILES_AHEAD: usize = 10;

/// Cells of a run that are written together. One alone would be a cache miss each.
const PAIRS_PER_WRITE: usize = 8;

const LOW_BYTES: usize = 2 * size_of::<LowWords>();

type Tile = [[u64; BLOCK]; BLOCKS_PER_TILE];

/// Plaintexts in the NTT domain, ordered by prime, block of slots, column, then row.
/// The share of the vector that one block needs then stays in the first-level cache.
pub struct PlaintextMatrix {
    parameters: Parameters,
    rows: usize,
    columns: usize,
    /// The three planes of [`Columns`], one after another.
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

        let (low_words, nibbles) = cells.split_at_mut(bytes / size_of::<Cell>() * LOW_BYTES);
        let (first, second) = low_words.split_at_mut(low_words.len() / 2);
        let [first, second] = [first, second].map(|plane| runs::<LowWords>(plane, pairs));
        let runs = first.zip(second).zip(runs::<HighNibbles>(nibbles, pairs));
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
                for (index, ((left, right), nibbles)) in runs.iter_mut().enumerate() {
                    for (pair, cell) in (first..pairs).zip(packed[index..].iter().step_by(step)) {
                        ([left[pair], right[pair]], nibbles[pair]) =
                            (cell.low_words, cell.high_nibbles);
                    }
                }
            }
        });
        Ok(Self { parameters: parameters.clone(), rows, columns, cells })
    }

    /// For each vector and each column, the sum over the rows of `vector[row] * entry(row, column)`.
    /// Only these rows and columns take part. The first of the rows must be even.
    ///
    /// The vectors share one pass over memory. Slots do not mix, so the products overwrite a vector
    /// while it is still in the cache.
    pub fn multiply(
        &self,
        vectors: &mut [Vec<Ciphertext<Ntt>>],
        rows: Range<usize>,
        columns: Range<usize>,
    ) {
        assert!(
            rows.start.is_multiple_of(2) && rows.end <= self.rows && columns.end <= self.columns
        );
        let (parameters, limbs) = (&self.parameters, self.parameters.fresh_limbs());
        for vector in &mut *vectors {
            assert!(vector.len() == rows.len() && vector.iter().all(|it| it.limb_count() == limbs));
            vector.resize_with(rows.len().max(columns.len()), || parameters.zero_ciphertext());
        }

        let tasks_per_limb = parameters.degree() / SLOTS_PER_TASK;
        let halves = vectors.iter_mut().flatten().flat_map(|entry| &mut entry.0);
        let spans = halves
            .flat_map(|half| half.limbs_mut())
            .flat_map(|limb| limb.chunks_mut(SLOTS_PER_TASK))
            .map(bytemuck::cast_slice_mut);
        let tasks = deal(spans, tasks_per_limb * limbs);
        tasks.into_par_iter().enumerate().for_each(|(task, mut halves)| {
            self.multiply_slots(task * SLOTS_PER_TASK / BLOCK, [&rows, &columns], &mut halves);
        });
        vectors.iter_mut().for_each(|vector| vector.truncate(columns.len()));
    }

    /// `halves` holds the slots from this block on, of each half of each ciphertext of each vector.
    fn multiply_slots(
        &self,
        first_block: usize,
        [rows, columns]: [&Range<usize>; 2],
        halves: &mut [&mut [Tile]],
    ) {
        let kernels = &self.parameters.rings[first_block * BLOCK / self.parameters.degree()].fast;
        let blank = |length| vec![vec![CiphertextBlock::default(); length]; BLOCKS_PER_TILE];
        let (mut entries, mut sums) = (blank(rows.len().next_multiple_of(2)), blank(columns.len()));
        for tile in 0..SLOTS_PER_TASK / BLOCK / BLOCKS_PER_TILE {
            for halves in halves.chunks_exact_mut(2 * rows.len().max(columns.len())) {
                for half in 0..2 * rows.len() {
                    prefetch_tile(halves, half + TILES_AHEAD, tile);
                    for (entries, block) in entries.iter_mut().zip(&halves[half][tile]) {
                        entries.as_flattened_mut()[half] = *block;
                    }
                }
                let blocks = first_block + tile * BLOCKS_PER_TILE..;
                for ((entries, sums), block) in entries.iter().zip(&mut sums).zip(blocks) {
                    kernels.scan(
                        self.columns_from(block, columns.start, rows.start),
                        entries,
                        sums,
                    );
                }
                for half in 0..2 * columns.len() {
                    prefetch_tile(halves, half + TILES_AHEAD, tile);
                    for (sums, block) in sums.iter().zip(&mut halves[half][tile]) {
                        *block = sums.as_flattened()[half];
                    }
                }
            }
        }
    }

    /// Blocks are counted on through all the primes.
    fn columns_from(&self, block: usize, column: usize, row: usize) -> Columns<'_> {
        let stride = self.rows.div_ceil(2);
        let start = (block * self.columns + column) * stride + row / 2;
        let (low_words, nibbles) =
            self.cells.split_at(self.cells.len() / size_of::<Cell>() * LOW_BYTES);
        let planes = <[_; 2]>::from(low_words.split_at(low_words.len() / 2));
        Columns {
            low_words: planes.map(|plane| &bytemuck::cast_slice(plane)[start..]),
            high_nibbles: &bytemuck::cast_slice(nibbles)[start..],
            stride,
            block_stride: self.columns * stride,
        }
    }
}

fn runs<T: Pod>(plane: &mut [u8], length: usize) -> std::slice::ChunksExactMut<'_, T> {
    bytemuck::cast_slice_mut(plane).chunks_exact_mut(length)
}

fn prefetch_tile(halves: &[&mut [Tile]], half: usize, tile: usize) {
    halves.get(half).into_iter().flat_map(|tiles| &tiles[tile]).for_each(|block| prefetch(block));
}

/// Deals items out like cards, so that threads can own interleaved parts of one buffer.
pub(crate) fn deal<T>(items: impl Iterator<Item = T>, hands: usize) -> Vec<Vec<T>> {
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
