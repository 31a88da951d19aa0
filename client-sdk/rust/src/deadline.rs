//! A limit on a whole operation, where `timeout_seconds` limits each call to a server.

use std::time::Duration;

use tokio::time::Instant;

use crate::Error;

const GRACE_MILLISECONDS: u128 = 20;

tokio::task_local! {
    static DEADLINE: Option<Instant>;
}

/// Gives up on an operation of a [`Client`](crate::Client) after `limit`, counting the log, every
/// call and every retry. The error is [`Error::Unavailable`], and the client stays usable.
///
/// The server is told how long is left, and refuses at once what it cannot answer in that time.
/// A lookup that has begun to decrypt is never cut short, so a deadline cannot hide a forged row.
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
    let late = |_| Error::Unavailable(format!("no answer within the deadline of {limit:?}"));
    let deadline = Instant::now().checked_add(limit).into_iter().chain(current()).min();
    tokio::time::timeout(limit, DEADLINE.scope(deadline, operation)).await.map_err(late)?
}

/// How long a call may take, rounded up, so that the client is the first to give up.
pub(crate) fn grpc_timeout(limit: Duration) -> String {
    const EIGHT_DIGITS: u128 = 99_999_999;
    let left = current().map_or(limit, |deadline| limit.min(deadline - Instant::now()));
    match left.as_millis() + GRACE_MILLISECONDS {
        milliseconds @ ..=EIGHT_DIGITS => format!("{milliseconds}m"),
        milliseconds => format!("{}M", milliseconds.div_ceil(60_000)),
    }
}

fn current() -> Option<Instant> {
    DEADLINE.try_get().ok().flatten()
}

#[tokio::test]
async fn a_call_gets_the_earliest_of_its_limits() {
    let (seconds, told) = (Duration::from_secs, async || Ok(grpc_timeout(Duration::from_secs(5))));
    assert_eq!(within(Duration::MAX, told()).await.unwrap(), "5020m");
    let nested = within(seconds(2), within(seconds(4), told())).await.unwrap();
    assert!(nested.trim_end_matches('m').parse::<u32>().unwrap() <= 2020);
    assert_eq!(grpc_timeout(seconds(u32::MAX.into())), "71582789M");
}
