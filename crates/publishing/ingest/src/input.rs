//! A file's bytes: hashed as they are given, then decompressed and counted.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;
use std::rc::Rc;

use flate2::read::MultiGzDecoder;
use quoth_merkle_commit::Digest;
use sha2::{Digest as _, Sha256};

use crate::ReadError;

/// The content of a file. An error from `read` converts to the [`ReadError`] that it holds.
pub struct Bytes {
    given: HashedFile,
    content: Box<dyn Read>,
    compression: Option<&'static str>,
    max_bytes: u64,
    count: u64,
    /// The file's name without its folder, if it has one.
    pub(crate) name: String,
}

/// The file before decompression. Decoders own one handle, and another is kept to finish the hash.
#[derive(Clone)]
pub(crate) struct HashedFile(Rc<RefCell<(Box<dyn Read>, Sha256)>>);

impl Bytes {
    /// Opens a file, or standard input for `-`. With `decompress`, gzip and zstd are undone. They
    /// are told by their first bytes, which raw records could also start with.
    pub fn open(
        path: impl AsRef<Path>,
        max_bytes: u64,
        decompress: bool,
    ) -> Result<Self, ReadError> {
        match path.as_ref() {
            path if path == Path::new("-") => Self::from_reader(io::stdin(), max_bytes, decompress),
            path => Ok(Self::from_reader(File::open(path)?, max_bytes, decompress)?.named(path)),
        }
    }

    /// Reads any stream as [`Bytes::open`] reads a file.
    pub fn from_reader(
        reader: impl Read + 'static,
        max_bytes: u64,
        decompress: bool,
    ) -> Result<Self, ReadError> {
        let given = HashedFile(Rc::new(RefCell::new((Box::new(reader), Sha256::new()))));
        let mut file: Box<dyn Read> = Box::new(given.clone());
        let (compression, content): (_, Box<dyn Read>) = match peek(&mut file, 4)?[..] {
            [0x1f, 0x8b, 8, ..] if decompress => {
                (Some("gzip"), Box::new(MultiGzDecoder::new(file)))
            }
            // The second is a skippable frame, which parallel compressors write first.
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] if decompress => {
                (Some("zstd"), Box::new(zstd::Decoder::new(file)?))
            }
            _ => (None, file),
        };
        Ok(Self { given, content, compression, max_bytes, count: 0, name: String::new() })
    }

    /// Gives a stream the name of a file. A range file's name is the start of its hashes.
    pub fn named(self, path: &Path) -> Self {
        Self { name: path.file_name().unwrap_or_default().to_string_lossy().into(), ..self }
    }

    /// The SHA-256 of the whole file as it was given, however much of it has been read.
    pub fn finish(self) -> Result<Digest, ReadError> {
        self.given.finish()
    }

    pub(crate) fn given(&self) -> HashedFile {
        self.given.clone()
    }

    /// The first bytes, which will still be read.
    pub(crate) fn peek(&mut self, count: u64) -> Result<Vec<u8>, ReadError> {
        peek(&mut self.content, count).map_err(|error| self.explain(error))
    }

    /// A nameless copy on disk, for formats that keep their table of contents at the end.
    pub(crate) fn spool(mut self) -> Result<File, ReadError> {
        let mut file = tempfile::tempfile()?;
        io::copy(&mut self, &mut file)?;
        file.rewind()?;
        Ok(file)
    }

    fn explain(&self, error: io::Error) -> ReadError {
        match self.compression {
            Some(format) if error.raw_os_error().is_none() => ReadError::damaged(format, error),
            _ => error.into(),
        }
    }
}

impl Read for Bytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count =
            self.content.read(buffer).map_err(|error| io::Error::other(self.explain(error)))?;
        self.count += count as u64;
        if self.count > self.max_bytes {
            return Err(io::Error::other(ReadError::TooLarge(self.max_bytes)));
        }
        Ok(count)
    }
}

impl HashedFile {
    pub(crate) fn finish(mut self) -> Result<Digest, ReadError> {
        io::copy(&mut self, &mut io::sink())?;
        Ok(Digest(self.0.borrow_mut().1.finalize_reset().into()))
    }
}

impl Read for HashedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (reader, hash) = &mut *self.0.borrow_mut();
        let count = loop {
            match reader.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        hash.update(&buffer[..count]);
        if count == 0 && !buffer.is_empty() {
            // A terminal would wait for a second end of file.
            *reader = Box::new(io::empty());
        }
        Ok(count)
    }
}

fn peek(reader: &mut Box<dyn Read>, count: u64) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    reader.take(count).read_to_end(&mut start)?;
    let rest = std::mem::replace(reader, Box::new(io::empty()));
    *reader = Box::new(Cursor::new(start.clone()).chain(rest));
    Ok(start)
}
