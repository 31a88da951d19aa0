//! Takes connections, and speaks HTTP/1 and HTTP/2 on them.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::extract::{ConnectInfo, Request};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, UnixListener};
use tokio::signal::unix::{SignalKind, signal};
use tonic::codegen::Service;

use crate::Connections;

/// Bounds the headers, and so what a connection can hold before it is charged for anything.
const HTTP1_BUFFER_BYTES: usize = 64 << 10;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(10);
/// Just under the time that Kubernetes gives a pod to stop.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);
/// With the usual 128, a burst of connections makes some of them wait a second.
pub const BACKLOG: u32 = 4096;

/// A socket that listens.
#[allow(missing_docs)]
pub enum Listener {
    Tcp(TcpListener),
    Unix(UnixListener),
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// The error names the address.
pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let listening = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listening().map_err(|error| io::Error::other(format!("cannot listen on {address}: {error}")))
}

/// Catches SIGTERM and SIGINT from now on. The future ends with the first of them.
pub fn signalled() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

impl Listener {
    /// Serves until `stop`, and then until the calls under way are answered. Gives false if that took
    /// too long. Each request carries its [`Connection`](crate::Connection), and over TCP its peer's
    /// [`ConnectInfo`].
    pub async fn serve(
        self,
        router: Router,
        all: Connections,
        stop: impl Future<Output = ()>,
    ) -> bool {
        // The usual soft limit is only 1024.
        let descriptors = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors }).ok();
        let (graceful, mut stop) = (GracefulShutdown::new(), pin!(stop));
        loop {
            let accepted = tokio::select! {
                accepted = self.accept() => accepted,
                () = &mut stop => break,
            };
            match accepted {
                Ok((stream, peer)) => take(stream, peer, &router, &all, graceful.watcher()),
                Err(error) => {
                    if matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE)) {
                        all.close_idlest();
                    }
                    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                }
            }
        }
        drop(self);
        tokio::time::timeout(DRAIN_TIMEOUT, graceful.shutdown()).await.is_ok()
    }

    async fn accept(&self) -> io::Result<(Box<dyn Stream>, Option<SocketAddr>)> {
        match self {
            Self::Tcp(listener) => {
                let (stream, peer) = listener.accept().await?;
                stream.set_nodelay(true).ok();
                Ok((Box::new(stream), Some(peer)))
            }
            Self::Unix(listener) => Ok((Box::new(listener.accept().await?.0), None)),
        }
    }
}

fn take(
    stream: Box<dyn Stream>,
    peer: Option<SocketAddr>,
    router: &Router,
    connections: &Connections,
    graceful: Watcher,
) {
    let Some((connection, closed)) = connections.admit() else { return };
    let (router, ours) = (router.clone(), connection.clone());
    let service = service_fn(move |mut request: Request<Incoming>| {
        if let Some(peer) = peer {
            request.extensions_mut().insert(ConnectInfo(peer));
        }
        request.extensions_mut().insert(ours.clone());
        router.clone().call(request)
    });
    tokio::spawn(async move {
        let mut http = Builder::new(TokioExecutor::new());
        http.http1().max_buf_size(HTTP1_BUFFER_BYTES);
        // An error here is the peer's, and has ended its connection.
        tokio::select! {
            _ = graceful.watch(http.serve_connection(TokioIo::new(stream), service)) => {}
            _ = closed => {}
        }
        connection.forget();
    });
}
