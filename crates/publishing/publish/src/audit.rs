//! Holds a file against a published version, reading it as the publisher read theirs.

use std::fmt::Display;

use quoth_merkle_commit::{Manifest, PartitionList};
use quoth_records::{Columns, Reader, Totals};
use quoth_sets::oprf::{Input, Output, PublicKey};
use quoth_store::{ShardFile, Store, StoreError};

use crate::guards::records_in;
use crate::partitioned::{PartitionAudit, store_faults, unless_unfit};
use crate::places::Lines;
use crate::{
    Build, Content, Differences, Files, Mode, OprfFolder, Places, Plan, Progress, PublishError,
    Rows, SetOutputs, Source, SourceError,
};

/// How many other versions a mismatch is tried against, since each may take a rebuild.
const VERSIONS_TRIED: usize = 5;
const NEEDS_THE_KEY: &str = "counting them takes the OPRF key";

/// What an auditor may have to ask of a deployment.
pub trait Deployment {
    /// Why the deployment did not answer, or the audit failed.
    type Error: From<PublishError> + Display;

    /// The store. Its shards are fetched only to explain a mismatch.
    fn store(&self) -> Result<Store, Self::Error>;

    /// Says what it means that one of the version's files could not be fetched.
    fn explain(&self, error: StoreError) -> Self::Error {
        PublishError::Store(error).into()
    }

    /// Has the server apply a set's OPRF. It is asked only if the auditor lacks the key.
    fn oprf(&self, key: PublicKey, inputs: &[Input]) -> Result<Vec<Output>, Self::Error>;
}

/// What a publisher may have allowed that a manifest does not record.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Leeway {
    /// Leave out rows that are bad, as `publish --rejects` does.
    #[arg(long)]
    pub skip_bad_rows: bool,
    /// Refuse a file that holds more than this once decompressed [default: 16 GiB]
    #[arg(long, value_name = "BYTES")]
    pub max_bytes: Option<u64>,
}

/// Compares files with one published version.
pub struct Auditor<'a, D> {
    /// The version, which the caller has found in a verified log.
    pub manifest: &'a Manifest,
    /// The store and the server.
    pub deployment: D,
    /// Where the set's OPRF key is, if the auditor has it.
    pub oprf: OprfFolder,
    /// What to tolerate in the file.
    pub leeway: Leeway,
    /// Hears of each step.
    pub progress: &'a dyn Progress,
}

/// A file, rebuilt in the shape of a published version.
pub struct Comparison {
    /// How the commitments differ, or else the file's rows. The rows of partitions are not kept.
    pub outcome: Result<Option<Build>, Vec<String>>,
    /// How the file was read. `None` if the dataset is not made of records.
    pub records: Option<FileRecords>,
    /// The build of a file that has no records, and does not match.
    unmatched: Option<Build>,
}

/// How a file differs from a published version.
#[derive(Default)]
pub struct Explanation {
    /// All of it in words. There are none if nothing differs.
    pub lines: Vec<String>,
    /// The records that differ, if the dataset has records and its shards could be read.
    pub records: Option<Differences>,
}

/// The records of a file that was compared.
pub struct FileRecords {
    /// The records, and how they were read.
    pub content: Content,
    /// The bad rows that were left out.
    skipped: Places,
    /// A set's OPRF outputs.
    outputs: Option<SetOutputs>,
}

