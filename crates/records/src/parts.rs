//! Keys of several columns. Such a key is typed and stored as one row of CSV, as in `north,2`.

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};

use crate::BadKey;

/// The key that has these parts. A key of one part is that part, whatever it holds.
pub fn join_key(parts: &[impl AsRef<str>]) -> String {
    let quoted = |part: &str| match parts.len() > 1 && part.contains([',', '"']) {
        true => format!("\"{}\"", part.replace('"', "\"\"")),
        false => part.to_owned(),
    };
    parts.iter().map(|part| quoted(part.as_ref())).collect::<Vec<_>>().join(",")
}

/// Rewrites each part of a key that must have `count` of them.
pub(crate) fn map(
    key: &str,
    count: usize,
    rewrite: impl Fn(&str) -> Result<String, BadKey>,
) -> Result<String, BadKey> {
    let parts = split(key).filter(|parts| parts.len() == count).ok_or(BadKey::Parts(count))?;
    Ok(join_key(&parts.iter().map(|part| rewrite(part)).collect::<Result<Vec<_>, _>>()?))
}

/// `None` if a quote is left open.
fn split(key: &str) -> Option<Vec<String>> {
    // No UTF-8 has this byte, so a line break is text like any other.
    const END: u8 = 0xff;
    let mut reader = ReaderBuilder::new().terminator(Terminator::Any(END)).build();
    let row = [key.as_bytes(), &[END]].concat();
    let (mut text, mut ends) = (vec![0; row.len()], vec![0; row.len()]);
    let (outcome, _, _, count) = reader.read_record(&row, &mut text, &mut ends);
    let starts = std::iter::once(&0).chain(&ends);
    let part = |(&start, &end): (&usize, &usize)| String::from_utf8(text[start..end].into()).ok();
    (outcome == ReadRecordResult::Record).then(|| starts.zip(&ends[..count]).map(part).collect())?
}
