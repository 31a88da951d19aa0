//! Pauses between tries at a server that is restarting, loading or busy.

use std::time::Duration;

use crate::machine::Io;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_millis(3200);

/// The pauses double.
pub(super) struct Backoff {
    next: Duration,
    left: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { next: FIRST_PAUSE, left: PATIENCE }
    }
}

impl Backoff {
    /// Waits for at least `least` and returns true, or returns false if it is time to give up.
    pub async fn pause(&mut self, io: &Io, least: Duration) -> bool {
        let pause = self.next.max(least);
        let Some(left) = self.left.checked_sub(pause) else { return false };
        *self = Self { next: self.next * 2, left };
        io.sleep(pause).await;
        true
    }
}
