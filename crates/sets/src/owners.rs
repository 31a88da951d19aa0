//! Which dataset each OPRF key belongs to.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use quoth_merkle_commit::{Manifest, Name};
use serde::Deserialize;

use crate::Buckets;
use crate::oprf::PublicKey;

/// A key belongs to the dataset that first named it in the log. Manifests are public, so the
/// publisher of any other could copy a set's and have it served under that name.
pub struct KeyOwners(BTreeMap<String, Name>);

impl KeyOwners {
    /// Takes every manifest that the log has honoured, oldest first.
    pub fn new(manifests: impl IntoIterator<Item = impl Borrow<Manifest>>) -> Self {
        let mut owners = BTreeMap::new();
        for manifest in manifests {
            if let Some(key) = named_key(manifest.borrow()) {
                owners.entry(key.to_string()).or_insert_with(|| manifest.borrow().name.clone());
            }
        }
        Self(owners)
    }

    /// Whether the key is this dataset's.
    pub fn belongs_to(&self, key: PublicKey, dataset: &Name) -> bool {
        self.0.get(&key.to_string()) == Some(dataset)
    }
}

/// The OPRF key that a manifest names, whether or not the rest of it is sound. A set without
/// buckets has it among APSI's parameters.
pub fn named_key(manifest: &Manifest) -> Option<PublicKey> {
    let in_parameters = (manifest.scheme.as_str() == "apsi").then_some(&manifest.parameters);
    PublicKey::deserialize(&manifest.records.get(Buckets::FIELD).or(in_parameters)?["oprf_key"])
        .ok()
}
