//! Rebuilds a published version's commitment from a file's records, and compares the two.

use quoth_merkle_commit::Manifest;
use quoth_records::Schema;
use quoth_sets::Buckets;

use crate::{Build, Content, Plan, SetOutputs, Sizing, SourceError, circuit};

impl Content {
    /// Builds in the shape of a published version. A set needs its OPRF's outputs.
    pub fn rebuild(
        &self,
        published: &Plan,
        outputs: Option<&SetOutputs>,
    ) -> Result<Build, SourceError> {
        match published {
            Plan::Set(plan) => {
                self.rebuild_set(plan, outputs.ok_or(SourceError::OprfNotAsked)?, None)
            }
            Plan::Lookup(plan) => {
                let (options, sizing) = (plan.options(), Sizing::Shards(plan.options().shards));
                self.build(self.pack(plan.engine(), options, sizing)?)
            }
            Plan::Circuit(_) | Plan::Outside(_) => Err(SourceError::NoRecords),
        }
    }
}

impl Build {
    /// Says how a manifest's description of its rows differs from this build. How the file was
    /// saved is ignored.
    pub fn mismatches(&self, published: &Manifest) -> Vec<String> {
        let (built, mut mismatches) =
            (self.manifest(published.name.clone(), published.version), Vec::new());
        let meaning = |it: Schema| ((it.normalization, it.key_parts), it.values, it.duplicates);
        let (ours, theirs) =
            (meaning(self.schema.clone()), Schema::from_json(&published.records).ok().map(meaning));
        if let Plan::Circuit(_) | Plan::Outside(_) = self.plan {
            if let (Plan::Circuit(ours), Ok(Plan::Circuit(theirs))) =
                (&self.plan, Plan::from_manifest(published))
                && let Some(difference) = circuit::difference(ours.circuit(), theirs.circuit())
            {
                return vec![difference];
            }
            if built.records != published.records {
                mismatches.push("the sizes of the messages differ".to_owned());
            }
        } else if let Some(theirs) = theirs.as_ref().filter(|theirs| theirs.1 != ours.1) {
            mismatches.push(format!(
                "the columns differ: the file gives {:?}, and the manifest has {:?}",
                ours.1, theirs.1
            ));
        } else if theirs != Some(ours) {
            mismatches.push("the rules for keys differ".to_owned());
        }
        if (&built.scheme, &built.parameters) != (&published.scheme, &published.parameters)
            || (built.row_bytes, built.shards.len())
                != (published.row_bytes, published.shards.len())
        {
            mismatches.push("the layout of the rows differs".to_owned());
        }
        for (index, (ours, theirs)) in built.shards.iter().zip(&published.shards).enumerate() {
            if ours != theirs {
                mismatches.push(format!(
                    "shard {index} has the root {}, and {} was published",
                    ours.root, theirs.root
                ));
            }
        }
        // With the right rows under another salt, clients would find none of the items.
        if mismatches.is_empty()
            && built.records[Buckets::FIELD] != published.records[Buckets::FIELD]
        {
            mismatches.push("the items are hashed to their buckets in another way".to_owned());
        }
        mismatches
    }
}
