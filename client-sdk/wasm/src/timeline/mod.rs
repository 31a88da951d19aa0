//! The log's entries for people to read, each with its name and where it stands now.

mod names;
mod search;

use std::collections::{BTreeMap, BTreeSet};

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::log::{
    Entry, Listing, LogError, Record, Registry, Statement, Subject, VerifiedLog,
};
use serde::Deserialize;
use wasm_bindgen::JsValue;

use crate::objects::{array, object};
use names::Names;
use search::Search;

/// The `LogQuery` of the SDK's `types.ts`. JSON writes an infinite number as null.
#[derive(Deserialize)]
pub struct Query {
    kinds: Vec<String>,
    search: String,
    before: Option<f64>,
    limit: Option<f64>,
    watch: Vec<u64>,
    pub trusted: bool,
}

/// The `LogPage`. It says what is trusted now if it is given the usable `datasets`.
pub fn page(
    log: &VerifiedLog,
    query: &Query,
    datasets: Option<JsValue>,
    now: u64,
) -> Result<JsValue, LogError> {
    let (registry, checkpoint, names) = (log.registry(now)?, log.checkpoint(), Names::of(log));
    let listings = registry.listings(now).map(|listing| (listing.subject, listing)).collect();
    let standing = Standing { log, registry, listings, names: &names, now };

    let search = Search::new(&query.search);
    let is_of_kind = |record: &Record| {
        let kind = record.content.as_ref().map(|(entry, _)| &entry.kind);
        query.kinds.is_empty() || kind.is_some_and(|kind| query.kinds.contains(kind))
    };
    let end = query.before.map_or(checkpoint.size, |before| checkpoint.size.min(before as u64));
    let entries = ((0..end).rev().filter_map(|index| log.record(index)).filter(is_of_kind))
        .map(|record| standing.describe(record))
        .filter(|described| search.finds(described))
        .take(query.limit.map_or(usize::MAX, |limit| limit as usize));
    Ok(object! {
        origin: checkpoint.origin.as_str(),
        size: checkpoint.size as f64,
        root: checkpoint.root.to_string(),
        freshUntil: log.fresh_until() as f64,
        entries: array(entries, Described::into_object),
        watched: array(standing.at(query.watch.iter().copied()), Described::into_object),
        trusted: datasets.map(|datasets| object! {
            datasets: datasets,
            entries: array(standing.trusted(), Described::into_object),
        }),
    })
}

struct Standing<'a> {
    log: &'a VerifiedLog,
    registry: &'a Registry,
    listings: BTreeMap<&'a Subject, Listing<'a>>,
    names: &'a Names,
    now: u64,
}

/// The `LogEntry` of the SDK's `types.ts`.
struct Described {
    record: Record,
    manifest: Option<Digest>,
    name: Option<String>,
    version: Option<u64>,
    lapse: Option<String>,
    live_until: Option<u64>,
}

impl Standing<'_> {
    /// The entries that a client relies on now, newest first.
    fn trusted(&self) -> Vec<Described> {
        let datasets = self.registry.dataset_names();
        let live = datasets.flat_map(|name| self.registry.live_versions(name, self.now)).flatten();
        let live: BTreeSet<Digest> = live.map(|version| version.digest).collect();
        let versions = live.iter().filter_map(|digest| Some(self.names.version(digest)?.index));
        let others = self.listings.keys().filter_map(|subject| match subject {
            Subject::Dataset(_) => None,
            Subject::Audit(manifest, _) if !live.contains(manifest) => None,
            _ => self.names.latest_statement(subject),
        });
        let indices: BTreeSet<u64> = versions.chain(others).collect();
        self.at(indices.into_iter().rev()).filter(|it| it.lapse.is_none()).collect()
    }

    fn at(&self, indices: impl Iterator<Item = u64>) -> impl Iterator<Item = Described> {
        indices.filter_map(|index| self.log.record(index)).map(|record| self.describe(record))
    }

    fn describe(&self, record: Record) -> Described {
        let entry = record.content.as_ref().map(|(entry, _)| entry);
        let manifest = entry.and_then(|entry| match entry.subject {
            Subject::Audit(manifest, _) => Some(manifest),
            _ => manifest_in(entry),
        });
        // Anyone may have written an entry that was not honoured, so it gets no name.
        let entry = entry.filter(|_| record.outcome.is_ok());
        let version = entry.and(manifest).and_then(|digest| self.names.version(&digest));
        let name = match version {
            Some(version) => Some(version.dataset.to_string()),
            None => entry.and_then(|entry| self.names.name(entry)),
        };
        let (lapse, live_until) = match entry.and_then(|entry| self.live_until(entry)) {
            Some(Ok(time)) => (None, (time < u64::MAX).then_some(time)),
            Some(Err(lapse)) => (Some(lapse), None),
            None => (None, None),
        };
        let version = version.map(|version| version.number);
        Described { record, manifest, name, version, lapse, live_until }
    }

    /// When an honoured statement expires, or why it no longer counts. A revocation or a
    /// retirement has neither.
    fn live_until(&self, entry: &Entry) -> Option<Result<u64, String>> {
        let until = |listing: &Listing| listing.live_until.map_err(|lapse| lapse.to_string());
        Some(match (entry.statement()?, &entry.subject) {
            (Statement::Revocation(_) | Statement::Reset(_) | Statement::Retirement(_), _) => {
                return None;
            }
            (Statement::Manifest(json), Subject::Dataset(name)) => {
                let logged = self.names.version(&Digest::of(json.as_bytes()));
                match self.registry.live_versions(name, self.now) {
                    Ok(live) if live.iter().any(|version| version.json == json) => {
                        until(self.listings.get(&entry.subject)?)
                    }
                    _ if logged.is_some_and(|it| it.was_revoked) => Err("was revoked".into()),
                    Ok(_) => Err("was retired".into()),
                    Err(lapse) => Err(lapse.to_string()),
                }
            }
            (statement, subject) => match self.listings.get(subject) {
                Some(listing) if *listing.statement == statement => until(listing),
                _ => Err("was replaced".into()),
            },
        })
    }
}

impl Described {
    fn into_object(self) -> JsValue {
        let Record { index, content, outcome, .. } = self.record;
        let (index, refusal) = (index as f64, outcome.err().map(|refusal| refusal.to_string()));
        let Some((entry, signer)) = content else {
            return object! { index: index, refusal: refusal };
        };
        object! {
            index: index,
            refusal: refusal,
            kind: entry.kind,
            subject: entry.subject.to_string(),
            name: self.name,
            version: self.version.map(|number| number as f64),
            signer: signer,
            body: entry.body,
            manifest: self.manifest.map(|digest| digest.to_string()),
            lapse: self.lapse,
            liveUntil: self.live_until.map(|time| time as f64),
        }
    }
}

/// The hash of the entry's body, if that is a manifest.
fn manifest_in(entry: &Entry) -> Option<Digest> {
    (entry.kind == "manifest").then(|| Digest::of(entry.body.as_bytes()))
}
