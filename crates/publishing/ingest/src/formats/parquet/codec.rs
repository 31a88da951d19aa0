//! Decompresses a page in two steps, so that its true size is known before it is given memory.
//!
//! The parquet crate cannot do this. It keeps the size in a page's header to itself, and lets gzip,
//! Brotli and LZ4 run past that size.

use std::io::{self, Read};

use parquet::basic::Compression;

const BROTLI_BUFFER_BYTES: usize = 1 << 16;
const LZ4_FRAME_MAGIC: [u8; 4] = 0x184d_2204_u32.to_le_bytes();

/// The compressed part of a page.
pub(super) enum Compressed<'a> {
    Snappy(&'a [u8]),
    Lz4Blocks(Vec<&'a [u8]>),
    Stream(Stream, &'a [u8]),
}

#[derive(Clone, Copy)]
pub(super) enum Stream {
    Gzip,
    Brotli,
    Zstd,
    Lz4Frame,
}

impl<'a> Compressed<'a> {
    /// `None` if there is nothing to decompress.
    pub(super) fn new(codec: Compression, bytes: &'a [u8]) -> io::Result<Option<Self>> {
        Ok(Some(match codec {
            _ if bytes.is_empty() => return Ok(None),
            Compression::UNCOMPRESSED => return Ok(None),
            Compression::SNAPPY => Self::Snappy(bytes),
            Compression::GZIP(_) => Self::Stream(Stream::Gzip, bytes),
            Compression::BROTLI(_) => Self::Stream(Stream::Brotli, bytes),
            Compression::ZSTD(_) => Self::Stream(Stream::Zstd, bytes),
            Compression::LZ4_RAW => Self::Lz4Blocks(vec![bytes]),
            // Writers have given this codec three meanings.
            Compression::LZ4 => match hadoop_blocks(bytes) {
                Some(blocks) => Self::Lz4Blocks(blocks),
                None if bytes.starts_with(&LZ4_FRAME_MAGIC) => {
                    Self::Stream(Stream::Lz4Frame, bytes)
                }
                None => Self::Lz4Blocks(vec![bytes]),
            },
            Compression::LZO => return Err(io::Error::other("LZO is not supported")),
        }))
    }

    /// The size once decompressed. Counting may stop once it has passed `limit`.
    pub(super) fn size(&self, limit: usize) -> io::Result<usize> {
        match self {
            Self::Snappy(bytes) => Ok(snap::raw::decompress_len(bytes)?),
            Self::Lz4Blocks(blocks) => {
                let size: Option<usize> = blocks.iter().map(|block| lz4_size(block)).sum();
                size.ok_or_else(|| io::Error::other("an LZ4 block is cut short"))
            }
            Self::Stream(stream, bytes) => {
                let mut content = stream.open(bytes)?.take(limit as u64 + 1);
                Ok(io::copy(&mut content, &mut io::sink())? as usize)
            }
        }
    }

    /// `out` has the size that [`Compressed::size`] gave.
    pub(super) fn decompress(&self, mut out: &mut [u8]) -> io::Result<()> {
        match self {
            Self::Snappy(bytes) => drop(snap::raw::Decoder::new().decompress(bytes, out)?),
            Self::Lz4Blocks(blocks) => {
                for block in blocks {
                    let written =
                        lz4_flex::decompress_into(block, out).map_err(io::Error::other)?;
                    out = &mut out[written..];
                }
            }
            Self::Stream(stream, bytes) => stream.open(bytes)?.read_exact(out)?,
        }
        Ok(())
    }
}

impl Stream {
    fn open(self, bytes: &[u8]) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(bytes)),
            Self::Brotli => Box::new(brotli::Decompressor::new(bytes, BROTLI_BUFFER_BYTES)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(bytes)?),
            Self::Lz4Frame => Box::new(lz4_flex::frame::FrameDecoder::new(bytes)),
        })
    }
}

/// Hadoop puts two sizes before each block: decompressed, and then compressed.
fn hadoop_blocks(mut bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let mut blocks = Vec::new();
    while !bytes.is_empty() {
        let mut size = || Some(u32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?) as usize);
        let (decompressed, compressed) = (size()?, size()?);
        let block = bytes.split_off(..compressed)?;
        blocks.push((lz4_size(block)? == decompressed).then_some(block)?);
    }
    Some(blocks)
}

/// An LZ4 block does not state its size, so this adds up its literals and its matches.
fn lz4_size(mut block: &[u8]) -> Option<usize> {
    fn length(nibble: u8, block: &mut &[u8]) -> Option<usize> {
        let (mut length, mut goes_on) = (usize::from(nibble), nibble == 15);
        while goes_on {
            let byte = *block.split_off_first()?;
            (length, goes_on) = (length + usize::from(byte), byte == 255);
        }
        Some(length)
    }
    let mut size = 0;
    loop {
        let token = *block.split_off_first()?;
        let literals = length(token >> 4, &mut block)?;
        size += block.split_off(..literals)?.len();
        if block.is_empty() {
            return Some(size);
        }
        let _offset = block.split_off(..2)?;
        size += 4 + length(token & 15, &mut block)?;
    }
}
