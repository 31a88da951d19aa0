//! Numbered lines of text, whatever the encoding and the line ends.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::cells::{SAMPLE_BYTES, SAMPLE_ROWS};
use crate::{Bytes, Fault, MAX_LINE_BYTES, ReadError};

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
    reader: BufReader<Box<dyn Read>>,
    /// The encoding that the publisher or the file's first bytes named. `reader` then gives UTF-8.
    known: Option<&'static Encoding>,
    /// If none was named, the encoding of the first line that is not ASCII. All later lines must
    /// agree.
    inferred: Option<&'static Encoding>,
    /// The encoding of the publisher's earlier files, which is taken if the first line that is not
    /// ASCII is not UTF-8 either.
    usual: Option<&'static Encoding>,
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
    pub(crate) fn new(
        mut file: Bytes,
        label: Option<&str>,
        usual: Option<&str>,
    ) -> Result<Self, ReadError> {
        let named = label.map(|label| {
            Encoding::for_label_no_replacement(label.as_bytes())
                .ok_or_else(|| ReadError::UnknownEncoding(label.to_owned()))
        });
        let start = file.peek(4)?;
        let unmarked = match start[..] {
            [1..=255, 0, 1..=255, 0] => Some(UTF_16LE),
            [0, 1..=255, 0, 1..=255] => Some(UTF_16BE),
            _ => None,
        };
        let marked = Encoding::for_bom(&start).map(|(encoding, _)| encoding);
        let usual = usual.and_then(|label| Encoding::for_label_no_replacement(label.as_bytes()));
        // In such an encoding, even a line of ASCII bytes means something else.
        let unlike_ascii = usual.filter(|usual| !usual.is_ascii_compatible());
        let known = marked.or(named.transpose()?).or(unmarked).or(unlike_ascii);
        let usual = usual.filter(|_| known.is_none());
        let utf8: Box<dyn Read> = match known.filter(|&encoding| encoding != UTF_8) {
            Some(encoding) => Box::new(Transcoder::new(file, encoding)),
            None => Box::new(file),
        };
        let reader = BufReader::with_capacity(BUFFER_BYTES, utf8);
        let (inferred, bytes, ahead) = Default::default();
        Ok(Self { reader, known, inferred, usual, bytes, number: 0, blanks: 0, ahead })
    }

    /// The encoding, as far as the lines read so far have shown it.
    pub(crate) fn encoding(&self) -> &'static Encoding {
        self.known.or(self.inferred).or(self.usual).unwrap_or(UTF_8)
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
        let found = match (str::from_utf8(&self.bytes), self.usual) {
            (utf8, Some(usual)) if utf8.is_err() || self.inferred == Some(usual) => {
                let decoded =
                    usual.decode_without_bom_handling_and_without_replacement(&self.bytes);
                text.push_str(&decoded.ok_or(Fault::Encoding(usual.name()))?);
                usual
            }
            (Ok(utf8), _) => {
                // Files that were joined have a byte order mark on later lines too.
                text.push_str(utf8.trim_start_matches('\u{feff}'));
                if utf8.is_ascii() {
                    return Ok(());
                }
                UTF_8
            }
            _ if self.known.is_none() && could_be_western(&self.bytes) => {
                text.push_str(&WINDOWS_1252.decode_without_bom_handling(&self.bytes).0);
                WINDOWS_1252
            }
            _ => return Err(Fault::Encoding(self.encoding().name())),
        };
        match *self.inferred.get_or_insert(found) {
            first if first == found => Ok(()),
            first => Err(Fault::Encoding(first.name())),
        }
    }
}

/// Any bytes decode as Windows-1252, so this looks for signs of another alphabet: whole words
/// beyond ASCII, or the five bytes that Windows-1252 leaves out.
fn could_be_western(line: &[u8]) -> bool {
    !line.iter().any(|byte| [0x81, 0x8d, 0x8f, 0x90, 0x9d].contains(byte))
        && line.split(u8::is_ascii).all(|run| run.len() < 4)
}

/// Turns malformed input into a byte that UTF-8 never has, so that its line can be named.
struct Transcoder {
    file: BufReader<Bytes>,
    /// `None` once the decoder has seen the end of the file.
    decoder: Option<Decoder>,
}

impl Transcoder {
    fn new(file: Bytes, encoding: &'static Encoding) -> Self {
        let decoder = Some(encoding.new_decoder_without_bom_handling());
        Self { file: BufReader::with_capacity(BUFFER_BYTES, file), decoder }
    }
}

impl Read for Transcoder {
    /// The only caller offers `BUFFER_BYTES`, so there is always room for a character.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let (input, room) = (self.file.fill_buf()?, buffer.len() - 1);
            let is_last = input.is_empty();
            let (result, read, mut written) =
                decoder.decode_to_utf8_without_replacement(input, &mut buffer[..room], is_last);
            self.file.consume(read);
            if let DecoderResult::Malformed(..) = result {
                buffer[written] = 0xff;
                written += 1;
            }
            if is_last {
                self.decoder = None;
            }
            if written > 0 {
                return Ok(written);
            }
        }
        Ok(0)
    }
}
