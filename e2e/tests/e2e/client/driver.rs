//! A driver for the core's machine, with a clock of its own, that a test can interfere with.

use std::fs;
use std::time::Duration;

use quoth_client_core::{
    Action, Config, Error, Event, Host, Machine, Matches, Options, Outcome, Place, Protocol,
    Request, Session, Step, Time,
};
use quoth_merkle_commit::io::now;

/// Every query is a step of its own.
const HOST: Host = Host { has_trailers: false, sees_uploads: true, max_requests: 1, step_bytes: 1 };

pub const TICK: Duration = Duration::from_micros(10);
const PATIENCE: Duration = Duration::from_hours(1);

/// What a server sees of a request: when it came, its URL and its size.
pub type Seen = (Duration, String, usize);

pub struct Driver<T> {
    machine: Machine<T>,
    pub clock: Duration,
    pub seen: Vec<Seen>,
    /// How many steps were taken, and at which of them the machine first waited.
    steps: usize,
    pub first_wait: Option<usize>,
    /// Makes the piece of work before this step take this long. All others take a tick.
    pub slow_piece: Option<(usize, Duration)>,
    /// A link that brings this many bytes after each wait, which is no longer than the other.
    pub bytes_per_wait: usize,
    pub longest_wait: Duration,
    /// What the next load from the user's folder ends in.
    pub users_state: Option<Event>,
}

/// Where the driver stopped.
pub enum Stop<T> {
    Request(u32, Request),
    Done(Result<T, Error>),
    StillWaiting,
}

pub fn session(config: Config) -> Session {
    session_on(config, HOST)
}

/// A session whose steps have room for a whole request, and which has many calls in flight.
pub fn roomy_session(config: Config) -> Session {
    session_on(config, Host { max_requests: 64, step_bytes: 128 << 20, ..HOST })
}

fn session_on(mut config: Config, host: Host) -> Session {
    config.protocol = Protocol::Rest;
    // This driver has no folder to start from.
    if !config.log.starts_with("http:") {
        config.log = config.folder.join(&config.log).display().to_string();
    }
    Session::new(config, host).unwrap()
}

pub fn lookup(session: &Session, options: Options, keys: &[&str]) -> Driver<Outcome<Matches>> {
    let keys: Vec<_> = keys.iter().map(ToString::to_string).collect();
    Driver::new(session.start(options, async move |it| it.lookup("data", &keys).await))
}

/// Sends a request to the server that it names.
pub fn send(request: &Request) -> Event {
    let agent: ureq::Agent =
        ureq::Agent::config_builder().http_status_as_error(false).build().into();
    let mut response = match &request.body {
        Some(body) => agent.post(&request.url).content_type("application/json").send(body),
        None => agent.get(&request.url).call(),
    }
    .unwrap();
    let body = response.body_mut().with_config().read_to_vec().unwrap();
    Event::Response { status: response.status().as_u16(), headers: Vec::new(), body }
}

/// A refusal over REST, with its gRPC code.
pub fn refusal(code: u32, words: &str, headers: &[(&str, &str)]) -> Event {
    let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let body = serde_json::json!({ "code": code, "message": words }).to_string().into();
    Event::Response { status: 400, headers, body }
}

impl<T> Driver<T> {
    pub fn new(machine: Machine<T>) -> Self {
        let (clock, seen) = Default::default();
        Self {
            machine,
            clock,
            seen,
            steps: 0,
            first_wait: None,
            slow_piece: None,
            bytes_per_wait: 0,
            longest_wait: Duration::MAX,
            users_state: None,
        }
    }

    /// Runs to the end. `server` gets each request with its number, and may leave it unanswered.
    pub fn run(
        &mut self,
        mut server: impl FnMut(usize, &Request) -> Option<Event>,
    ) -> Result<T, Error> {
        loop {
            match self.advance() {
                Stop::Done(result) => return result,
                Stop::StillWaiting => panic!("it never ended"),
                Stop::Request(id, request) => {
                    if let Some(event) = server(self.seen.len() - 1, &request) {
                        self.machine.complete(id, event);
                    }
                }
            }
        }
    }

    pub fn run_honestly(&mut self) -> Result<T, Error> {
        self.run(|_, request| Some(send(request)))
    }

    /// Has the next request answered by the server that it names.
    pub fn pass_one(&mut self) {
        let Stop::Request(id, request) = self.advance() else { panic!("it ended early") };
        self.complete(id, send(&request));
    }

    pub fn complete(&mut self, id: u32, event: Event) {
        self.machine.complete(id, event);
    }

    /// Runs until the next request to a server.
    pub fn advance(&mut self) -> Stop<T> {
        loop {
            self.steps += 1;
            self.clock +=
                self.slow_piece.filter(|it| it.0 == self.steps).map_or(Duration::ZERO, |it| it.1);
            match self.machine.step(Time { unix_seconds: now(), monotonic: self.clock }) {
                Step::Start(id, Action::Http(request)) => {
                    let size = request.body.as_ref().map_or(0, Vec::len);
                    self.seen.push((self.clock, request.url.clone(), size));
                    return Stop::Request(id, request);
                }
                Step::Start(id, Action::ReadFile { path, .. }) => {
                    self.complete(id, fs::read(path).map_or(Event::Missing, Event::Bytes));
                }
                Step::Start(id, Action::LoadState { place: Place::User, .. }) => {
                    let event = self.users_state.take().unwrap_or(Event::Missing);
                    self.complete(id, event);
                }
                Step::Start(id, Action::LoadState { known, .. }) => {
                    self.complete(
                        id,
                        if known.is_empty() { Event::Missing } else { Event::Unchanged },
                    );
                }
                Step::Start(id, Action::SaveState { .. }) => self.complete(id, Event::Saved),
                Step::Wait(time) => {
                    self.first_wait.get_or_insert(self.steps);
                    // As real timers do, it counts whole milliseconds from now.
                    let time =
                        time.expect("the machine would wait for ever").min(self.longest_wait);
                    self.clock += Duration::from_millis(time.as_nanos().div_ceil(1_000_000) as u64);
                    self.machine.progress(self.bytes_per_wait);
                    if self.clock > PATIENCE {
                        return Stop::StillWaiting;
                    }
                }
                Step::Yield => self.clock += TICK,
                Step::Cancel(_) | Step::Disconnect => {}
                Step::Done(result) => return Stop::Done(result),
            }
        }
    }
}
