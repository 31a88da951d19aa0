//! Takes a request to whichever live version the server holds.

use std::time::Duration;

use quoth_merkle_commit::{Manifest, Name};
use quoth_sets::oprf::{Input, Output};

use super::backoff::Backoff;
use super::consent::Consent;
use super::recent::RecentLog;
use super::setback::{Remedy, Setback};
use super::steps::History;
use super::{Operation, Outcome, Serving};
use crate::evaluation::{Inputs, versions_to_ask};
use crate::question::Question;
use crate::sync::lock;
use crate::{
    BlindedItems, Dataset, Error, Evaluated, EvaluationKeys, Exchange, KeyRequest, Kind,
    ListedDataset, Matches, Named, Numbers, Proof, RequestError, VerifiedExchange,
};

/// The versions to try in turn, and the pauses between rounds of them.
struct Attempts<'a> {
    operation: &'a Operation,
    name: Name,
    choose: Choose<'a>,
    untried: std::vec::IntoIter<Dataset>,
    recent: RecentLog,
    backoff: Backoff,
}

/// Picks at least one of the live versions, which come newest first.
type Choose<'a> = &'a (dyn Fn(Vec<Dataset>) -> Result<Vec<Dataset>, Error> + Sync);

impl Operation {
    /// Looks up keys. The server sees how many there are, and any partitions that they are in.
    pub async fn lookup(&self, dataset: &str, keys: &[String]) -> Result<Outcome<Matches>, Error> {
        let prepare = |version| async move {
            let groups = self.group(&version, Kind::Lookup, keys)?;
            self.prepare_lookup(version, groups).await
        };
        self.search(dataset, prepare).await
    }

    /// Finds which items are in a set, and their labels. The server sees how many there are, and
    /// any partitions that they are in.
    pub async fn intersect(
        &self,
        dataset: &str,
        items: &[String],
    ) -> Result<Outcome<Matches>, Error> {
        let prepare = |version| async move {
            let groups = self.group(&version, Kind::Set, items)?;
            self.prepare_intersection(version, groups).await
        };
        self.search(dataset, prepare).await
    }

    /// Evaluates a circuit once for each set of inputs. The server sees how many queries they fill.
    pub async fn eval<V: Named>(
        &self,
        dataset: &str,
        inputs: &[V],
    ) -> Result<Outcome<Evaluated<V>>, Error> {
        let prepare = |version| async move { Ok(Inputs::new(version, inputs).await?) };
        self.ask(dataset, &|live| Ok(versions_to_ask(live)), prepare).await
    }

    /// Has every shard, in every range of partitions, answer a query that asks for nothing. That
    /// shows that the dataset is served, and needs no consent.
    pub async fn probe(&self, dataset: &str) -> Result<Proof, Error> {
        let choose = |live| Ok(Dataset::of_the_latest_kind(live));
        let latest = self.versions(dataset).await?.remove(0);
        let proof = match latest.kind() {
            Kind::Lookup => {
                let prepare = |version: Dataset| async move {
                    let groups = self.probing_groups(version.manifest()).await?;
                    self.prepare_lookup(version, groups).await
                };
                self.ask(dataset, &choose, prepare).await?.result?.proof
            }
            Kind::Set => {
                let prepare = |version: Dataset| async move {
                    let groups = self.probing_groups(version.manifest()).await?;
                    self.prepare_intersection(version, groups).await
                };
                self.ask(dataset, &choose, prepare).await?.result?.proof
            }
            Kind::Circuit if latest.is_keyed() => {
                let choose = |live| Ok(versions_to_ask(live));
                self.exchange_with(dataset, &choose, KeyRequest::probe)
                    .await
                    .map_err(|it| it.error)?
                    .proof()
                    .clone()
            }
            Kind::Circuit => {
                let prepare = |version: Dataset| async move {
                    version.ensure_keyless()?;
                    Ok(Inputs::<Numbers>::none(version)?)
                };
                self.ask(dataset, &|live| Ok(versions_to_ask(live)), prepare).await?.result?.proof
            }
            Kind::Outside => {
                let cause =
                    "the dataset has a scheme of its own, whose queries only its client can make";
                return Err(Error::BadInput(cause.into()));
            }
        };
        // The partitions that were asked follow from no key.
        Ok(Proof { revealed_bits: 0, ..proof })
    }

