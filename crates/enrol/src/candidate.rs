//! The way to a node that is to be enrolled.

use std::io::{self, ErrorKind};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use quoth_wire::{Attester, Channel, Control, WireError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A chip can take a minute to derive its endorsement key.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(180);

/// A node's attester. Nothing that it says is trusted, so the way there needs no protection.
#[derive(Clone, Debug)]
pub enum Candidate {
    /// Its own socket.
    Local(Attester),
    /// The `HOST:PORT` of its `--enroll-listen`.
    Remote(String),
}

impl Candidate {
    /// One conversation.
    pub fn ask(&self, question: &Control) -> Result<Control, WireError> {
        match self {
            Self::Local(attester) => attester.ask(question),
            Self::Remote(address) => {
                let stream = connect(address).map_err(WireError::Io)?;
                let mut channel = Channel { input: &stream, output: &stream };
                channel.send(question).map_err(|error| channel.explain(error))?;
                channel.receive_control()
            }
        }
    }
}

fn connect(address: &str) -> io::Result<TcpStream> {
    let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
    for address in address.to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    let stream = outcome?;
    stream.set_read_timeout(Some(ANSWER_TIMEOUT))?;
    stream.set_write_timeout(Some(ANSWER_TIMEOUT))?;
    Ok(stream)
}
