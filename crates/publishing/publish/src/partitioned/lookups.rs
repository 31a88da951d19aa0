//! The partitions of a dataset for lookups.

use quoth_merkle_commit::{Digest, Partitions};
use quoth_rows::Records;
use quoth_scheme::lookup;

use super::{Outline, Recipe};
use crate::lookups::write_shards;
use crate::publish_error::require;
use crate::standing::Standing;
use crate::{Build, Content, Mode, Options, Plan, PublishError, SourceError};

impl Options {
    pub(crate) fn lookups_recipe(
        &self,
        standing: &Standing,
        content: Content,
    ) -> Result<Recipe, PublishError> {
        require(!matches!(content.mode, Mode::Fixed(_)), "raw records cannot have partitions")?;
        let (count, shards) = (self.partitions(), self.shards_per_partition());
        let engine = self.engine().lookup.expect("the engine suits lookups");
        let options = lookup::Options { shards, ..self.lookup_options()? };
        let fingerprint = Digest::of(format!("{options:?} {}", content.count()).as_bytes());
        let outline = Outline::new(standing, &content, (engine.scheme, count, shards), fingerprint);
        let build = move |number| {
            let all = &content.spool.records;
            let start = |n| all.partition_point(|it| Partitions::number_of(&it.key, count) < n);
            let records = Records::Keyed(&all[start(number)..start(number + 1)]);
            let lookup::Packed { mut plan, rows } =
                engine.pack(records, options).map_err(SourceError::from)?;
            let (roots, rows) = write_shards(&rows, |at, buffer| content.spool.read(at, buffer))?;
            plan.commit(&roots);
            Ok(Build::new(Plan::Lookup(plan.into()), content.schema.clone(), rows, None)?)
        };
        self.check_memory(&build(0).map_err(|it: PublishError| it)?.plan.cost())?;
        Ok(Recipe { outline, build: Box::new(build) })
    }
}
