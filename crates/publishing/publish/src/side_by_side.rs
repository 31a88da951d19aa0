//! Work on many partitions or files at once.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::{Progress, PublishError};

/// How many requests a store is given at a time.
const REQUESTS: usize = 16;

/// Does some work for each of these partitions, and stops at the first error.
///
/// Each core has a thread that holds one partition at a time. A thread of rayon's would start on
/// more of them whenever it had to wait.
pub(crate) fn on_all_cores<T: Send>(
    numbers: Range<u32>,
    doing: &str,
    progress: &dyn Progress,
    work: impl Fn(u32) -> Result<T, PublishError> + Sync,
) -> Result<Vec<T>, PublishError> {
    let done = progress.start(doing, Some(numbers.len()));
    on_threads(rayon::current_num_threads(), numbers, &*done, work)
}

/// The same for so many things, whose work is mostly waiting for the store.
pub(crate) fn ask_about_each<T: Send>(
    count: usize,
    work: impl Fn(usize) -> Result<T, PublishError> + Sync,
) -> Result<Vec<T>, PublishError> {
    on_threads(REQUESTS, 0..count as u32, &|| (), |number| work(number as usize))
}

fn on_threads<T: Send>(
    threads: usize,
    numbers: Range<u32>,
    done: &(dyn Fn() + Sync),
    work: impl Fn(u32) -> Result<T, PublishError> + Sync,
) -> Result<Vec<T>, PublishError> {
    let next = AtomicU32::new(numbers.start);
    let take_turns = || {
        let mut results = Vec::new();
        while let number = next.fetch_add(1, Ordering::Relaxed)
            && number < numbers.end
        {
            let result = work(number);
            match result {
                Ok(_) => done(),
                Err(_) => next.store(numbers.end, Ordering::Relaxed),
            }
            results.push((number, result));
        }
        results
    };
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let threads = threads.min(numbers.len());
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(take_turns)).collect();
        let joined = threads.into_iter().map(|thread| thread.join());
        joined.flat_map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    results.sort_unstable_by_key(|&(number, _)| number);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::{Condvar, Mutex};
    use std::time::Duration;

    use super::*;

    #[test]
    fn requests_overlap_and_their_results_keep_their_order() {
        let (started, wake) = (Mutex::new(0), Condvar::new());
        let meet = |number| {
            let mut count = started.lock().unwrap();
            *count += 1;
            wake.notify_all();
            let met = wake.wait_timeout_while(count, Duration::from_secs(60), |it| *it < 3);
            Ok((!met.unwrap().1.timed_out()).then_some(number))
        };
        assert_eq!(ask_about_each(3, meet).unwrap(), [0, 1, 2].map(Some));
    }
}
