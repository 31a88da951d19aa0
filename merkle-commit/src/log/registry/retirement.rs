//! When a dataset's versions stop being live: by a later version's overlap, or by a retirement.
//!
//! A retirement can only shorten a version's life. So its subject is never disabled, revoked or
//! reset: any of those would let a stolen key keep old versions live, or bring them back.

use super::{Lapse, Refusal, Registry, SignedVersion};
use crate::Name;
use crate::log::{Retirement, Statement, Subject};

/// The time that stands for "never".
pub(super) const NEVER: u64 = u64::MAX;

/// A dataset's retirements that no other one covers. Both `before` and `at` ascend.
#[derive(Clone, Default)]
pub(super) struct Retirements(Vec<Retirement>);

impl Registry {
    /// The Unix time from which a version is not live, or `None` if nothing ends it yet. It is 0 for
    /// a version that was retired at once, or whose dataset was revoked or reset after it.
    pub fn retires_at(&self, name: &Name, version: u64) -> Option<u64> {
        let history = self.histories.get(&Subject::Dataset(name.clone()))?;
        if version > history.last_version {
            return None;
        }
        let found = self.versions_with_ends(name).find(|(it, _)| it.version.number <= version);
        match found {
            Some((it, end))
                if it.version.number == version && history.ended != Some(Lapse::Revoked) =>
            {
                (end != NEVER).then_some(end)
            }
            _ => Some(0),
        }
    }

    /// The versions that nothing has retired yet, newest first.
    pub(super) fn unretired_versions(
        &self,
        name: &Name,
        now: u64,
    ) -> impl Iterator<Item = &SignedVersion> + use<'_> {
        let is_unretired = move |end| end == NEVER || now < end;
        self.versions_with_ends(name).map_while(move |(it, end)| is_unretired(end).then_some(it))
    }

    /// Applies an entry that has taken its place in the history of `retirement/NAME`.
    pub(super) fn retire(&mut self, name: &Name, what: Option<Statement>) -> Result<(), Refusal> {
        let Some(Statement::Retirement(retirement)) = what else {
            return Err(Refusal::Subject(Lapse::NotUnderstood));
        };
        if retirement.before >= self.next_version(name) {
            return Err(Refusal::RetiresLatest);
        }
        self.add_retirement(name, retirement);
        Ok(())
    }

    pub(super) fn add_retirement(&mut self, name: &Name, retirement: Retirement) {
        let history = self.histories.entry(Subject::Retirement(name.clone())).or_default();
        history.retirements.add(retirement);
    }

    /// Whether the retirement is valid, and yet ends no version sooner than earlier retirements do.
    pub(super) fn has_retired(&self, name: &Name, retirement: Retirement) -> bool {
        retirement.before < self.next_version(name) && self.retirements(name).cover(retirement)
    }

    /// Each version since the dataset was last revoked, newest first, with the time at which it ends.
    pub(super) fn versions_with_ends(
        &self,
        name: &Name,
    ) -> impl Iterator<Item = (&SignedVersion, u64)> + use<'_> {
        let (history, retirements) =
            (self.histories.get(&Subject::Dataset(name.clone())), self.retirements(name));
        let newest_first = history.into_iter().flat_map(|history| history.versions.iter().rev());
        newest_first.scan(NEVER, move |overlap_ends, listed| {
            let end = retirements.end_of(listed.version.number).min(*overlap_ends);
            *overlap_ends = listed.version.overlap_ends().min(*overlap_ends);
            Some((listed, end))
        })
    }

    fn retirements(&self, name: &Name) -> &Retirements {
        static NONE: Retirements = Retirements(Vec::new());
        self.histories.get(&Subject::Retirement(name.clone())).map_or(&NONE, |it| &it.retirements)
    }
}

impl Retirements {
    fn end_of(&self, version: u64) -> u64 {
        self.0.get(self.0.partition_point(|it| it.before <= version)).map_or(NEVER, |it| it.at)
    }

    fn cover(&self, Retirement { before, at }: Retirement) -> bool {
        before <= 1 || self.end_of(before - 1) <= at
    }

    fn add(&mut self, new: Retirement) {
        if !self.cover(new) {
            let start = self.0.partition_point(|it| it.at < new.at);
            let end = self.0.partition_point(|it| it.before <= new.before);
            self.0.splice(start..end, [new]);
        }
    }
}
