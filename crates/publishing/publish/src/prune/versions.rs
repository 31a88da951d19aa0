//! Which of the store's files each version names. For one with partitions, only the store can say.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use quoth_merkle_commit::{Digest, Manifest};
use quoth_store::{Listing, Store, StoreError};

use crate::storing::{StoredVersion, TableFile};
use crate::{FileKind, PublishError};

/// What a file in the store is, and the hash that names it.
type File = (FileKind, Digest);

/// Reads each list of partitions once, however often the log is read.
pub(super) struct VersionsInStore<'a> {
    store: &'a Store,
    listing: &'a Listing,
    lists: RefCell<BTreeMap<Digest, Rc<[File]>>>,
}

impl<'a> VersionsInStore<'a> {
    pub(super) fn new(store: &'a Store, listing: &'a Listing) -> Self {
        Self { store, listing, lists: RefCell::default() }
    }

    /// Reads the list of a version that must stay whole. Without it, any shard may be that version's.
    pub(super) fn require(&self, manifest: &Manifest) -> Result<(), PublishError> {
        let unreadable =
            |error| PublishError::ListUnreadable(manifest.name.clone(), manifest.version, error);
        self.read(manifest).map(drop).or_else(|error| {
            // A prune that was killed may have set the list aside.
            let list = manifest.partitions.map(|partitions| Store::file_name(partitions.root));
            let aside = self.listing.set_aside.iter().find(|it| Some(&it.name) == list.as_ref());
            self.store.put_back(aside.ok_or_else(|| unreadable(error))?)?;
            self.read(manifest).map(drop).map_err(unreadable)
        })
    }

    /// The files of any version. If its list is gone, the shards that are left count as orphans.
    pub(super) fn of(&self, manifest: &Manifest) -> Result<Rc<[File]>, PublishError> {
        // Most of a long history was pruned, and the listing saves asking for each list.
        let is_gone = |root| !self.is_listed(root) && !self.lists.borrow().contains_key(&root);
        if manifest.partitions.is_some_and(|partitions| is_gone(partitions.root)) {
            return Ok(in_manifest(manifest).collect());
        }
        match self.read(manifest) {
            Err(error) if error.is_missing_or_damaged() => Ok(in_manifest(manifest).collect()),
            outcome => Ok(outcome?),
        }
    }

    /// Fails unless the store has all that a server needs for a live version. It needs no lists of
    /// keys, which earlier releases did not write.
    pub(super) fn require_whole(&self, manifest: &Manifest) -> Result<(), PublishError> {
        self.require(manifest)?;
        let missing = self.store.files_of(manifest)?.roots().find(|&root| !self.is_listed(root));
        missing.map_or(Ok(()), |root| Err(PublishError::LiveShardMissing(Store::file_name(root))))
    }

    /// Whether the store had none of the files that the manifest itself names.
    pub(super) fn lacks(&self, manifest: &Manifest) -> bool {
        !in_manifest(manifest).any(|(_, root)| self.is_listed(root))
    }

    /// Whether the store had this file when the prune started.
    pub(super) fn is_listed(&self, root: Digest) -> bool {
        self.listing.files.contains(&Store::file_name(root))
    }

    fn read(&self, manifest: &Manifest) -> Result<Rc<[File]>, StoreError> {
        let list = manifest.partitions.map(|partitions| partitions.root);
        if let Some(known) = list.and_then(|list| self.lists.borrow().get(&list).cloned()) {
            return Ok(known);
        }
        let files = StoredVersion::read(self.store, manifest)?.files.into_iter();
        let all: Rc<[File]> =
            files.map(|it| (it.kind(), it.root())).chain(list_in(manifest)).collect();
        self.lists.borrow_mut().extend(list.map(|list| (list, all.clone())));
        Ok(all)
    }
}

/// The files that the manifest itself names. With partitions, those are the largest one's, and the list.
fn in_manifest(manifest: &Manifest) -> impl Iterator<Item = File> {
    TableFile::all(manifest, None).map(|it| (it.kind(), it.root())).chain(list_in(manifest))
}

fn list_in(manifest: &Manifest) -> Option<File> {
    manifest.partitions.map(|partitions| (FileKind::PartitionList, partitions.root))
}
