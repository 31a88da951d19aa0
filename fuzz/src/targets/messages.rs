//! Each scheme's keys, queries, replies and rows. Whatever parses is also evaluated or decrypted.
//!
//! These are long and mostly noise, so an input is a change to a real one: which message, where in
//! three bytes, how many bytes to take out, and what to put in.

use std::sync::{Arc, LazyLock, Mutex};

use quoth_apsi::{buckets, tags};
use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::tree::Tree;
use quoth_records::Schema;
use quoth_scheme::lookup::{self, LookupEngine, Wanted};
use quoth_sealpir::Reply;
use quoth_sets::oprf::{Blinded, Input, Key, OprfError, Output, Weights};

use crate::fixtures::{BUCKETS, Fixture, KEYS, SCHEMES, SETS};

type Read = dyn Fn(&[u8]) -> bool + Send + Sync;

struct Sample {
    real: Vec<u8>,
    read: Box<Read>,
}

/// A saved exchange's first query, with its dataset.
struct Saved {
    manifest: Manifest,
    rows: Vec<u8>,
    keys: Vec<u8>,
    query: Vec<u8>,
}

static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    [
        lookups(&SCHEMES, "compact"),
        lookups(&SCHEMES, "batch"),
        lookups(&KEYS, "lookup"),
        stateless(),
        set_of_tags(),
        set_of_buckets(),
        oprf(),
        circuit(),
    ]
    .into_iter()
    .flatten()
    .collect()
});

pub fn seeds() -> Vec<Vec<u8>> {
    (0..SAMPLES.len() as u8).map(|which| vec![which, 0, 0, 0, 0]).collect()
}

pub fn run(input: &[u8]) -> bool {
    let &[which, high, middle, low, removed, ref inserted @ ..] = input else { return false };
    let Some(Sample { real, read }) = SAMPLES.get(usize::from(which)) else { return false };
    let start = u32::from_be_bytes([0, high, middle, low]) as usize % real.len();
    let end = real.len().min(start + usize::from(removed));
    read(&[&real[..start], inserted, &real[end..]].concat())
}

fn sample(real: Vec<u8>, read: impl Fn(&[u8]) -> bool + Send + Sync + 'static) -> Sample {
    Sample { real, read: Box::new(read) }
}

impl Saved {
    fn new(fixture: &Fixture, name: &str) -> Self {
        let bundle = fixture.bundle(name);
        let (manifest, call) = (bundle.proof().dataset.manifest(), bundle.calls().next().unwrap());
        let [keys, query] = [0, call.request.len() - 1].map(|at| call.request[at].1.to_vec());
        Self { manifest: manifest.clone(), rows: fixture.rows(manifest), keys, query }
    }

    fn tree(&self) -> Tree {
        Tree::of_rows(&self.rows, self.manifest.row_bytes as usize)
    }
}

fn lookups(fixture: &Fixture, name: &str) -> Vec<Sample> {
    let saved = Saved::new(fixture, name);
    let plan = quoth_sealpir::Plan::from_manifest(&saved.manifest).unwrap();
    let schema = Schema::from_json(&saved.manifest.records).unwrap();
    let database =
        Arc::new(quoth_sealpir::Database::new(plan, &saved.rows, &saved.tree()).unwrap());
    let [a, b, c, d, e] = [(); 5].map(|()| database.clone());
    let (keys, client) =
        (database.parse_keys(&saved.keys).unwrap(), quoth_sealpir::Client::generate().unwrap());
    let reply = database.answer(&keys, database.parse_query(&saved.query).unwrap());
    let (at, row_bytes) =
        (database.plan().table().locate(b"pear"), database.plan().table().row_bytes());
    let rows =
        saved.rows[at.home * row_bytes..][..database.plan().table().span() * row_bytes].to_vec();
    let (query, shard_bytes) = (saved.query.clone(), saved.rows.len());
    vec![
        sample(saved.keys, move |bytes| {
            a.parse_keys(bytes).map(|it| a.answer(&it, a.parse_query(&query).unwrap())).is_ok()
        }),
        sample(saved.query, move |bytes| {
            b.parse_query(bytes).map(|it| b.answer(&keys, it)).is_ok()
        }),
        sample(reply, move |bytes| {
            let reply = Reply::parse_compact(c.plan(), bytes);
            reply
                .and_then(|it| client.decrypt(c.plan(), &it))
                .map(|it| assert!(c.plan().table().open(0, 0, &it).is_err(), "another key"))
                .is_ok()
        }),
        // An enclave checks only rows that have the committed size.
        sample(saved.rows, move |bytes| {
            bytes.len() == shard_bytes
                && e.plan().table().check_shard(&saved.manifest, bytes).is_ok()
        }),
        sample(rows, move |bytes| {
            let stored = d.plan().table().extract(&at, bytes);
            stored.is_some_and(|stored| schema.decode(&stored).is_ok())
        }),
    ]
}

