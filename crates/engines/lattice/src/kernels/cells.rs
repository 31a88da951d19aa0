//! How a matrix of plaintexts is stored for the scan.

use bytemuck::{Pod, Zeroable};

/// How many consecutive slots the scan handles at once.
pub(crate) const BLOCK: usize = 8;

/// One block of slots from both halves of a ciphertext.
pub(crate) type CiphertextBlock = [[u64; BLOCK]; 2];

pub(crate) type LowWords = [u32; BLOCK];

/// The first row's are the low nibbles of these bytes.
pub(crate) type HighNibbles = [u8; BLOCK];

/// One block of slots from two neighbouring rows, at 36 bits each: the scan waits on memory, so
/// every bit saved is time saved. A slot holds its centred residue plus `2^35`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Cell {
    pub(crate) low_words: [LowWords; 2],
    pub(crate) high_nibbles: HighNibbles,
}

/// Columns of cells in one block of slots. Each part of a cell has a *plane* of its own, since a
/// core reads three streams faster than one.
#[derive(Clone, Copy)]
pub(crate) struct Columns<'a> {
    pub(crate) low_words: [&'a [LowWords]; 2],
    pub(crate) high_nibbles: &'a [HighNibbles],
    /// How many cells after one column the next starts.
    pub(crate) stride: usize,
    /// How many cells after a column the same one starts in the next block. Only for prefetching.
    pub(crate) block_stride: usize,
}

impl Cell {
    pub(crate) const BITS: u32 = 36;
    pub(super) const BIAS: u64 = 1 << (Self::BITS - 1);

    #[inline]
    pub(super) fn pack(residues: [&[u64; BLOCK]; 2], prime: u64) -> Self {
        let mut cell = Self::zeroed();
        for (row, block) in residues.into_iter().enumerate() {
            for (slot, &x) in block.iter().enumerate() {
                let negative = ((prime / 2).wrapping_sub(x) as i64 >> 63) as u64;
                let biased = x + Self::BIAS - (prime & negative);
                cell.low_words[row][slot] = biased as u32;
                cell.high_nibbles[slot] |= ((biased >> 32) as u8) << (4 * row);
            }
        }
        cell
    }

    pub(super) fn centred(&self, row: usize, slot: usize) -> i64 {
        let high = i64::from(self.high_nibbles[slot] >> (4 * row) & 0xf);
        (high << 32 | i64::from(self.low_words[row][slot])) - Self::BIAS as i64
    }
}

/// One block of slots from one row, at six bytes each.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct NarrowCell {
    pub(super) low_words: LowWords,
    pub(super) high_words: [u16; BLOCK],
}

impl NarrowCell {
    pub(crate) const BITS: u32 = 48;

    pub(crate) fn pack(residues: &[u64; BLOCK]) -> Self {
        Self {
            low_words: residues.map(|x| x as u32),
            high_words: residues.map(|x| (x >> 32) as u16),
        }
    }

    pub(super) fn residues(&self) -> [u64; BLOCK] {
        std::array::from_fn(|i| u64::from(self.high_words[i]) << 32 | u64::from(self.low_words[i]))
    }
}

impl Columns<'_> {
    /// Some cells of one of so many columns. The cells that will be read later are prefetched.
    #[inline]
    pub(super) fn cells(
        self,
        [column, columns]: [usize; 2],
        range: std::ops::Range<usize>,
    ) -> impl Iterator<Item = Cell> {
        /// About 1.5 KiB of a plane, which hides the latency of main memory.
        const LEAD: usize = 48;
        let (start, count) = (column * self.stride + range.start, range.len());
        let [first, second] = self.low_words.map(|plane| &plane[start..][..count]);
        let nibbles = &self.high_nibbles[start..][..count];
        // In a part of a matrix, what comes after the last column is far away.
        let lead = LEAD.div_ceil(range.end);
        let skipped =
            if column + lead < columns { 0 } else { self.block_stride - columns * self.stride };
        let mut ahead =
            [first, second].map(|it| it.as_ptr().wrapping_add(lead * self.stride + skipped));
        (0..count).map(move |index| {
            // A cache line holds two cells' words, so the planes take turns.
            prefetch(ahead[0].wrapping_add(index));
            ahead.reverse();
            Cell { low_words: [first[index], second[index]], high_nibbles: nibbles[index] }
        })
    }
}

/// Hints that this will soon be read. It need not be a valid address.
#[inline]
#[allow(unsafe_code, unused_variables)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch reads nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
}
