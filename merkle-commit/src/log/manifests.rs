//! Every manifest of a log, long retired ones too.

use super::{Statement, VerifiedLog};
use crate::Manifest;

impl VerifiedLog {
    /// The manifests that replay honoured, oldest first.
    pub fn manifests(&self) -> impl Iterator<Item = Manifest> {
        let records = (0..).map_while(|index| self.record(index));
        records.filter(|record| record.outcome.is_ok()).filter_map(|record| {
            let Statement::Manifest(json) = record.content?.0.statement()? else { return None };
            Manifest::parse(json.as_bytes()).ok()
        })
    }
}
