//! SealPIR as one of Quoth's lookup engines.

use quoth_merkle_commit::{Digest, Manifest};
use quoth_rows::{BuildError, Extent, MAX_SPAN, Packing, Records, RowPlan};
use quoth_scheme::lookup::{Entries, LookupEngine, MakeKey, Options, Schedule, Wanted};
use quoth_scheme::{PlanError, QueryError, ReplyError};

use crate::external::ExternalClient;
use crate::keys::KeyedRounds;
use crate::packing::{PLAINTEXT_BYTES, records_per_plaintext};
use crate::plan::{Digits, Plan, sides};
use crate::{Client, Reply, SCHEME};

/// Up to here one dimension costs the server little more than two, and quarters the reply.
const MAX_HOMES_FOR_ONE_DIMENSION: usize = 63;

/// One more row in every reply costs about as much as this many more rows to hold and scan.
const ROWS_WORTH_ONE_OF_SPAN: usize = 1024;

/// A secret key, which serves every dataset that needs no other Galois keys than it has.
pub struct Key {
    holder: Holder,
    rounds: KeyedRounds,
}

/// Quoth's own keys use the compact format, and external ones use SEAL's.
enum Holder {
    Own(Client),
    External(ExternalClient),
}

impl LookupEngine for Plan {
    const SCHEME: &str = SCHEME;
    const ADVICE: &str =
        "sealpir, the default, has Microsoft SEAL's default parameters, and its clients work less.";
    const LEAST_EXPANSION: u64 = 4;
    const TAKES_LAYOUT_OPTIONS: bool = true;

    type Key = Key;
    type Pending = ();

    fn from_manifest(manifest: &Manifest) -> Result<Self, PlanError> {
        Self::read(manifest)
    }

    fn table(&self) -> &RowPlan {
        &self.table
    }

    fn pack(records: Records, options: Options) -> Result<(Self, Packing), BuildError> {
        let Options { microsoft_layout, dimensions, .. } = options;
        let packing = pack_rows(records, options)?;
        let table = packing.table().clone();
        let is_small = table.homes() <= MAX_HOMES_FOR_ONE_DIMENSION && !microsoft_layout;
        let sides = match table.tiling() {
            Some(tiling) => tiling.sides.into(),
            None => sides(table.homes(), dimensions.unwrap_or(if is_small { 1 } else { 2 })),
        };
        let is_exact = microsoft_layout && sides[0] <= Digits::Unsigned.max_side();
        let digits = if is_exact { Digits::Unsigned } else { Digits::Centred };
        match (Self { table, digits, sides }).checked() {
            Ok(plan) => Ok((plan, packing)),
            Err(cause) => refuse(format!("{cause}; use two dimensions, or more shards")),
        }
    }

    fn commit(&mut self, roots: &[Digest]) {
        self.table.commit(roots);
    }

    fn options(&self) -> Options {
        Options {
            shards: self.table.roots().len(),
            entry_bytes: None,
            microsoft_layout: !self.table.has_paths(),
            dimensions: Some(self.sides.len()),
            batch: self.batch(),
        }
    }

    fn generate_key(&self) -> Result<(Key, Vec<u8>), QueryError> {
        let (client, rounds) =
            (Client::generate().or(Err(QueryError::Randomness))?, self.keyed_rounds());
        let evaluation_keys = client.compact_keys(rounds).or(Err(QueryError::Randomness))?;
        Ok((Key { holder: Holder::Own(client), rounds }, evaluation_keys))
    }

    fn external_key(&self, make: &MakeKey) -> Result<(Key, Vec<u8>), QueryError> {
        let (client, evaluation_keys) = ExternalClient::new(make()?, self.expansion_rounds())?;
        let rounds = self.rounds_keyed_by(KeyedRounds::every);
        Ok((Key { holder: Holder::External(client), rounds }, evaluation_keys))
    }

    fn accepts(&self, key: &Key) -> bool {
        key.rounds.includes(self.keyed_rounds())
    }

    fn schedule(&self, key: &Key, keys: &[Vec<u8>]) -> Schedule {
        match key.holder {
            Holder::Own(_) => self.cheapest_schedule(keys),
            // A query in SEAL's format cannot name a bucket.
            Holder::External(_) => Schedule::singly(&self.table, keys, self.queries_per_call()),
        }
    }

    fn query(&self, key: &Key, wanted: Wanted) -> Result<(Vec<u8>, ()), QueryError> {
        let query = match &key.holder {
            Holder::Own(client) => {
                client.compact_query(self, wanted).or(Err(QueryError::Randomness))?
            }
            Holder::External(client) => client.query(self, wanted.home)?,
        };
        Ok((query, ()))
    }

    fn decrypt(&self, key: &Key, (): &(), reply: &[u8]) -> Result<Entries, ReplyError> {
        match &key.holder {
            Holder::Own(client) => client.decrypt(self, &Reply::parse_compact(self, reply)?),
            Holder::External(client) => {
                Reply::parse(self, reply)?.decrypt(self, |ciphertext| client.decrypt(ciphertext))
            }
        }
    }
}

fn pack_rows(records: Records, options: Options) -> Result<Packing, BuildError> {
    let Options { shards, microsoft_layout, dimensions, batch, .. } = options;
    if !matches!(dimensions, None | Some(1 | 2)) {
        return refuse("the number of dimensions must be 1 or 2");
    }
    if batch.is_some() && (microsoft_layout || dimensions == Some(1)) {
        return refuse("batches need two dimensions, and are not for Microsoft's layout");
    }
    match records {
        _ if !microsoft_layout => {
            let packing = Packing::cheapest(records, shards, batch, &[PLAINTEXT_BYTES], price)?;
            let too_long = "too many values are long: a lookup would fetch over";
            packing.map_or_else(|| refuse(format!("{too_long} {MAX_SPAN} rows")), Ok)
        }
        Records::Fixed { record_bytes: size @ 1..=PLAINTEXT_BYTES, bytes } if shards == 1 => {
            Packing::microsoft(bytes, size, records_per_plaintext(size))
        }
        Records::Fixed { record_bytes, .. } if shards == 1 => {
            Err(BuildError::RecordSize { size: record_bytes, limit: PLAINTEXT_BYTES })
        }
        _ => refuse("Microsoft's layout has a single shard, and records of one size"),
    }
}

/// A shape whose matrix would be too large comes last, so that its refusal can name the cause.
fn price(Extent { homes, span, .. }: Extent) -> Option<(bool, usize, usize)> {
    let is_too_large = homes >= Digits::Centred.max_side().pow(2);
    Some((is_too_large, homes + ROWS_WORTH_ONE_OF_SPAN * span, span))
}

fn refuse<T>(cause: impl Into<String>) -> Result<T, BuildError> {
    Err(BuildError::Refused(cause.into()))
}
