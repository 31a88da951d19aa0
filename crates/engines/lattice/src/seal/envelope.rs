//! The 16-byte header around every SEAL object, and the compression of its body.

use std::borrow::Cow;
use std::io::Read;

use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_zlib_with_limit};
use ruzstd::decoding::StreamingDecoder;

use super::FormatError;

const MAGIC: [u8; 3] = [0x5e, 0xa1, HEADER_BYTES as u8];
const MAJOR: u8 = 4;
const HEADER_BYTES: usize = 16;

const UNCOMPRESSED: u8 = 0;
const ZLIB: u8 = 1;
const ZSTD: u8 = 2;

/// SEAL's own frames use 2 MiB; RFC 8878 recommends that decoders allow 8.
const MAX_ZSTD_WINDOW: u64 = 8 << 20;

/// A minor version of SEAL 4. The layouts are the same, but some builds load only their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    /// The `x` in 4.x.
    pub minor: u8,
}

impl Version {
    /// What Quoth writes when it is not answering someone else's object.
    pub const DEFAULT: Self = Self { minor: 4 };
}

pub(super) fn wrap(output: &mut Vec<u8>, version: Version, body: impl FnOnce(&mut Vec<u8>)) {
    let start = output.len();
    output.extend(MAGIC);
    output.extend([MAJOR, version.minor, UNCOMPRESSED, 0, 0]);
    output.extend([0; 8]);
    body(output);
    let size = (output.len() - start) as u64;
    output[start + 8..][..8].copy_from_slice(&size.to_le_bytes());
}

/// Takes an outermost object off the input and returns its body, decompressed up to `limit` bytes.
pub(super) fn unwrap_outer<'a>(
    input: &mut &'a [u8],
    limit: usize,
) -> Result<(Version, Cow<'a, [u8]>), FormatError> {
    let (version, compression, body) = split(input)?;
    let body = match compression {
        UNCOMPRESSED => Cow::Borrowed(body),
        ZLIB => Cow::Owned(inflate_zlib(body, limit)?),
        ZSTD => Cow::Owned(inflate_zstd(body, limit)?),
        other => return Err(FormatError::Compression(other)),
    };
    Ok((version, body))
}

/// Takes the first of several objects that lie end to end off the input, header and all.
pub fn split_object<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], FormatError> {
    let whole = *input;
    split(input).map(|_| &whole[..whole.len() - input.len()])
}

/// Takes a nested object off the input. SEAL never compresses those.
pub(super) fn unwrap_nested<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], FormatError> {
    match split(input)? {
        (_, UNCOMPRESSED, body) => Ok(body),
        (_, other, _) => Err(FormatError::Compression(other)),
    }
}

pub(super) fn take<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], FormatError> {
    let (bytes, rest) = input.split_first_chunk().ok_or(FormatError::Truncated)?;
    *input = rest;
    Ok(*bytes)
}

pub(super) fn finish(rest: &[u8]) -> Result<(), FormatError> {
    if rest.is_empty() { Ok(()) } else { Err(FormatError::TrailingBytes) }
}

fn split<'a>(input: &mut &'a [u8]) -> Result<(Version, u8, &'a [u8]), FormatError> {
    if take(input)? != MAGIC {
        return Err(FormatError::NotSeal);
    }
    let [major, minor, compression] = take(input)?;
    if major != MAJOR {
        return Err(FormatError::Version { major, minor });
    }
    if take(input)? != [0, 0] {
        return Err(FormatError::Field("reserved field"));
    }
    let size = u64::from_le_bytes(take(input)?);
    let length = size.checked_sub(HEADER_BYTES as u64).ok_or(FormatError::Field("size"))?;
    let body = usize::try_from(length).ok().and_then(|length| input.split_off(..length));
    Ok((Version { minor }, compression, body.ok_or(FormatError::Truncated)?))
}

fn inflate_zlib(body: &[u8], limit: usize) -> Result<Vec<u8>, FormatError> {
    decompress_to_vec_zlib_with_limit(body, limit).map_err(|error| match error.status {
        TINFLStatus::HasMoreOutput => FormatError::TooLarge(limit),
        _ => FormatError::Corrupt,
    })
}

fn inflate_zstd(mut body: &[u8], limit: usize) -> Result<Vec<u8>, FormatError> {
    let mut inflated = Vec::new();
    StreamingDecoder::new_with_max_window_size(&mut body, MAX_ZSTD_WINDOW)
        .map_err(|_| FormatError::Corrupt)?
        .take(limit as u64 + 1)
        .read_to_end(&mut inflated)
        .map_err(|_| FormatError::Corrupt)?;
    if inflated.len() > limit {
        return Err(FormatError::TooLarge(limit));
    }
    finish(body).map(|()| inflated)
}
