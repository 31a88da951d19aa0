//! Brings the log, the clock and the network to the core's checks.

mod asking;

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use quoth_client_core::{
    Answers, Bundle, Dataset, EvaluationKeys, Exchange, Keys, Matches, Policy, Proof, Value,
    VerifiedBundle, VerifiedExchange, Verifier, VerifyError,
};
use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::io::{LogSource, now};
use quoth_merkle_commit::log::Reader;
use quoth_psi::oprf::{Blinded, Input, Output};

use crate::transport::{Serving, Transport};
use crate::{Config, Error};
use asking::{Answered, blocking, parse_name};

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

/// A result with its evidence.
#[non_exhaustive]
pub struct Saved<T> {
    /// It is an error if the receipts held and the replies were forged all the same.
    pub outcome: Result<T, Error>,
    /// For [`Client::verify`]. A replay of it shows whether the node signed a wrong answer.
    pub bundle: Bundle,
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
        Ok(self.verified_lookup(dataset, keys).await?.decrypt()?)
    }

    /// The same, with a bundle that proves the answers to anyone who trusts the log.
    pub async fn get_many_and_save(
        &self,
        dataset: &str,
        keys: &[impl AsRef<str>],
    ) -> Result<Saved<Answers>, Error> {
        let (outcome, bundle) = self.verified_lookup(dataset, keys).await?.decrypt_and_save();
        Ok(Saved { outcome: outcome.map_err(Error::from), bundle })
    }

    /// Finds which of the items are in a set, and their labels. The server sees how many there are.
    /// Nothing is decrypted until every part is verified, and no item is ever asked twice.
    pub async fn intersect(
        &self,
        dataset: &str,
        items: &[impl AsRef<str>],
    ) -> Result<Matches, Error> {
        let verified = self.verified_intersection(dataset, items).await?;
        blocking(move || Ok(verified.decrypt()?)).await
    }

    /// The same, with a bundle that holds the exchange but no item and no result.
    pub async fn intersect_and_save(
        &self,
        dataset: &str,
        items: &[impl AsRef<str>],
    ) -> Result<Saved<Matches>, Error> {
        let verified = self.verified_intersection(dataset, items).await?;
        let (outcome, bundle) = blocking(move || Ok(verified.decrypt_and_save())).await?;
        Ok(Saved { outcome: outcome.map_err(Error::from), bundle })
    }

    /// Checks a bundle under this client's trust and policy. Nothing is contacted.
    pub fn verify(&self, bundle: Bundle) -> Result<VerifiedBundle, Error> {
        bundle.verify(self.config.trust.clone(), &self.policy).map_err(Error::Unverified)
    }

    /// A dataset's live versions that meet the policy, newest first.
    pub async fn versions(&self, dataset: &str) -> Result<Vec<Dataset>, Error> {
        let (name, log) = (parse_name(dataset)?, self.sync_log().await?);
        Ok(Verifier::new(&log, &self.policy, now())?.live_versions(&name)?)
    }

    /// A set's OPRF, proven against its manifest. With it an auditor can rebuild the set's table.
    pub async fn oprf(&self, set: &Dataset, inputs: Vec<Input>) -> Result<Vec<Output>, Error> {
        let (manifest, transport) = (set.manifest(), self.transport(set.manifest())?);
        let plan = quoth_psi::Plan::from_manifest(manifest)
            .map_err(|error| Error::BadInput(error.to_string()))?;
        let blinded = blocking(move || Ok(Blinded::new(inputs))).await?;
        let responses = transport.oprf(manifest, blinded.requests()).await;
        let responses =
            responses.map_err(|status| Error::Unavailable(transport.describe(&status)))?;
        blocking(move || {
            Ok(blinded.finish(&responses, plan.oprf_key()).map_err(VerifyError::Oprf)?.outputs)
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
}
