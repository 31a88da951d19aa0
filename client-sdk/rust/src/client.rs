//! Brings the log, the clock and the network to the core's checks.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use quoth_client_core::{
    Answers, BlindedItems, Dataset, EvaluationKeys, Exchange, Intersection, Keys, Lookup, Matches,
    Policy, Proof, Response, Value, VerifiedExchange, VerifiedLog, Verifier, VerifyError,
};
use quoth_merkle_commit::io::{LogSource, now};
use quoth_merkle_commit::log::Reader;
use quoth_merkle_commit::{Manifest, Name};
use tonic::{Code, Status};

use crate::backoff::Backoff;
use crate::transport::{Serving, Transport};
use crate::{Config, Error};

/// After a call that took longer, the log is read again before the receipts are checked.
const LOG_REUSE_LIMIT: Duration = Duration::from_secs(1);

/// A connection to one deployment. Share it: it keeps the log and the keys between lookups.
/// Its methods need a Tokio runtime.
pub struct Client {
    config: Config,
    policy: Policy,
    log: LogSource,
    reader: Arc<Mutex<Reader>>,
    pir: Option<Transport>,
    psi: Option<Transport>,
    keys: Mutex<Option<Arc<Keys>>>,
}

/// The result of looking up one key.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    /// `None` if the key is proven absent.
    pub value: Option<Value>,
    /// What the receipts proved.
    pub proof: Proof,
}

/// A request that a server has answered, not yet verified.
struct Answered<Request> {
    request: Request,
    responses: Vec<Response>,
    log: VerifiedLog,
}

impl Client {
    /// Reads a `quoth.toml`. Nothing is contacted yet.
    pub fn from_config(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(Config::load(path.as_ref())?)
    }

    /// Nothing is contacted yet.
    pub fn new(config: Config) -> Result<Self, Error> {
        let timeout = Duration::from_secs(config.timeout_seconds.into());
        let transport =
            |url: &Option<String>| url.as_ref().map(|url| Transport::new(url, timeout)).transpose();
        Ok(Self {
            policy: Policy {
                min_level: config.min_level,
                required_auditors: config.required_auditors.clone(),
            },
            log: LogSource::new(&config.log, &config.folder),
            reader: Arc::new(Mutex::new(Reader::new(config.trust.clone()))),
            pir: transport(&config.servers.pir)?,
            psi: transport(&config.servers.psi)?,
            keys: Mutex::default(),
            config,
        })
    }

    /// Looks up one key. The keys of an index dataset are decimal numbers from 0.
    pub async fn get(&self, dataset: &str, key: &str) -> Result<Answer, Error> {
        let Answers { mut values, proof, .. } = self.get_many(dataset, &[key]).await?;
        Ok(Answer { value: values.pop().flatten(), proof })
    }

    /// Looks up several keys, and decrypts none until all are verified. The server sees how many.
    pub async fn get_many(
        &self,
        dataset: &str,
        keys: &[impl AsRef<str>],
    ) -> Result<Answers, Error> {
        let build = |dataset: Dataset| {
            let lookup =
                self.keys_for(&dataset).and_then(|own| Ok(Lookup::new(dataset, own, keys)?));
            std::future::ready(lookup.map(Ok))
        };
        // These queries are well formed, so a server that says otherwise is the one at fault.
        let Answered { request, responses, log } = self
            .ask(dataset, of_the_latest_kind, build, Lookup::exchange, Error::Unavailable)
            .await?;
        Ok(request.verify(responses, &Verifier::new(&log, &self.policy, now())?)?.decrypt()?)
    }

    /// Finds which of the items are in a set, and their labels. The server sees how many there are.
    /// Nothing is decrypted until every part is verified, and no item is ever asked twice.
    pub async fn intersect(
        &self,
        dataset: &str,
        items: &[impl AsRef<str>],
    ) -> Result<Matches, Error> {
        let items: Arc<[String]> = items.iter().map(|item| item.as_ref().to_owned()).collect();
        let build = |dataset| self.intersection(dataset, items.clone());
        let Answered { request, responses, log } = self
            .ask(dataset, of_the_latest_kind, build, Intersection::exchange, Error::Unavailable)
            .await?;
        let policy = self.policy.clone();
        blocking(move || {
            Ok(request.verify(responses, &Verifier::new(&log, &policy, now())?)?.decrypt()?)
        })
        .await
    }

    /// Sends keys and queries that the caller made, with Microsoft's SealPIR for instance, and
    /// returns the replies once their receipts hold.
    ///
    /// Such queries fit one version's matrix, so only that version is asked: by default the latest.
    pub async fn exchange(
        &self,
        dataset: &str,
        version: Option<u64>,
        keys: Vec<u8>,
        queries: Vec<Vec<u8>>,
    ) -> Result<VerifiedExchange, Error> {
        if keys.len() + queries.iter().map(Vec::len).max().unwrap_or(0)
            > quoth_proto::MAX_REQUEST_BYTES
        {
            return Err(Error::BadInput(format!(
                "a request is at most {} bytes",
                quoth_proto::MAX_REQUEST_BYTES
            )));
        }
        let keys = EvaluationKeys::new(keys);
        let choose = |live: Vec<Dataset>| {
            let found = live
                .into_iter()
                .find(|live| version.is_none_or(|version| live.manifest().version == version));
            let missing = || {
                Error::BadInput(format!(
                    "version {} of {dataset} is not live",
                    version.unwrap_or(0)
                ))
            };
            found.map(|found| vec![found]).ok_or_else(missing)
        };
        let build = |dataset| {
            let exchange = Exchange::new(dataset, keys.clone(), queries.clone());
            std::future::ready(exchange.map(Ok).map_err(Error::from))
        };
        let Answered { request, responses, log } =
            self.ask(dataset, choose, build, |exchange| exchange, Error::BadInput).await?;
        Ok(request.verify(responses, &Verifier::new(&log, &self.policy, now())?)?)
    }

