//! Real objects to start from: those that the tests of stored formats keep.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use quoth_client_core::{Bundle, Config, Policy, VerifiedBundle, VerifyError};
use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::log::{Entry, Reader, Trust, VerifiedLog};

const SHARD_HEADER: &[u8] = b"quoth/v1/shard\n";

/// When the checkpoint of `v1` was cosigned.
pub const THEN: u64 = 1_798_197_747;

/// A deployment's files.
pub struct Fixture {
    name: &'static str,
    pub trust: Trust,
    policy: Policy,
}

pub static LOOKUPS: LazyLock<Fixture> = LazyLock::new(|| Fixture::open("v1"));
pub static SETS: LazyLock<Fixture> = LazyLock::new(|| Fixture::open("v1-sets"));
pub static BUCKETS: LazyLock<Fixture> = LazyLock::new(|| Fixture::open("v2-sets"));
pub static PROOFS: LazyLock<Fixture> = LazyLock::new(|| Fixture::open("v3-state"));
pub static SCHEMES: LazyLock<Fixture> = LazyLock::new(|| Fixture::open("v1-schemes"));
pub static PARTITIONS: LazyLock<Fixture> = LazyLock::new(|| Fixture::open("v3-partitions"));
pub static KEYED: LazyLock<Fixture> = LazyLock::new(|| Fixture::open("v4-keyed"));
pub static KEYS: LazyLock<Fixture> = LazyLock::new(|| Fixture::open("v2-keys"));

impl Fixture {
    fn open(name: &'static str) -> Self {
        let config = read(&format!("e2e/tests/fixtures/{name}/quoth.toml"));
        let config = Config::from_toml(&config).unwrap();
        Self { name, policy: config.policy(), trust: config.trust }
    }

    pub fn read(&self, file: &str) -> Vec<u8> {
        read(&format!("e2e/tests/fixtures/{}/{file}", self.name))
    }

    pub fn verify(&self, bundle: Bundle) -> Result<VerifiedBundle, VerifyError> {
        bundle.verify(self.trust.clone(), &self.policy)
    }

    pub fn bundle(&self, name: &str) -> VerifiedBundle {
        self.verify(Bundle::parse(&self.read(&format!("{name}.bundle"))).unwrap()).unwrap()
    }

    /// Those of the first shard.
    pub fn rows(&self, manifest: &Manifest) -> Vec<u8> {
        self.read(&format!("store/{}.shard", manifest.shards[0].root)).split_off(SHARD_HEADER.len())
    }
}

/// A file of the repository.
pub fn read(path: &str) -> Vec<u8> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path);
    fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The log of [`LOOKUPS`], and a reader that has seen it.
pub fn log() -> (VerifiedLog, Reader) {
    let mut reader = Reader::new(LOOKUPS.trust.clone());
    let update = reader.begin(&LOOKUPS.read("log/checkpoint"), THEN).unwrap();
    (reader.finish(update, &[LOOKUPS.read("log/tile/entries/000.p/9")]).unwrap(), reader)
}

pub fn entries() -> Vec<Entry> {
    let (log, _) = log();
    (0..).map_while(|index| Some(log.record(index)?.content?.0)).collect()
}

/// An input for a target with several parsers, whose first byte chooses one.
pub fn tagged(tag: u8, bytes: &[u8]) -> Vec<u8> {
    [&[tag], bytes].concat()
}
