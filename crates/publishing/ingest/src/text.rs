//! Numbered lines of text. A byte order mark names the encoding, or else the publisher does, or
//! else it is UTF-8.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::cells::{SAMPLE_BYTES, SAMPLE_ROWS};
use crate::{Bytes, Fault, MAX_LINE_BYTES, ReadError, Reading};

const BUFFER_BYTES: usize = 64 << 10;
/// The most blank lines: twice the rows of a sheet. A small compressed file can hold billions.
const MAX_BLANK_LINES: u64 = 1 << 21;

#[derive(Default)]
pub(crate) struct Line {
    /// The line's number, from 1.
    pub(crate) number: u64,
    pub(crate) text: String,
    /// Only the last line can lack a line break.
    pub(crate) is_ended: bool,
}

pub(crate) struct Lines {
    reader: BufReader<DecodeReaderBytes<Bytes, Vec<u8>>>,
    encoding: &'static Encoding,
    /// The decoder writes U+FFFD for bytes that its encoding does not have.
    refuses_replacements: bool,
    /// The encoding was given for an earlier file, and no line has yet shown that it fits this one.
    is_doubted: bool,
    bytes: Vec<u8>,
    number: u64,
    blanks: u64,
    ahead: VecDeque<Line>,
}

impl Line {
    pub(crate) fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }
}

impl Lines {
    pub(crate) fn new(mut file: Bytes, label: Option<&str>) -> Result<Self, ReadError> {
        let named = label.map(|label| {
            Encoding::for_label_no_replacement(label.as_bytes())
                .ok_or_else(|| ReadError::UnknownEncoding(label.to_owned()))
        });
        let marked = Encoding::for_bom(&file.peek(3)?).map(|(encoding, _)| encoding);
        let encoding = marked.or(named.transpose()?).unwrap_or(UTF_8);
        // UTF-8 passes through as it is, and is checked line by line.
        let decoded = Some(encoding).filter(|&encoding| encoding != UTF_8);
        let utf8 =
            DecodeReaderBytesBuilder::new().encoding(decoded).bom_sniffing(false).build(file);
        let reader = BufReader::with_capacity(BUFFER_BYTES, utf8);
        let (is_doubted, bytes, number, blanks, ahead) = Default::default();
        let refuses_replacements = decoded.is_some();
        Ok(Self {
            reader,
            encoding,
            refuses_replacements,
            is_doubted,
            bytes,
            number,
            blanks,
            ahead,
        })
    }

    /// Opens a file in the encoding that its options name.
    pub(crate) fn of(file: Bytes, reading: &Reading) -> Result<Self, ReadError> {
        let mut lines = Self::new(file, reading.columns.encoding.as_deref())?;
        lines.is_doubted =
            reading.is_encoding_inherited && lines.encoding.output_encoding() != UTF_8;
        // The first release published a U+FFFD that a UTF-16 file really held.
        lines.refuses_replacements &= !reading.columns.reader.is_first();
        Ok(lines)
    }

    /// The encoding's label for the manifest, which omits UTF-8.
    pub(crate) fn label(&self) -> Option<String> {
        (self.encoding != UTF_8).then(|| self.encoding.name().to_lowercase())
    }

    /// The next lines, which will still be read. Those that are not `wanted` do not count.
    pub(crate) fn sample(
        &mut self,
        wanted: impl Fn(&Line) -> bool,
    ) -> Result<Vec<&Line>, ReadError> {
        let wanted = |line: &Line| !line.is_blank() && wanted(line);
        let mut count = self.ahead.iter().filter(|line| wanted(line)).count();
        let mut bytes = 0;
        while count < SAMPLE_ROWS && bytes < SAMPLE_BYTES {
            let mut line = Line::default();
            if !self.decode_next(&mut line)? {
                break;
            }
            count += usize::from(wanted(&line));
            bytes += size_of::<Line>() + line.text.len();
            self.ahead.push_back(line);
        }
        Ok(self.ahead.iter().filter(|line| wanted(line)).collect())
    }

    /// Overwrites `line`, and says whether there was one.
    pub(crate) fn read(&mut self, line: &mut Line) -> Result<bool, ReadError> {
        let Some(sampled) = self.ahead.pop_front() else { return self.decode_next(line) };
        *line = sampled;
        Ok(true)
    }

    fn decode_next(&mut self, line: &mut Line) -> Result<bool, ReadError> {
        line.is_ended = self.split_next()?;
        // DOS marks the end of a file with a character.
        if !line.is_ended && matches!(self.bytes[..], [] | [0x1a]) {
            return Ok(false);
        }
        self.number += 1;
        line.number = self.number;
        line.text.clear();
        self.decode(&mut line.text).map_err(|fault| fault.at(line.number))?;
        self.blanks = if line.is_blank() { self.blanks + 1 } else { 0 };
        if self.blanks > MAX_BLANK_LINES {
            return Err(Fault::TooManyBlanks.at(line.number));
        }
        Ok(true)
    }

    /// Reads up to LF, CRLF or CR, and says whether there was one.
    fn split_next(&mut self) -> Result<bool, ReadError> {
        self.bytes.clear();
        loop {
            let buffer = self.reader.fill_buf()?;
            let end = memchr::memchr3(b'\n', b'\r', 0, buffer);
            let (length, stop) = (end.unwrap_or(buffer.len()), end.map(|end| buffer[end]));
            self.bytes.extend_from_slice(&buffer[..length]);
            self.reader.consume(length + usize::from(stop.is_some()));
            match stop {
                Some(0) => return Err(Fault::NotText.at(self.number + 1)),
                _ if self.bytes.len() > MAX_LINE_BYTES => {
                    return Err(Fault::LineTooLong.at(self.number + 1));
                }
                Some(b'\r') if self.reader.fill_buf()?.first() == Some(&b'\n') => {
                    self.reader.consume(1);
                }
                None if length > 0 => continue,
                _ => {}
            }
            return Ok(stop.is_some());
        }
    }

    fn decode(&mut self, text: &mut String) -> Result<(), Fault> {
        let name = self.encoding.name();
        let line = str::from_utf8(&self.bytes).map_err(|_| Fault::Encoding(name))?;
        if self.refuses_replacements && line.contains(char::REPLACEMENT_CHARACTER) {
            return Err(Fault::Encoding(name));
        }
        if self.is_doubted && !line.is_ascii() {
            self.is_doubted = false;
            let saved = self.encoding.encode(line).0;
            if !saved.is_ascii() && str::from_utf8(&saved).is_ok() {
                return Err(Fault::InheritedEncoding(name));
            }
        }
        // Files that were joined have a byte order mark on later lines too.
        text.push_str(line.trim_start_matches('\u{feff}'));
        Ok(())
    }
}
