//! Every reply has room for the longest value, so one stray value can make them all large.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io;

use quoth_records::ValueFormat;

use super::Options;
use crate::changes::LIVE;
use crate::content::Stored;
use crate::files::PLACES_SHOWN;
use crate::keyed::KeyedWriter;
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
        content: &Content,
    ) -> Result<Option<SourceError>, PublishError> {
        let longest = content.longest_value();
        if self.allow_long_values
            || longest <= SHORT_BYTES
            || content.schema.values == ValueFormat::Raw
        {
            return Ok(None);
        }
        let usual = longest_usual(content).map_err(SourceError::from)?;
        if usual == longest {
            return Ok(None);
        }
        let reply = reply_bytes(&self.cost(&self.engine(), content)?);
        let (shortened, lines) = shorten(content, usual).map_err(SourceError::from)?;
        let usual_reply = reply_bytes(&self.cost(&self.engine(), &shortened)?).max(1);
        if reply <= MAX_GROWTH * usual_reply.max(self.inherited.reply_bytes) {
            return Ok(None);
        }
        let lines = match lines.is_empty() {
            true => "the live version".to_owned(),
            false => content.files.places(&lines),
        };
        Ok(Some(SourceError::LongValues { lines, longest, usual, factor: reply / usual_reply }))
    }
}

/// The longest of the values that do not stand out.
fn longest_usual(content: &Content) -> io::Result<usize> {
    let mut counts = vec![0; content.longest_value() + 1];
    content.scan(|_, _, value| {
        counts[value.len()] += 1;
        io::Result::Ok(())
    })?;
    let rank = (content.count() - 1) * 9 / 10;
    let so_far = counts.iter().scan(0, |sum, count| {
        *sum += count;
        Some(*sum)
    });
    let ninth_decile = so_far.take_while(|&sum: &u64| sum <= rank).count();
    counts.truncate(SHORT_BYTES.max(OUTLYING * ninth_decile) + 1);
    Ok(counts.iter().rposition(|&count| count > 0).unwrap_or(0))
}

/// The same records with no value over `usual`, and the lines of the longest few that were cut.
fn shorten(content: &Content, usual: usize) -> io::Result<(Content, Vec<u64>)> {
    let (mut writer, mut longest) = (KeyedWriter::default(), BTreeSet::new());
    content.scan(|hash, line, value| {
        if value.len() > usual && line != LIVE {
            longest.insert((Reverse(value.len()), line));
        }
        // One more than is shown tells the message that there are others.
        if longest.len() > PLACES_SHOWN + 1 {
            longest.pop_last();
        }
        writer.push(hash, line, &value[..value.len().min(usual)])
    })?;
    let shortened = Content { stored: Stored::Keyed(writer.finish()), ..content.clone() };
    Ok((shortened, longest.into_iter().map(|(_, line)| line).collect()))
}

/// The bytes that a client downloads for one query.
pub(super) fn reply_bytes(cost: &Cost) -> usize {
    cost.shards * cost.reply_bytes
}
