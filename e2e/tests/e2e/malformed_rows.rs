//! A publisher that commits to rows which would fail only the clients who ask for them.

use std::fs;
use std::io::Read;

use quoth_client_core::{Exchange, Value};
use quoth_merkle_commit::tree::Tree;
use quoth_merkle_commit::{Digest, Manifest};
use quoth_publish::{Build, Content, Mode, Source};
use quoth_rows::Batch;
use quoth_scheme::lookup::{LookupEngine, Options};
use quoth_wire::Launch;

use crate::support::{Lab, program};

const PEOPLE: &str = "name,city,land\nann,Oslo,NO\nbob,Lund,SE\n";

/// A record's tag comes just before its value, and its length in three bytes before that.
const TAG: usize = 16;
const HEADER: usize = 3 + TAG;

/// One shard, and a manifest that commits to it whatever it holds.
#[derive(Clone)]
struct Crafted {
    manifest: Manifest,
    shard: usize,
    rows: Vec<u8>,
}

impl Crafted {
    /// The shard that holds Oslo.
    fn new(build: Build) -> Self {
        let manifest = build.manifest(Lab::name("data"), 1);
        let mut shards = build.shards.iter().enumerate().map(|(shard, stored)| {
            let mut rows = Vec::new();
            stored.reader().unwrap().read_to_end(&mut rows).unwrap();
            Self { manifest: manifest.clone(), shard, rows }
        });
        shards.find(|it| it.rows.windows(4).any(|bytes| bytes == b"Oslo")).unwrap()
    }

    /// Where the last copy of a city starts.
    fn find(&self, city: &str) -> usize {
        self.rows.windows(4).rposition(|bytes| bytes == city.as_bytes()).unwrap()
    }

    fn with(&self, at: usize, bytes: &[u8]) -> Self {
        let mut new = self.clone();
        new.rows[at..][..bytes.len()].copy_from_slice(bytes);
        new.manifest.shards[new.shard].root = new.tree().root();
        if let Some(seed) = new.manifest.parameters.get_mut("seed") {
            let roots = Digest::of_parts(new.manifest.shards.iter().map(|shard| shard.root));
            *seed = Digest::tagged("stateless-seed", &[&roots.0]).to_string().into();
        }
        new
    }

    fn tree(&self) -> Tree {
        Tree::of_rows(&self.rows, self.manifest.row_bytes as usize)
    }

    fn is_stateless(&self) -> bool {
        self.manifest.scheme.as_str() == quoth_stateless::SCHEME
    }

    #[track_caller]
    fn assert_refused(&self, lab: &Lab, cause: &str) {
        let name = if self.is_stateless() { "stateless" } else { "pir" };
        let executable = fs::read(program(&format!("quoth-{name}-enclave"))).unwrap();
        let (launch, manifest) =
            (Launch { shard: self.shard as u32, threads: 1 }, self.manifest.to_json());
        let outcome =
            lab.node.attester.launch(launch, &executable, manifest.as_bytes(), &self.rows[..]);
        let refusal = outcome.err().expect("the enclave loaded it").to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }

    /// The replies of an enclave that does not check its rows.
    fn unchecked_replies(&self, exchange: &Exchange) -> Vec<Vec<u8>> {
        let (queries, tree) = (exchange.calls()[0].queries.iter(), self.tree());
        if self.is_stateless() {
            let plan = quoth_stateless::Plan::from_manifest(&self.manifest).unwrap();
            let database = quoth_stateless::Database::new(plan, &self.rows, &tree).unwrap();
            let queries: Vec<_> = queries.map(|it| database.parse_query(it).unwrap()).collect();
            return database.answer(&queries.iter().collect::<Vec<_>>());
        }
        let plan = quoth_sealpir::Plan::from_manifest(&self.manifest).unwrap();
        let database = quoth_sealpir::Database::new(plan, &self.rows, &tree).unwrap();
        let keys = database.parse_keys(exchange.keys().bytes()).unwrap();
        queries.map(|it| database.answer(&keys, database.parse_query(it).unwrap())).collect()
    }
}

fn read(lab: &Lab, text: &str, mode: Mode) -> Content {
    lab.dev.write("source", text);
    Content::read(&lab.dev.path("source"), &Source::new(mode)).unwrap()
}

