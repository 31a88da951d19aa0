//! The stateless engine as one of Quoth's lookup engines.

use quoth_merkle_commit::{Digest, Manifest};
use quoth_rows::{BuildError, Extent, Packing, Records, RowPlan};
use quoth_scheme::lookup::{Entries, LookupEngine, Options, Wanted};
use quoth_scheme::{PlanError, QueryError, ReplyError};

use crate::client::{Client, Pending};
use crate::plan::{MAX_BLOCKS, MAX_ROWS, MAX_SELECTIONS, Plan, scanned_bytes};
use crate::{BLOCK_BYTES, SCHEME};

/// Making and sending one more selection is worth about as much as scanning this many more bytes.
const SELECTION_PRICE: u64 = 128 << 20;

impl LookupEngine for Plan {
    const SCHEME: &str = SCHEME;
    const ADVICE: &str = "stateless rests on its authors' conditional estimate: 131 bits in one cost model, 103 in another.\n\
        Its bound on failed decryption depends on the data, so a server checks it when it loads a shard.";
    const LEAST_EXPANSION: u64 = 2;
    const SERVES_SETS: bool = true;

    /// Only a version's public masks. Every query has secrets of its own.
    type Key = Client;
    type Pending = Pending;

    fn from_manifest(manifest: &Manifest) -> Result<Self, PlanError> {
        Self::read(manifest)
    }

    fn table(&self) -> &RowPlan {
        &self.table
    }

    /// Chooses how many blocks wide a line is.
    fn pack(records: Records, options: Options) -> Result<(Self, Packing), BuildError> {
        let mut widths: Vec<_> = (1..=MAX_BLOCKS).map(|blocks| blocks * BLOCK_BYTES).collect();
        widths.retain(|&width| options.entry_bytes.is_none_or(|chosen| chosen == width));
        let Some(packing) = Packing::cheapest(records, options.shards, None, &widths, price)?
        else {
            return Err(BuildError::TooLarge(format!(
                "the stateless engine holds {MAX_ROWS} rows of 64 KiB in a shard, and fetches at most {MAX_SELECTIONS} for a key"
            )));
        };
        let blocks = packing.extent().entry_bytes / BLOCK_BYTES;
        Ok((Self { table: packing.table().clone(), blocks }, packing))
    }

    fn commit(&mut self, roots: &[Digest]) {
        self.table.commit(roots);
    }

    fn options(&self) -> Options {
        let (shards, entry_bytes) = (self.table.roots().len(), Some(self.line_bytes()));
        Options { shards, entry_bytes, ..Options::default() }
    }

    fn generate_key(&self) -> Result<(Client, Vec<u8>), QueryError> {
        Ok((Client::new(self.clone()), Vec::new()))
    }

    fn accepts(&self, client: &Client) -> bool {
        client.plan == *self
    }

    fn query(&self, client: &Client, wanted: Wanted) -> Result<(Vec<u8>, Pending), QueryError> {
        client.query(wanted.home)
    }

    fn decrypt(
        &self,
        client: &Client,
        query: &Pending,
        reply: &[u8],
    ) -> Result<Entries, ReplyError> {
        client.decrypt(query, reply)
    }
}

fn price(extent: Extent) -> Option<u64> {
    let (rows, blocks) = (extent.rows(), extent.entry_bytes / BLOCK_BYTES);
    (rows <= MAX_ROWS && extent.span <= MAX_SELECTIONS)
        .then(|| extent.span as u64 * (scanned_bytes(rows, blocks) + SELECTION_PRICE))
}
