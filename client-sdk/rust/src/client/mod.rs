//! Brings the log, the clock and the network to the core's checks.

mod asking;
mod circuits;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use quoth_apsi::oprf::{Blinded, Input, Output};
use quoth_client_core::{
    Answers, Bundle, Dataset, EvaluationKeys, Exchange, KeyHolder, Matches, Policy, Proof, Value,
    VerifiedBundle, VerifiedExchange, Verifier, VerifyError,
};
use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::io::{LogSource, TlsRoots, now};
use quoth_merkle_commit::log::Reader;

use crate::token::Token;
use crate::transport::{Serving, Transport};
use crate::{Config, Error, ExternalError, ExternalKey};
use asking::{Answered, blocking, parse_name};

/// A client of one deployment. Share it: it keeps the log between calls. Each call has its own keys
/// and connections, unless [`Config::reuse_keys`] is set. Its methods need a Tokio runtime.
pub struct Client {
    config: Config,
    policy: Policy,
    roots: TlsRoots,
    log: LogSource,
    reader: Arc<Mutex<Reader>>,
    pir: Option<Arc<Transport>>,
    psi: Option<Arc<Transport>>,
    /// By scheme.
    others: BTreeMap<String, Arc<Transport>>,
    token: Arc<Token>,
    keys: Arc<KeyHolder>,
    /// The last that were given to [`Client::exchange`].
    callers_keys: Mutex<Option<EvaluationKeys>>,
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
        let token =
            Arc::new(Token::new(config.token_file.as_ref().map(|it| config.folder.join(it))));
        let roots = config.tls_roots()?;
        let transport =
            |url: &str| Transport::new(url, &config, &roots, token.clone()).map(Arc::new);
        let circuit = config.servers.circuit.iter().map(|url| (quoth_circuit::SCHEME, url));
        let others = config.servers.schemes.iter().map(|(scheme, url)| (scheme.as_str(), url));
        let others =
            others.chain(circuit).map(|(scheme, url)| Ok((scheme.to_owned(), transport(url)?)));
        Ok(Self {
            policy: Policy {
                min_level: config.min_level,
                required_auditors: config.required_auditors.clone(),
                ..Policy::default()
            },
            log: LogSource::with_roots(&config.log, &config.folder, &roots),
            reader: Arc::new(Mutex::new(Reader::new(config.trust.clone()))),
            pir: config.servers.pir.as_deref().map(transport).transpose()?,
            psi: config.servers.psi.as_deref().map(transport).transpose()?,
            others: others.collect::<Result<_, Error>>()?,
            token,
            keys: Arc::new(KeyHolder::new(config.reuse_keys)),
            callers_keys: Mutex::default(),
            roots,
            config,
        })
    }

    /// Leaves the secret key of lookups to other code, such as Microsoft SEAL. `make` is called
    /// whenever a fresh key is needed. Every check stays here.
    pub fn with_external_keys(
        self,
        make: impl Fn() -> Result<Box<dyn ExternalKey>, ExternalError> + Send + Sync + 'static,
    ) -> Self {
        Self { keys: Arc::new(KeyHolder::external(self.config.reuse_keys, make)), ..self }
    }

    /// Reads manifests with these engines, in place of the built-in ones.
    pub fn with_engines(mut self, engines: quoth_registry::Engines) -> Self {
        self.policy.engines = engines;
        self
    }

    /// Looks up one key. The keys of an index dataset are decimal numbers from 0.
    pub async fn get(&self, dataset: &str, key: &str) -> Result<Answer, Error> {
        let Answers { mut values, proof, .. } = self.get_many(dataset, &[key]).await?;
        Ok(Answer { value: values.pop().flatten(), proof })
    }

    /// Looks up several keys, and decrypts none until all are verified. The server sees how many.
    ///
    /// A key that [a batch](Self::get_batch) has no room for is an error here, and never absent.
    pub async fn get_many(
        &self,
        dataset: &str,
        keys: &[impl AsRef<str>],
    ) -> Result<Answers, Error> {
        all_resolved(self.verified_lookup(dataset, keys).await?.decrypt()?)
    }

    /// The same, with a bundle that proves the answers to anyone who trusts the log.
    pub async fn get_many_and_save(
        &self,
        dataset: &str,
        keys: &[impl AsRef<str>],
    ) -> Result<Saved<Answers>, Error> {
        let (outcome, bundle) = self.verified_lookup(dataset, keys).await?.decrypt_and_save();
        Ok(Saved { outcome: outcome.map_err(Error::from).and_then(all_resolved), bundle })
    }

    /// Sends what [`Client::get_many`] does, and gives each key a status. If the dataset was
    /// published for batches, a key is on rare occasions [`Unresolved`](crate::Membership::Unresolved).
    pub async fn get_batch(
        &self,
        dataset: &str,
        keys: &[impl AsRef<str>],
    ) -> Result<Matches, Error> {
        Ok(self.verified_lookup(dataset, keys).await?.decrypt()?.into())
    }

    /// The same, with a bundle that proves the answers to the keys that were resolved.
    pub async fn get_batch_and_save(
        &self,
        dataset: &str,
        keys: &[impl AsRef<str>],
    ) -> Result<Saved<Matches>, Error> {
        let (outcome, bundle) = self.verified_lookup(dataset, keys).await?.decrypt_and_save();
        Ok(Saved { outcome: outcome.map(Matches::from).map_err(Error::from), bundle })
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
        let plan = quoth_apsi::Plan::from_manifest(manifest)
            .map_err(|error| Error::BadInput(error.to_string()))?;
        let blinded = blocking(move || Ok(Blinded::new(inputs))).await?;
        let responses = transport.oprf(manifest, blinded.requests()).await;
        let responses = responses.map_err(|status| transport.error(&status))?;
        blocking(move || {
            Ok(blinded.finish(&responses, plan.oprf_key()).map_err(VerifyError::Oprf)?.outputs)
        })
        .await
    }

    /// Sends keys and queries that the caller made, with Microsoft's SealPIR for instance, and
    /// returns the replies once their receipts hold. The dataset must be one for lookups.
    ///
    /// Such queries fit one version's parameters, so only that version is asked: by default the latest.
    pub async fn exchange(
        &self,
        dataset: &str,
        version: Option<u64>,
        keys: Vec<u8>,
        queries: Vec<Vec<u8>>,
    ) -> Result<VerifiedExchange, Error> {
        self.exchange_in(
            quoth_registry::DEFAULT_LOOKUP_ENGINE.scheme,
            dataset,
            version,
            keys,
            queries,
        )
        .await
    }

    /// The same for a circuit or an outside scheme. The caller names the scheme, since under another
    /// a publisher could choose the bytes that the caller goes on to decrypt.
    pub async fn exchange_in(
        &self,
        scheme: &str,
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
        let keys = self.recognise(EvaluationKeys::new(keys));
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
            let found = found.ok_or_else(missing)?;
            // A set takes no exchange at all, and says so.
            match found.manifest().scheme.as_str() {
                theirs if theirs != scheme && !found.is_set() => Err(Error::BadInput(format!(
                    "{dataset} has the scheme {theirs}, and these queries are for {scheme}"
                ))),
                _ => Ok(vec![found]),
            }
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
        transport.serving(manifest).await.map_err(|status| transport.error(&status))
    }

    /// Sends this bearer token from now on. With `None`, the configuration's `token_file` counts again.
    pub fn set_token(&self, token: Option<String>) {
        self.token.set(token);
    }

    /// Under [`Config::reuse_keys`], forgets the keys, and resumes any dataset that a forged reply
    /// stopped. Otherwise no keys are kept, and it does nothing.
    pub fn rotate_keys(&self) {
        self.keys.rotate();
    }

    /// A caller who gives the same keys again need not upload them again.
    fn recognise(&self, keys: EvaluationKeys) -> EvaluationKeys {
        let mut last = self.callers_keys.lock().unwrap_or_else(PoisonError::into_inner);
        last.take_if(|last| last.digest() != keys.digest());
        last.get_or_insert(keys).clone()
    }
}

fn all_resolved(answers: Answers) -> Result<Answers, Error> {
    match answers.unresolved.first() {
        None => Ok(answers),
        Some(index) => Err(Error::BadInput(format!(
            "key {} is unresolved: the batch had no room for it; `get_batch` gives the others",
            index + 1
        ))),
    }
}
