//! Pauses between tries at a server that is restarting, loading or busy.

use std::time::Duration;

/// The pauses double, and come to about three seconds in all.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const RETRIES: u32 = 6;

#[derive(Default)]
pub(crate) struct Backoff {
    retries: u32,
}

impl Backoff {
    /// Waits and returns true, or returns false if it is time to give up.
    pub(crate) async fn pause(&mut self) -> bool {
        if self.retries == RETRIES {
            return false;
        }
        tokio::time::sleep(FIRST_PAUSE * (1 << self.retries)).await;
        self.retries += 1;
        true
    }
}
