//! A published version's members, recovered from the cache of OPRF outputs and the stored rows.
//!
//! The cache may be of another version. So an item counts only if the rows hold it, and the items
//! are all there only if they are as many as the version's size says.

use std::io;

use quoth_merkle_commit::{Digest, Manifest};
use quoth_sets::oprf::{Input, Key, Output};
use quoth_store::Store;

use super::Published;
use super::cache::{Cache, Pair};
use super::outputs::{BATCH, BATCH_LABEL_BYTES};
use super::pending::Pending;
use crate::stored_rows::{StoredRows, for_each_table};
use crate::{OprfFolder, Plan, PublishError, SetPlan, SourceError};

/// Takes an item's SHA-256 and its label.
type Visit<'a> = &'a mut dyn FnMut(Digest, &[u8]) -> io::Result<()>;

/// Gives `visit` every member of a version, in the order of their hashes. It fails, at the latest
/// once it has given some, unless it can give them all.
pub(crate) fn live_items(
    manifest: &Manifest,
    store: &Store,
    folder: &OprfFolder,
    visit: Visit,
) -> Result<(), PublishError> {
    let public = set_plan(manifest)?.oprf_key();
    let key = folder.key(public).map_err(PublishError::OprfKeyGone)?;
    // A run that was killed just after it logged the version has left its outputs pending.
    let unfinished = Pending::new(folder, &manifest.name, false).outputs(public);
    let (cache, size) = (Cache::open(folder, public, unfinished), set_size(manifest, store, &key)?);
    let mut found = 0;
    if !cache.0.is_empty() {
        for_each_table(manifest, store, |number, table| {
            found += match manifest.partitions.zip(number) {
                Some((all, it)) => members_in(table, store, || cache.pairs_in(all, it), visit)?,
                None => members_in(table, store, || cache.pairs_from(Digest([0; 32])), visit)?,
            };
            Ok(())
        })?;
    }
    match found == size {
        true => Ok(()),
        false => Err(PublishError::MembersUnknown { version: manifest.version, found, size }),
    }
}

/// The number of a version's members. Only APSI's own layout needs its rows for that.
pub(super) fn set_size(manifest: &Manifest, store: &Store, key: &Key) -> Result<u64, PublishError> {
    let plan = &set_plan(manifest)?;
    let shards =
        if let SetPlan::Tags(_) = plan { fetch(manifest, store)? } else { StoredRows::default() };
    let published = Published { plan, read: &|shard, start, to| shards.read(shard, start, to) };
    let size = published.size(Some(key), Some(key.evaluate(&Input::padding())));
    Ok(size.map_err(SourceError::from)?.expect("the key shows the size"))
}

/// Visits those of the `candidates` that one table holds, and returns how many there were.
fn members_in<Pairs: Iterator<Item = io::Result<Pair>>>(
    table: &Manifest,
    store: &Store,
    candidates: impl Fn() -> Pairs,
    visit: Visit,
) -> Result<u64, PublishError> {
    let (plan, shards) = (&set_plan(table)?, fetch(table, store)?);
    let published = Published { plan, read: &|shard, start, to| shards.read(shard, start, to) };
    let label_bytes = if let SetPlan::Buckets(it, _) = plan { it.shape().label_bytes } else { 0 };
    let batch = BATCH_LABEL_BYTES.div_ceil(label_bytes.max(1)).min(BATCH);
    let batches = || {
        let mut pairs = candidates().peekable();
        std::iter::from_fn(move || -> Option<io::Result<(Vec<Digest>, Vec<Output>)>> {
            pairs.peek()?;
            Some(pairs.by_ref().take(batch).collect())
        })
    };
    let mut recover = || {
        let mut found = published.search(|add| batches().try_for_each(|it| add(&it?.1)))?;
        let mut count = 0;
        for batch in batches() {
            let (hashes, outputs) = batch?;
            for (hash, label) in hashes.into_iter().zip(found.labels(&outputs)?) {
                if let Some(label) = label {
                    count += 1;
                    visit(hash, &label)?;
                }
            }
        }
        Ok(count)
    };
    Ok(recover().map_err(SourceError::Scratch)?)
}

fn fetch(table: &Manifest, store: &Store) -> Result<StoredRows, PublishError> {
    StoredRows::fetch(store, table, None).map_err(PublishError::RowsGone)
}

fn set_plan(manifest: &Manifest) -> Result<SetPlan, SourceError> {
    match Plan::from_manifest(manifest)? {
        Plan::Set(plan) => Ok(plan),
        _ => Err(SourceError::unknown("it is not a set")),
    }
}
