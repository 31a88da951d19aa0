//! Measures what a page will expand to, from its encoded form and with no memory of its own.
//!
//! Each function gives `None` for a page that is malformed.

use parquet::basic::{Encoding, Type};
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

/// What the pages of one column have shown so far.
#[derive(Default)]
pub(super) struct Survey {
    /// The most values, nulls included, in one row.
    pub(super) longest_row: usize,
    /// The most bytes that one value repeats from a dictionary, or from the value before it.
    pub(super) longest_copy: usize,
    /// A row may go on in the next page.
    last_row: usize,
}

impl Survey {
    /// Returns the bytes of the tables that the page's decoder will build.
    pub(super) fn add(&mut self, page: &Page, column: &ColumnDescriptor) -> Option<usize> {
        let (mut bytes, count) = (&page.buffer()[..], page.num_values() as usize);
        let (max_repetition, max_definition) = (column.max_rep_level(), column.max_def_level());
        let (encoding, repetitions) = match *page {
            Page::DictionaryPage { .. } => return self.add_dictionary(bytes, count, column),
            Page::DataPage { rep_level_encoding, def_level_encoding, .. } => {
                let repetitions = levels(&mut bytes, rep_level_encoding, max_repetition, count)?;
                levels(&mut bytes, def_level_encoding, max_definition, count)?;
                (rep_level_encoding, repetitions)
            }
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                let repetitions = bytes.split_off(..rep_levels_byte_len as usize)?;
                bytes.split_off(..def_levels_byte_len as usize)?;
                (Encoding::RLE, repetitions)
            }
        };
        match (bit_width(max_repetition), encoding) {
            (0, _) => self.longest_row = 1,
            (width, Encoding::RLE) => self.add_runs(repetitions, width, count)?,
            (width, _) => unpack(repetitions, width).take(count).for_each(|it| self.add_run(it, 1)),
        }
        // These decoders begin by unpacking every length.
        let lengths = match page.encoding() {
            _ if bytes.is_empty() => 0,
            Encoding::DELTA_LENGTH_BYTE_ARRAY => Deltas::open(&mut bytes, count)?.count,
            Encoding::DELTA_BYTE_ARRAY => {
                let prefixes = Deltas::open(&mut bytes, count)?;
                self.longest_copy = self.longest_copy.max(prefixes.largest(&mut bytes)?);
                prefixes.count + Deltas::open(&mut bytes, count)?.count
            }
            _ => 0,
        };
        Some(lengths * size_of::<i32>())
    }

    fn add_dictionary(
        &mut self,
        mut bytes: &[u8],
        count: usize,
        column: &ColumnDescriptor,
    ) -> Option<usize> {
        // No value takes less than a bit.
        bytes.get(..count.div_ceil(8))?;
        let entry_bytes = match column.physical_type() {
            Type::BYTE_ARRAY => {
                for _ in 0..count {
                    self.longest_copy = self.longest_copy.max(prefixed(&mut bytes)?.len());
                }
                size_of::<parquet::data_type::ByteArray>()
            }
            Type::FIXED_LEN_BYTE_ARRAY => {
                self.longest_copy = column.type_length().try_into().ok()?;
                size_of::<parquet::data_type::ByteArray>()
            }
            Type::INT96 => 12,
            _ => 8,
        };
        Some(count * entry_bytes)
    }

    /// Reads repetition levels in the hybrid of run-length encoding and bit packing.
    fn add_runs(&mut self, mut bytes: &[u8], width: usize, mut left: usize) -> Option<()> {
        while left > 0 {
            let header = varint(&mut bytes).filter(|&header| header > 0)?;
            let length = u32::try_from(header >> 1).ok()? as usize;
            if header & 1 == 0 {
                let (level, length) = (bytes.split_off(..width.div_ceil(8))?, length.min(left));
                self.add_run(unpack(level, width).next()?, length);
                left -= length;
            } else {
                // Some writers leave out the padding of the last group of eight.
                let packed = bytes.split_off(..bytes.len().min(length * width))?;
                for level in unpack(packed, width).take(left) {
                    self.add_run(level, 1);
                    left -= 1;
                }
            }
        }
        Some(())
    }

    /// A level of 0 starts a row.
    fn add_run(&mut self, level: u32, length: usize) {
        self.last_row = if level == 0 && length > 0 { 1 } else { self.last_row + length };
        self.longest_row = self.longest_row.max(self.last_row);
    }
}

