//! Counts in a folder, for the servers of one machine.
//!
//! The first digits of an account's ID choose its file, so a charge rewrites only one or two small files.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result};
use quoth_merkle_commit::io::{lock, write_secret};
use serde::{Deserialize, Serialize};

use super::{Account, Ledger, Spent, since_epoch};

/// The subfolder, which is named for the version of the files' format.
const FORMAT: &str = "v1";
const DIGITS_IN_FILE_NAME: usize = 3;

pub(super) struct FolderLedger(PathBuf);

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Count {
    used: u64,
    /// In Unix time.
    resets_at_ms: u64,
}

impl FolderLedger {
    /// Fails now if the folder cannot be written to, and not at the first request.
    pub(super) fn open(folder: Option<PathBuf>) -> Result<Self> {
        let default = || xdg::BaseDirectories::with_prefix("quoth").get_state_file("quota");
        let folder = folder.or_else(default).context("the user has no home folder")?;
        let ledger = Self(folder.join(FORMAT));
        ledger.lock()?;
        Ok(ledger)
    }

    fn lock(&self) -> Result<fs::File> {
        Ok(lock(&self.0.join("lock"))?)
    }

    fn path(&self, account: &Account) -> PathBuf {
        self.0.join(format!("{}.json", &account.id.to_string()[..DIGITS_IN_FILE_NAME]))
    }

    /// The counts in an account's file whose windows are still open.
    fn read(&self, account: &Account, now_ms: u64) -> Result<BTreeMap<String, Count>> {
        let path = self.path(account);
        let counts: io::Result<BTreeMap<String, Count>> = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(BTreeMap::new()),
            bytes => bytes.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        let mut counts = counts.with_context(|| path.display().to_string())?;
        counts.retain(|_, count| now_ms < count.resets_at_ms);
        Ok(counts)
    }
}

impl Ledger for FolderLedger {
    fn charge(&self, accounts: &[Account], items: u64, window: Duration) -> Result<Option<Spent>> {
        let _lock = self.lock()?;
        let now = since_epoch();
        let (now_ms, resets_at_ms) = (now.as_millis() as u64, (now + window).as_millis() as u64);
        let mut files = BTreeMap::new();
        for (index, account) in accounts.iter().enumerate() {
            let counts = files.entry(self.path(account)).or_insert(self.read(account, now_ms)?);
            let count =
                counts.entry(account.id.to_string()).or_insert(Count { used: 0, resets_at_ms });
            count.used = count.used.saturating_add(items);
            if count.used > account.limit {
                let wait = Duration::from_millis(count.resets_at_ms - now_ms);
                return Ok(Some(Spent { index, wait }));
            }
        }
        for (path, counts) in files {
            write_secret(&path, &serde_json::to_vec(&counts)?)?;
        }
        Ok(None)
    }
}

#[test]
fn counts_of_format_1_still_hold() {
    let (folder, id) = (tempfile::tempdir().unwrap(), "ab".repeat(32));
    let ledger = FolderLedger::open(Some(folder.path().into())).unwrap();
    let stored = format!(r#"{{"{id}":{{"used":7,"resets_at_ms":99999999999000}}}}"#);
    fs::write(folder.path().join("v1/aba.json"), stored).unwrap();
    let accounts = [Account { id: id.parse().unwrap(), limit: 10 }];
    let fits = |items| ledger.charge(&accounts, items, Duration::from_secs(1)).unwrap().is_none();
    assert_eq!([4, 3, 1].map(fits), [false, true, false]);
}
