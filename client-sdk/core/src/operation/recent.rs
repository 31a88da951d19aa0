//! What one attempt reads of the log: its dataset, and then whatever its receipts name.
//!
//! The log's host sees what is fetched. That follows from the dataset's name, the policy and the
//! receipts alone, and is fetched before the replies that came with those receipts are decrypted.

use std::collections::BTreeSet;
use std::time::Duration;

use quoth_merkle_commit::Name;
use quoth_merkle_commit::log::{LogView, Needs, PublicKey, Subject};
use quoth_receipt::Receipt;

use super::Operation;
use super::log::Proving;
use crate::{Dataset, Error, Response};

/// After a call that took longer, the log is read again before the receipts are checked.
const LOG_REUSE_LIMIT: Duration = Duration::from_secs(1);

/// The log as it was read lately.
pub(super) struct RecentLog {
    pub log: LogView,
    /// `None` if the attempt needs a replay.
    needs: Option<Needs>,
    /// `None` if the log was replayed.
    proving: Option<Proving>,
    read_at: Duration,
}

impl Operation {
    /// Reads a dataset, and chooses among its live versions. A proof holds only the newest few, so
    /// the log is replayed if those will not do and there are more.
    pub(super) async fn choose_versions(
        &self,
        name: &Name,
        must_replay: bool,
        choose: impl Fn(Vec<Dataset>) -> Result<Vec<Dataset>, Error>,
    ) -> Result<(RecentLog, Vec<Dataset>), Error> {
        let mut needs = (!must_replay).then(|| self.needs(Some(name)));
        loop {
            let recent = self.recent_log(needs.take()).await?;
            let live = self.verifier(&recent.log)?.live_versions(name);
            let chosen = live.map_err(Error::from).and_then(&choose);
            if chosen.is_ok() || !recent.log.omits_versions(self.now()) {
                return Ok((recent, chosen?));
            }
        }
    }

    /// A view that has every live version of one dataset, or of all.
    pub(super) async fn every_version(&self, name: Option<&Name>) -> Result<LogView, Error> {
        let (view, _) = self.view(Some(&self.needs(name))).await?;
        if view.omits_versions(self.now()) { Ok(self.view(None).await?.0) } else { Ok(view) }
    }

    /// Makes sure that the view is still recent, and has what these receipts and the earlier ones name.
    pub(super) async fn read_for_receipts(
        &self,
        recent: &mut RecentLog,
        responses: &[Response],
    ) -> Result<(), Error> {
        // A malformed receipt is refused when it is checked.
        let receipts = responses
            .iter()
            .flat_map(|it| it.links.iter().map(|link| &link.receipt).chain([&it.receipt]));
        let named: BTreeSet<_> = receipts
            .filter_map(|receipt| Receipt::parse(receipt).ok())
            .flat_map(|it| [Subject::Node(it.key_name), Subject::Enclave(it.enclave)])
            .collect();
        let is_covered = named.iter().all(|subject| recent.log.covers(subject));
        if let Some(needs) = &mut recent.needs {
            needs.subjects.extend(named);
        }
        if self.io.now().monotonic.saturating_sub(recent.read_at) <= LOG_REUSE_LIMIT {
            let (Some(proving), Some(needs), false) =
                (&mut recent.proving, &recent.needs, is_covered)
            else {
                return Ok(());
            };
            match self.prove(proving, needs, None).await {
                Ok(Some(view)) => {
                    recent.log = view;
                    return Ok(());
                }
                // The log may have moved on, and deleted the files of that state.
                Ok(None) | Err(Error::Unavailable(_)) => {}
                Err(error) => return Err(error),
            }
        }
        *recent = self.recent_log(recent.needs.clone()).await?;
        Ok(())
    }

    async fn recent_log(&self, needs: Option<Needs>) -> Result<RecentLog, Error> {
        let (log, proving) = self.view(needs.as_ref()).await?;
        Ok(RecentLog { log, needs, proving, read_at: self.io.now().monotonic })
    }

    /// One dataset or all, with the audits that the policy asks for.
    fn needs(&self, name: Option<&Name>) -> Needs {
        Needs {
            subjects: name.cloned().map(Subject::Dataset).into_iter().collect(),
            all_datasets: name.is_none(),
            auditors: self.session.policy.required_auditors.iter().map(PublicKey::label).collect(),
        }
    }
}
