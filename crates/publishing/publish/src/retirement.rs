//! Ends the life of a dataset's earlier versions.
//!
//! A version that is logged with [`UNTIL_RETIRED`] leaves the earlier ones live, so a dataset stays
//! up however long servers take to load it. Its publisher retires them once it is served.

use quoth_merkle_commit::io::{Draft, now};
use quoth_merkle_commit::log::{Registry, Retirement, Statement, Subject};
use quoth_merkle_commit::{Manifest, Name};

use crate::{PublishError, Publisher};

/// The overlap that only [`Publisher::retire`] ends.
pub const UNTIL_RETIRED: u64 = u64::MAX;

impl Publisher {
    /// The live versions that nothing ends yet, newest first.
    pub fn unretired_versions(&self, name: &Name) -> Result<Vec<Manifest>, PublishError> {
        let registry = self.log.registry()?;
        let live = registry.live_versions(name, now()).unwrap_or_default().into_iter();
        let endless = live.filter(|it| registry.retires_at(name, it.manifest.version).is_none());
        Ok(endless.map(|signed| signed.manifest.clone()).collect())
    }

    /// Retires the versions below `before` in `overlap_seconds`, unless they all end by then anyway.
    /// Returns whether it logged that.
    pub fn retire(
        &self,
        name: &Name,
        before: u64,
        overlap_seconds: u64,
    ) -> Result<bool, PublishError> {
        let mut is_needed = false;
        self.log.append(|registry, now| -> Result<_, PublishError> {
            // The time 0 has passed on every client's clock.
            let at = if overlap_seconds == 0 { 0 } else { now.saturating_add(overlap_seconds) };
            let retirement = Retirement { before, at };
            is_needed = shortens_a_life(registry, name, &retirement, now)?;
            let (subject, statement) =
                (Subject::Retirement(name.clone()), Statement::Retirement(retirement));
            Ok(Vec::from_iter(is_needed.then_some(Draft { signer: &self.key, subject, statement })))
        })?;
        Ok(is_needed)
    }
}

/// Fails if it would leave the dataset with no live version.
fn shortens_a_life(
    registry: &Registry,
    name: &Name,
    &Retirement { before, at }: &Retirement,
    now: u64,
) -> Result<bool, PublishError> {
    let live = registry.live_versions(name, now).unwrap_or_default();
    let latest = live.first().ok_or_else(|| PublishError::Unlisted(name.clone()))?.manifest.version;
    if before > latest {
        return Err(PublishError::RetiresLatest(name.clone(), latest));
    }
    let mut earlier = live.iter().map(|it| it.manifest.version).filter(|&version| version < before);
    Ok(earlier.any(|version| registry.retires_at(name, version).is_none_or(|end| end > at)))
}
