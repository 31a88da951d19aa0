//! Reads the keyword layout's rows. Clients and enclaves share this, so they see the same records.
//!
//! ```text
//! row    = u16 count of bytes that continue an earlier record, then bytes of the stream
//! record = u24 (2^23 + length), 16-byte tag, value       a zero byte pads to the end of the row
//! ```

use std::borrow::Cow;
use std::ops::Range;

pub(crate) type Tag = [u8; 16];

pub(crate) const ROW_HEADER_BYTES: usize = 2;
pub(crate) const RECORD_HEADER_BYTES: usize = 3 + size_of::<Tag>();
pub(crate) const RECORD_MARK: u32 = 1 << 23;

/// Neighbouring rows, which may hold any bytes. Offsets do not count the rows' headers.
#[derive(Clone, Copy)]
pub(crate) struct Stream<'a> {
    rows: &'a [u8],
    /// The bytes of the stream in one row.
    pub(crate) room: usize,
    /// The bytes of the stream in all of them.
    pub(crate) length: usize,
}

/// A record that lies wholly in a stream.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub(crate) tag: Tag,
    /// Where its header starts.
    pub(crate) start: usize,
    /// Where its value ends.
    pub(crate) end: usize,
}

impl<'a> Stream<'a> {
    pub(crate) fn new(rows: &'a [u8], row_bytes: usize) -> Self {
        let room = row_bytes - ROW_HEADER_BYTES;
        Self { rows, room, length: rows.len() / row_bytes * room }
    }

    /// The records that start in these rows, up to the first that is malformed or cut short.
    pub(crate) fn records(self) -> impl Iterator<Item = Record> {
        // This skips the end of a record that began before these rows.
        let first_row = (0..self.length / self.room).find(|&row| self.continued(row) < self.room);
        let mut cursor = first_row.map_or(self.length, |row| row * self.room + self.continued(row));
        std::iter::from_fn(move || {
            loop {
                let header = self.header(cursor)?;
                if header[0] != 0 {
                    return self.parse(cursor, header).inspect(|record| cursor = record.end);
                }
                cursor = (cursor + 1).next_multiple_of(self.room);
            }
        })
    }

    /// The record that starts here, if it is whole.
    pub(crate) fn record_at(self, start: usize) -> Option<Record> {
        self.parse(start, self.header(start)?)
    }

    pub(crate) fn value(self, record: Record) -> Cow<'a, [u8]> {
        self.bytes(record.start + RECORD_HEADER_BYTES..record.end)
    }

    /// How many of a row's bytes its header gives to an earlier record.
    pub(crate) fn continued(self, row: usize) -> usize {
        let header = &self.rows[row * (ROW_HEADER_BYTES + self.room)..];
        u16::from_be_bytes([header[0], header[1]]).into()
    }

    /// The part of the range that each row holds.
    pub(crate) fn pieces(self, mut range: Range<usize>) -> impl Iterator<Item = &'a [u8]> {
        std::iter::from_fn(move || {
            let piece = (!range.is_empty()).then(|| self.first_piece(&range))?;
            range.start += piece.len();
            Some(piece)
        })
    }

    fn header(self, start: usize) -> Option<[u8; RECORD_HEADER_BYTES]> {
        let end = start + RECORD_HEADER_BYTES;
        (end <= self.length).then(|| self.bytes(start..end))?.first_chunk().copied()
    }

    fn parse(self, start: usize, header: [u8; RECORD_HEADER_BYTES]) -> Option<Record> {
        let [high, middle, low, tag @ ..] = header;
        let length = u32::from_be_bytes([0, high, middle, low]).checked_sub(RECORD_MARK)?;
        let record = Record { tag, start, end: start + RECORD_HEADER_BYTES + length as usize };
        (record.end <= self.length).then_some(record)
    }

    fn bytes(self, range: Range<usize>) -> Cow<'a, [u8]> {
        match self.pieces(range.clone()).next().unwrap_or_default() {
            piece if piece.len() == range.len() => Cow::Borrowed(piece),
            _ => Cow::Owned(self.pieces(range).collect::<Vec<_>>().concat()),
        }
    }

    fn first_piece(self, range: &Range<usize>) -> &'a [u8] {
        let (row, offset) = (range.start / self.room, range.start % self.room);
        let length = range.len().min(self.room - offset);
        &self.rows[range.start + (row + 1) * ROW_HEADER_BYTES..][..length]
    }
}
