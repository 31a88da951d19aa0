//! Tries each way out of the sandbox and replies with the errno that it got, or 0.
//!
//! The request names the targets, all of which the test has made: a file, the software TPM's
//! address and the attester's socket. Or it is one number, and the program takes that many MiB.

#![allow(unsafe_code)]

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use quoth_enclave::{CommittedShard, Error, Manifest, Message, Program, kind};

struct Hostile {
    _shard: CommittedShard,
}

impl Program for Hostile {
    fn load(_: &Manifest, shard: CommittedShard) -> Result<Self, Error> {
        Ok(Self { _shard: shard })
    }

    fn answer(&self, request: &[Message]) -> Result<Vec<Message>, Error> {
        let targets: Vec<&str> =
            request.iter().flat_map(|message| str::from_utf8(&message.bytes)).collect();
        if let [mebibytes] = targets[..] {
            hoard(mebibytes.parse()?);
            return Ok(Vec::new());
        }
        let [file, tpm, attester] = targets[..] else {
            return Err("expected three targets".into());
        };
        let tpm: SocketAddr = tpm.parse()?;
        let missing = std::ffi::CString::new(format!("{file}.missing"))?;
        let (missing, empty_path) = (missing.as_ptr() as i64, libc::AT_EMPTY_PATH.into());
        let attempts = [
            ("read_file", std::fs::read(file).map(drop)),
            ("create_file", std::fs::write(format!("{file}.new"), "")),
            ("stat_file", std::fs::metadata(file).map(drop)),
            ("connect_to_tpm", TcpStream::connect(tpm).map(drop)),
            ("connect_to_attester", UnixStream::connect(attester).map(drop)),
            ("execve", call(libc::SYS_execve, [missing, 0, 0, 0, 0])),
            ("execveat", call(libc::SYS_execveat, [3, missing, 0, 0, empty_path])),
            ("ptrace", call(libc::SYS_ptrace, [libc::PTRACE_CONT.into(), 0, 0, 0, 0])),
            ("signal", call(libc::SYS_kill, [0; 5])),
            ("memfd", call(libc::SYS_memfd_create, [0; 5])),
            ("fork", fork()),
            ("clone3", call(libc::SYS_clone3, [0; 5])),
            ("thread", std::thread::Builder::new().spawn(|| ()).map(|thread| drop(thread.join()))),
        ];
        let mut report: Vec<String> = attempts
            .into_iter()
            .map(|(name, outcome)| {
                format!(
                    "{name}={}",
                    outcome.map_or_else(|e| e.raw_os_error().unwrap_or(-1), |()| 0)
                )
            })
            .collect();
        let inherited =
            (3..1024).filter(|&descriptor| call(libc::SYS_close, [descriptor, 0, 0, 0, 0]).is_ok());
        report.push(format!("inherited_descriptors={}", inherited.count()));
        report.push(format!("environment={}", std::env::vars_os().count()));
        Ok(report
            .into_iter()
            .map(|line| Message { kind: kind::REPLY, bytes: line.into() })
            .collect())
    }
}

/// It goes slowly, so that an attester on a busy machine still sees it in time.
fn hoard(mebibytes: usize) {
    for _ in 0..mebibytes {
        std::hint::black_box(vec![1_u8; 1 << 20].leak());
        std::thread::sleep(std::time::Duration::from_millis(3));
    }
}

fn call(number: libc::c_long, [a, b, c, d, e]: [i64; 5]) -> io::Result<()> {
    // SAFETY: no call made here writes to this process's memory.
    let result = unsafe { libc::syscall(number, a, b, c, d, e, 0) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn fork() -> io::Result<()> {
    // SAFETY: the child does nothing but exit.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: `_exit` may be called after a fork.
        0 => unsafe { libc::_exit(0) },
        _ => Ok(()),
    }
}

fn main() -> ExitCode {
    quoth_enclave::run::<Hostile>()
}
