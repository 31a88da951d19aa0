//! What someone who has a set's rows, and can apply its OPRF, may read from them in the clear.

use quoth_registry::SetPlan;
use quoth_sets::Membership;
use quoth_sets::oprf::{Key, Output};

/// One version of a set, with its shards.
pub(crate) struct Published<'a> {
    pub(crate) plan: &'a SetPlan,
    pub(crate) shards: &'a [Vec<u8>],
}

impl Published<'_> {
    /// A member's label, which is empty in a set without labels.
    pub(crate) fn label(&self, output: &Output) -> Option<Vec<u8>> {
        let membership = match self.plan {
            SetPlan::Tags(plan) => plan.find_in_rows(self.shards, &plan.member(output)),
            SetPlan::Buckets(buckets, engine) => {
                let table = engine.table();
                buckets
                    .find(output, &table.read(&table.locate(&buckets.key_of(output)), self.shards)?)
            }
        };
        if let Membership::Found(label) = membership {
            Some(label.unwrap_or_default())
        } else {
            None
        }
    }

    /// The number of members. Buckets show it only to the holder of the OPRF key. APSI's own layout
    /// shows it to anyone who has the output for the padding.
    pub(crate) fn size(&self, key: Option<&Key>, padding: &Output) -> Option<u64> {
        match self.plan {
            SetPlan::Tags(plan) => Some(plan.count_members(self.shards, padding)),
            SetPlan::Buckets(buckets, _) => key.map(|key| buckets.size(key)),
        }
    }
}
