//! The log's entries for people to read, each with where it stands now.

use std::collections::BTreeMap;

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::log::{
    Entry, Listing, LogError, Record, Registry, Statement, Subject, VerifiedLog,
};
use wasm_bindgen::JsValue;

use crate::objects::{array, object};

pub fn page(
    log: &VerifiedLog,
    kinds: &[String],
    before: u64,
    limit: usize,
    now: u64,
) -> Result<JsValue, LogError> {
    let (registry, checkpoint) = (log.registry(now)?, log.checkpoint());
    let listings = registry.listings(now).map(|listing| (listing.subject, listing)).collect();
    let standing = Standing { registry, listings, now };
    let is_wanted = |record: &Record| {
        kinds.is_empty() || record.content.as_ref().is_some_and(|(it, _)| kinds.contains(&it.kind))
    };
    let newest_first = (0..checkpoint.size.min(before)).rev().filter_map(|index| log.record(index));
    Ok(object! {
        origin: checkpoint.origin.as_str(),
        size: checkpoint.size as f64,
        root: checkpoint.root.to_string(),
        freshUntil: log.fresh_until() as f64,
        entries: array(newest_first.filter(is_wanted).take(limit), |it| standing.describe(&it)),
    })
}

struct Standing<'a> {
    registry: &'a Registry,
    listings: BTreeMap<&'a Subject, Listing<'a>>,
    now: u64,
}

impl Standing<'_> {
    fn describe(&self, Record { index, content, outcome, .. }: &Record) -> JsValue {
        let (index, refusal) = (*index as f64, outcome.err().map(|refusal| refusal.to_string()));
        let Some((entry, signer)) = content else {
            return object! { index: index, refusal: refusal };
        };
        let is_manifest = entry.kind == "manifest";
        object! {
            index: index,
            refusal: refusal,
            kind: entry.kind.as_str(),
            subject: entry.subject.to_string(),
            signer: signer,
            body: entry.body.as_str(),
            manifest: is_manifest.then(|| Digest::of(entry.body.as_bytes()).to_string()),
            lapse: outcome.ok().and_then(|()| self.lapse(entry)),
        }
    }

    /// Why an entry that was honoured no longer counts.
    fn lapse(&self, entry: &Entry) -> Option<String> {
        match (entry.statement()?, &entry.subject) {
            (Statement::Revocation(_) | Statement::Reset(_), _) => None,
            (Statement::Manifest(json), Subject::Dataset(name)) => {
                match self.registry.live_versions(name, self.now) {
                    Ok(live) if live.iter().any(|version| version.json == json) => None,
                    Ok(_) => Some("was retired".into()),
                    Err(lapse) => Some(lapse.to_string()),
                }
            }
            (statement, subject) => match self.listings.get(subject) {
                Some(listing) if *listing.statement == statement => {
                    listing.live_until.err().map(|lapse| lapse.to_string())
                }
                _ => Some("was replaced".into()),
            },
        }
    }
}
