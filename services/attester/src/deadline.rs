//! A deadline for a whole read, so that a caller who sends slowly cannot hold a thread for long.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use socket2::Socket;

pub struct DeadlineReader<'a>(&'a Socket, Instant);

impl<'a> DeadlineReader<'a> {
    pub fn new(socket: &'a Socket, patience: Duration) -> Self {
        Self(socket, Instant::now() + patience)
    }
}

impl Read for DeadlineReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A timeout that rounds to zero would mean no timeout.
        let left = self.1.checked_duration_since(Instant::now()).ok_or(io::ErrorKind::TimedOut)?;
        self.0.set_read_timeout(Some(left.max(Duration::from_millis(1))))?;
        self.0.read(buffer)
    }
}
