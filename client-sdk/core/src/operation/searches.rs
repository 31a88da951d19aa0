//! Makes a lookup or an intersection ready to be sent to one version: its partitions are fetched
//! and checked, and a set's items go through the OPRF.

use super::Operation;
use super::setback::Setback;
use crate::asked::Asked;
use crate::groups::Groups;
use crate::lookup::WantedKeys;
use crate::search::{Fetch, Search};
use crate::{BlindedItems, Dataset, EvaluatedItems, Kind, RequestError};

impl Operation {
    pub(super) fn group(
        &self,
        version: &Dataset,
        kind: Kind,
        items: &[String],
    ) -> Result<Groups, RequestError> {
        version.ensure_kind(kind)?;
        let asked = Asked::new(version.schema(), items, self.options.reading)?;
        if kind == Kind::Lookup && items.is_empty() {
            return Err(RequestError::Empty);
        }
        Ok(Groups::new(asked, version.manifest().partitions))
    }

    pub(super) async fn prepare_lookup(
        &self,
        version: Dataset,
        groups: Groups,
    ) -> Result<Search<WantedKeys>, Setback> {
        let partitions = self.describe_all(&version, &groups.groups).await?;
        let keys = self.session.keys.keys_from(&version, partitions[0].as_ref())?;
        Ok(Search::of_keys(version, keys, groups, partitions, self.options.save).await?)
    }

    /// The partitions come first, so that no quota is spent on a version that lacks one.
    pub(super) async fn prepare_intersection(
        &self,
        version: Dataset,
        groups: Groups,
    ) -> Result<Search<dyn Fetch>, Setback> {
        let partitions = self.describe_all(&version, &groups.groups).await?;
        let blinded = BlindedItems::of_groups(version, groups, self.options.save).await?;
        Ok(self.evaluate_oprf(blinded).await?.into_search(partitions).await?)
    }

    pub(super) async fn evaluate_oprf(
        &self,
        blinded: BlindedItems,
    ) -> Result<EvaluatedItems, Setback> {
        let responses = self.send_to_oprf(blinded.dataset().manifest(), blinded.requests()).await?;
        Ok(blinded.verify_in_pieces(&responses).await?)
    }
}
