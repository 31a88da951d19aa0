//! A log's entries as JSON, for `log show` and `log watch`.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use quoth_merkle_commit::log::{Entry, Record, Statement, Subject, VerifiedLog};
use quoth_merkle_commit::{Digest, Manifest, json};
use quoth_registry::Engines;
use serde_json::{Value, json};

use crate::report::About;

pub struct Entries<'a> {
    log: &'a VerifiedLog,
    names: OnceCell<Names>,
}

/// An audit gives its version only by a hash, and a revocation its node only by a key.
#[derive(Default)]
struct Names {
    versions: BTreeMap<Digest, About>,
    nodes: BTreeMap<Subject, About>,
}

impl<'a> Entries<'a> {
    pub fn new(log: &'a VerifiedLog) -> Self {
        Self { log, names: OnceCell::new() }
    }

    pub fn fields(&self, record: &Record) -> Value {
        let mut line = json!(honoured(record).and_then(|it| self.about(it)).unwrap_or_default());
        line["index"] = json!(record.index);
        line["honoured"] = json!(record.outcome.is_ok());
        if let Some((Entry { kind, subject, sequence, body, .. }, signer)) = &record.content {
            line["type"] = json!(kind);
            line["subject"] = json!(subject.to_string());
            line["sequence"] = json!(sequence);
            line["signer"] = json!(signer);
            line["body"] = json::parse(body).unwrap_or_else(|_| json!(body));
            if let ("manifest", Ok(manifest)) = (kind.as_str(), Manifest::parse(body.as_bytes())) {
                line["dataset_kind"] = json!(Engines::BUILT_IN.kind_of(&manifest));
            }
        }
        if let Err(refusal) = record.outcome {
            line["refusal"] = json!(refusal.to_string());
        }
        line
    }

    fn about(&self, entry: &Entry) -> Option<About> {
        named_in(entry).or_else(|| match &entry.subject {
            Subject::Dataset(name) | Subject::Retirement(name) => Some(About::dataset(name)),
            Subject::Audit(commitment, _) => self.names().versions.get(commitment).cloned(),
            Subject::Node(_) => self.names().nodes.get(&entry.subject).cloned(),
            _ => None,
        })
    }

    fn names(&self) -> &Names {
        self.names.get_or_init(|| {
            let mut names = Names::default();
            for record in (0..).map_while(|index| self.log.record(index)) {
                let Some(entry) = honoured(&record) else { continue };
                let Some(about) = named_in(entry) else { continue };
                match about.commitment {
                    Some(commitment) => names.versions.insert(commitment, about),
                    None => names.nodes.insert(entry.subject.clone(), about),
                };
            }
            names
        })
    }
}

/// Anyone may have written an entry that was not honoured.
fn honoured(record: &Record) -> Option<&Entry> {
    record.content.as_ref().filter(|_| record.outcome.is_ok()).map(|(entry, _)| entry)
}

/// The version or the node that an entry's own body names.
fn named_in(entry: &Entry) -> Option<About> {
    match entry.statement()? {
        Statement::Manifest(json) => {
            let manifest = Manifest::parse(json.as_bytes()).ok()?;
            Some(About::version(&manifest, Digest::of(json.as_bytes())))
        }
        Statement::Node(node) => Some(About::node(&node.name)),
        _ => None,
    }
}
