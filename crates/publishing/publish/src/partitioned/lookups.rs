//! The partitions of a dataset for lookups.

use quoth_merkle_commit::Digest;
use quoth_scheme::lookup;
use sha2::{Digest as _, Sha256};

use super::{Outline, Recipe};
use crate::standing::Standing;
use crate::{Content, Options, PublishError, Sizing, SourceError};

impl Options {
    pub(crate) fn lookups_recipe(
        &self,
        standing: &Standing,
        content: &Content,
    ) -> Result<Recipe, PublishError> {
        let (count, shards) = (self.partitions(), self.shards_per_partition());
        let (content, files) = (content.with_keys()?, content.files.clone());
        self.check_memory(&self.cost(&self.engine(), &content)?)?;
        let engine = self.engine().lookup.expect("the engine suits lookups");
        let options = self.lookup_options()?;
        let fingerprint = fingerprint(&content, options)?;
        let outline = Outline::new(standing, &content, (engine.scheme, count, shards), fingerprint);
        let partitioned = content.partitioned(count)?;
        let build = move |number| {
            let partition = partitioned.get(number);
            let packed = partition.pack(engine, options, Sizing::Shards(shards));
            packed.and_then(|packed| partition.build(packed)).map_err(|error| files.blame(error))
        };
        Ok(Recipe { outline, build: Box::new(build) })
    }
}

impl Content {
    /// The records as partitions hold them. Raw ones are sorted by their keys, once and for all.
    pub(crate) fn with_keys(&self) -> Result<Self, SourceError> {
        Ok(self.partitioned(1)?.get(0))
    }
}

/// It covers the records themselves, since changes to a live version have no file to hash.
fn fingerprint(content: &Content, options: lookup::Options) -> Result<Digest, SourceError> {
    let mut records = Sha256::new();
    content.scan(|key, _, value| -> Result<(), SourceError> {
        records.update(key.0);
        records.update((value.len() as u32).to_be_bytes());
        records.update(value);
        Ok(())
    })?;
    Ok(Digest::tagged("lookups", &[&records.finalize(), format!("{options:?}").as_bytes()]))
}