    /// Sends keys and queries that the caller made, and returns the replies once their receipts hold.
    ///
    /// Such queries fit one version's parameters, so only that version is asked: by default the
    /// latest. The caller names the scheme, since under another a publisher could choose the bytes
    /// that the caller goes on to decrypt.
    pub async fn exchange(
        &self,
        scheme: &str,
        dataset: &str,
        version: Option<u64>,
        keys: Vec<u8>,
        queries: Vec<Vec<u8>>,
    ) -> Result<VerifiedExchange, Error> {
        let limit = quoth_proto::MAX_REQUEST_BYTES;
        if keys.len() + queries.iter().map(Vec::len).max().unwrap_or(0) > limit {
            return Err(Error::BadInput(format!("a request is at most {limit} bytes")));
        }
        let keys = self.recognise(EvaluationKeys::new(keys));
        let choose = |live| Ok(vec![only_version(live, dataset, version, scheme)?]);
        let prepare = |version| Exchange::new(version, keys.clone(), queries.clone());
        self.exchange_with(dataset, &choose, prepare).await.map_err(|setback| {
            match setback.remedy {
                Remedy::MendRequest => Error::BadInput(setback.error.to_string()),
                _ => setback.error,
            }
        })
    }

    /// Every dataset that was ever published, by name. No server is contacted.
    pub async fn datasets(&self) -> Result<Vec<ListedDataset>, Error> {
        Ok(self.verifier(&self.every_version(None).await?)?.datasets()?)
    }

    /// A dataset's live versions that meet the policy, newest first.
    pub async fn versions(&self, dataset: &str) -> Result<Vec<Dataset>, Error> {
        let name = parse_name(dataset)?;
        Ok(self.verifier(&self.every_version(Some(&name)).await?)?.live_versions(&name)?)
    }

    /// A set's OPRF, proven against its manifest. With it an auditor can rebuild the set's table.
    pub async fn oprf(&self, set: Dataset, inputs: &[Input]) -> Result<Vec<Output>, Error> {
        let blinded = BlindedItems::of_inputs(set, inputs).await?;
        self.evaluate_oprf(blinded).await.map(|it| it.outputs).map_err(|setback| setback.error)
    }

    /// Asks the server whether it holds a version.
    pub async fn serving(&self, manifest: &Manifest) -> Result<Serving, Error> {
        let (log, now) = (self.log().await?, self.now());
        let live = log.registry(now)?.live_versions(&manifest.name, now);
        if !live.is_ok_and(|live| live.iter().any(|signed| signed.manifest == *manifest)) {
            return Ok(Serving::Failed("the log does not list it as live".into()));
        }
        self.ask_if_serving(manifest).await
    }

    /// Asks the versions that reveal no more of the caller's keys than the settings allow.
    async fn search<Q: Question, Preparing: Future<Output = Result<Q, Setback>>>(
        &self,
        dataset: &str,
        prepare: impl Fn(Dataset) -> Preparing,
    ) -> Result<Outcome<Q::Output>, Error> {
        let allowed =
            self.options.max_revealed_bits.unwrap_or(self.session.config.max_revealed_bits);
        let consent = Consent::new(allowed, self.options.reading);
        self.ask(dataset, &|live| consent.admit(Dataset::of_the_latest_kind(live)), prepare).await
    }

