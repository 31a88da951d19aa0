//! Long computations are `async fn`s that pause between pieces of work, so that a caller can stop them.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

/// Ends a piece of work. The future asks to be polled again at once.
pub async fn pause() {
    let mut has_paused = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_paused, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}

/// Runs to its end a computation that awaits nothing but pauses.
pub fn without_pauses<T>(computation: impl Future<Output = T>) -> T {
    let mut computation = pin!(computation);
    loop {
        if let Poll::Ready(output) =
            computation.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        {
            return output;
        }
    }
}
