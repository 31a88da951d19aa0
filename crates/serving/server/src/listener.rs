//! Takes connections, and speaks HTTP/1 and HTTP/2 on them.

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
use tokio::net::{TcpListener, TcpStream};
use tonic::codegen::Service;

use crate::connections::Connections;

/// Bounds the headers, and so what a connection can hold before it is charged for anything.
const HTTP1_BUFFER_BYTES: usize = 64 << 10;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(10);

/// Serves until `stop`, and then until the calls under way are answered.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    connections: Connections,
    stop: impl Future<Output = ()>,
) {
    let (graceful, mut stop) = (GracefulShutdown::new(), pin!(stop));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        match accepted {
            Ok((stream, peer)) => take(stream, peer, &router, &connections, graceful.watcher()),
            Err(error) => {
                if matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE)) {
                    connections.close_idlest();
                }
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }
    drop(listener);
    graceful.shutdown().await;
}

fn take(
    stream: TcpStream,
    peer: SocketAddr,
    router: &Router,
    connections: &Connections,
    graceful: Watcher,
) {
    let Some((connection, closed)) = connections.admit() else { return };
    stream.set_nodelay(true).ok();
    let (router, ours) = (router.clone(), connection.clone());
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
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
