//! Splits UTF-8 text into rows of fields, and refuses text that could be split in two ways.

use csv::{ReaderBuilder, StringRecord};

use crate::{Fault, SourceError};

const DELIMITERS: [u8; 4] = *b"\t,;|";
const LINES_TO_SNIFF: usize = 50;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Text whose quotes are known to pair up under its delimiter.
pub(crate) struct Delimited<'a> {
    text: &'a [u8],
    pub(crate) delimiter: u8,
}

pub(crate) struct Row {
    /// Where it starts, from 1.
    pub(crate) line: u64,
    pub(crate) fields: StringRecord,
}

impl<'a> Delimited<'a> {
    pub(crate) fn new(file: &'a [u8], delimiter: Option<char>) -> Result<Self, SourceError> {
        let text = utf8(file)?.as_bytes();
        let delimiter = match delimiter {
            Some(chosen) if chosen.is_ascii() && !"\"\r\n".contains(chosen) => chosen as u8,
            Some(_) => return Err(SourceError::BadDelimiter),
            None => sniff(text)?,
        };
        let delimited = Self { text, delimiter };
        delimited.check_quotes().map_err(|(offset, fault)| at(text, offset, fault))?;
        Ok(delimited)
    }

    /// Every row but the empty lines.
    pub(crate) fn rows(&self) -> impl Iterator<Item = Row> + use<'a> {
        let text = self.text;
        let reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(self.delimiter)
            .from_reader(text);
        // The parser's own count of lines is off after CRLF and empty lines.
        let (mut counted, mut line) = (0, 1);
        reader.into_records().map(move |fields| {
            let fields = fields.expect("UTF-8 in memory always splits at an ASCII delimiter");
            let offset = fields.position().map_or(0, |position| position.byte() as usize);
            let start =
                offset + text[offset..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
            line += line_breaks(&text[counted..start]);
            counted = start;
            Row { line, fields }
        })
    }

    /// The parser forgives a stray quote, and lets it swallow the records up to the next one.
    fn check_quotes(&self) -> Result<(), (usize, Fault)> {
        let is_boundary = |byte: Option<&u8>| {
            byte.is_none_or(|&byte| [self.delimiter, b'\r', b'\n'].contains(&byte))
        };
        let mut quotes = (0..self.text.len()).filter(|&offset| self.text[offset] == b'"');
        while let Some(open) = quotes.find(|&offset| is_boundary(self.text[..offset].last())) {
            loop {
                let close = quotes.next().ok_or((open, Fault::UnclosedQuote))?;
                match self.text.get(close + 1) {
                    Some(b'"') => drop(quotes.next()),
                    after if is_boundary(after) => break,
                    _ => return Err((open, Fault::UnclosedQuote)),
                }
            }
        }
        Ok(())
    }
}

impl Row {
    pub(crate) fn is_blank(&self) -> bool {
        self.fields.as_slice().trim().is_empty()
    }

    /// The line after its last.
    pub(crate) fn next_line(&self) -> u64 {
        self.line + 1 + self.fields.iter().map(|field| line_breaks(field.as_bytes())).sum::<u64>()
    }
}

/// The lines of a list that are not blank, as they are, each with its number from 1.
pub fn lines(file: &[u8]) -> Result<impl Iterator<Item = (u64, &str)>, SourceError> {
    let lines = utf8(file)?
        .split('\n')
        .flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'));
    Ok((1..).zip(lines).filter(|(_, line)| !line.trim().is_empty()))
}

/// Whether most of the first lines hold a delimiter. In a list, few do.
pub(crate) fn looks_delimited(file: &[u8]) -> Result<bool, SourceError> {
    let first: Vec<&str> = lines(file)?.take(LINES_TO_SNIFF).map(|(_, line)| line).collect();
    let count =
        |&delimiter: &u8| first.iter().filter(|line| line.contains(char::from(delimiter))).count();
    Ok(DELIMITERS.iter().any(|delimiter| 2 * count(delimiter) > first.len()))
}

fn utf8(file: &[u8]) -> Result<&str, SourceError> {
    let text = file.strip_prefix(BYTE_ORDER_MARK).unwrap_or(file);
    if text.contains(&0) {
        return Err(SourceError::NotText);
    }
    std::str::from_utf8(text).map_err(|error| at(text, error.valid_up_to(), Fault::NotUtf8))
}

fn at(text: &[u8], offset: usize, fault: Fault) -> SourceError {
    SourceError::Line { line: 1 + line_breaks(&text[..offset]), fault }
}

fn line_breaks(text: &[u8]) -> u64 {
    let ends_a_line =
        |&i: &usize| text[i] == b'\n' || (text[i] == b'\r' && text.get(i + 1) != Some(&b'\n'));
    (0..text.len()).filter(ends_a_line).count() as u64
}

/// Of the delimiters that split the first line, the one under which the most lines agree with it.
/// A tab wins a tie, since data seldom holds one. Any other tie is for the publisher to settle.
fn sniff(text: &[u8]) -> Result<u8, SourceError> {
    let agreement = |delimiter| {
        let rows = Delimited { text, delimiter }.rows().filter(|row| !row.is_blank());
        let widths: Vec<usize> = rows.take(LINES_TO_SNIFF).map(|row| row.fields.len()).collect();
        let first = widths.first().filter(|&&first| first > 1)?;
        Some(widths.iter().filter(|&width| width == first).count())
    };
    let scores = DELIMITERS.map(agreement);
    let best = scores.into_iter().max().flatten();
    let tied =
        DELIMITERS.into_iter().zip(scores).filter(|&(_, score)| score.is_some() && score == best);
    match tied.map(|(delimiter, _)| delimiter).collect::<Vec<_>>()[..] {
        [] => Ok(b','),
        [only] | [only @ b'\t', ..] => Ok(only),
        [first, second, ..] => Err(SourceError::AmbiguousDelimiter(first.into(), second.into())),
    }
}
