//! Where the proxy may listen. It sees keys in the clear, so no other machine may reach it.

use std::fs::{self, Permissions};
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use quoth_http::Listener;
use tokio::net::UnixListener;

#[derive(Clone)]
pub enum Address {
    Loopback(SocketAddr),
    Unix(PathBuf),
}

/// The address of a host that is this machine, whatever DNS says.
pub fn loopback(host: &str) -> Option<IpAddr> {
    if host.eq_ignore_ascii_case("localhost") {
        return Some(Ipv4Addr::LOCALHOST.into());
    }
    host.trim_matches(['[', ']']).parse().ok().filter(IpAddr::is_loopback)
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some(path) = text.strip_prefix("unix:").filter(|path| !path.is_empty()) {
            return Ok(Self::Unix(path.strip_prefix("//").unwrap_or(path).into()));
        }
        let local = |(host, port): (&str, &str)| Some((loopback(host)?, port.parse().ok()?));
        let address = text.rsplit_once(':').and_then(local).map(SocketAddr::from);
        address.map(Self::Loopback).ok_or(
            "the proxy sees keys in the clear, so give a loopback address and a port, such as 127.0.0.1:7870, or unix:PATH",
        )
    }
}

impl Address {
    /// Gives the listener and its URL.
    pub fn bind(&self) -> io::Result<(Listener, String)> {
        match self {
            Self::Loopback(address) => {
                let port = quoth_http::bind(*address)?;
                let url = format!("http://{}", port.local_addr()?);
                Ok((Listener::Tcp(port), url))
            }
            Self::Unix(path) => {
                let url = format!("unix:{}", path.display());
                let explain = |error| io::Error::other(format!("cannot listen on {url}: {error}"));
                Ok((Listener::Unix(private_socket(path).map_err(explain)?), url))
            }
        }
    }
}

/// Replaces a socket that an earlier proxy left, but never a live one or another kind of file.
fn private_socket(path: &Path) -> io::Result<UnixListener> {
    let is_socket = fs::symlink_metadata(path).is_ok_and(|it| it.file_type().is_socket());
    let is_refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    if is_socket && UnixStream::connect(path).is_err_and(is_refused) {
        fs::remove_file(path)?;
    }
    let socket = tokio::net::UnixSocket::new_stream()?;
    socket.bind(path)?;
    // Nobody can connect before it listens.
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    socket.listen(quoth_http::BACKLOG)
}
