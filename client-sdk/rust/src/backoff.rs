//! Pauses between tries at a server that is restarting, loading or busy.

use std::time::Duration;

use quoth_proto::refusal::RETRY_AFTER;
use tonic::{Code, Status};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_millis(3200);
/// Quick retries would multiply the load on a server that already has too much.
const PAUSE_WHEN_BUSY: Duration = Duration::from_secs(1);

/// The pauses double.
pub(crate) struct Backoff {
    next: Duration,
    left: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { next: FIRST_PAUSE, left: PATIENCE }
    }
}

impl Backoff {
    /// Waits and returns true, or returns false if it is time to give up.
    pub(crate) async fn pause(&mut self) -> bool {
        self.pause_at_least(Duration::ZERO).await
    }

    /// The same, and for as long as the refusal asks.
    pub(crate) async fn pause_after(&mut self, refusal: &Status) -> bool {
        self.pause_at_least(asked_by(refusal)).await
    }

    async fn pause_at_least(&mut self, least: Duration) -> bool {
        let Some(pause) = self.take(least) else { return false };
        tokio::time::sleep(pause).await;
        true
    }

    fn take(&mut self, least: Duration) -> Option<Duration> {
        let pause = self.next.max(least);
        self.left = self.left.checked_sub(pause)?;
        self.next *= 2;
        Some(pause)
    }
}

fn asked_by(refusal: &Status) -> Duration {
    let header = refusal.metadata().get(RETRY_AFTER);
    match header.and_then(|seconds| seconds.to_str().ok()?.parse().ok()) {
        Some(seconds) => Duration::from_secs(seconds),
        None if refusal.code() == Code::ResourceExhausted => PAUSE_WHEN_BUSY,
        None => Duration::ZERO,
    }
}

#[test]
fn a_busy_server_is_given_a_second_or_what_it_asks_for() {
    let pauses = |mut refusal: Status, retry_after: Option<&str>| -> Vec<u128> {
        if let Some(seconds) = retry_after {
            refusal.metadata_mut().insert("retry-after", seconds.parse().unwrap());
        }
        let mut backoff = Backoff::default();
        std::iter::from_fn(|| Some(backoff.take(asked_by(&refusal))?.as_millis())).collect()
    };
    let busy = || Status::resource_exhausted("");
    assert_eq!(pauses(Status::unavailable(""), None), [50, 100, 200, 400, 800, 1600]);
    assert_eq!(pauses(busy(), None), [1000; 3]);
    assert_eq!(pauses(busy(), Some("soon")), [1000; 3]);
    assert_eq!(pauses(busy(), Some("2")), [2000]);
    assert!(pauses(busy(), Some("18446744073709551615")).is_empty());
}
