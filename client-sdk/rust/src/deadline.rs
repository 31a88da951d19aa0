//! A limit on a whole operation, where `timeout_seconds` limits only a lack of progress.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use quoth_client_core::Error;
use tokio::time::{Instant, sleep};

tokio::task_local! {
    /// An operation holds a clone for as long as it runs.
    static DEADLINE: Arc<Deadline>;
}

pub(crate) struct Deadline {
    pub start: Instant,
    pub limit: Duration,
}

/// Gives up on an operation of a [`Client`](crate::Client) after `limit`, counting the log, every
/// call, every retry and the client's own arithmetic. The error is [`Error::Unavailable`], and the
/// client stays usable.
///
/// The server is told how long is left, and refuses at once what it cannot answer in that time.
/// If the operation has already met a forged reply, the error is [`Error::Unverified`] instead.
///
/// ```no_run
/// # async fn example(client: quoth_client::Client) -> Result<(), quoth_client::Error> {
/// let limit = std::time::Duration::from_secs(2);
/// let answer = quoth_client::within(limit, client.get("vendors", "B827EB")).await?;
/// # Ok(())
/// # }
/// ```
pub async fn within<T>(
    limit: Duration,
    operation: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    if Deadline::current().is_some_and(|it| it.limit.saturating_sub(it.start.elapsed()) < limit) {
        return operation.await;
    }
    let deadline = Arc::new(Deadline { start: Instant::now(), limit });
    let (mut operation, mut timer) =
        (pin!(DEADLINE.scope(deadline.clone(), operation)), pin!(sleep(limit)));
    let holders_when_idle = Arc::strong_count(&deadline);
    poll_fn(|context| match operation.as_mut().poll(context) {
        // A client's operation keeps the deadline itself, and knows which error to end with.
        Poll::Pending if Arc::strong_count(&deadline) == holders_when_idle => {
            timer.as_mut().poll(context).map(|()| Err(Error::deadline_passed(limit)))
        }
        polled => polled,
    })
    .await
}

impl Deadline {
    pub fn current() -> Option<Arc<Self>> {
        DEADLINE.try_get().ok()
    }
}

#[cfg(test)]
#[tokio::test]
async fn the_earliest_limit_holds_even_for_work_that_is_not_a_clients() {
    let (short, long) = (Duration::from_millis(10), Duration::MAX);
    for (outer, inner) in [(short, long), (long, short)] {
        let never = async {
            assert_eq!(Deadline::current().unwrap().limit, short);
            std::future::pending::<Result<(), Error>>().await
        };
        let error = within(outer, within(inner, never)).await.unwrap_err();
        assert_eq!(error.to_string(), "no answer within the deadline of 10ms");
    }
}
