//! TCP, between a server and a sealed node.

use std::io::{self, ErrorKind};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use socket2::{Socket, TcpKeepalive};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PROBE_INTERVAL: Duration = Duration::from_secs(5);
const PROBES: u32 = 3;

/// Sends small frames at once, and gives up on a peer that has vanished within 20 seconds. That
/// matters because an enclave lives as long as its connection, which is otherwise idle.
pub fn tune_tcp(socket: &Socket) -> io::Result<()> {
    let probes = TcpKeepalive::new().with_time(PROBE_INTERVAL).with_interval(PROBE_INTERVAL);
    socket.set_tcp_keepalive(&probes.with_retries(PROBES))?;
    socket.set_tcp_nodelay(true)
}

pub fn connect_tcp(address: &str) -> io::Result<Socket> {
    let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
    for address in address.to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    let socket = outcome?.into();
    tune_tcp(&socket)?;
    Ok(socket)
}
