//! The data that an enclave is sent as it starts, as one stream.

use std::io::{self, Cursor, Read};

use quoth_merkle_commit::Digest;
use quoth_wire::{Control, Frame, WireError};

use crate::Pipes;

pub(crate) struct Upload<'a> {
    /// The digest of the manifest that came before it.
    pub(crate) manifest: Digest,
    pipes: &'a mut Pipes,
    chunk: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl<'a> Upload<'a> {
    pub(crate) fn new(pipes: &'a mut Pipes, manifest: Digest) -> Self {
        Self { manifest, pipes, chunk: Cursor::default(), has_ended: false }
    }

    /// Waits for one more byte, or for the end.
    pub(crate) fn is_over(&mut self) -> Result<bool, WireError> {
        while !self.has_ended && self.chunk.position() == self.chunk.get_ref().len() as u64 {
            match self.pipes.receive()? {
                Frame::Data(chunk) => self.chunk = Cursor::new(chunk),
                Frame::Control(Control::End) => self.has_ended = true,
                _ => return Err(WireError::Unexpected),
            }
        }
        Ok(self.has_ended)
    }
}

impl Read for Upload<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.is_over().map_err(io::Error::other)?;
        self.chunk.read(buffer)
    }
}
