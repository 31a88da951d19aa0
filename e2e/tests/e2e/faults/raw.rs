//! A REST call whose every byte, and every pause, is the test's to choose.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

pub struct Call(pub TcpStream);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub retry_after: Option<u64>,
    pub body: String,
}

impl Call {
    /// Sends the head alone. `headers` are whole lines.
    pub fn begin(address: &str, path: &str, headers: &str, length: usize) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        let head =
            format!("POST {path} HTTP/1.1\r\nhost: a\r\n{headers}content-length: {length}\r\n\r\n");
        Self(stream).send(head.as_bytes())
    }

    /// A server that refuses must let the caller finish too.
    pub fn send(mut self, bytes: &[u8]) -> Self {
        self.0.write_all(bytes).unwrap();
        self
    }

    pub fn reply(self) -> Reply {
        let mut input = BufReader::new(self.0);
        let lines = input.by_ref().lines().map(Result::unwrap);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let number = |name| head.iter().find_map(|line| line.strip_prefix(name)?.parse().ok());
        let mut body = String::new();
        input.take(number("content-length: ").unwrap()).read_to_string(&mut body).unwrap();
        let status = head[0].split(' ').nth(1).unwrap().parse().unwrap();
        Reply { status, retry_after: number("retry-after: "), body }
    }
}
