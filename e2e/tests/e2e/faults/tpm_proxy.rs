//! Stands before swtpm, and can answer every command with `TPM_RC_RETRY`.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

const RETRY: [u8; 10] = [0x80, 0x01, 0, 0, 0, 10, 0, 0, 0x09, 0x22];

/// Each has its command port, and its control port after that. The result turns RETRY on.
pub fn start(port: u16, swtpm: u16) -> Arc<AtomicBool> {
    let is_busy = Arc::new(AtomicBool::new(false));
    for (offset, is_busy) in [(0, is_busy.clone()), (1, Arc::default())] {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port + offset)).unwrap();
        thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let is_busy = is_busy.load(Ordering::Relaxed);
                thread::spawn(move || {
                    if is_busy { refuse(caller) } else { relay(&caller, swtpm + offset) }
                });
            }
        });
    }
    is_busy
}

fn refuse(mut caller: TcpStream) -> io::Result<()> {
    let mut header = [0; 6];
    caller.read_exact(&mut header)?;
    let length = u32::from_be_bytes(*header.last_chunk().unwrap());
    caller.read_exact(&mut vec![0; length as usize - header.len()])?;
    caller.write_all(&RETRY)
}

fn relay(caller: &TcpStream, port: u16) -> io::Result<()> {
    let swtpm = &TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    let pipe = |mut from: &TcpStream, mut to: &TcpStream| {
        io::copy(&mut from, &mut to).ok();
        to.shutdown(Shutdown::Write)
    };
    thread::scope(|scope| {
        scope.spawn(|| pipe(caller, swtpm));
        pipe(swtpm, caller)
    })
}
