//! The open connections, and the memory that their requests and replies hold.
//!
//! When either runs out, idle or slow connections are closed, so that they cannot keep others out.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tonic::Status;

/// A transfer that has taken longer than this loses its connection when its memory is needed.
const SLOW: Duration = Duration::from_secs(1);

/// What a call is charged for its headers and its task, so that small calls are bounded too.
pub const OVERHEAD_BYTES_PER_CALL: usize = 32 << 10;

/// Every connection of one listener.
#[derive(Clone)]
pub struct Connections(Arc<Mutex<Table>>);

/// One open connection. It stays in the table until it has ended.
#[derive(Clone)]
pub struct Connection {
    all: Connections,
    id: u64,
}

/// Memory that is held until this is dropped.
pub struct Charge {
    connection: Connection,
    id: u64,
}

struct Table {
    max_connections: usize,
    max_bytes: usize,
    last_id: u64,
    /// Dropping a sender closes its connection.
    open: LruCache<u64, oneshot::Sender<()>>,
    /// The transfers under way, oldest first.
    held: BTreeMap<u64, Held>,
    bytes: usize,
}

struct Held {
    connection: u64,
    bytes: usize,
    /// `None` while the server is working on the call, and is not waiting for the peer.
    in_transit_since: Option<Instant>,
}

impl Connections {
    /// `max_bytes` is for all of them together.
    pub fn new(max_connections: usize, max_bytes: usize) -> Self {
        let (open, held) = (LruCache::unbounded(), BTreeMap::new());
        let table = Table { max_connections, max_bytes, last_id: 0, open, held, bytes: 0 };
        Self(Arc::new(Mutex::new(table)))
    }

    /// The receiver wakes when the connection must close. Returns `None` if the table is full and
    /// every connection in it awaits an answer.
    pub fn admit(&self) -> Option<(Connection, oneshot::Receiver<()>)> {
        let mut table = self.0.lock();
        if table.open.len() >= table.max_connections && !table.close_idlest() {
            return None;
        }
        let (id, (keep, closed)) = (table.next_id(), oneshot::channel());
        table.open.put(id, keep);
        Some((Connection { all: self.clone(), id }, closed))
    }

    /// Frees a file descriptor, when the system runs out of them before the limit is reached.
    pub(crate) fn close_idlest(&self) {
        self.0.lock().close_idlest();
    }
}

impl Connection {
    /// Starts to count a transfer in either direction.
    pub fn transfer(&self) -> Charge {
        let mut table = self.all.0.lock();
        let id = table.next_id();
        if table.open.get(&self.id).is_some() {
            let held =
                Held { connection: self.id, bytes: 0, in_transit_since: Some(Instant::now()) };
            table.held.insert(id, held);
        }
        Charge { connection: self.clone(), id }
    }

    pub(crate) fn forget(&self) {
        self.all.0.lock().close(self.id);
    }
}

impl Charge {
    /// The bytes count even if they do not fit, since the caller has them already.
    pub fn add(&self, bytes: usize) -> Result<(), Status> {
        let mut table = self.connection.all.0.lock();
        let held = table.held.get_mut(&self.id);
        held.ok_or_else(|| Status::cancelled("the connection was closed"))?.bytes += bytes;
        table.bytes += bytes;
        while table.bytes > table.max_bytes {
            let slowest = table.slowest_other_than(self.connection.id).ok_or_else(|| {
                Status::resource_exhausted("the requests under way take all of --request-memory")
            })?;
            table.close(slowest);
        }
        Ok(())
    }

    /// Marks the request as complete. From now on the peer is waiting for the server, and is not slow.
    pub fn arrived(&self) {
        if let Some(held) = self.connection.all.0.lock().held.get_mut(&self.id) {
            held.in_transit_since = None;
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let mut table = self.connection.all.0.lock();
        table.bytes -= table.held.remove(&self.id).map_or(0, |held| held.bytes);
    }
}

impl Table {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// A gateway's connection carries many clients' calls, so a connection that also awaits an
    /// answer is chosen last.
    fn slowest_other_than(&self, own: u64) -> Option<u64> {
        let is_slow = |held: &&Held| held.in_transit_since.is_some_and(|it| it.elapsed() >= SLOW);
        let slow = self.held.values().filter(is_slow).map(|held| held.connection);
        let busy = self.busy();
        slow.filter(|&id| id != own).min_by_key(|id| busy.contains(id))
    }

    fn close_idlest(&mut self) -> bool {
        let busy = self.busy();
        let idlest = self.open.iter().rev().map(|(&id, _)| id).find(|id| !busy.contains(id));
        idlest.map(|id| self.close(id)).is_some()
    }

    fn busy(&self) -> HashSet<u64> {
        let awaiting = self.held.values().filter(|held| held.in_transit_since.is_none());
        awaiting.map(|held| held.connection).collect()
    }

    fn close(&mut self, connection: u64) {
        self.open.pop(&connection);
        let freed = self.held.extract_if(.., |_, held| held.connection == connection);
        self.bytes -= freed.map(|(_, held)| held.bytes).sum::<usize>();
    }
}

#[cfg(test)]
mod tests {
    use oneshot::error::TryRecvError::Closed;

    use super::*;

    #[test]
    fn the_idlest_connection_makes_room_and_one_that_awaits_an_answer_never_does() {
        let all = Connections::new(3, 100);
        let [(busy, mut first), (used, mut second), (_, mut third)] =
            [(); 3].map(|()| all.admit().unwrap());
        let request = busy.transfer();
        request.arrived();
        drop(used.transfer());

        let (newcomer, _open) = all.admit().unwrap();
        let closed = [&mut first, &mut second, &mut third].map(|it| it.try_recv() == Err(Closed));
        assert_eq!(closed, [false, false, true]);
        let requests = [used, newcomer].map(|connection| connection.transfer());
        requests.iter().for_each(Charge::arrived);
        assert!(all.admit().is_none());
    }

    #[test]
    fn only_a_slow_transfer_gives_up_its_memory() {
        let all = Connections::new(3, 100);
        let [(slow, mut closed), (served, _), (newcomer, _)] =
            [(); 3].map(|()| all.admit().unwrap());
        let (answering, uploading) = (served.transfer(), slow.transfer());
        [&answering, &uploading].iter().for_each(|charge| charge.add(50).unwrap());
        answering.arrived();
        let refusal = |bytes| newcomer.transfer().add(bytes).err().map(|status| status.code());
        assert_eq!(refusal(1), Some(tonic::Code::ResourceExhausted));

        all.0.lock().held.get_mut(&uploading.id).unwrap().in_transit_since =
            Some(Instant::now() - SLOW);
        assert_eq!(refusal(50), None);
        assert!(closed.try_recv() == Err(Closed) && uploading.add(1).is_err());
        assert_eq!(refusal(51), Some(tonic::Code::ResourceExhausted));
        drop((answering, uploading));
        assert_eq!(all.0.lock().bytes, 0);
    }
}
