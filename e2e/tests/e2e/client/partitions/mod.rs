//! Datasets with partitions, as a client asks them.

mod answers;
mod bundles;
mod dishonest;
mod ranges;
mod traffic;

use quoth_client_core::{
    Error, Event, Matches, Membership, Options, Outcome, Request, Session, Value,
};
use quoth_merkle_commit::{Digest, Manifest, PartitionList, Partitions};
use quoth_store::Store;
use serde_json::Value as Json;

use super::driver::{Driver, send};
use crate::support::Dev;

/// The keys `k0` to `k99` are published, each with its number after a `v`.
const RECORDS: usize = 100;

fn records(prefix: &str) -> String {
    (0..RECORDS).fold("key,value\n".into(), |csv, n| csv + &format!("k{n},{prefix}{n}\n"))
}

fn found(key: &str) -> Membership<Value> {
    Membership::Found(Some(Value::Text(key.replace('k', "v"))))
}

/// The keys that lie in one of so many partitions. The published ones come first.
fn keys_in(partition: u32, count: u32) -> impl Iterator<Item = String> {
    let lies_there =
        move |key: &String| Partitions::number_of(&Digest::of(key.as_bytes()), count) == partition;
    (0..).map(|n| format!("k{n}")).filter(lies_there)
}

/// A different key for each of these partitions of four.
fn keys_for(partitions: &[u32]) -> Vec<String> {
    partitions.iter().enumerate().map(|(n, &it)| keys_in(it, 4).nth(n).unwrap()).collect()
}

fn allowing(bits: u32) -> Options {
    Options { max_revealed_bits: Some(bits), ..Options::default() }
}

/// An intersection if the dataset's name starts with `set`, and otherwise a lookup.
fn ask(
    session: &Session,
    options: Options,
    name: &str,
    keys: &[String],
) -> Driver<Outcome<Matches>> {
    let (name, keys) = (name.to_owned(), keys.to_vec());
    Driver::new(session.start(options, async move |it| match name.starts_with("set") {
        true => it.intersect(&name, &keys).await,
        false => it.lookup(&name, &keys).await,
    }))
}

fn body(request: &Request) -> Json {
    serde_json::from_slice(request.body.as_ref().unwrap()).unwrap()
}

fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers.iter().find(|it| it.0 == name).map(|it| &it.1[..])
}

/// Sends a request with one piece of its URL replaced.
fn send_elsewhere(request: &Request, old: &str, new: &str, body: Option<Vec<u8>>) -> Event {
    send(&Request { url: request.url.replace(old, new), body, headers: Vec::new(), ..*request })
}

fn latest(dev: &Dev, name: &str) -> (Manifest, PartitionList) {
    let manifest = dev.latest_manifest(name);
    let list = store(dev).partitions(&manifest).unwrap().unwrap();
    (manifest, list)
}

fn store(dev: &Dev) -> Store {
    Store::folder(dev.dir().join("store"))
}

/// The message of an error that came before anything was decrypted, since those after are outcomes.
fn refused(outcome: Result<Outcome<Matches>, Error>) -> String {
    outcome.err().expect("the replies were decrypted").to_string()
}
