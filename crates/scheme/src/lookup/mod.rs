//! Lookup engines. An engine implements [`LookupEngine`], with types of its own. The code above it
//! chooses an engine at run time, and so uses [`DynEngine`] and [`LookupPlan`].

mod dynamic;
mod schedule;

use quoth_merkle_commit::{Digest, Manifest};
use quoth_rows::{Batch, BuildError, Packing, Records, RowPlan};
use zeroize::Zeroizing;

use crate::{ExternalError, Plan, PlanError, QueryError, ReplyError};
pub use dynamic::{DynEngine, LookupPlan, Packed, Pending, SecretKey};
pub use schedule::{Schedule, Wanted};

/// A way to fetch rows without showing which. It is implemented by the engine's plan.
///
/// The size of every message must follow from the plan alone. Secrets must be wiped when dropped.
pub trait LookupEngine: Plan + Sized + 'static {
    /// The engine's name in manifests, in releases and after `--engine`.
    const SCHEME: &str;
    /// What `quoth plan` tells a publisher who is choosing an engine, beyond its costs.
    const ADVICE: &str;
    /// An enclave holds each byte of a value at least this many times. The search for a number of
    /// shards starts from it.
    const LEAST_EXPANSION: u64 = 1;
    /// Whether it takes [`Options::microsoft_layout`], [`Options::dimensions`] and [`Options::batch`].
    const TAKES_LAYOUT_OPTIONS: bool = false;
    /// Whether it may also fetch the buckets of a set. A set's client keeps no keys between calls.
    const SERVES_SETS: bool = false;

    /// What a client keeps for any number of queries.
    type Key: Send + 'static;
    /// What a client keeps from one query until its replies are opened.
    type Pending: Send + Sync + 'static;

    /// Reads a manifest, and refuses parameters that are not known to be safe.
    fn from_manifest(manifest: &Manifest) -> Result<Self, PlanError>;

    /// Where the records lie, and what commits to them.
    fn table(&self) -> &RowPlan;

    /// Settles where every record goes, usually by [`Packing::cheapest`]. The same records and
    /// options must always give the same plan, since that is how a dataset is audited.
    fn pack(records: Records, options: Options) -> Result<(Self, Packing), BuildError>;

    /// Passes the shards' roots to [`RowPlan::commit`], for a plan that `pack` made.
    fn commit(&mut self, roots: &[Digest]);

    /// The options with which `pack` gives this plan again.
    fn options(&self) -> Options {
        Options { shards: self.table().roots().len(), ..Options::default() }
    }

    /// A fresh key, and the evaluation keys to send with every call, which may be empty.
    fn generate_key(&self) -> Result<(Self::Key, Vec<u8>), QueryError>;

    /// As `generate_key`, for a secret that other code makes and keeps.
    fn external_key(&self, _: &MakeKey) -> Result<(Self::Key, Vec<u8>), QueryError> {
        Err(QueryError::NoExternalKeys(Self::SCHEME))
    }

    /// Whether a key that was made for any version of a dataset can serve this one.
    fn accepts(&self, key: &Self::Key) -> bool;

    /// The queries that fetch some normalised keys.
    fn schedule(&self, _: &Self::Key, keys: &[Vec<u8>]) -> Schedule {
        Schedule::singly(self.table(), keys, self.sizes().queries_per_call)
    }

    /// Encrypts one query, which suits every shard.
    fn query(
        &self,
        key: &Self::Key,
        wanted: Wanted,
    ) -> Result<(Vec<u8>, Self::Pending), QueryError>;

    /// Decrypts one shard's reply, whose receipt has held. The caller checks the entries' paths.
    fn decrypt(
        &self,
        key: &Self::Key,
        pending: &Self::Pending,
        reply: &[u8],
    ) -> Result<Entries, ReplyError>;
}

/// For each row of a span: the row, then its Merkle path, then zeros.
pub type Entries = Vec<Zeroizing<Vec<u8>>>;

/// A publisher's choices.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How many enclaves share the rows.
    pub shards: usize,
    /// The room for a row and its path, where an engine has a choice. By default it is the cheapest.
    pub entry_bytes: Option<usize>,
    /// Whether to pack records of one size for Microsoft's SealPIR clients, without paths.
    pub microsoft_layout: bool,
    /// The number of sides of the matrix, 1 or 2. By default it follows from the size.
    pub dimensions: Option<usize>,
    /// The batches that the dataset is to answer.
    pub batch: Option<Batch>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            shards: 1,
            entry_bytes: None,
            microsoft_layout: false,
            dimensions: None,
            batch: None,
        }
    }
}

/// One BFV secret key that other code holds, such as Microsoft SEAL. That code does BFV and nothing
/// else. Objects pass in SEAL's serialisation, under the parameters of the `sealpir` engine.
pub trait ExternalKey: Send {
    /// `GaloisKeys` for these elements.
    fn galois_keys(&self, elements: &[usize]) -> Result<Vec<u8>, ExternalError>;

    /// A fresh `Ciphertext` of `coefficient * x^degree`. The degree tells what is asked.
    fn encrypt_monomial(&self, coefficient: u64, degree: usize) -> Result<Vec<u8>, ExternalError>;

    /// Every coefficient of a `Ciphertext`'s plaintext, lowest degree first.
    fn decrypt(&self, ciphertext: &[u8]) -> Result<Vec<u64>, ExternalError>;
}

/// Has other code make a fresh key.
pub type MakeKey = dyn Fn() -> Result<Box<dyn ExternalKey>, ExternalError> + Send + Sync;
