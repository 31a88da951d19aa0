//! Waits on a caller's behalf, and stops if the caller hangs up.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use socket2::Socket;

const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Returns `None` if the sender has gone, and an error if the caller has.
pub fn receive_for<T>(caller: &Socket, outcome: &Receiver<T>) -> Result<Option<T>> {
    loop {
        let mut hang_up = [PollFd::new(caller, PollFlags::RDHUP)];
        ensure!(poll(&mut hang_up, Some(&Timespec::default())) != Ok(1), "the caller hung up");
        match outcome.recv_timeout(LOOK_EVERY) {
            Err(RecvTimeoutError::Timeout) => {}
            received => return Ok(received.ok()),
        }
    }
}
