//! The client's core for any WebAssembly runtime. `client-sdk/go` brings the network, the clock and
//! storage, and the module takes only randomness from WASI.
//!
//! The host writes a message where `inbox` says, and calls `run`. A message is a line of JSON,
//! followed by any bytes that belong to it. An instance holds one session, and any number of its calls.

#![cfg(target_os = "wasi")]

mod messages;

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use quoth_client_core::{Config, Error, Host, Machine, Session, Step, Time};
use quoth_client_json::{Ended, Request, parse};

use messages::{Command, Message, Opened};

/// A module never gives memory back, so its steps are smaller than the Rust SDK's.
const HOST: Host =
    Host { has_trailers: true, sees_uploads: true, max_requests: 64, step_bytes: 48 << 20 };

#[derive(Default)]
struct Instance {
    session: Option<Session>,
    calls: HashMap<u64, Machine<Ended>>,
    /// The last message in either direction.
    buffer: Vec<u8>,
}

thread_local!(static INSTANCE: RefCell<Instance> = RefCell::default());

/// Makes room for a message of this length.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
pub extern "C" fn inbox(length: usize) -> *mut u8 {
    INSTANCE.with_borrow_mut(|instance| {
        instance.buffer = vec![0; length];
        instance.buffer.as_mut_ptr()
    })
}

/// Acts on the message. The upper half of the result is the reply's address, and the lower its length.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
pub extern "C" fn run() -> u64 {
    INSTANCE.with_borrow_mut(|instance| {
        let (command, bytes) = Command::split(std::mem::take(&mut instance.buffer));
        instance.buffer = instance.obey(command, bytes).0;
        (instance.buffer.as_ptr() as u64) << 32 | instance.buffer.len() as u64
    })
}

impl Instance {
    fn obey(&mut self, command: Command, bytes: Vec<u8>) -> Message {
        match command {
            Command::Open => {
                Message::done(&self.open(&bytes).map_or_else(Ended::from, Ended::Result))
            }
            Command::Start { call } => match self.start(call, &bytes) {
                Ok(()) => Step::Yield.into(),
                Err(error) => Step::Done(Err(error)).into(),
            },
            Command::Step { call, unix_seconds, elapsed_ns, bytes_moved } => {
                let machine = self.machine(call);
                machine.progress(bytes_moved);
                let monotonic = Duration::from_nanos(elapsed_ns);
                machine.step(Time { unix_seconds, monotonic }).into()
            }
            Command::Complete { call, action, event } => {
                self.machine(call).complete(action, event.with(bytes));
                Message::default()
            }
            Command::Drop { call } => {
                self.calls.remove(&call);
                Message::default()
            }
        }
    }

    fn open(&mut self, settings: &[u8]) -> Result<Opened, Error> {
        let config = Config::from_toml(settings)?;
        let opened = Opened { ca_file: config.ca_file.clone(), reuse_keys: config.reuse_keys };
        self.session = Some(Session::new(config, HOST)?);
        Ok(opened)
    }

    fn start(&mut self, call: u64, request: &[u8]) -> Result<(), Error> {
        let request: Request = parse(request)?;
        let session = self.session.as_ref().expect("a session is opened first");
        let machine = session.start(request.options(), |it| request.call.perform(it));
        self.calls.insert(call, machine.timed_from_zero());
        Ok(())
    }

    fn machine(&mut self, call: u64) -> &mut Machine<Ended> {
        self.calls.get_mut(&call).expect("the call is under way")
    }
}
