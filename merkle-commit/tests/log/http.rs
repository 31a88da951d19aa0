//! Just enough of a web server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

/// Answers one request, given its path and body, and returns the path. Status 0 hangs up instead.
pub fn answer(
    mut stream: TcpStream,
    respond: impl FnOnce(&str, Vec<u8>) -> (u16, Vec<u8>),
) -> String {
    let mut input = BufReader::new(&stream);
    let head: Vec<String> =
        input.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    input.read_exact(&mut body).unwrap();
    let path = head[0].split(' ').nth(1).unwrap().to_owned();
    if let (status @ 1.., body) = respond(&path, body) {
        let length = body.len();
        let head =
            format!("HTTP/1.1 {status} -\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
        stream.write_all(&[head.as_bytes(), &body].concat()).unwrap();
    }
    path
}
