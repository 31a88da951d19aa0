//! How the protocol's code asks for an action, waits, and tells the time.

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Poll;
use std::time::Duration;

use super::{Action, Event};
use crate::sync::lock;

/// The driver's two clocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Time {
    /// For the log's freshness, and for what expires.
    pub unix_seconds: u64,
    /// Since any fixed moment, for timeouts.
    pub monotonic: Duration,
}

#[derive(Clone, Default)]
pub(crate) struct Io(Arc<Mutex<Board>>);

/// What the machine and its work share. Times are on the monotonic clock.
#[derive(Default)]
pub(super) struct Board {
    pub now: Time,
    pub deadline: Option<Duration>,
    pub last_progress: Duration,
    /// The earliest time that anything is waiting for.
    pub wake_at: Option<Duration>,
    pub orders: VecDeque<Order>,
    /// Each action that is still wanted, and how it ended, if it has.
    pub outcomes: BTreeMap<u32, Option<Event>>,
    last_id: u32,
}

pub(super) enum Order {
    Start(u32, Action),
    Cancel(u32),
    Disconnect,
}

/// An action that is cancelled if this is dropped before it ends.
struct Started<'a> {
    io: &'a Io,
    id: u32,
}

impl Io {
    /// As of the start of this piece of work.
    pub fn now(&self) -> Time {
        self.board().now
    }

    /// Until the caller's deadline, if there is one.
    pub fn time_left(&self) -> Option<Duration> {
        let board = self.board();
        Some(board.deadline.filter(|&it| it < Duration::MAX)?.saturating_sub(board.now.monotonic))
    }

    pub fn is_past_deadline(&self) -> bool {
        self.time_left() == Some(Duration::ZERO)
    }

    /// Drops the work, and gives `None`, once the caller's deadline has passed.
    pub async fn before_deadline<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        poll_fn(|context| match self.is_past_deadline() {
            true => Poll::Ready(None),
            false => work.as_mut().poll(context).map(Some),
        })
        .await
    }

    pub async fn perform(&self, action: Action) -> Event {
        let started = self.start(action);
        poll_fn(|_| started.outcome()).await
    }

    /// Gives `None` once nothing has moved for as long as `patience`. Any of the operation's
    /// requests counts, since on a slow link they take turns.
    pub async fn perform_unless_stalled(
        &self,
        action: Action,
        patience: Duration,
    ) -> Option<Event> {
        let (started, since) = (self.start(action), self.now().monotonic);
        poll_fn(|_| match started.outcome() {
            Poll::Ready(event) => Poll::Ready(Some(event)),
            Poll::Pending => {
                let last_progress = self.board().last_progress.max(since);
                self.has_reached(last_progress + patience).map(|()| None)
            }
        })
        .await
    }

    pub async fn sleep(&self, duration: Duration) {
        let end = self.now().monotonic + duration;
        poll_fn(|_| self.has_reached(end)).await;
    }

    pub fn disconnect(&self) {
        self.board().orders.push_back(Order::Disconnect);
    }

    pub(super) fn board(&self) -> MutexGuard<'_, Board> {
        lock(&self.0)
    }

    fn start(&self, action: Action) -> Started<'_> {
        let mut board = self.board();
        board.last_id += 1;
        let id = board.last_id;
        board.outcomes.insert(id, None);
        board.orders.push_back(Order::Start(id, action));
        Started { io: self, id }
    }

    fn has_reached(&self, time: Duration) -> Poll<()> {
        let mut board = self.board();
        if board.now.monotonic >= time {
            return Poll::Ready(());
        }
        board.wake_at = Some(board.wake_at.map_or(time, |other| other.min(time)));
        Poll::Pending
    }
}

impl Started<'_> {
    fn outcome(&self) -> Poll<Event> {
        let mut board = self.io.board();
        let Some(event) = board.outcomes.get_mut(&self.id).and_then(Option::take) else {
            return Poll::Pending;
        };
        board.outcomes.remove(&self.id);
        Poll::Ready(event)
    }
}

impl Drop for Started<'_> {
    fn drop(&mut self) {
        let mut board = self.io.board();
        if board.outcomes.remove(&self.id).is_some() {
            board.orders.push_back(Order::Cancel(self.id));
        }
    }
}
