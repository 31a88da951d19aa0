//! One operation as a state machine, which does no I/O and reads no clock.
//!
//! The protocol is written as `async fn`s, and the compiler makes the states. They await only an
//! [`Io`], which notes what they want on a board that the machine shares with them.

mod actions;
mod io;

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake};
use std::time::Duration;

use crate::Error;
pub use actions::{Action, Event, Place, Request, RequestKind};
pub(crate) use io::Io;
use io::Order;
pub use io::Time;

/// Fewer bytes do not count as progress, or a server could hold a call for ever by trickling them.
const MIN_PROGRESS_BYTES: usize = 16 << 10;

/// An operation under way. A driver calls [`Machine::step`] until it is done.
///
/// Dropping the machine cancels the operation, and the driver then aborts its actions.
pub struct Machine<T> {
    work: Option<Work<T>>,
    io: Io,
    timeout: Option<Duration>,
    /// Since the last progress that counted.
    bytes_moved: usize,
    must_yield: bool,
}

type Work<T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send>>;

/// What the driver does next. After any but the last two, it steps again.
pub enum Step<T> {
    /// Start this in the background, and report its end to [`Machine::complete`] under this number.
    Start(u32, Action),
    /// Abort that action.
    Cancel(u32),
    /// Close the operation's own connections, so that no server sees how long the rest takes.
    Disconnect,
    /// A piece of work is done, and there is more. Let other tasks run.
    Yield,
    /// Step again once an action has ended or made progress, or after this long.
    Wait(Option<Duration>),
    /// Abort any action that is left.
    Done(Result<T, Error>),
}

/// Set by work that has only paused.
#[derive(Default)]
struct HasMoreWork(AtomicBool);

impl Wake for HasMoreWork {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl<T> Machine<T> {
    pub(crate) fn new(
        io: Io,
        timeout: Option<Duration>,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Self {
        Self { work: Some(Box::pin(work)), io, timeout, bytes_moved: 0, must_yield: false }
    }

    /// Has the caller's timeout run from the monotonic clock's zero, and not from the first step.
    pub fn timed_from_zero(self) -> Self {
        self.io.board().deadline = self.timeout;
        self
    }

    /// Does at most one piece of work.
    ///
    /// # Panics
    /// If the machine is already done.
    pub fn step(&mut self, now: Time) -> Step<T> {
        if let Some(order) = self.next_order() {
            return order;
        }
        self.advance_clock(now);
        let more = Arc::new(HasMoreWork::default());
        let work = self.work.as_mut().expect("a machine that is done takes no step").as_mut();
        if let Poll::Ready(result) = work.poll(&mut Context::from_waker(&more.clone().into())) {
            return self.finish(result);
        }
        // Work that has something better to end with has had this poll to do so.
        if let Some(timeout) = self.timeout.filter(|_| self.io.is_past_deadline()) {
            return self.finish(Err(Error::deadline_passed(timeout)));
        }
        self.must_yield = more.0.load(Ordering::Relaxed);
        self.next_order().unwrap_or_else(|| {
            Step::Wait(self.io.board().wake_at.map(|time| time.saturating_sub(now.monotonic)))
        })
    }

    /// Reports how an action ended. One that was cancelled is ignored.
    pub fn complete(&mut self, action: u32, event: Event) {
        if let Some(outcome) = self.io.board().outcomes.get_mut(&action) {
            *outcome = Some(event);
            self.bytes_moved = MIN_PROGRESS_BYTES;
        }
    }

    /// Reports that this many bytes of a request or a response have moved.
    pub fn progress(&mut self, bytes: usize) {
        self.bytes_moved = self.bytes_moved.saturating_add(bytes);
    }

    fn next_order(&mut self) -> Option<Step<T>> {
        match self.io.board().orders.pop_front() {
            Some(Order::Start(id, action)) => Some(Step::Start(id, action)),
            Some(Order::Cancel(id)) => Some(Step::Cancel(id)),
            Some(Order::Disconnect) => Some(Step::Disconnect),
            None => std::mem::take(&mut self.must_yield).then_some(Step::Yield),
        }
    }

    fn advance_clock(&mut self, now: Time) {
        let mut board = self.io.board();
        board.now = now;
        if self.bytes_moved >= MIN_PROGRESS_BYTES {
            (board.last_progress, self.bytes_moved) = (now.monotonic, 0);
        }
        board.deadline = board.deadline.or_else(|| now.monotonic.checked_add(self.timeout?));
        board.wake_at = board.deadline;
    }

    /// The work is dropped first, so that its keys are gone before the caller goes on.
    fn finish(&mut self, result: Result<T, Error>) -> Step<T> {
        self.work = None;
        Step::Done(result)
    }
}

impl Error {
    /// What an operation ends with when the caller's time is up.
    pub fn deadline_passed(timeout: Duration) -> Self {
        Self::unavailable(format_args!("no answer within the deadline of {timeout:?}"))
    }
}
