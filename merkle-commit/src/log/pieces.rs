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

/// Runs at most `limit` tasks at a time, and gives their outputs in order. The first to fail ends
/// the others. Starting a task is a piece of work of its own.
pub async fn side_by_side<T, E>(
    limit: usize,
    tasks: Vec<impl Future<Output = Result<T, E>>>,
) -> Result<Vec<T>, E> {
    let mut outputs: Vec<Option<T>> = tasks.iter().map(|_| None).collect();
    let (mut waiting, mut running) = (tasks.into_iter().enumerate(), Vec::new());
    poll_fn(|context| {
        if running.len() < limit {
            running.extend(waiting.next().map(|(index, task)| (index, Box::pin(task))));
        }
        for (index, mut task) in std::mem::take(&mut running) {
            match task.as_mut().poll(context) {
                Poll::Ready(output) => outputs[index] = Some(output?),
                Poll::Pending => running.push((index, task)),
            }
        }
        match waiting.len() {
            0 if running.is_empty() => return Poll::Ready(Ok(())),
            1.. if running.len() < limit => context.waker().wake_by_ref(),
            _ => {}
        }
        Poll::Pending
    })
    .await?;
    Ok(outputs.into_iter().flatten().collect())
}
