//! Every reply has room for the longest value, so one stray value can make them all large.

use super::Options;
use crate::{Content, Cost, PublishError, SourceError};

/// A value stands out if it is this many times as long as nine in ten of the values.
const OUTLYING: usize = 8;
/// A value of this length never stands out, so that most files need no second plan.
const SHORT_BYTES: usize = 128;
/// How many times larger the values that stand out may make a reply.
const MAX_GROWTH: usize = 4;

impl Options {
    /// Says why the content should be refused, if a few values would make every reply much larger
    /// than it would be without them, and than it was in the latest version.
    pub(crate) fn long_values(
        &self,
        content: &mut Content,
    ) -> Result<Option<SourceError>, PublishError> {
        let lengths = content.spool.records.iter().map(|record| record.length);
        if self.allow_long_values || lengths.clone().all(|length| length <= SHORT_BYTES) {
            return Ok(None);
        }
        let lengths: Vec<usize> = lengths.collect();
        let Some((usual, longest)) = usual_and_longest(lengths.clone()) else { return Ok(None) };
        if usual == longest {
            return Ok(None);
        }
        let reply = reply_bytes(&self.cost(&self.engine(), content)?);
        // A plan depends only on the values' lengths.
        content
            .spool
            .records
            .iter_mut()
            .for_each(|record| record.length = record.length.min(usual));
        let usual_cost = self.cost(&self.engine(), content);
        content
            .spool
            .records
            .iter_mut()
            .zip(lengths)
            .for_each(|(record, length)| record.length = length);
        let usual_reply = reply_bytes(&usual_cost?).max(1);
        if reply <= MAX_GROWTH * usual_reply.max(self.inherited.reply_bytes) {
            return Ok(None);
        }

        let mut long: Vec<_> =
            content.spool.records.iter().filter(|it| it.length > usual).collect();
        long.sort_by_key(|record| (std::cmp::Reverse(record.length), record.start));
        let lines = long.into_iter().map(|keyed| Ok(content.spool.record(keyed)?.line));
        let lines = content.files.places(&lines.collect::<Result<Vec<_>, SourceError>>()?);
        Ok(Some(SourceError::LongValues { lines, longest, usual, factor: reply / usual_reply }))
    }
}

/// The longest of the values that do not stand out, and the longest of all.
fn usual_and_longest(mut lengths: Vec<usize>) -> Option<(usize, usize)> {
    let ninth_decile = lengths.len().checked_sub(1)? * 9 / 10;
    let limit = SHORT_BYTES.max(OUTLYING * *lengths.select_nth_unstable(ninth_decile).1);
    let usual = lengths.iter().copied().filter(|&length| length <= limit).max();
    usual.zip(lengths.into_iter().max())
}

/// The bytes that a client downloads for one query.
pub(super) fn reply_bytes(cost: &Cost) -> usize {
    cost.shards * cost.reply_bytes
}