fn stateless() -> Vec<Sample> {
    let saved = Saved::new(&SCHEMES, "stateless");
    let plan = quoth_stateless::Plan::from_manifest(&saved.manifest).unwrap();
    let database =
        quoth_stateless::Database::new(plan.clone(), &saved.rows, &saved.tree()).unwrap();
    let client: Box<dyn lookup::LookupPlan> = Box::new(plan);
    let (key, _) = client.generate_key(None).unwrap();
    let (query, pending) = client.query(&key, Wanted::alone(0)).unwrap();
    let key = Mutex::new(key);
    let reply = database.answer(&[&database.parse_query(&query).unwrap()]).remove(0);
    vec![
        sample(query, move |it| database.parse_query(it).map(|it| database.answer(&[&it])).is_ok()),
        sample(reply, move |bytes| client.open(&key.lock().unwrap(), &pending, 0, bytes).is_ok()),
    ]
}

fn set_of_buckets() -> Vec<Sample> {
    let saved = Saved::new(&BUCKETS, "apsi");
    let plan = buckets::Plan::from_manifest(&saved.manifest).unwrap();
    let database = buckets::Database::new(plan.clone(), &saved.rows, &saved.tree()).unwrap();
    let client = buckets::Client::generate(plan).unwrap();
    let placement = client.place(&[0]).unwrap();
    let query = client.encrypt(&placement).unwrap();
    let reply = database.answer(database.parse_query(&query).unwrap());
    vec![
        sample(query, move |bytes| {
            database.parse_query(bytes).map(|it| database.answer(it)).is_ok()
        }),
        sample(reply, move |bytes| client.open(&placement, 0, bytes).verdict().is_ok()),
    ]
}

fn set_of_tags() -> Vec<Sample> {
    let saved = Saved::new(&SETS, "intersection");
    let plan = tags::Plan::from_manifest(&saved.manifest).unwrap();
    let database = Arc::new(tags::Database::new(plan.clone(), &saved.rows).unwrap());
    let (a, client) = (database.clone(), tags::Client::generate(plan.clone()).unwrap());
    let placement = plan.place(&[plan.member(&Output([1; 32]))]);
    let keys = database.parse_keys(&saved.keys).unwrap();
    let reply = database.answer(&keys, database.parse_query(&saved.query).unwrap());
    vec![
        sample(saved.keys, move |bytes| a.parse_keys(bytes).is_ok()),
        sample(saved.query, move |bytes| {
            database.parse_query(bytes).map(|query| database.answer(&keys, query)).is_ok()
        }),
        sample(reply, move |bytes| {
            client.decrypt(bytes).map(|slots| client.look_up(&placement, &[slots])).is_ok()
        }),
        sample(saved.rows, move |bytes| tags::Database::new(plan.clone(), bytes).is_ok()),
    ]
}

fn oprf() -> Vec<Sample> {
    let (key, blind) = (Key::generate(), || Blinded::new(vec![Input::item(b"pear")]));
    let (public, request) = (key.public(), blind().requests()[0].clone());
    let response = key.answer(&request, Weights::WholeBatch).unwrap();
    vec![
        sample(request, move |bytes| key.answer(bytes, Weights::WholeBatch).is_ok()),
        sample(response, move |bytes| {
            let refusal = blind()
                .finish(&[bytes.to_vec()], public, Weights::WholeBatch)
                .err()
                .expect("another request");
            refusal == OprfError::Proof
        }),
    ]
}

fn circuit() -> Vec<Sample> {
    let saved = Saved::new(&SCHEMES, "circuit");
    let plan = quoth_circuit::Plan::from_manifest(&saved.manifest).unwrap();
    let evaluator = quoth_circuit::Evaluator::new(plan.clone(), &saved.rows).unwrap();
    let client = quoth_circuit::Client::generate(plan.clone()).unwrap();
    let stage = evaluator.stage(0).unwrap();
    let keys = stage.parse_keys(&saved.keys).unwrap();
    let reply = stage.answer(&keys, vec![stage.parse_query(&saved.query).unwrap()]).concat();
    let (refresher, secret) =
        (quoth_refresh::Refresher::new(plan.parameters().clone()).unwrap(), client.secret());
    let mut noisy = Vec::new();
    quoth_refresh::write_noisy(
        plan.parameters(),
        &plan.parse_reply(&reply).unwrap()[0],
        2,
        &mut noisy,
    );
    vec![
        sample(saved.query, move |bytes| {
            let stage = evaluator.stage(0).unwrap();
            stage.parse_query(bytes).map(|query| stage.evaluate(&keys, query)).is_ok()
        }),
        sample(reply, move |bytes| client.open(bytes, 1).is_ok()),
        sample(saved.rows, move |bytes| quoth_circuit::Evaluator::new(plan.clone(), bytes).is_ok()),
        sample(noisy, move |bytes| refresher.answer(&secret, &[bytes]).is_ok()),
    ]
}
