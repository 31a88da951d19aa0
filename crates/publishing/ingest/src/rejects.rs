//! Rows that cannot be published, and a file of them that is safe to open.

use std::io::{self, Write};

use csv::{Writer, WriterBuilder};
use quoth_printable::excerpt;

use crate::Fault;

/// One bad row. The caller either stops with it as a `ReadError`, or records it and goes on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejected {
    /// The line on which it starts, from 1.
    pub line: u64,
    /// What is wrong with it.
    pub fault: Fault,
    /// Its cells, or the whole line if that could not be split.
    pub fields: Vec<String>,
}

/// How a file of rejected rows starts, for one source file and for several.
pub const REJECTS_STARTS: [&str; 2] =
    ["\u{feff}line,cause,fields", "\u{feff}file,line,cause,fields"];

/// CSV of line, cause and fields. An apostrophe before each field makes a spreadsheet take it as
/// text, so that no formula runs and `00123` keeps its zeros.
pub struct RejectsFile<W: Write>(Writer<W>);

impl<W: Write> RejectsFile<W> {
    /// Starts the file with its header. If the rows come from several files, it has a column for those.
    pub fn new(writer: W, names_files: bool) -> io::Result<Self> {
        let mut csv = WriterBuilder::new().flexible(true).from_writer(writer);
        // Without the byte order mark, Excel reads UTF-8 as a local code page.
        csv.write_record(REJECTS_STARTS[usize::from(names_files)].split(','))?;
        Ok(Self(csv))
    }

    /// Writes one row, with the name of its file if there is a column for that.
    pub fn add(&mut self, file: Option<&str>, rejected: &Rejected) -> io::Result<()> {
        let start = [rejected.line.to_string(), inert(&rejected.fault.to_string())];
        let as_text = |field: &str| format!("'{}", inert(field));
        let fields = rejected.fields.iter().map(|field| as_text(field));
        Ok(self.0.write_record(file.map(as_text).into_iter().chain(start).chain(fields))?)
    }

    /// Flushes the file.
    pub fn finish(self) -> io::Result<W> {
        self.0.into_inner().map_err(|error| error.into_error())
    }
}

/// Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
fn inert(text: &str) -> String {
    let text = excerpt(text);
    let mut parts = text.split(';');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        let is_formula = part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
        text + if is_formula { ";'" } else { ";" } + part
    })
}