impl<D: Deployment> Auditor<'_, D> {
    /// Rebuilds the version's commitment from a file.
    pub fn compare(&self, files: &Files) -> Result<Comparison, D::Error> {
        if let Some(build) =
            Build::like(files, self.manifest).map_err(|error| files.blame(error))?
        {
            return Ok(self.compare_whole(build));
        }
        let mut source = Source::of(self.manifest).map_err(PublishError::from)?;
        // A set's list is asked for first, since the OPRF may spend the server's quota.
        let list = match self.list_of(self.manifest) {
            Err(error) if source.mode == Mode::Set => {
                self.progress.note(&format!("{error:#}"));
                return Err(PublishError::ListNeeded.into());
            }
            list => list.unwrap_or_default(),
        };
        source.max_bytes = self.leeway.max_bytes.unwrap_or(source.max_bytes);
        let mut outcome = match self.read(files, &source) {
            Ok(records) => Ok(self.compare_records(records, None, list.as_ref())?),
            Err(error) => Err(files.blame(error).into()),
        };
        for columns in other_readings(&source.columns) {
            if outcome.as_ref().is_ok_and(|it| it.outcome.is_ok()) || !files.can_be_read_again() {
                break;
            }
            let earlier = outcome.as_ref().ok().and_then(|it| it.records.as_ref());
            if let Ok(again) = self.read(files, &Source { columns, ..source.clone() })
                && earlier.is_none_or(|it| !it.were_read_like(&again))
            {
                outcome = Ok(self.compare_records(again, earlier, list.as_ref())?);
            }
        }
        outcome
    }

    /// Says how the commitments differ and, if the shards can be had, which records or inputs do.
    /// Nothing is said of a file that matches.
    pub fn explain(&self, comparison: &Comparison) -> Explanation {
        let Err(mismatches) = &comparison.outcome else { return Explanation::default() };
        let (details, what) = match (&comparison.records, &comparison.unmatched) {
            (Some(records), _) => (self.changed_records(records), "records"),
            (_, Some(build)) => (self.changed_server_inputs(build), "of the server's inputs"),
            (None, None) => (Ok(Explanation::default()), ""),
        };
        let details = details.unwrap_or_else(|error| {
            self.progress.note(&format!("cannot say which {what} differ: {error:#}"));
            Explanation::default()
        });
        Explanation { lines: [&mismatches[..], &details.lines].concat(), ..details }
    }

    /// Says which records of a file differ from the published ones. For a dataset that has no
    /// records, it says what [`Auditor::explain`] does.
    pub fn diff(&self, comparison: &Comparison) -> Result<Explanation, D::Error> {
        match comparison {
            Comparison { outcome: Err(_), records: Some(it), .. } => self.changed_records(it),
            Comparison { records: Some(it), .. } => {
                let none = Differences::none(&it.content.files);
                Ok(Explanation { lines: Vec::new(), records: Some(none) })
            }
            other => Ok(self.explain(other)),
        }
    }

    /// Finds another version that a mismatched file does match, among the first few that could.
    /// Nothing is read again, and no server is asked.
    pub fn find_match<'m>(
        &self,
        comparison: &Comparison,
        others: impl Iterator<Item = &'m Manifest>,
    ) -> Option<&'m Manifest> {
        let Some(records @ FileRecords { content, .. }) = &comparison.records else {
            let (build, mut others) = (comparison.unmatched.as_ref()?, others);
            return others.find(|other| build.mismatches(other).is_empty());
        };
        let oprf_key = self.plan().ok()?.oprf_key();
        let could_match = |other: &&Manifest| {
            Plan::from_manifest(other).is_ok_and(|plan| plan.oprf_key() == oprf_key)
                && records_in(other).is_none_or(|it| it == content.count())
        };
        let mut others: Vec<_> = others.collect();
        others.sort_by_key(|other| other.source_sha256 != content.sha256);
        others.into_iter().filter(could_match).take(VERSIONS_TRIED).find(|other| {
            self.progress.note(&format!("comparing with version {}", other.version));
            let list = self.list_of(other).unwrap_or_default();
            self.rebuild(records, other, list.as_ref()).is_ok_and(|outcome| outcome.is_ok())
        })
    }

    /// Names the partitions that the store lacks or has otherwise. Servers refuse those, so they do
    /// not bear on whether a file matches.
    pub fn store_faults(&self) -> Vec<String> {
        if self.manifest.partitions.is_none() {
            return Vec::new();
        }
        let check = |store| Ok(store_faults(self.manifest, &store, self.progress)?);
        self.deployment.store().and_then(check).unwrap_or_else(|error| {
            self.progress.note(&format!("cannot check the store's partitions: {error:#}"));
            Vec::new()
        })
    }

    fn compare_whole(&self, build: Build) -> Comparison {
        match self.unless_mismatched(&build) {
            Ok(()) => Comparison { outcome: Ok(Some(build)), records: None, unmatched: None },
            Err(lines) => Comparison { outcome: Err(lines), records: None, unmatched: Some(build) },
        }
    }

    fn read(&self, files: &Files, source: &Source) -> Result<FileRecords, SourceError> {
        let mut skipped = Lines::default();
        let content = self.progress.step(&format!("reading {}", files.name().display()), || {
            Content::read_with(files, source, |rejected| {
                skipped.add(rejected.line)?;
                match self.leeway.skip_bad_rows {
                    true => Ok(()),
                    false => Err(SourceError::Read(rejected.into())),
                }
            })
        })?;
        Ok(FileRecords { content, skipped: skipped.finish(files)?, outputs: None })
    }

    /// An `earlier` reading with the same items saves a second pass through the OPRF.
    fn compare_records(
        &self,
        mut records: FileRecords,
        earlier: Option<&FileRecords>,
        list: Option<&PartitionList>,
    ) -> Result<Comparison, D::Error> {
        let plan = self.plan()?;
        if let Some(key) = plan.oprf_key() {
            let earlier = earlier.and_then(|it| it.outputs.as_ref());
            records.outputs = Some(self.apply_oprf(key, &records.content, earlier)?);
        }
        let outcome = self.rebuild(&records, self.manifest, list)?;
        Ok(Comparison { outcome, records: Some(records), unmatched: None })
    }

    /// Rebuilds any version's commitment from records that have been read.
    fn rebuild(
        &self,
        FileRecords { content, outputs, .. }: &FileRecords,
        whole: &Manifest,
        list: Option<&PartitionList>,
    ) -> Result<Result<Option<Build>, Vec<String>>, PublishError> {
        let (outputs, progress) = (outputs.as_ref(), self.progress);
        let (build, mismatches) = if let Some(partitions) = whole.partitions {
            (
                None,
                PartitionAudit { whole, partitions, content, outputs, progress }
                    .mismatches(list)?,
            )
        } else {
            let rebuild = || content.rebuild(&Plan::from_manifest(whole)?, outputs);
            match unless_unfit(progress.step("rebuilding the commitment", rebuild))? {
                Ok(build) => {
                    let mismatches = build.mismatches(whole);
                    (Some(build), mismatches)
                }
                Err(unfit) => (None, vec![unfit]),
            }
        };
        Ok(if mismatches.is_empty() { Ok(build) } else { Err(mismatches) })
    }

    /// `None` if the version has no partitions.
    fn list_of(&self, manifest: &Manifest) -> Result<Option<PartitionList>, D::Error> {
        if manifest.partitions.is_none() {
            return Ok(None);
        }
        Ok(self.deployment.store()?.partitions(manifest).map_err(PublishError::from)?)
    }

    fn apply_oprf(
        &self,
        key: PublicKey,
        content: &Content,
        earlier: Option<&SetOutputs>,
    ) -> Result<SetOutputs, D::Error> {
        let is_partitioned = self.manifest.partitions.is_some();
        match self.oprf.key(key) {
            Ok(secret) => Ok(content.apply_oprf(&secret, &self.oprf, earlier, self.progress)?),
            Err(_) => {
                content.ask_oprf(key, is_partitioned, earlier, |it| self.deployment.oprf(key, it))
            }
        }
    }

    fn unless_mismatched(&self, build: &Build) -> Result<(), Vec<String>> {
        let mismatches = build.mismatches(self.manifest);
        if mismatches.is_empty() { Ok(()) } else { Err(mismatches) }
    }

    fn changed_records(&self, records: &FileRecords) -> Result<Explanation, D::Error> {
        let (store, plan) = (self.deployment.store()?, self.plan()?);
        let key = plan.oprf_key().and_then(|key| self.oprf.key(key).ok());
        let FileRecords { content, outputs, .. } = records;
        let differences =
            content.differences(self.manifest, &store, outputs.as_ref(), key.as_ref());
        let differences = differences.map_err(|error| match error {
            PublishError::Store(error) => self.deployment.explain(error),
            error => error.into(),
        })?;
        let mut lines = Vec::new();
        lines.extend(records.list("in the file but not published", &differences.added));
        lines.extend(records.list("published with another value", &differences.changed));
        lines.extend(match differences.removed {
            None if lines.is_empty() => Some(format!("all of the file is published, so the set holds more items, or its rows were built by other rules; {NEEDS_THE_KEY}")),
            None => Some(format!("other items may be published but not in the file; {NEEDS_THE_KEY}")),
            Some(0) if lines.is_empty() => Some("all of the file is published, but the rows were built by other rules".into()),
            Some(0) => None,
            Some(removed) => Some(format!("{removed} published but not in the file")),
        });
        Ok(Explanation { lines, records: Some(differences) })
    }

    /// Says nothing unless the build is the published circuit with other inputs of the server's.
    fn changed_server_inputs(&self, build: &Build) -> Result<Explanation, D::Error> {
        let (Plan::Circuit(plan), [Rows::InMemory(rows)]) = (&build.plan, &build.shards[..]) else {
            return Ok(Explanation::default());
        };
        if build.plan.to_parameters() != self.manifest.parameters {
            return Ok(Explanation::default());
        }
        let (store, mut published) = (self.deployment.store()?, Vec::new());
        for file in ShardFile::all(self.manifest, None) {
            store.copy(&file, &mut published).map_err(|error| self.deployment.explain(error))?;
        }
        let changed = plan.circuit().changed_plains(rows, &published);
        let lines = changed.map(|name| format!("{name} was published with other numbers"));
        Ok(Explanation { lines: lines.collect(), records: None })
    }

    fn plan(&self) -> Result<Plan, PublishError> {
        Ok(Plan::from_manifest(self.manifest).map_err(SourceError::from)?)
    }
}