    /// Has the first of the chosen versions that the server holds answer a question. `prepare` may
    /// have to call the server too.
    async fn ask<Q: Question, Preparing: Future<Output = Result<Q, Setback>>>(
        &self,
        dataset: &str,
        choose: Choose<'_>,
        prepare: impl Fn(Dataset) -> Preparing,
    ) -> Result<Outcome<Q::Output>, Error> {
        let mut history = History::default();
        let answering = async {
            let mut attempts = Attempts::new(self, dataset, choose).await?;
            loop {
                let version = attempts.next_version();
                self.server_for(version.manifest())?;
                history.note_revealed(self.options.reading.revealed_bits(&version));
                let attempt = match prepare(version).await {
                    Ok(question) => {
                        self.ask_in_steps(question, &mut attempts.recent, &mut history).await
                    }
                    Err(setback) => Err(setback),
                };
                match attempt {
                    Ok(answered) => return Ok(answered),
                    Err(setback) => attempts = attempts.after(setback).await?,
                }
            }
        };
        // The deadline is met here, so that it can hide neither a forgery nor the evidence of one.
        let late = || Err(Error::deadline_passed(self.options.timeout.unwrap_or_default()));
        let answered = self.io.before_deadline(answering).await.unwrap_or_else(late);
        self.conclude(answered, history)
    }

    /// Has the first of the chosen versions that the server holds take an exchange that is not decrypted.
    async fn exchange_with(
        &self,
        dataset: &str,
        choose: Choose<'_>,
        prepare: impl Fn(Dataset) -> Result<Exchange, RequestError>,
    ) -> Result<VerifiedExchange, Setback> {
        let mut attempts = Attempts::new(self, dataset, choose).await?;
        loop {
            let exchange = prepare(attempts.next_version())?;
            match self.send_and_verify(exchange, &mut attempts.recent, true).await {
                Err(setback) if setback.remedy != Remedy::MendRequest => {
                    attempts = attempts.after(setback).await?
                }
                outcome => return outcome,
            }
        }
    }

    /// A caller who gives the same keys again need not upload them again.
    fn recognise(&self, keys: EvaluationKeys) -> EvaluationKeys {
        let mut last = lock(&self.session.callers_keys);
        last.take_if(|last| last.digest() != keys.digest());
        last.get_or_insert(keys).clone()
    }
}

impl<'a> Attempts<'a> {
    async fn new(
        operation: &'a Operation,
        dataset: &str,
        choose: Choose<'a>,
    ) -> Result<Self, Error> {
        Self::begin_round(operation, parse_name(dataset)?, choose, false, Backoff::default()).await
    }

    async fn begin_round(
        operation: &'a Operation,
        name: Name,
        choose: Choose<'a>,
        must_replay: bool,
        backoff: Backoff,
    ) -> Result<Self, Error> {
        operation.session.keys.ensure_not_stopped(&name)?;
        let (recent, chosen) = operation.choose_versions(&name, must_replay, choose).await?;
        Ok(Self { operation, name, choose, untried: chosen.into_iter(), recent, backoff })
    }

    fn next_version(&mut self) -> Dataset {
        self.untried.next().expect("a round has a version, and ends with its last")
    }

    /// Gets ready for the next attempt, or gives the error to end with.
    async fn after(mut self, setback: Setback) -> Result<Self, Error> {
        match setback.remedy {
            Remedy::NextVersion if self.untried.len() > 0 => Ok(self),
            Remedy::NextVersion | Remedy::Restart
                if self.backoff.pause(&self.operation.io, Duration::ZERO).await =>
            {
                let Self { operation, name, choose, recent, backoff, .. } = self;
                // The server may hold only a version that is too old for a proof to list.
                let must_replay = recent.log.omits_versions(operation.now());
                Self::begin_round(operation, name, choose, must_replay, backoff).await
            }
            _ => Err(setback.error),
        }
    }
}

fn only_version(
    live: Vec<Dataset>,
    name: &str,
    version: Option<u64>,
    scheme: &str,
) -> Result<Dataset, Error> {
    let found = live.into_iter().find(|it| version.is_none_or(|v| it.manifest().version == v));
    let found = found.ok_or_else(|| {
        Error::BadInput(format!("version {} of {name} is not live", version.unwrap_or(0)))
    })?;
    // A set takes no exchange at all, and says so later.
    match found.manifest().scheme.as_str() {
        theirs if theirs != scheme && !found.is_set() => Err(Error::BadInput(format!(
            "{name} has the scheme {theirs}, and these queries are for {scheme}"
        ))),
        _ => Ok(found),
    }
}

fn parse_name(dataset: &str) -> Result<Name, Error> {
    dataset.parse().map_err(|error| Error::BadInput(format!("bad dataset name: {error}")))
}
