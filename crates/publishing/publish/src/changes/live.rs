//! A keyword dataset's records, recovered from a store that is not trusted.
//!
//! The keys come from the list that the salt commits to, and the values from rows that hash to their
//! roots.

use quoth_merkle_commit::{Digest, Manifest};
use quoth_rows::{Layout, Search, Visit};
use quoth_spool::Sorter;
use quoth_store::Store;

use super::ChangeError;
use crate::stored_rows::{self, StoredRows};
use crate::{KeyList, Plan, PublishError, SourceError};

/// Visits every record of a version, in the order of their hashes.
pub(super) fn records(
    manifest: &Manifest,
    store: &Store,
    visit: &mut Visit,
) -> Result<(), PublishError> {
    stored_rows::for_each_table(manifest, store, |partition, table| {
        records_in(table, partition, store, visit)
    })
}

fn records_in(
    manifest: &Manifest,
    partition: Option<u32>,
    store: &Store,
    visit: &mut Visit,
) -> Result<(), PublishError> {
    let (version, no_keys) = (manifest.version, || ChangeError::NoKeys(manifest.name.clone()));
    let Plan::Lookup(plan) = Plan::from_manifest(manifest).map_err(SourceError::from)? else {
        return Err(no_keys().into());
    };
    let (Layout::Keyword { records, salt }, Some(mut search)) =
        (plan.table().layout(), Search::new(plan.table()))
    else {
        return Err(no_keys().into());
    };
    let list = store.open(salt).map_err(|error| match error.is_missing_or_damaged() {
        true if error.is_not_found() => ChangeError::NoKeyList(version).into(),
        true => ChangeError::DamagedKeyList(version).into(),
        false => PublishError::Store(error),
    })?;
    let is_whole = KeyList::read(list, salt, records, |hash| search.add(hash, &[&hash.0]));
    if !is_whole.map_err(PublishError::KeysUnreadable)? {
        return Err(ChangeError::DamagedKeyList(version).into());
    }

    let rows = StoredRows::fetch(store, manifest, partition).map_err(PublishError::RowsGone)?;
    let (mut by_hash, mut are_all_there) = (Sorter::new(), true);
    let found = |hash: &[u8], value: Option<&[u8]>| {
        are_all_there &= value.is_some();
        by_hash.push(hash.try_into().expect("the note is a hash"), &[value.unwrap_or_default()])
    };
    search.run(|shard, start, to| rows.read(shard, start, to), found)?;
    if !are_all_there {
        return Err(ChangeError::MissingRecord(version).into());
    }
    let mut sorted = by_hash.finish();
    while let Some((hash, value)) = sorted.read()? {
        visit(Digest(hash), value)?;
    }
    Ok(())
}
