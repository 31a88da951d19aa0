//! Tells a file's format from its content, and opens the reader for it.

mod delimited;
pub(crate) mod delimiter;
pub(crate) mod domains;
pub(crate) mod hashes;
pub(crate) mod jsonl;
pub(crate) mod parquet;
mod typed;
mod xlsx;

use quoth_records::{Columns, Format, Normalization};

use crate::cells::{Cells, Source};
use crate::text::{Line, Lines};
use crate::{Bytes, Fault, Purpose, ReadError, Reading};

/// Where a format keeps the names of its columns.
pub(crate) enum Shape {
    /// The names are in one of the first rows, if anywhere.
    Grid,
    /// There are no names: each row is one item.
    List,
    /// The names are stored apart from the rows.
    Named(Vec<String>),
}

pub(crate) type Opened = (Box<dyn Source>, Shape);

/// Opens the reader, and fills in the options that the file's content decides.
pub(crate) fn open(mut file: Bytes, reading: &mut Reading) -> Result<Opened, ReadError> {
    let start = file.peek(10)?;
    let format = match reading.columns.format {
        None => binary_format(&start)?,
        chosen => chosen,
    };
    reading.columns.format = format;
    match format {
        Some(Format::Parquet) => parquet::open(file.spool()?, reading.max_bytes),
        Some(Format::Xlsx) => xlsx::open(file.spool()?, reading),
        Some(Format::Unknown) => Err(ReadError::Unsupported("in a format of a later release")),
        _ => {
            let hashes = hashes::Dialect::of(&file.name, reading);
            open_text(Lines::of(file, reading)?, hashes, reading)
        }
    }
}

pub(crate) fn binary_format(start: &[u8]) -> Result<Option<Format>, ReadError> {
    let other = match start {
        [b'P', b'A', b'R', b'1', 0x15, ..] => return Ok(Some(Format::Parquet)),
        [b'P', b'K', 3, 4, ..] => return Ok(Some(Format::Xlsx)),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => "an old or encrypted workbook; save it as xlsx or CSV",
        [b'7', b'z', 0xbc, 0xaf, ..]
        | [0xfd, b'7', b'z', b'X', b'Z', ..]
        | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
            "compressed with 7z, xz or bzip2; unpack it, or pipe it to standard input"
        }
        _ => return Ok(None),
    };
    Err(ReadError::Unsupported(other))
}

pub(crate) fn open_text(
    mut lines: Lines,
    hashes: hashes::Dialect,
    reading: &mut Reading,
) -> Result<Opened, ReadError> {
    let columns = &mut reading.columns;
    columns.encoding = lines.label();
    let is_table = !columns.keys.is_empty() || !columns.values.is_empty();
    let lists_domains = reading.normalization == Normalization::Domain && !is_table;
    let may_be_blocklist = lists_domains && !columns.reader.is_first();
    // Blocklists have comments, and no domain starts this way.
    let comment = lists_domains.then_some('#');
    let (before, comment) = (columns.header_line.unwrap_or(0), columns.comment.or(comment));
    let mut skip = Skip { before, comment, declaration: false };
    let mut sample = lines.sample(|line| !skip.applies_to(line))?;
    if columns.format != Some(Format::Lines)
        && columns.delimiter != Some(Columns::LINES)
        && let Some(declared) = sample.first().and_then(|line| delimiter::declared(&line.text))
    {
        skip.before = sample.remove(0).number + 1;
        columns.delimiter.get_or_insert(declared);
    }
    let sample: Vec<&str> = sample.iter().map(|line| &line.text[..]).collect();
    let may_be_list = reading.purpose == Purpose::Set && !is_table && columns.header_line.is_none();
    let format = match (columns.format, columns.delimiter) {
        (Some(format), _) => format,
        (None, Some(Columns::LINES)) => Format::Lines,
        (None, Some(_)) => Format::Csv,
        (None, None) if jsonl::recognises(&sample)? => Format::Jsonl,
        (None, None) if may_be_blocklist && domains::recognises(&sample, columns.comment) => {
            Format::Domains
        }
        (None, None) if hashes.recognises(&sample) => Format::HashCount,
        (None, None) if may_be_list && !delimiter::is_common(&sample) => Format::Lines,
        (None, None) => Format::Csv,
    };
    match format {
        Format::Domains | Format::Lines if may_be_blocklist => {
            columns.format = Some(format);
            let may_have_header = format == Format::Domains && domains::starts_plainly(&sample);
            let text = Text::new(lines, Skip { comment: None, ..skip });
            let shape = if may_have_header { Shape::Grid } else { Shape::List };
            Ok((Box::new(domains::Domains::new(text, columns.comment)), shape))
        }
        Format::Lines => {
            columns.delimiter = Some(Columns::LINES);
            let split = |line: &str, row: &mut Cells| {
                row.push(line);
                Ok(())
            };
            Ok((Box::new(ByLine { text: Text::new(lines, skip), split }), Shape::List))
        }
        Format::HashCount => {
            columns.format = Some(format);
            let names = vec!["hash".into(), "count".into()];
            Ok((Box::new(hashes::Hashes::new(Text::new(lines, skip), hashes)), Shape::Named(names)))
        }
        Format::Jsonl => {
            columns.format = Some(format);
            let names = jsonl::names(&sample, reading)?;
            let objects = jsonl::Objects::new(&names, reading);
            let split = move |line: &str, row: &mut Cells| objects.split(line, row);
            Ok((Box::new(ByLine { text: Text::new(lines, skip), split }), Shape::Named(names)))
        }
        _ => {
            let dialect = delimiter::Dialect::settle(&sample, columns.delimiter)?;
            columns.delimiter = Some(dialect.delimiter.into());
            skip.declaration = !columns.reader.is_first();
            Ok((Box::new(delimited::Delimited::new(Text::new(lines, skip), dialect)), Shape::Grid))
        }
    }
}

/// Says which lines are not part of the data.
struct Skip {
    before: u64,
    comment: Option<char>,
    /// Whether Excel's `sep=;` line is skipped anywhere, since files that were joined repeat it.
    declaration: bool,
}

impl Skip {
    fn applies_to(&self, line: &Line) -> bool {
        line.number < self.before
            || self.comment.is_some_and(|mark| line.text.trim_start().starts_with(mark))
            || (self.declaration && delimiter::declared(&line.text).is_some())
    }
}

/// A text format's position in its file.
struct Text {
    lines: Lines,
    skip: Skip,
    line: Line,
}

impl Text {
    fn new(lines: Lines, skip: Skip) -> Self {
        Self { lines, skip, line: Line::default() }
    }

    /// Moves to the next line that starts a row, and says whether there is one.
    fn advance(&mut self) -> Result<bool, ReadError> {
        while self.lines.read(&mut self.line)? {
            if !self.skip.applies_to(&self.line) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A format with one row on each line. `split` adds a line's cells, or none if it finds a fault.
struct ByLine<Split> {
    text: Text,
    split: Split,
}

impl<Split: Fn(&str, &mut Cells) -> Result<(), Fault>> Source for ByLine<Split> {
    fn read(&mut self, row: &mut Cells) -> Result<bool, ReadError> {
        let more = self.text.advance()?;
        let line = &self.text.line;
        row.start(line.number);
        if more
            && !line.is_blank()
            && let Err(fault) = (self.split)(&line.text, row)
        {
            row.reject(&line.text, fault);
        }
        Ok(more)
    }
}
