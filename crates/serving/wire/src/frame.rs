//! Framing: a version byte, a type byte, a message's kind, four big-endian bytes of length, a body.

use std::io::{self, Read, Write};

use crate::Control;

const VERSION: u8 = 1;

const CONTROL: u8 = 0;
const DATA: u8 = 1;
const MESSAGE: u8 = 2;

/// The most bytes in one direction of an exchange, and in any one frame.
pub const MAX_EXCHANGE_BYTES: usize = 64 << 20;
const MAX_CONTROL_BYTES: usize = 64 << 10;
const MAX_MESSAGES: usize = 1024;
const ROWS_FRAME_BYTES: u64 = 1 << 20;

/// The most bytes that are allocated for a body before any of it has arrived.
const MAX_PREALLOCATION: usize = 2 << 20;

/// One unit on the stream.
#[derive(Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Frame {
    Control(Control),
    /// An executable, a manifest, or some rows.
    Data(Vec<u8>),
    Message(Message),
}

/// One entry of a transcript.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// See [`crate::kind`].
    pub kind: u8,
    /// The content, which is hashed exactly as it is.
    pub bytes: Vec<u8>,
}

/// Why a conversation broke off.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum WireError {
    #[error("the peer closed the connection")]
    Closed,
    #[error("{0}")]
    Io(io::Error),
    #[error("the peer speaks version {0} of the attester's protocol, not {VERSION}")]
    Version(u8),
    #[error("a frame or an exchange is over the size limit")]
    TooLarge,
    #[error("a frame is malformed or out of turn")]
    Unexpected,
    #[error("{0}")]
    Refused(String),
}

impl From<io::Error> for WireError {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        match error.kind() {
            UnexpectedEof | BrokenPipe | ConnectionReset => Self::Closed,
            _ => Self::Io(error),
        }
    }
}

/// One end of a conversation.
pub struct Channel<R, W> {
    /// What the peer sends.
    pub input: R,
    /// What the peer receives.
    pub output: W,
}

impl<R: Read, W: Write> Channel<R, W> {
    /// Sends a control frame.
    pub fn send(&mut self, control: &Control) -> Result<(), WireError> {
        self.write(CONTROL, 0, &serde_json::to_vec(control).map_err(|_| WireError::Unexpected)?)
    }

    /// Sends a data frame.
    pub fn send_data(&mut self, bytes: &[u8]) -> Result<(), WireError> {
        self.write(DATA, 0, bytes)
    }

    /// Sends a shard's rows as data frames, and the control frame that ends them.
    pub fn send_rows(&mut self, mut rows: impl Read) -> Result<(), WireError> {
        let mut chunk = Vec::new();
        while rows.by_ref().take(ROWS_FRAME_BYTES).read_to_end(&mut chunk).map_err(WireError::Io)?
            > 0
        {
            self.send_data(&chunk)?;
            chunk.clear();
        }
        self.send(&Control::End)
    }

    /// Sends messages, each a kind and its bytes, and the control frame that ends them.
    pub fn send_messages<'a>(
        &mut self,
        messages: impl IntoIterator<Item = (u8, &'a [u8])>,
        end: &Control,
    ) -> Result<(), WireError> {
        messages.into_iter().try_for_each(|(kind, bytes)| self.write(MESSAGE, kind, bytes))?;
        self.send(end)
    }

    /// Receives any frame. A refusal comes back as an error.
    pub fn receive(&mut self) -> Result<Frame, WireError> {
        self.receive_within(MAX_EXCHANGE_BYTES)
    }

    /// Receives a control frame.
    pub fn receive_control(&mut self) -> Result<Control, WireError> {
        match self.receive_within(0) {
            Ok(Frame::Control(control)) => Ok(control),
            other => Err(other.err().unwrap_or(WireError::Unexpected)),
        }
    }

    /// Receives a data frame of at most `limit` bytes.
    pub fn receive_data(&mut self, limit: usize) -> Result<Vec<u8>, WireError> {
        match self.receive_within(limit)? {
            Frame::Data(bytes) => Ok(bytes),
            _ => Err(WireError::Unexpected),
        }
    }

