//! A matrix of signed 16-bit words times several vectors of residues, exactly, in one pass.
//!
//! One vector is bound by memory. The matrix is therefore cut into tiles that fit the cache, and
//! every vector meets a tile before the next is read. Nothing here is secret.

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx2;
mod portable;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod vnni;

use std::io;

use memmap2::MmapMut;
use rayon::prelude::*;

use crate::MODULUS;

/// The inputs of a tile.
pub(crate) const CHUNK: usize = 2048;
/// The outputs of a tile.
const STRIP: usize = 16;
/// The strips that one thread takes at a time. Their tiles lie together, chunk after chunk.
const BAND: usize = 16;

/// A residue is this many balanced digits. With so small a radix, a `RUN` of products fits 32 bits.
const DIGITS: usize = 5;
const RADIX: i64 = 2400;
/// The pairs of inputs that are summed before widening.
const RUN: usize = 16;
const _: () = assert!(RADIX.pow(DIGITS as u32) > MODULUS as i64);
const _: () = assert!(RUN as i64 * RADIX * (1 << 15) + (1 << 16) < 1 << 31);

/// The words of two neighbouring inputs, for each output of a strip: one cache line.
type Step = [[i16; 2]; STRIP];
type Tile = [Step; CHUNK / 2];
/// The digits of two neighbouring inputs.
type Pair = [[i16; 2]; DIGITS];
type Pairs = [Pair; CHUNK / 2];
type Sums = [[i64; STRIP]; DIGITS];

/// Adds a tile's products to the sums, and meanwhile prefetches the given steps.
type Kernel = fn(&Tile, &Pairs, &mut Sums, &[Step]);

pub(crate) struct Matrix {
    words: MmapMut,
    chunks: usize,
    kernel: Kernel,
}

pub(crate) struct Vector {
    pairs: Vec<Pair>,
    pub(crate) sum: i128,
}

/// The integer in `(-q/2, q/2)` that a residue stands for.
fn centred(residue: u64) -> i64 {
    residue as i64 - if residue > MODULUS / 2 { MODULUS as i64 } else { 0 }
}

impl Vector {
    /// Takes a whole number of chunks of residues, and centres them.
    pub(crate) fn new(residues: &[u64]) -> Self {
        let pair = |&[a, b]: &[u64; 2]| {
            let (a, b) = (digits(centred(a)), digits(centred(b)));
            std::array::from_fn(|i| [a[i], b[i]])
        };
        Self {
            pairs: residues.as_chunks().0.iter().map(pair).collect(),
            sum: residues.iter().map(|&residue| i128::from(centred(residue))).sum(),
        }
    }
}

/// Each from `-RADIX/2` to `RADIX/2`, the lowest first.
fn digits(value: i64) -> [i16; DIGITS] {
    // Half the radix in every place makes the number positive, and its plain digits these, shifted.
    const HALVES: i64 = (RADIX.pow(DIGITS as u32) - 1) / (RADIX - 1) * (RADIX / 2);
    let mut rest = (value + HALVES) as u64;
    std::array::from_fn(|_| {
        let digit = (rest % RADIX as u64) as i16;
        rest /= RADIX as u64;
        digit - (RADIX / 2) as i16
    })
}

impl Matrix {
    /// Zeros, for a whole number of chunks of inputs and of bands of outputs.
    pub(crate) fn new(inputs: usize, outputs: usize) -> io::Result<Self> {
        assert!(inputs.is_multiple_of(CHUNK) && outputs.is_multiple_of(BAND * STRIP));
        let words = MmapMut::map_anon(inputs * outputs * size_of::<i16>())?;
        // Only a hint: a scan is a fifth faster over huge pages.
        #[cfg(target_os = "linux")]
        let _ = words.advise(memmap2::Advice::HugePage);
        Ok(Self { words, chunks: inputs / CHUNK, kernel: kernels()[0] })
    }

    /// Sets one chunk. `words` takes an input within it and an output, and gives a strip from there.
    pub(crate) fn fill(
        &mut self,
        chunk: usize,
        words: impl Fn(usize, usize) -> [i16; STRIP] + Sync,
    ) {
        let tiles: &mut [Tile] = bytemuck::cast_slice_mut(&mut self.words);
        tiles.par_chunks_mut(self.chunks * BAND).enumerate().for_each(|(band, tiles)| {
            for (strip, tile) in (band * BAND..).zip(&mut tiles[chunk * BAND..][..BAND]) {
                for (pair, step) in tile.iter_mut().enumerate() {
                    let (a, b) =
                        (words(2 * pair, strip * STRIP), words(2 * pair + 1, strip * STRIP));
                    *step = std::array::from_fn(|i| [a[i], b[i]]);
                }
            }
        });
    }

    /// For each vector, every output, as an integer.
    pub(crate) fn multiply(&self, vectors: &[&Vector]) -> Vec<Vec<i128>> {
        let steps: &[Step] = bytemuck::cast_slice(&self.words);
        let bands = steps.par_chunks(self.chunks * BAND * CHUNK / 2);
        let bands: Vec<_> = bands.map(|band| self.multiply_band(band, vectors)).collect();
        let outputs = |vector: usize| {
            let strips = bands.iter().flat_map(|band| &band[vector]);
            strips.flat_map(|sums| (0..STRIP).map(|output| join(sums, output))).collect()
        };
        (0..vectors.len()).into_par_iter().map(outputs).collect()
    }

    fn multiply_band(&self, band: &[Step], vectors: &[&Vector]) -> Vec<[Sums; BAND]> {
        const STEPS: usize = CHUNK / 2;
        let mut sums = vec![[Sums::default(); BAND]; vectors.len()];
        // A lone vector fetches just ahead of itself. Several share the fetching of the next tile,
        // so that memory is never idle.
        let (lead, share) = match vectors.len() {
            0 | 1 => (48, STEPS),
            several => (STEPS, STEPS.div_ceil(several)),
        };
        for (index, tile) in band.as_chunks().0.iter().enumerate() {
            for (turn, (vector, sums)) in vectors.iter().zip(&mut sums).enumerate() {
                let ahead = band.get(index * STEPS + lead + turn * share..).unwrap_or_default();
                let pairs = &vector.pairs.as_chunks().0[index / BAND];
                (self.kernel)(
                    tile,
                    pairs,
                    &mut sums[index % BAND],
                    &ahead[..share.min(ahead.len())],
                );
            }
        }
        sums
    }
}

fn join(sums: &Sums, output: usize) -> i128 {
    // Below `2^86`. The checked product would be a library call.
    sums.iter()
        .rfold(0, |sum: i128, digit| sum.wrapping_mul(RADIX.into()) + i128::from(digit[output]))
}

/// Those that this CPU runs, the fastest first.
fn kernels() -> Vec<Kernel> {
    let kernels = [
        #[cfg(target_arch = "x86_64")]
        vnni::kernel(),
        #[cfg(target_arch = "x86_64")]
        avx2::kernel(),
        Some(portable::multiply_tile as Kernel),
    ];
    kernels.into_iter().flatten().collect()
}

/// Adds `low + 2^16 · high` to each sum. The low parts have 16 bits.
#[cfg(target_arch = "x86_64")]
#[inline]
fn add_halves(sums: &mut Sums, [low, high]: [[[i32; STRIP]; DIGITS]; 2]) {
    let halves = low.as_flattened().iter().zip(high.as_flattened());
    for (sum, (&low, &high)) in sums.as_flattened_mut().iter_mut().zip(halves) {
        *sum = sum.wrapping_add(i64::from(low) | i64::from(high) << 16);
    }
}
