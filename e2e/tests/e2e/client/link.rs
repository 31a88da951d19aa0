//! A TCP proxy on loopback, which can be slow or go silent.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

pub struct Link {
    pub url: String,
    shared: Arc<Shared>,
}

struct Shared {
    bytes_per_second: u32,
    /// All connections share the one link, which is busy until then.
    busy_until: Mutex<Instant>,
    connections: AtomicUsize,
    /// So many of the first connections carry nothing any more.
    silent: AtomicUsize,
    is_closed: AtomicBool,
}

impl Link {
    pub fn to(server_url: &str, bytes_per_second: u32) -> Self {
        let server = server_url.strip_prefix("http://").unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (connections, silent, is_closed) = Default::default();
        let busy_until = Mutex::new(Instant::now());
        let shared =
            Arc::new(Shared { bytes_per_second, busy_until, connections, silent, is_closed });
        let link = Self { url, shared: shared.clone() };
        spawn(move || {
            for client in listener.incoming().take_while(|_| !shared.is_closed.load(SeqCst)) {
                let (client, server) = (client.unwrap(), TcpStream::connect(&server).unwrap());
                let number = shared.connections.fetch_add(1, SeqCst);
                let back = (server.try_clone().unwrap(), client.try_clone().unwrap());
                for (from, to) in [(client, server), back] {
                    let shared = shared.clone();
                    spawn(move || shared.carry(number, from, to));
                }
            }
        });
        link
    }

    /// The connections that are open stay open, and carry nothing from now on.
    pub fn forget_connections(&self) {
        self.shared.silent.store(self.connections(), SeqCst);
    }

    pub fn connections(&self) -> usize {
        self.shared.connections.load(SeqCst)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, SeqCst);
        TcpStream::connect(self.url.strip_prefix("http://").unwrap()).ok();
    }
}

impl Shared {
    fn carry(&self, number: usize, mut from: TcpStream, mut to: TcpStream) {
        let mut buffer = [0; 8 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let arrival = {
                let mut busy_until = self.busy_until.lock().unwrap();
                let time = Duration::from_secs(length as u64) / self.bytes_per_second;
                *busy_until = Instant::now().max(*busy_until) + time;
                *busy_until
            };
            sleep(arrival.saturating_duration_since(Instant::now()));
            if number >= self.silent.load(SeqCst) && to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Write).ok();
    }
}
