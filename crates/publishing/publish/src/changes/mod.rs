//! `--upsert` and `--delete`: the live version's records, merged with some changes.
//!
//! The result is a [`Content`] like any other. It passes the same guards and is built in the same
//! way, so it has the roots that a file of the same records would have.

mod fields;
mod live;
mod merge;

use std::fmt;
use std::path::PathBuf;

use quoth_merkle_commit::{Manifest, Name};
use quoth_records::{Schema, ValueFormat};
use quoth_store::Store;

use crate::content::Stored;
use crate::guards::Past;
use crate::{Content, Mode, OprfFolder, Options, Place, Progress, PublishError, Settings, set};
use fields::FieldOrder;
pub(crate) use merge::LIVE;
use merge::Merge;

/// Files of changes to the live version, which take the place of a source.
#[derive(Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct ChangeFiles {
    /// In place of FILE: add these records to the live version, replacing any with the same keys. It may be repeated.
    #[arg(long, value_name = "FILE", conflicts_with = "files")]
    pub upsert: Vec<PathBuf>,
    /// In place of FILE: remove these keys from the live version: a list, or a table with the key's columns. It may be repeated.
    #[arg(long, value_name = "FILE", conflicts_with = "files")]
    pub delete: Vec<PathBuf>,
}

/// What the changes did, in numbers of keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Applied {
    /// Upserted, and new.
    pub added: u64,
    /// Upserted, with another value than they had.
    pub replaced: u64,
    /// Upserted, with the value that they had.
    pub same: u64,
    /// Deleted.
    pub deleted: u64,
    /// To be deleted, but not in the live version.
    pub absent: u64,
}

/// Why changes were not applied.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum ChangeError {
    #[error("{0} has no live version to change; publish its whole file")]
    NothingLive(Name),
    #[error(
        "--upsert and --delete are for keyword datasets and sets; publish the whole file of {0}"
    )]
    NoKeys(Name),
    #[error(
        "the changes do not have the live version's settings, which only publishing a whole file can change\n  {}",
        .0.join("\n  ")
    )]
    OtherSettings(Vec<String>),
    #[error(
        "one key is both upserted ({upserted}) and deleted ({deleted}); keep only the change that came last"
    )]
    Contradiction { upserted: Place, deleted: Place },
    #[error("this deletes {deleted} of {before} records; give --force to delete over half of them")]
    MassDeletion { deleted: u64, before: u64 },
    #[error(
        "this deletes every record, and a dataset needs one; to withdraw it, use `quoth revoke dataset`"
    )]
    NothingLeft,
    #[error(
        "the store has no list of the keys of version {0}, since an older release published it or the list was lost; publish the whole file once"
    )]
    NoKeyList(u64),
    #[error("the store's list of the keys of version {0} is damaged; publish the whole file once")]
    DamagedKeyList(u64),
    #[error("the rows of version {0} lack a key that it commits to; publish the whole file once")]
    MissingRecord(u64),
}

/// The files of changes, once they have been read. There is at least one of the two.
pub(crate) struct Changes {
    pub(crate) upserts: Option<Content>,
    pub(crate) deletions: Option<Content>,
}

impl ChangeFiles {
    /// Whether none was given.
    pub fn is_empty(&self) -> bool {
        self.upsert.is_empty() && self.delete.is_empty()
    }

    /// The records of the next version.
    pub(crate) fn apply(
        &self,
        options: &Options,
        past: &Past,
        (store, folder): (&Store, &OprfFolder),
        progress: &dyn Progress,
    ) -> Result<Content, PublishError> {
        let name = &past.standing.name;
        let live = past.previous().ok_or_else(|| ChangeError::NothingLive(name.clone()))?;
        let Settings::Records(mode @ (Mode::Keyword | Mode::Set), schema) = Settings::of(live)
        else {
            return Err(ChangeError::NoKeys(name.clone()).into());
        };
        let changes = options.read_changes(self, mode, &schema, progress)?;
        changes.check_for_contradictions()?;
        let (schema, order) = changes.agree_with(live, *schema)?;

        let mut merge = Merge::new(&changes, order)?;
        progress.step(&format!("applying the changes to version {}", live.version), || {
            let visit = &mut |hash, value: &[u8]| merge.take_live(hash, value);
            match mode {
                Mode::Set => set::live_items(live, store, folder, visit),
                _ => live::records(live, store, visit),
            }
        })?;
        let (records, applied, absent) = merge.finish()?;
        if let Some(deletions) = changes.deletions.as_ref().filter(|_| applied.absent > 0) {
            let (file, places) = (deletions.files.name(), absent.finish(&deletions.files)?);
            let (file, version) = (file.display(), live.version);
            progress.note(&format!(
                "warning: {} of the keys in {file} were not in version {version}: {places}",
                applied.absent
            ));
        }

        let Applied { added, deleted, .. } = applied;
        let before = records.count() + deleted - added;
        if records.count() == 0 && mode != Mode::Set {
            return Err(ChangeError::NothingLeft.into());
        }
        if 2 * deleted > before && !past.overrides.force {
            return Err(ChangeError::MassDeletion { deleted, before }.into());
        }
        let read = changes.upserts.or(changes.deletions).expect("there is a file of changes");
        let (stored, applied) = (Stored::Keyed(records), Some(applied));
        Ok(Content { schema, mode, sha256: None, sample: None, stored, applied, ..read })
    }
}

impl Changes {
    /// Two files cannot say which change to a key came last, and a guess could bring an erased
    /// record back.
    fn check_for_contradictions(&self) -> Result<(), PublishError> {
        let Self { upserts: Some(upserts), deletions: Some(deletions) } = self else {
            return Ok(());
        };
        let mut deleted = merge::Ahead::new(Some(deletions))?;
        upserts.scan(|hash, line, _| {
            while deleted.take_if(|other| other < hash)?.is_some() {}
            let Some(same) = deleted.take_if(|other| other == hash)? else { return Ok(()) };
            let [upserted, deleted] = [(upserts, line), (deletions, same.line)]
                .map(|(content, line)| content.files.named_place(line));
            Err(ChangeError::Contradiction { upserted, deleted }.into())
        })
    }

    /// Gives the next version's schema, and what to do if the upserts have its fields in another order.
    fn agree_with(
        &self,
        live: &Manifest,
        schema: Schema,
    ) -> Result<(Schema, Option<FieldOrder>), ChangeError> {
        // A header counts even with no row below it, since it may be a record that lacks its header.
        let has_columns = |it: &&Content| {
            it.count() > 0 || it.schema.columns.found.iter().any(|found| !found.keys.is_empty())
        };
        let Some(upserts) = self.upserts.as_ref().filter(has_columns) else {
            return Ok((schema, None));
        };
        let differences = Settings::of(live).changes(&upserts.settings());
        if !differences.is_empty() {
            return Err(ChangeError::OtherSettings(differences));
        }
        match (&upserts.schema.values, &schema.values) {
            (theirs, ours) if theirs == ours => Ok((schema, None)),
            // An empty set has no fields yet, whichever were asked for.
            (_, ValueFormat::Fields(none)) if none.is_empty() => Ok((upserts.schema.clone(), None)),
            (theirs, ours) => match FieldOrder::new(theirs, ours) {
                Some(order) => Ok((schema, Some(order))),
                None => Err(ChangeError::OtherSettings(vec![format!(
                    "values: were {ours:?}, and would be {theirs:?}"
                )])),
            },
        }
    }
}

impl fmt::Display for Applied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { added, replaced, deleted, .. } = self;
        write!(f, "{added} added, {replaced} replaced, {deleted} deleted")
    }
}
