//! An entry is some bytes behind their length, which is in LEB128.

use std::io;
use std::ops::Range;

/// The most bytes that a length takes.
pub(crate) const MAX_HEADER_BYTES: usize = 10;

/// Appends one entry: `head`, and then the other parts.
pub(crate) fn write(buffer: &mut Vec<u8>, head: &[u8], parts: &[&[u8]]) {
    let mut length = head.len() + parts.iter().map(|part| part.len()).sum::<usize>();
    while length >= 0x80 {
        buffer.push(length as u8 | 0x80);
        length >>= 7;
    }
    buffer.push(length as u8);
    buffer.extend_from_slice(head);
    parts.iter().for_each(|part| buffer.extend_from_slice(part));
}

/// Where the first entry's content lies, judging by its header alone.
pub(crate) fn locate(bytes: &[u8]) -> io::Result<Range<usize>> {
    let mut length = 0;
    for (index, byte) in bytes.iter().take(MAX_HEADER_BYTES).enumerate() {
        length |= usize::from(byte & 0x7f) << (7 * index);
        if *byte < 0x80 {
            return Ok(index + 1..index + 1 + length);
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}
