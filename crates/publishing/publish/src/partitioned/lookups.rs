//! The partitions of a dataset for lookups.

use quoth_merkle_commit::Digest;
use quoth_scheme::lookup;

use super::{Outline, Recipe};
use crate::standing::Standing;
use crate::{Content, Options, PublishError, Sizing};

impl Options {
    pub(crate) fn lookups_recipe(
        &self,
        standing: &Standing,
        content: Content,
    ) -> Result<Recipe, PublishError> {
        let (count, shards) = (self.partitions(), self.shards_per_partition());
        let engine = self.engine().lookup.expect("the engine suits lookups");
        let options = lookup::Options { shards, ..self.lookup_options()? };
        let fingerprint = Digest::of(format!("{options:?} {}", content.count()).as_bytes());
        let parts = content.partitioned(count)?;
        let outline =
            Outline::new(standing, &parts.get(0), (engine.scheme, count, shards), fingerprint);
        let build = move |number| {
            let part = parts.get(number);
            Ok(part.build(part.pack(engine, options, Sizing::Shards(shards))?)?)
        };
        self.check_memory(&build(0).map_err(|it: PublishError| it)?.plan.cost())?;
        Ok(Recipe { outline, build: Box::new(build) })
    }
}