impl FileRecords {
    /// Counts the bad rows that were left out, and names the first few.
    pub fn skipped(&self) -> Option<String> {
        self.list("bad, and NOT published", &self.skipped)
    }

    /// Whether the options came to the same, so that the records did too.
    fn were_read_like(&self, other: &Self) -> bool {
        let options = |it: &Self| Columns { found: None, ..it.content.schema.columns.clone() };
        options(self) == options(other)
    }

    fn list(&self, what: &str, places: &Places) -> Option<String> {
        let is_raw = matches!(self.content.mode, Mode::Fixed(_) | Mode::Microsoft(_));
        let shown = match places.to_string() {
            shown if is_raw => shown.replace("line", "record"),
            shown => shown,
        };
        (places.count() > 0).then(|| format!("{} {what}: {shown}", places.count()))
    }
}

/// A file may have been saved otherwise than the publisher's. If the first release read that one, this
/// one may also be of a kind that only today's rules read.
fn other_readings(recorded: &Columns) -> impl Iterator<Item = Columns> {
    let unsettled = recorded.unsettled();
    let todays =
        Columns { reader: Reader::default(), totals: Some(Totals::Keep), ..unsettled.clone() };
    [unsettled].into_iter().chain(recorded.reader.is_first().then_some(todays))
}
