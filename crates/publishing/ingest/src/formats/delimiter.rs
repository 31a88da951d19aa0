//! What separates the fields of delimited text, judged from its first lines.

use csv::{ReaderBuilder, StringRecord};

use crate::ReadError;

const CANDIDATES: [u8; 4] = *b"\t,;|";

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) delimiter: u8,
    /// The file is written `a, b`, so the spaces around a field are not part of it.
    pub(super) is_padded: bool,
}

impl Dialect {
    pub(super) fn settle(sample: &[&str], chosen: Option<char>) -> Result<Self, ReadError> {
        let sample = sample.join("\n");
        let delimiter = match chosen {
            Some(chosen) if chosen.is_ascii() && !"\"\r\n\0".contains(chosen) => chosen as u8,
            Some(_) => return Err(ReadError::BadDelimiter),
            None => sniff(&sample)?,
        };
        let rows = split(&sample, delimiter);
        let spaced = |row: &&StringRecord| {
            let mut later = row.iter().skip(1).filter(|field| !field.is_empty()).peekable();
            later.peek().is_some() && later.all(|field| field.starts_with(' '))
        };
        let mut table = rows.iter().filter(|row| row.iter().skip(1).any(|field| !field.is_empty()));
        let is_padded = 2 * table.clone().filter(spaced).count() > table.clone().count()
            && table.next().is_some_and(|first| spaced(&first));
        Ok(Self { delimiter, is_padded })
    }
}

/// Reads Excel's `sep=;` line.
pub(super) fn declared(line: &str) -> Option<char> {
    let (start, rest) = line.trim_matches('"').split_at_checked(4)?;
    let delimiter = rest.chars().next().filter(|&first| rest.chars().all(|c| c == first))?;
    start.eq_ignore_ascii_case("sep=").then_some(delimiter)
}

/// Whether most lines hold a delimiter. In a list, few do.
pub(crate) fn is_common(sample: &[&str]) -> bool {
    let count = |c: char| sample.iter().filter(|line| line.contains(c)).count();
    CANDIDATES.iter().any(|&delimiter| 2 * count(delimiter.into()) > sample.len())
}

/// Picks the delimiter that splits the most rows, and then the one that splits the most rows into
/// equally many fields. A tab wins a tie, since data seldom holds one. The publisher must settle
/// any other tie.
fn sniff(sample: &str) -> Result<u8, ReadError> {
    let score = |delimiter| {
        let widths: Vec<usize> = split(sample, delimiter).iter().map(StringRecord::len).collect();
        let title = widths.iter().position(|&width| width > 1)?;
        let split: Vec<usize> = widths.iter().copied().filter(|&width| width > 1).collect();
        let alike = split.iter().map(|width| split.iter().filter(|&other| other == width).count());
        let is_table = title == 0 || (split.len() > 1 && 2 * split.len() > widths.len() - title);
        is_table.then(|| (split.len(), alike.max()))
    };
    let scores = CANDIDATES.map(score);
    let best = scores.into_iter().max().flatten();
    let tied =
        CANDIDATES.into_iter().zip(scores).filter(|&(_, score)| score.is_some() && score == best);
    match tied.map(|(delimiter, _)| delimiter).collect::<Vec<_>>()[..] {
        [] => Ok(b','),
        [only] | [only @ b'\t', ..] => Ok(only),
        [first, second, ..] => Err(ReadError::AmbiguousDelimiter(first.into(), second.into())),
    }
}

fn split(sample: &str, delimiter: u8) -> Vec<StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter);
    builder.from_reader(sample.as_bytes()).into_records().flatten().collect()
}
