//! Takes a request to whichever live version the server holds, and has the answer verified.

use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use quoth_client_core::{
    BlindedItems, Dataset, Exchange, Intersection, Lookup, Response, VerifiedIntersection,
    VerifiedLog, VerifiedLookup, Verifier, VerifyError,
};
use quoth_merkle_commit::io::{LogSource, now};
use quoth_merkle_commit::log::LogError::RolledBack;
use quoth_merkle_commit::{Manifest, Name};
use tonic::{Code, Status};

use super::Client;
use crate::Error;
use crate::backoff::Backoff;
pub(super) use crate::threads::blocking;
use crate::threads::waiting;
use crate::transport::Transport;

/// After a call that took longer, the log is read again before the receipts are checked.
const LOG_REUSE_LIMIT: Duration = Duration::from_secs(1);

/// A request that a server has answered, not yet verified.
pub(super) struct Answered<Request> {
    pub request: Request,
    pub responses: Vec<Response>,
    pub log: VerifiedLog,
}

impl Client {
    pub(super) async fn verified_lookup(
        &self,
        dataset: &str,
        keys: &[impl AsRef<str>],
    ) -> Result<VerifiedLookup, Error> {
        let wanted: Arc<[String]> = keys.iter().map(|key| key.as_ref().to_owned()).collect();
        let build = |dataset: Dataset| {
            let (holder, wanted) = (self.keys.clone(), wanted.clone());
            blocking(move || {
                let keys = holder.keys_for(&dataset)?;
                Ok(Ok(Lookup::new(dataset, keys, &wanted)?))
            })
        };
        // These queries are well formed, so a server that says otherwise is the one at fault.
        let Answered { request, responses, log } = self
            .ask(dataset, of_the_latest_kind, build, Lookup::exchange, Error::Unavailable)
            .await?;
        // The runtime is free meanwhile to close the connection. If it could do so only after
        // decrypting, the server would see how long that took.
        let policy = self.policy.clone();
        blocking(move || Ok(request.verify(responses, &Verifier::new(&log, &policy, now())?)?))
            .await
    }

    pub(super) async fn verified_intersection(
        &self,
        dataset: &str,
        items: &[impl AsRef<str>],
    ) -> Result<VerifiedIntersection, Error> {
        let items: Arc<[String]> = items.iter().map(|item| item.as_ref().to_owned()).collect();
        let build = |dataset| self.intersection(dataset, items.clone());
        let Answered { request, responses, log } = self
            .ask(dataset, of_the_latest_kind, build, Intersection::exchange, Error::Unavailable)
            .await?;
        Ok(request.verify(responses, &Verifier::new(&log, &self.policy, now())?)?)
    }

    /// Gets a request answered by the first of the chosen live versions that the server holds.
    /// `build` may have to ask the server too.
    pub(super) async fn ask<
        Request,
        Building: Future<Output = Result<Result<Request, Status>, Error>>,
    >(
        &self,
        dataset: &str,
        choose: impl Fn(Vec<Dataset>) -> Result<Vec<Dataset>, Error>,
        build: impl Fn(Dataset) -> Building,
        exchange: impl Fn(&Request) -> &Exchange,
        if_rejected: fn(String) -> Error,
    ) -> Result<Answered<Request>, Error> {
        let name = parse_name(dataset)?;
        let live =
            |log: &VerifiedLog| Verifier::new(log, &self.policy, now())?.live_versions(&name);
        let mut backoff = Backoff::default();
        loop {
            self.keys.ensure_not_stopped(&name)?;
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
                    _ => return Err(transport.error(&status)),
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

    /// A connection or a resumed TLS session would link two calls as surely as their keys would.
    pub(super) fn transport(&self, manifest: &Manifest) -> Result<Arc<Transport>, Error> {
        let own = self.others.get(manifest.scheme.as_str());
        let (transport, setting) = match manifest.scheme.as_str() {
            quoth_apsi::SCHEME => (self.psi.as_ref(), "psi"),
            quoth_circuit::SCHEME => (own.or(self.pir.as_ref()), "circuit"),
            _ => (own.or(self.pir.as_ref()), "pir"),
        };
        let missing = || Error::BadInput(format!("the configuration has no servers.{setting}"));
        match transport.ok_or_else(missing)? {
            shared if self.config.reuse_keys => Ok(shared.clone()),
            shared => Ok(Arc::new(shared.unconnected(&self.config, &self.roots)?)),
        }
    }

    /// A log's host may be restarting, as a server may, and a cache may lag behind another.
    pub(super) async fn sync_log(&self) -> Result<VerifiedLog, Error> {
        let (is_remote, mut backoff) = (LogSource::is_url(&self.config.log), Backoff::default());
        loop {
            match self.sync_log_once().await {
                Err(
                    Error::Unavailable(_) | Error::Unverified(VerifyError::Log(RolledBack { .. })),
                ) if is_remote && backoff.pause().await => {}
                outcome => return outcome,
            }
        }
    }

    async fn sync_log_once(&self) -> Result<VerifiedLog, Error> {
        // The log's host may be the server, so its connections are not shared either.
        let log = match self.config.reuse_keys {
            true => self.log.clone(),
            false => LogSource::with_roots(&self.config.log, &self.config.folder, &self.roots),
        };
        let (reader, state) = (self.reader.clone(), self.config.state_path());
        waiting(move || {
            let mut reader = reader.lock().unwrap_or_else(PoisonError::into_inner);
            Ok(log.sync_with_state(&mut reader, &state, now())?)
        })
        .await
    }
}

pub(super) fn parse_name(dataset: &str) -> Result<Name, Error> {
    dataset.parse().map_err(|error| Error::BadInput(format!("bad dataset name: {error}")))
}

pub(super) fn of_the_latest_kind(live: Vec<Dataset>) -> Result<Vec<Dataset>, Error> {
    Ok(Dataset::of_the_latest_kind(live))
}
