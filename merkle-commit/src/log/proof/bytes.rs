//! Reads and writes the fields of binary formats. Integers are big-endian.

use crate::Digest;

/// The bytes that have not been read yet.
pub(in crate::log) struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_be_bytes)
    }

    pub fn digest(&mut self) -> Option<Digest> {
        self.array().map(Digest)
    }

    pub fn digests(&mut self, count: usize) -> Option<Vec<Digest>> {
        (0..count).map(|_| self.digest()).collect()
    }

    /// Bytes behind their length as a `u16`.
    pub fn short(&mut self) -> Option<&'a [u8]> {
        let length = self.array().map(u16::from_be_bytes)?;
        self.take(length.into())
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }
}

/// Lays parts end to end, each behind its length as a `u64`.
pub(in crate::log) fn pack<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut packed = Vec::new();
    for part in parts {
        packed.extend((part.len() as u64).to_be_bytes());
        packed.extend(part);
    }
    packed
}

pub(in crate::log) fn unpack(packed: &[u8]) -> Option<Vec<&[u8]>> {
    let (mut input, mut parts) = (Input(packed), Vec::new());
    while !input.0.is_empty() {
        let length = input.u64()?.try_into().ok()?;
        parts.push(input.take(length)?);
    }
    Some(parts)
}
