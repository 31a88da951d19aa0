//! The search for the cheapest way to cut keyword records into rows.

use std::io;
use std::ops::Range;

use quoth_merkle_commit::Digest;
use quoth_spool::{Sorter, Spool};
use rayon::prelude::*;

use super::{Cursor, Salt, Streams};
use crate::batch::{Batch, COPIES, Tiling};
use crate::error::BuildError;
use crate::packing::{Extent, Keyed, first_cheapest};
use crate::plan::{Layout, longest_path_bytes};
use crate::stream::{RECORD_HEADER_BYTES, ROW_HEADER_BYTES};
use crate::{MAX_SPAN, MAX_VALUE_BYTES};

/// All that a span depends on: each record's position as a u64 and its value's length as a u32, in
/// the order of the rows.
struct Outline {
    spool: Spool,
    streams: Vec<Stream>,
}

#[derive(Clone, Default)]
struct Stream {
    /// Where its records are in the outline.
    range: Range<u64>,
    /// Its size with no gaps.
    bytes: usize,
}

pub(crate) fn cheapest<Price: Ord>(
    records: &dyn Keyed,
    shards: usize,
    batch: Option<Batch>,
    entry_sizes: &[usize],
    price: impl Fn(Extent) -> Option<Price>,
) -> Result<Option<(Layout, Extent)>, BuildError> {
    let (count, salt) = survey(records)?;
    let outline = Outline::new(records, &Streams::new(salt, batch, shards))?;
    let bytes = outline.streams.iter().map(|stream| stream.bytes).max().unwrap_or(0);
    let mut untried = entry_sizes.iter().flat_map(|&entry| extents(bytes, batch, entry));
    let mut best = None;
    loop {
        // Finding a span takes a pass over the outline. So each thread is given one extent, and only
        // one that would win with the shortest span.
        let least = best.and_then(&price);
        let is_cheaper = |price| least.as_ref().is_none_or(|least| price < *least);
        let hopeful = untried.by_ref().filter(|&extent| price(extent).is_some_and(is_cheaper));
        let round: Vec<_> = hopeful.take(rayon::current_num_threads()).collect();
        if round.is_empty() {
            return Ok(best.map(|extent| (Layout::Keyword { records: count, salt }, extent)));
        }
        let round = round.into_par_iter().map(|extent| outline.with_span(extent));
        let round = round.collect::<io::Result<Vec<_>>>()?;
        best = first_cheapest(best.into_iter().chain(round), &price);
    }
}

/// Checks the records, and gives their number and their salt.
fn survey(records: &dyn Keyed) -> Result<(u64, Digest), BuildError> {
    let (mut salt, mut count, mut longest) = (Salt::default(), 0, 0);
    let (mut last, mut is_ascending) = (None, true);
    records.scan(&mut |key, value| {
        salt.add(key);
        (count, longest) = (count + 1, value.len().max(longest));
        is_ascending &= last.replace(key) < Some(key);
        Ok(())
    })?;
    if longest > MAX_VALUE_BYTES {
        return Err(BuildError::RecordSize { size: longest, limit: MAX_VALUE_BYTES });
    }
    is_ascending.then(|| (count, salt.finish())).ok_or(BuildError::RepeatedKey)
}

/// From as few homes as could hold a stream of so many bytes to three times as many, in steps of 3%.
/// Each has the shortest span.
fn extents(bytes: usize, batch: Option<Batch>, entry_bytes: usize) -> impl Iterator<Item = Extent> {
    let copies = batch.map_or(1, |_| COPIES);
    let row_bytes = move |homes| entry_bytes - longest_path_bytes(copies * (homes + MAX_SPAN));
    let fewest = (bytes / (row_bytes(0) - ROW_HEADER_BYTES)).max(1);
    let steps = std::iter::successors(Some(fewest), |homes| Some(homes + 1 + homes / 32));
    steps.take_while(move |&homes| homes <= 3 * fewest).map(move |homes| {
        let tiling = batch.map(|batch| Tiling::holding(batch, homes, 1));
        let homes = tiling.map_or(homes, Tiling::homes);
        Extent { entry_bytes, homes, span: 1, row_bytes: row_bytes(homes), tiling }
    })
}

impl Outline {
    /// Tags are left out. They only order records of one position, which end in the same place
    /// whatever their order.
    fn new(records: &dyn Keyed, streams: &Streams) -> io::Result<Self> {
        let mut sorter = Sorter::new();
        records.scan(&mut |key, value| {
            let length = (value.len() as u32).to_le_bytes();
            streams.places(key).try_for_each(|(place, _)| sorter.push(&place, &[&length]))
        })?;
        let (mut sorted, mut spool) = (sorter.finish(), Spool::default());
        let mut outlined = vec![Stream::default(); streams.count()];
        while let Some((place, length)) = sorted.read()? {
            let (number, position) = streams.locate(&place);
            let stream = &mut outlined[number];
            if stream.bytes == 0 {
                stream.range.start = spool.len();
            }
            spool.append(&position.to_le_bytes())?;
            spool.append(length)?;
            let length = u32::from_le_bytes(length.try_into().expect("a length has four bytes"));
            stream.range.end = spool.len();
            stream.bytes += RECORD_HEADER_BYTES + length as usize;
        }
        Ok(Self { spool, streams: outlined })
    }

    /// The span is the most rows that any record needs, counted from its home.
    fn with_span(&self, extent: Extent) -> io::Result<Extent> {
        let (room, mut reach) = (extent.row_bytes - ROW_HEADER_BYTES, 1);
        for stream in &self.streams {
            let mut cursor = Cursor { homes: extent.homes, room, end: 0 };
            let mut reader = self.spool.reader(stream.range.clone());
            // No engine takes a longer span, so the pass can end there.
            while !reader.is_empty() && reach <= MAX_SPAN * room {
                let [position @ .., a, b, c, d] = reader.array::<12>()?;
                let length = u32::from_le_bytes([a, b, c, d]) as usize;
                let (home, range) = cursor.place(u64::from_le_bytes(position), length);
                reach = reach.max(range.end - home * room);
            }
        }
        Ok(Extent { span: reach.div_ceil(room), ..extent })
    }
}
