//! What the programs share.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// Runs `work`, and also gives the seconds of this process's CPU time that it took.
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let now =
        || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).expect("it is positive");
    let (started, outcome) = (now(), work());
    (outcome, (now() - started).as_secs_f64())
}
