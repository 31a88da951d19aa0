//! The checks on a keyword shard: its streams, their values, and a batch's copies.

use std::hash::{DefaultHasher, Hasher};

use rayon::prelude::*;

use super::tags::RecentTags;
use super::{Encoding, RowFault, ShardError};
use crate::MAX_VALUE_BYTES;
use crate::order::{position_of_tag, scale};
use crate::plan::RowPlan;
use crate::stream::{RECORD_HEADER_BYTES, Record, Stream, Tag};

/// A record's tag and its offset, which is below `2^32` in any copy that SealPIR can hold.
type Place = (Tag, u32);

/// One copy of a shard's keyword rows.
struct Rows<'a> {
    plan: &'a RowPlan,
    copy: usize,
    stream: Stream<'a>,
}

impl RowPlan {
    pub(super) fn check_keyword_rows(
        &self,
        encoding: &Encoding,
        rows: &[u8],
    ) -> Result<(), ShardError> {
        let copies = rows.chunks(self.rows_per_copy() * self.row_bytes).enumerate();
        let copies: Vec<_> = copies
            .map(|(copy, rows)| Rows {
                plan: self,
                copy,
                stream: Stream::new(rows, self.row_bytes),
            })
            .collect();
        copies.iter().try_for_each(|copy| copy.check(encoding))?;

        let (first, mut others) = (&copies[0], copies[1..].iter());
        let different = match self.tiling {
            Some(_) if self.shares_tags() => {
                // The copies share one list, since an allocator may keep what is freed.
                let mut places = Vec::with_capacity(first.stream.records().count());
                others.find(|other| !other.has_the_records_of(first, &mut places))
            }
            Some(_) if self.roots.len() == 1 => {
                let checksum = first.checksum_of_values();
                others.find(|other| other.checksum_of_values() != checksum)
            }
            // Without shared tags, the copies in one of several shards rightly hold other records.
            _ => None,
        };
        different.map_or(Ok(()), |other| Err(ShardError::CopyDiffers(other.copy)))
    }

    /// The memory that [`RowPlan::check_shard`] takes, beyond a little for one lookup's rows.
    pub fn checking_bytes(&self) -> u64 {
        let sorted = if self.shares_tags() { self.records() / self.roots.len() as u64 } else { 0 };
        sorted.min(self.rows_per_copy() as u64 * self.row_bytes as u64) * size_of::<Place>() as u64
    }
}

impl Rows<'_> {
    fn check(&self, encoding: &Encoding) -> Result<(), ShardError> {
        let Stream { room, length, .. } = self.stream;
        let (mut tags, mut row, mut end) = (RecentTags::new(self.plan.span * room), 0, 0);
        // A malformed record ends the records early, and so shows in the padding before this one.
        let beyond = Record { tag: Tag::default(), start: length, end: length };
        for record in self.stream.records().chain([beyond]) {
            self.check_padding(end, record.start)?;
            if record.start < length {
                self.check_record(record, encoding)
                    .map_err(|fault| self.refusal(record.start, fault))?;
                if tags.is_repeat(record) {
                    return Err(self.refusal(record.start, RowFault::RepeatedTag));
                }
            }
            end = record.end;
            // A lookup trusts its first row's count, so a wrong one would show some lookups other
            // records than the rest.
            while row * room < end {
                let continued =
                    if row * room > record.start { room.min(end - row * room) } else { 0 };
                if self.stream.continued(row) != continued {
                    return Err(self.refusal(row * room, RowFault::Continuation));
                }
                row += 1;
            }
        }
        Ok(())
    }

    fn check_record(&self, record: Record, encoding: &Encoding) -> Result<(), RowFault> {
        let (Self { plan, copy, stream }, Record { tag, start, end }) = (self, record);
        // Without shared tags the home follows from the key, which the rows do not hold. It is at
        // the latest the row in which the record starts.
        let home = match plan.shares_tags() {
            true => scale(position_of_tag(*copy, &tag), plan.homes()),
            false => start / stream.room,
        };
        if start < home * stream.room || end > (home + plan.span) * stream.room {
            return Err(RowFault::OutsideSpan);
        }
        if end - start > RECORD_HEADER_BYTES + MAX_VALUE_BYTES {
            return Err(RowFault::ValueTooLong);
        }
        Ok(encoding.values.check(encoding.duplicates, &stream.value(record))?)
    }

    fn check_padding(&self, mut start: usize, end: usize) -> Result<(), ShardError> {
        for piece in self.stream.pieces(start..end) {
            if piece.iter().fold(0, |any, byte| any | byte) != 0 {
                return Err(self.refusal(start, RowFault::StrayBytes));
            }
            start += piece.len();
        }
        Ok(())
    }

    /// The first copy is in the order of its tags, so only this one has to be sorted.
    fn has_the_records_of(&self, first: &Self, places: &mut Vec<Place>) -> bool {
        places.clear();
        places.extend(self.stream.records().map(|record| (record.tag, record.start as u32)));
        places.par_sort_unstable_by_key(|&(tag, _)| u128::from_be_bytes(tag));
        let own = places.iter().filter_map(|&(_, start)| self.stream.record_at(start as usize));
        own.map(|record| (record.tag, self.stream.value(record)))
            .eq(first.stream.records().map(|record| (record.tag, first.stream.value(record))))
    }

    /// Without shared tags nothing links a value to its key, so copies can be made to differ unseen.
    /// This finds the plain cases, and clients ask only the first copy.
    fn checksum_of_values(&self) -> u64 {
        let hash = |record| {
            let mut hasher = DefaultHasher::new();
            hasher.write(&self.stream.value(record));
            hasher.finish()
        };
        self.stream.records().map(hash).fold(0, u64::wrapping_add)
    }

    fn refusal(&self, offset: usize, fault: RowFault) -> ShardError {
        let row = self.copy * self.plan.rows_per_copy() + offset / self.stream.room;
        ShardError::Row { row, fault }
    }
}
