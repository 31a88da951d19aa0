//! The client's side of the protocol, written once for every SDK.
//!
//! | Module | Decides |
//! |---|---|
//! | `asking` | which version is asked, and when to start again |
//! | `consent` | which versions may be asked, given what their partitions reveal |
//! | `searches` | how a lookup or an intersection is made ready |
//! | `serving` | whether every range of every shard is served |
//! | `steps` | how a large request is worked through, and what follows a forged reply |
//! | `recent`, `log` | which subjects of the log are read, and how they are fetched |
//! | `follower` | where the log's state is kept |
//! | `calls` | what each call holds, such as the keys or their digest |
//! | `transport` | which server is called, and what is sent again |
//! | `encoding`, `setback` | how messages are written, and what a refusal means |

mod asking;
mod backoff;
mod calls;
mod consent;
mod encoding;
mod follower;
mod log;
mod recent;
mod searches;
mod serving;
mod setback;
mod steps;
mod transport;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use quoth_merkle_commit::log::LogView;

use crate::config::is_url;
use crate::machine::Io;
use crate::{
    Bundle, Config, Engines, Error, EvaluationKeys, KeyHolder, Machine, Policy, Protocol, Reading,
    VerifiedBundle, Verifier,
};
use encoding::Encoding;
use follower::Follower;
pub use serving::Serving;
use transport::Pool;

/// What a client keeps between operations: its settings, the log so far, and any keys that it
/// reuses. Clones share all of that.
#[derive(Clone)]
pub struct Session {
    config: Arc<Config>,
    policy: Policy,
    host: Host,
    follower: Arc<Follower>,
    keys: Arc<KeyHolder>,
    /// The last that were given to [`Operation::exchange`].
    callers_keys: Arc<Mutex<Option<EvaluationKeys>>>,
    /// Only used under `reuse_keys`.
    pool: Arc<Mutex<Pool>>,
}

/// What a driver's platform can do.
#[derive(Clone, Copy, Debug)]
pub struct Host {
    /// Whether it speaks HTTP/2 and can read trailers. If not, gRPC is spoken as gRPC-Web.
    pub has_trailers: bool,
    /// Whether it can report that an upload is moving. A browser cannot.
    pub sees_uploads: bool,
    /// The most requests that an operation may have in flight.
    pub max_requests: usize,
    /// The most that a step's queries and replies may take, unless one query's take more.
    pub step_bytes: usize,
}

/// The caller's choices for one operation.
#[derive(Clone, Default)]
pub struct Options {
    /// A limit on the whole operation. Servers are told how much of it is left.
    pub timeout: Option<Duration>,
    /// A bearer token for the servers, in place of the `token_file`. The log is never sent one.
    pub token: Option<String>,
    /// Whether to return a bundle of evidence.
    pub save: bool,
    /// With `save`, refuses a request whose queries and replies would take more than this.
    pub max_saved_bytes: Option<usize>,
    /// How keys and items are meant. Without a region here, the configuration's counts.
    pub reading: Reading,
    /// In place of [`Config::max_revealed_bits`].
    pub max_revealed_bits: Option<u32>,
}

/// Asks a deployment. Its futures run only inside the [`Machine`] that [`Session::start`] returns.
pub struct Operation {
    session: Session,
    options: Options,
    io: Io,
    pool: Arc<Mutex<Pool>>,
}

/// A result whose receipts held.
pub struct Outcome<T> {
    /// It is an error if the replies were forged all the same.
    pub result: Result<T, Error>,
    /// If one was asked for. After a forgery, a replay of it shows what the node signed.
    pub bundle: Option<Bundle>,
}

impl Session {
    /// Checks the settings. Nothing is contacted yet.
    pub fn new(config: Config, host: Host) -> Result<Self, Error> {
        if let Some(url) = config.servers.urls().find(|url| !is_url(url)) {
            return Err(Error::BadInput(format!(
                "the server's URL {url:?} is unusable: it must start with http:// or https://"
            )));
        }
        Ok(Self {
            policy: config.policy(),
            host,
            follower: Arc::new(Follower::new(&config)),
            keys: Arc::new(KeyHolder::new(config.reuse_keys)),
            callers_keys: Arc::default(),
            pool: Arc::default(),
            config: Arc::new(config),
        })
    }

    /// Takes the keys of lookups from this holder, such as [an external one](KeyHolder::external).
    pub fn with_keys(self, keys: KeyHolder) -> Self {
        Self { keys: Arc::new(keys), ..self }
    }

    /// Uses these engines in place of the built-in ones.
    pub fn with_engines(self, engines: Engines) -> Self {
        Self { policy: Policy { engines, ..self.policy }, ..self }
    }

    /// Replaces [`Host::step_bytes`].
    pub fn with_step_bytes(self, step_bytes: usize) -> Self {
        Self { host: Host { step_bytes, ..self.host }, ..self }
    }

    /// Makes a machine of some work. Nothing happens until it is stepped.
    pub fn start<T, Work>(
        &self,
        mut options: Options,
        work: impl FnOnce(Operation) -> Work,
    ) -> Machine<T>
    where
        Work: Future<Output = Result<T, Error>> + Send + 'static,
    {
        options.reading.region = options.reading.region.or(self.config.region);
        let (io, timeout) = (Io::default(), options.timeout);
        let pool = if self.config.reuse_keys { self.pool.clone() } else { Arc::default() };
        let operation = Operation { session: self.clone(), options, io: io.clone(), pool };
        Machine::new(io, timeout, work(operation))
    }

    /// Checks a bundle under this session's trust and policy. Nothing is contacted.
    pub fn verify(&self, bundle: Bundle) -> Result<VerifiedBundle, Error> {
        bundle.verify(self.config.trust.clone(), &self.policy).map_err(Error::Unverified)
    }

    /// See [`KeyHolder::rotate`].
    pub fn rotate_keys(&self) {
        self.keys.rotate();
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// What the settings demand of an answer.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    fn encoding(&self) -> Encoding {
        match self.config.protocol {
            Protocol::Grpc if self.host.has_trailers => Encoding::Grpc,
            Protocol::Grpc => Encoding::GrpcWeb,
            Protocol::Rest => Encoding::Rest,
        }
    }

    fn patience(&self) -> Duration {
        Duration::from_secs(self.config.timeout_seconds.into())
    }
}

impl Operation {
    /// The session that started this.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The time in Unix seconds, as the driver last gave it.
    pub fn now(&self) -> u64 {
        self.io.now().unix_seconds
    }

    /// The session's checks, against this log and as of now.
    pub fn verifier(&self, log: impl Into<LogView>) -> Result<Verifier<'_>, Error> {
        Ok(Verifier::new(log, &self.session.policy, self.now())?)
    }
}
