//! Times, roles and names, as these commands print them.

use std::time::{Duration, UNIX_EPOCH};

use quoth_merkle_commit::Name;
use quoth_merkle_commit::log::Role;

/// The end of the year 9999.
const LAST_DATE: u64 = 253_402_300_799;

pub fn date(unix_seconds: u64) -> String {
    let time = UNIX_EPOCH + Duration::from_secs(unix_seconds.min(LAST_DATE));
    humantime::format_rfc3339_seconds(time).to_string()
}

pub fn role(role: &Role) -> String {
    match role {
        Role::PublisherOfAll => "publisher of all datasets".into(),
        Role::PublisherOf(datasets) => format!("publisher of {}", names(datasets)),
        Role::Auditor => "auditor".into(),
        Role::Platform { duties, max_level } => {
            let duties: Vec<_> = duties.iter().map(|it| format!("{it:?}").to_lowercase()).collect();
            format!("platform key for {} entries up to level {max_level}", duties.join(", "))
        }
    }
}

pub fn names(names: &[Name]) -> String {
    names.iter().map(Name::as_str).collect::<Vec<_>>().join(", ")
}
