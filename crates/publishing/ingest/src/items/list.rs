//! A client's list, with an item on each line.

use quoth_records::{Format, Normalization};

use super::{Item, ItemsError, is_nothing};
use crate::Reading;
use crate::cells::SAMPLE_ROWS;
use crate::formats::domains::{Entry, Parser};
use crate::formats::{delimiter, jsonl};
use crate::text::{Line, Lines};

/// The most lines that a title may take above a table.
const MAX_TITLE_LINES: usize = 5;

pub(super) fn items(
    mut lines: Lines,
    reading: &Reading,
    key_parts: usize,
) -> Result<Vec<Item>, ItemsError> {
    let (rule, columns) = (reading.normalization, &reading.columns);
    let is_stated = columns.format == Some(Format::Lines);
    let mut blocklist =
        (rule == Normalization::Domain && !is_stated).then(|| Parser::new(columns.comment));
    let (mut line, mut items) = (Line::default(), Vec::new());
    while lines.read(&mut line)? {
        let text = &line.text[..];
        if is_nothing(text, rule)
            || columns.comment.is_some_and(|it| text.trim_start().starts_with(it))
        {
            continue;
        }
        let texts = match blocklist.as_mut().map(|parser| parser.parse(text)) {
            Some(Entry::Comment) => Vec::new(),
            Some(Entry::Plain(name)) => vec![name],
            Some(Entry::Names(names)) => names,
            // What a publisher would leave out is still asked, so that no line goes unanswered.
            Some(Entry::LeftOut(_)) | None => vec![text],
        };
        items.extend(texts.into_iter().map(|text| Item::new(line.number, text)));
    }
    // A URL may hold any delimiter, and is asked by its host whatever follows that.
    let is_url = |text: &str| {
        blocklist.is_some() && ["http://", "https://"].iter().any(|it| text.starts_with(it))
    };
    let sample =
        items.iter().take(SAMPLE_ROWS).map(|it| if is_url(&it.text) { "" } else { &it.text });
    let sample: Vec<&str> = sample.collect();
    if !is_stated && looks_like_a_table(&sample, key_parts) {
        return Err(ItemsError::UnchosenColumn);
    }
    Ok(items)
}

/// A table that was read as a list would match nothing, and seem to have been answered.
pub(crate) fn looks_like_a_table(sample: &[&str], key_parts: usize) -> bool {
    let are_most = |test: &dyn Fn(&str) -> bool| {
        2 * sample.iter().filter(|line| test(line)).count() > sample.len()
    };
    if key_parts > 1 && are_most(&|line| line.split(',').count() == key_parts) {
        return false;
    }
    // One line by itself is an item, whatever it holds.
    let last_start = sample.len().saturating_sub(1).min(MAX_TITLE_LINES + 1);
    let starts_a_table = |top: usize| {
        delimiter::is_common(&sample[top..])
            && (top == 0 || delimiter::is_common(&sample[top..=top]))
    };
    let is_quoted = |line: &str| line.len() > 1 && line.starts_with('"') && line.ends_with('"');
    (0..last_start).any(starts_a_table)
        || (sample.len() > 1 && are_most(&is_quoted))
        || jsonl::recognises(sample) != Ok(false)
}