    /// Receives messages, and the control frame that ends them.
    pub fn receive_messages(&mut self) -> Result<(Vec<Message>, Control), WireError> {
        let (mut messages, mut room) = (Vec::new(), MAX_EXCHANGE_BYTES);
        loop {
            match self.receive_within(room)? {
                Frame::Message(_) if messages.len() == MAX_MESSAGES => {
                    return Err(WireError::TooLarge);
                }
                Frame::Message(message) => {
                    room -= message.bytes.len();
                    messages.push(message);
                }
                Frame::Control(end) => return Ok((messages, end)),
                Frame::Data(_) => return Err(WireError::Unexpected),
            }
        }
    }

    /// A peer that refuses may hang up before it has read everything. This finds its reason.
    pub fn explain(&mut self, error: WireError) -> WireError {
        match error {
            WireError::Closed => self.receive_control().err().unwrap_or(WireError::Closed),
            other => other,
        }
    }

    fn write(&mut self, frame_type: u8, kind: u8, body: &[u8]) -> Result<(), WireError> {
        if body.len() > MAX_EXCHANGE_BYTES {
            return Err(WireError::TooLarge);
        }
        let [a, b, c, d] = (body.len() as u32).to_be_bytes();
        self.output.write_all(&[VERSION, frame_type, kind, a, b, c, d])?;
        self.output.write_all(body)?;
        Ok(self.output.flush()?)
    }

    fn receive_within(&mut self, limit: usize) -> Result<Frame, WireError> {
        let mut header = [0; 7];
        self.input.read_exact(&mut header)?;
        let [version, frame_type, kind, length @ ..] = header;
        let length = u32::from_be_bytes(length) as usize;
        if version != VERSION {
            return Err(WireError::Version(version));
        }
        if length > if frame_type == CONTROL { MAX_CONTROL_BYTES } else { limit } {
            return Err(WireError::TooLarge);
        }
        let mut bytes = Vec::with_capacity(length.min(MAX_PREALLOCATION));
        if self.input.by_ref().take(length as u64).read_to_end(&mut bytes)? < length {
            return Err(WireError::Closed);
        }
        match frame_type {
            DATA => Ok(Frame::Data(bytes)),
            MESSAGE => Ok(Frame::Message(Message { kind, bytes })),
            CONTROL => match serde_json::from_slice(&bytes).map_err(|_| WireError::Unexpected)? {
                Control::Refused(reason) => Err(WireError::Refused(reason)),
                control => Ok(Frame::Control(control)),
            },
            _ => Err(WireError::Unexpected),
        }
    }
}

impl Message {
    /// The form that [`Channel::send_messages`] takes.
    pub fn parts(&self) -> (u8, &[u8]) {
        (self.kind, &self.bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(bytes: &[u8]) -> Channel<&[u8], Vec<u8>> {
        Channel { input: bytes, output: Vec::new() }
    }

    fn encoded(count: usize, size: usize) -> Vec<u8> {
        let (mut channel, body) = (reading(&[]), vec![7; size]);
        channel.send_messages((0..count).map(|_| (2, &body[..])), &Control::End).unwrap();
        channel.output
    }

    #[test]
    fn messages_arrive_as_sent_and_any_truncation_is_noticed() {
        let (bytes, message) = (encoded(2, 3), Message { kind: 2, bytes: vec![7; 3] });
        assert_eq!(reading(&bytes).receive_messages().unwrap(), (vec![message; 2], Control::End));
        for end in 0..bytes.len() {
            assert!(matches!(reading(&bytes[..end]).receive_messages(), Err(WireError::Closed)));
        }
    }

    #[test]
    fn bad_headers_are_refused_before_a_body_is_read() {
        let refusal = |header: [u8; 7]| reading(&header).receive().unwrap_err();
        assert!(matches!(refusal([1, DATA, 0, 255, 255, 255, 255]), WireError::TooLarge));
        assert!(matches!(refusal([1, CONTROL, 0, 0, 1, 0, 1]), WireError::TooLarge));
        assert!(matches!(refusal([2, DATA, 0, 0, 0, 0, 0]), WireError::Version(2)));
        assert!(matches!(refusal([1, 9, 0, 0, 0, 0, 0]), WireError::Unexpected));
    }

    #[test]
    fn an_exchange_is_bounded_in_messages_and_in_bytes() {
        assert!(reading(&encoded(MAX_MESSAGES, 0)).receive_messages().is_ok());
        for bytes in [encoded(MAX_MESSAGES + 1, 0), encoded(2, MAX_EXCHANGE_BYTES / 2 + 1)] {
            assert!(matches!(reading(&bytes).receive_messages(), Err(WireError::TooLarge)));
        }
    }
}