/// The header of a sequence in the encoding `DELTA_BINARY_PACKED`.
struct Deltas {
    miniblocks: usize,
    miniblock_length: usize,
    count: usize,
    first: i32,
}

impl Deltas {
    /// The sequence has a count of its own, which must not exceed its page's.
    fn open(bytes: &mut &[u8], most: usize) -> Option<Self> {
        let mut number = || Some(u32::try_from(varint(bytes)?).ok()? as usize);
        let (block_length, miniblocks, count) = (number()?, number()?, number()?);
        let (miniblock_length, first) = (block_length.checked_div(miniblocks)?, zigzag(bytes)?);
        (count <= most && miniblock_length > 0).then_some(Self {
            miniblocks,
            miniblock_length,
            count,
            first,
        })
    }

    /// Reads the sequence to its end, and returns its largest number.
    fn largest(&self, bytes: &mut &[u8]) -> Option<usize> {
        let (mut number, mut largest) = (self.first, self.first);
        let mut left = self.count.saturating_sub(1);
        while left > 0 {
            let least = zigzag(bytes)?;
            for &width in bytes.split_off(..self.miniblocks)? {
                let (width, length) = (usize::from(width), self.miniblock_length.min(left));
                if length == 0 {
                    break;
                }
                let size = (width <= 32).then_some(width * self.miniblock_length / 8)?;
                let packed = bytes.split_off(..size)?;
                if width == 0 {
                    // Equal steps take no bytes, so there may be billions.
                    let steps = i32::try_from(length).ok()?;
                    number = number.checked_add(least.checked_mul(steps)?)?;
                    largest = largest.max(number);
                } else {
                    for delta in unpack(packed, width).take(length) {
                        number = number.wrapping_add(least).wrapping_add_unsigned(delta);
                        largest = largest.max(number);
                    }
                }
                left -= length;
            }
        }
        largest.try_into().ok()
    }
}

/// Takes one kind of levels from the start of a page of version 1.
fn levels<'a>(
    bytes: &mut &'a [u8],
    encoding: Encoding,
    max: i16,
    count: usize,
) -> Option<&'a [u8]> {
    match (bit_width(max), encoding) {
        (0, _) => Some(&[]),
        (_, Encoding::RLE) => prefixed(bytes),
        (width, _) => bytes.split_off(..(count * width).div_ceil(8)),
    }
}

fn bit_width(max_level: i16) -> usize {
    (i16::BITS - max_level.leading_zeros()) as usize
}

/// Numbers of 1 to 32 bits, packed from the lowest bit of each byte.
fn unpack(bytes: &[u8], width: usize) -> impl Iterator<Item = u32> {
    (0..bytes.len() * 8 / width).map(move |index| {
        let (start, end) = (index * width, (index + 1) * width);
        let spanned = bytes[start / 8..end.div_ceil(8)].iter();
        let word = spanned.rfold(0, |word, &byte| word << 8 | u64::from(byte));
        (word >> (start % 8) & ((1 << width) - 1)) as u32
    })
}

/// Takes bytes that follow their length.
fn prefixed<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
    bytes.split_off(..length as usize)
}

pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(9).position(|byte| byte & 0x80 == 0)? + 1;
    Some(bytes.split_off(..length)?.iter().rfold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f)))
}

pub(super) fn zigzag(bytes: &mut &[u8]) -> Option<i32> {
    let number = u32::try_from(varint(bytes)?).ok()?;
    Some((number >> 1) as i32 ^ -((number & 1) as i32))
}