fn for_sealpir(content: &Content, batch: Option<Batch>, shards: usize) -> Crafted {
    Crafted::new(Lab::build_with(
        "sealpir",
        content,
        Options { batch, shards, ..Options::default() },
    ))
}

fn for_both_engines(content: &Content) -> [Crafted; 2] {
    ["sealpir", "stateless"]
        .map(|it| Crafted::new(Lab::build_with(it, content, Options::default())))
}

#[test]
fn both_engines_refuse_a_shard_with_a_malformed_stream_or_value() {
    let lab = Lab::new();
    for honest in for_both_engines(&read(&lab, PEOPLE, Mode::Keyword)) {
        let [oslo, lund] = ["Oslo", "Lund"].map(|city| honest.find(city));
        for (at, bytes, cause) in [
            (oslo, &b"\xc3"[..], "malformed row, number 0: a value is not UTF-8"),
            (oslo + 4, b" ", "a value does not have one field for each"),
            (oslo - HEADER, b"\x7f", "neither a whole record nor padding"),
            (oslo - HEADER, b"\x8f", "neither a whole record nor padding"),
            (0, b"\xff\xff", "malformed row, number 0"),
            (oslo - TAG, &honest.rows[lund - TAG..lund], "two records with one tag"),
        ] {
            honest.with(at, bytes).assert_refused(&lab, cause);
        }
    }
    let numbered = for_sealpir(&read(&lab, PEOPLE, Mode::Index), None, 2);
    numbered.with(numbered.find("Oslo"), b"\xc3").assert_refused(&lab, "not UTF-8");

    for mut fixed in for_both_engines(&read(&lab, "OsloLund", Mode::Fixed(4))) {
        fixed.manifest.records["values"] = "text".into();
        fixed.with(fixed.find("Oslo"), b"\xc3").assert_refused(&lab, "other than raw");
    }
}

#[test]
fn a_shard_whose_batch_copies_differ_is_refused() {
    let lab = Lab::new();
    for (text, mode) in [("OsloLund", Mode::Fixed(4)), (PEOPLE, Mode::Keyword)] {
        for shards in [1, 3] {
            let honest = for_sealpir(&read(&lab, text, mode), Batch::new(2).ok(), shards);
            let crafted = honest.with(honest.find("Oslo"), b"Rome");
            crafted.assert_refused(&lab, "other records in batch copy 2");
        }
    }
}

#[test]
fn a_malformed_record_that_reaches_a_client_is_absent_there_and_in_its_bundle() {
    let lab = Lab::new();
    let stateless = fs::read(program("quoth-stateless-enclave")).unwrap();
    lab.release(&lab.platform, &stateless, quoth_stateless::SCHEME);
    lab.dev.write("lab.toml", lab.config_text());
    let content = read(&lab, "name,city\nann,Oslo\nbob,Lund\ncat,Bern\n", Mode::Keyword);
    for (version, honest) in (1..).zip(for_both_engines(&content)) {
        let mut people = [("ann", "Oslo"), ("bob", "Lund"), ("cat", "Bern")];
        people.sort_by_key(|(_, city)| honest.find(city));
        // The second record is not text, and the third runs past the rows that are fetched.
        let [_, second, third] = people.map(|(_, city)| honest.find(city));
        let mut crafted = honest.with(second, b"\xc3").with(third - HEADER, b"\x8f");
        crafted.manifest.version = version;
        lab.list(&crafted.manifest);

        let lookup = lab.lookup("data", &people.map(|(name, _)| name));
        let exchange = lookup.exchange();
        let replies = crafted.unchecked_replies(exchange);
        let response = lab.forge(exchange, &exchange.calls()[0], replies, Vec::new());
        let (answers, bundle) = lab.verify(lookup, vec![response]).unwrap().decrypt_and_save();
        let whole = Value::Fields(vec![("city".into(), people[0].1.into())]);
        assert_eq!(answers.unwrap().items, [Some(whole), None, None].map(Into::into));

        lab.dev.write("bundle", bundle.to_bytes());
        let lines = lab.dev.quoth("verify bundle --json --config lab.toml").expect(0, "").json();
        assert!(lines.iter().map(|line| &line["status"]).eq(["found", "absent", "absent"].iter()));
    }
}
