//! A thread for each connection.

use std::io;
use std::thread;
use std::time::Duration;

use quoth_wire::Channel;
use socket2::Socket;

/// Both directions of one accepted socket.
pub type Connection<'a> = Channel<&'a Socket, &'a Socket>;

/// A shortage of descriptors or threads is temporary, so accepting only pauses.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

pub fn forever<Connection: Send>(
    mut accept: impl FnMut() -> io::Result<Connection>,
    serve: impl Fn(Connection) + Sync,
) {
    thread::scope(|scope| {
        loop {
            let spawn =
                |connection| thread::Builder::new().spawn_scoped(scope, || serve(connection));
            if let Err(error) = accept().and_then(spawn) {
                tracing::warn!("cannot take a connection: {error}");
                thread::sleep(PAUSE_AFTER_ERROR);
            }
        }
    });
}
