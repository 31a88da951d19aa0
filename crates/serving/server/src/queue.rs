//! The calls that wait for one enclave, or for the OPRF.
//!
//! In a full queue every call reaches the front just as its caller gives up, and none is answered.
//! So a call that is not expected to make its deadline is refused at once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quoth_http::Deadline;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::Status;

/// This many calls are never refused, since a single client has one running and one waiting.
const ALWAYS_ADMITTED: usize = 2;
/// A call is admitted if it should end within this share of its time. The rest is a margin for error.
const SHARE_OF_DEADLINE: f64 = 0.75;
/// How long a caller with no deadline is taken to wait. The SDKs give up on silence after that.
const ASSUMED_PATIENCE: Duration = Duration::from_secs(120);
/// The weight of the latest answer in the moving average of the time that answers take.
const WEIGHT_OF_LATEST: f64 = 0.2;

pub struct Queue {
    window: Arc<Semaphore>,
    window_bytes: usize,
    backlog: Mutex<Backlog>,
}

/// A call's place, which it gives up when dropped.
pub struct Ticket {
    queue: Arc<Queue>,
    units: usize,
    room: Option<OwnedSemaphorePermit>,
}

struct Backlog {
    calls: usize,
    /// When the last call was answered, or when the queue last stopped being empty.
    progressed_at: Instant,
    /// Calls are grouped by the logarithm of their size, since a batch's queries cost less than single ones.
    classes: [Class; usize::BITS as usize],
}

#[derive(Clone, Copy, Default)]
struct Class {
    units: usize,
    /// Fading sums over the answers. Time is measured from one answer to the next, so that calls
    /// that share a pass over the data, or a quote, share its time too.
    seconds_taken: f64,
    units_answered: f64,
}

impl Queue {
    /// Calls of this many bytes in all may be worked on at once, or else one larger call.
    pub fn new(window_bytes: usize) -> Arc<Self> {
        let classes = [Class::default(); _];
        Arc::new(Self {
            window: Arc::new(Semaphore::new(window_bytes)),
            window_bytes,
            backlog: Mutex::new(Backlog { calls: 0, progressed_at: Instant::now(), classes }),
        })
    }

    /// `units` are the call's queries or items.
    pub fn join(
        self: &Arc<Self>,
        units: usize,
        deadline: Option<Deadline>,
    ) -> Result<Ticket, Status> {
        let (units, now) = (units.max(1), Instant::now());
        let left = deadline.map(|Deadline(at)| at.saturating_duration_since(now));
        if !self.backlog.lock().join(units, left, now) {
            return Err(Status::resource_exhausted(
                "the calls that are waiting would outlast this one's deadline",
            ));
        }
        Ok(Ticket { queue: self.clone(), units, room: None })
    }
}

impl Ticket {
    pub async fn await_turn(&mut self, bytes: usize) {
        let share = bytes.min(self.queue.window_bytes) as u32;
        self.room = self.queue.window.clone().acquire_many_owned(share).await.ok();
    }

    pub fn answered(self) {
        self.queue.backlog.lock().learn(self.units, Instant::now());
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.queue.backlog.lock().leave(self.units);
    }
}

impl Backlog {
    fn join(&mut self, units: usize, time_left: Option<Duration>, now: Instant) -> bool {
        if self.calls == 0 {
            self.progressed_at = now;
        }
        let seconds = |class: &Class, units| units as f64 * class.seconds_per_unit();
        let ahead: f64 = self.classes.iter().map(|class| seconds(class, class.units)).sum();
        // If answers have stopped coming, the estimates are stale.
        let ahead = ahead.max(now.saturating_duration_since(self.progressed_at).as_secs_f64());
        let needed = ahead + seconds(self.class(units), units);
        let is_late =
            needed > SHARE_OF_DEADLINE * time_left.unwrap_or(ASSUMED_PATIENCE).as_secs_f64();
        if is_late && self.calls >= ALWAYS_ADMITTED {
            return false;
        }
        self.calls += 1;
        self.class(units).units += units;
        true
    }

    fn learn(&mut self, units: usize, now: Instant) {
        let seconds = now.saturating_duration_since(self.progressed_at).as_secs_f64();
        let class = self.class(units);
        // Answers that come together must not make the time that they waited for fade.
        let share = (seconds / (units as f64 * class.seconds_per_unit())).min(1.0);
        let kept = 1.0 - WEIGHT_OF_LATEST * share;
        class.seconds_taken = kept * class.seconds_taken + seconds;
        class.units_answered = kept * class.units_answered + units as f64;
        self.progressed_at = now;
    }

    fn leave(&mut self, units: usize) {
        self.calls -= 1;
        self.class(units).units -= units;
    }

    fn class(&mut self, units: usize) -> &mut Class {
        &mut self.classes[units.ilog2() as usize]
    }
}

impl Class {
    fn seconds_per_unit(&self) -> f64 {
        self.seconds_taken / self.units_answered.max(1.0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    /// Simulates a minute of calls with a deadline of two seconds, one each 20 ms, and counts those
    /// that are answered in time in its second half. `cost` is a call's, in ms, by the time.
    fn answers_under_overload(cost: impl Fn(u64) -> u64) -> u64 {
        const DEADLINE: u64 = 2000;
        let (queue, start) = (Queue::new(1), Instant::now());
        let (mut backlog, at) = (queue.backlog.lock(), |ms| start + Duration::from_millis(ms));
        let (mut arrivals, mut running, mut answers) = (VecDeque::new(), None, 0);
        for now in 0..60_000 {
            if let Some((arrival, _)) = running.take_if(|&mut (_, end)| end == now)
                && arrivals.pop_front_if(|first| *first == arrival).is_some()
            {
                backlog.learn(1, at(now));
                backlog.leave(1);
                answers += u64::from(now >= 30_000);
            }
            if arrivals.pop_front_if(|first| *first + DEADLINE == now).is_some() {
                backlog.leave(1);
            }
            if now % 20 == 0 && backlog.join(1, Some(Duration::from_millis(DEADLINE)), at(now)) {
                arrivals.push_back(now);
            }
            running = running.or(arrivals.front().map(|&first| (first, now + cost(now))));
        }
        answers
    }

    #[test]
    fn overload_costs_no_answers_even_after_the_enclave_has_slowed_or_stalled() {
        assert_eq!(answers_under_overload(|_| 100), 300);
        assert_eq!(answers_under_overload(|now| if now < 10_000 { 100 } else { 300 }), 100);
        let stalling = |now| if (10_000..10_100).contains(&now) { 15_000 } else { 100 };
        assert_eq!(answers_under_overload(stalling), 300);
    }

    #[test]
    fn calls_that_are_answered_together_share_their_time() {
        let (queue, start) = (Queue::new(1), Instant::now());
        let mut backlog = queue.backlog.lock();
        for answer in 0..80 {
            backlog.learn(1, start + Duration::from_millis(800 * (answer / 8 + 1)));
        }
        assert!((0.095..0.105).contains(&backlog.class(1).seconds_per_unit()));
    }

    #[test]
    fn a_call_is_admitted_with_one_ahead_and_one_with_no_deadline_until_the_wait_is_long() {
        let (queue, passed) = (Queue::new(1), Some(Deadline(Instant::now())));
        let _tickets = [passed, passed, None].map(|deadline| queue.join(1, deadline).unwrap());
        std::thread::sleep(Duration::from_millis(1));
        assert!(queue.join(1, passed).is_err());
        assert!(!queue.backlog.lock().join(1, None, Instant::now() + ASSUMED_PATIENCE));
    }
}
