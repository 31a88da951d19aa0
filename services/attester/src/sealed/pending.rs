//! Connections that have not yet shown that they come from a server: by naming a running enclave,
//! or by loading one to the end.
//!
//! Refusing new connections when full would let a flood lock servers out. So a new one always gets
//! in, and evicts the oldest from the address that has the most.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, Shutdown};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use socket2::Socket;

pub struct PendingConnections {
    capacity: usize,
    /// The connections, keyed by order of arrival.
    present: Mutex<BTreeMap<u64, (IpAddr, Arc<Socket>)>>,
    left: Condvar,
}

/// A connection counts as pending until this is dropped.
pub struct PendingConnection<'a>(&'a PendingConnections, u64);

impl PendingConnections {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, present: Mutex::default(), left: Condvar::new() }
    }

    /// Waits until any evicted connection has gone, so that threads cannot pile up behind it.
    pub fn admit(&self, peer: IpAddr, socket: Arc<Socket>) -> PendingConnection<'_> {
        let mut present = self.present();
        while present.len() >= self.capacity {
            let mut counts = HashMap::<IpAddr, usize>::new();
            present.values().for_each(|(peer, _)| *counts.entry(*peer).or_default() += 1);
            if let Some((_, oldest)) = present.values().rev().max_by_key(|(peer, _)| counts[peer]) {
                oldest.shutdown(Shutdown::Both).ok();
            }
            present = self.left.wait(present).unwrap_or_else(PoisonError::into_inner);
        }
        let number = present.last_key_value().map_or(0, |(last, _)| last + 1);
        present.insert(number, (peer, socket));
        PendingConnection(self, number)
    }

    fn present(&self) -> MutexGuard<'_, BTreeMap<u64, (IpAddr, Arc<Socket>)>> {
        self.present.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for PendingConnection<'_> {
    fn drop(&mut self) {
        self.0.present().remove(&self.1);
        self.0.left.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::sync::mpsc;

    use socket2::{Domain, Type};

    use super::*;

    #[test]
    fn the_oldest_from_the_busiest_address_makes_room() {
        let connections = PendingConnections::new(3);
        let (evicted, order) = mpsc::channel();
        std::thread::scope(|scope| {
            let mut far_ends = Vec::new();
            for (number, host) in [1, 2, 2, 2, 3, 2].into_iter().enumerate() {
                let (near, far) = Socket::pair(Domain::UNIX, Type::STREAM, None).unwrap();
                let (near, evicted) = (Arc::new(near), evicted.clone());
                let pending = connections.admit(IpAddr::from([127, 0, 0, host]), near.clone());
                far_ends.push(far);
                scope.spawn(move || {
                    assert_eq!((&*near).read(&mut [0]).unwrap(), 0);
                    evicted.send(number).unwrap();
                    drop(pending);
                });
            }
            // Only when every address has one does the oldest of all go.
            assert_eq!(order.try_iter().collect::<Vec<_>>(), [1, 2, 0]);
        });
    }
}