    /// Asks the server whether it holds a version.
    pub async fn serving(&self, manifest: &Manifest) -> Result<Serving, Error> {
        let (log, now) = (self.sync_log().await?, now());
        let live = log.registry(now).map_err(VerifyError::Log)?.live_versions(&manifest.name, now);
        if !live.is_ok_and(|live| live.iter().any(|signed| signed.manifest == *manifest)) {
            return Ok(Serving::Failed("the log does not list it as live".into()));
        }
        let transport = self.transport(manifest)?;
        transport
            .serving(manifest)
            .await
            .map_err(|status| Error::Unavailable(transport.describe(&status)))
    }

    /// Forgets the keys, so that the server cannot link the next lookup to earlier ones by them.
    pub fn rotate_keys(&self) {
        *self.keys.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// Gets a request answered by the first of the chosen live versions that the server holds.
    /// `build` may have to ask the server too.
    async fn ask<Request, Building: Future<Output = Result<Result<Request, Status>, Error>>>(
        &self,
        dataset: &str,
        choose: impl Fn(Vec<Dataset>) -> Result<Vec<Dataset>, Error>,
        build: impl Fn(Dataset) -> Building,
        exchange: impl Fn(&Request) -> &Exchange,
        if_rejected: fn(String) -> Error,
    ) -> Result<Answered<Request>, Error> {
        let name: Name = dataset
            .parse()
            .map_err(|error| Error::BadInput(format!("bad dataset name: {error}")))?;
        let live =
            |log: &VerifiedLog| Verifier::new(log, &self.policy, now())?.live_versions(&name);
        let mut backoff = Backoff::default();
        loop {
            let (mut log, read_at) = (self.sync_log().await?, Instant::now());
            let mut missing = "the version was retired while it was being asked".to_owned();
            for version in choose(live(&log)?)? {
                let (digest, transport) = (version.digest(), self.transport(version.manifest())?);
                let answered = match build(version).await? {
                    Ok(request) => {
                        let sending = transport.send(exchange(&request));
                        sending.await.map(|responses| (request, responses))
                    }
                    Err(status) => Err(status),
                };
                let status = match answered {
                    Err(status) => status,
                    Ok((request, responses)) => {
                        if read_at.elapsed() > LOG_REUSE_LIMIT {
                            log = self.sync_log().await?;
                        }
                        if live(&log)?.iter().any(|version| version.digest() == digest) {
                            return Ok(Answered { request, responses, log });
                        }
                        break;
                    }
                };
                let reason = transport.describe(&status);
                match status.code() {
                    Code::NotFound => missing = reason,
                    Code::InvalidArgument | Code::OutOfRange => return Err(if_rejected(reason)),
                    _ => return Err(Error::Unavailable(reason)),
                }
            }
            if !backoff.pause().await {
                return Err(Error::Unavailable(missing));
            }
        }
    }

    async fn intersection(
        &self,
        dataset: Dataset,
        items: Arc<[String]>,
    ) -> Result<Result<Intersection, Status>, Error> {
        let blinded = blocking(move || Ok(BlindedItems::new(dataset, &items)?)).await?;
        let manifest = blinded.dataset().manifest();
        match self.transport(manifest)?.oprf(manifest, blinded.requests()).await {
            Ok(responses) => {
                blocking(move || Ok(Ok(Intersection::new(blinded.verify(&responses)?)?))).await
            }
            Err(status) => Ok(Err(status)),
        }
    }

    fn transport(&self, manifest: &Manifest) -> Result<&Transport, Error> {
        let (transport, setting) = match manifest.scheme.as_str() {
            quoth_psi::SCHEME => (&self.psi, "psi"),
            _ => (&self.pir, "pir"),
        };
        transport
            .as_ref()
            .ok_or_else(|| Error::BadInput(format!("the configuration has no servers.{setting}")))
    }

    async fn sync_log(&self) -> Result<VerifiedLog, Error> {
        let (log, reader, state) =
            (self.log.clone(), self.reader.clone(), self.config.state_path());
        blocking(move || {
            let mut reader = reader.lock().unwrap_or_else(PoisonError::into_inner);
            Ok(log.sync_with_state(&mut reader, &state, now())?)
        })
        .await
    }

    fn keys_for(&self, dataset: &Dataset) -> Result<Arc<Keys>, Error> {
        let mut current = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        match &*current {
            Some(keys) if keys.suit(dataset) => Ok(keys.clone()),
            _ => Ok(current.insert(Arc::new(Keys::generate(dataset)?)).clone()),
        }
    }
}

/// A name may have gone from lookups to a set or back, and then the older versions are no use.
fn of_the_latest_kind(mut live: Vec<Dataset>) -> Result<Vec<Dataset>, Error> {
    let latest = live.first().map(Dataset::is_set);
    live.retain(|version| Some(version.is_set()) == latest);
    Ok(live)
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Error::Unavailable(error.to_string()))?
}
