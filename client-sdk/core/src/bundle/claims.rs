//! Checks the answers that a bundle claims.

use std::collections::HashMap;

use quoth_records::Value;
use quoth_registry::{Plan, SetPlan};
use quoth_rows::Opening;
use quoth_scheme::ReplyError;
use quoth_sets::oprf::{Evidence, Input};

use super::format::{Claim, StoredOprf};
use super::partitions::SavedPartitions;
use crate::search::{decode, read_record};
use crate::{Dataset, Membership, VerifyError};

/// Each key or item, with the answer that its rows prove.
pub(super) fn check(
    dataset: &Dataset,
    partitions: &SavedPartitions,
    claims: Vec<Claim>,
    oprf: Vec<StoredOprf>,
) -> Result<Vec<(String, Membership<Value>)>, VerifyError> {
    let mut outputs = HashMap::new();
    for StoredOprf { blinded_inputs, response } in oprf {
        let key = dataset.plan().oprf_key().ok_or(VerifyError::DamagedBundle)?;
        outputs.extend(Evidence { blinded_inputs, response }.verify(key)?);
    }
    let check = |claim: Claim| {
        // A bundle of release 0.1.0 may name a national number, which was read as the publisher's.
        let mut key =
            dataset.schema().stored_key(&claim.key).or(Err(VerifyError::DamagedBundle))?;
        let (table, buckets) = match dataset.plan_of(partitions.of_key(&key)?) {
            Plan::Lookup(plan) => (plan.table(), None),
            Plan::Set(SetPlan::Buckets(buckets, engine)) => (engine.table(), Some(buckets)),
            _ => return Err(VerifyError::DamagedBundle),
        };
        let mut item = None;
        if let Some(buckets) = buckets {
            let output = outputs.get(&Input::item(&key)).ok_or(VerifyError::DamagedBundle)?;
            (key, item) = (buckets.key_of(output).to_vec(), Some((buckets, output)));
        }
        let opening = Opening { rows: claim.rows.into(), paths: claim.paths.into() };
        // A batch may have fetched the key from any copy of the records.
        let mut locations = table.locate_all(&key).into_iter();
        let location = locations.find(|at| table.check(at.shard, at.home, &opening).is_ok());
        let record = table.extract(&location.ok_or(ReplyError::Path)?, &opening.rows);
        Ok((claim.key, decode(dataset, read_record(record, item))))
    };
    claims.into_iter().map(check).collect()
}
