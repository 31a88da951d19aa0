//! Rebuilds a published version from its source, with the options in its manifest.

use quoth_merkle_commit::Manifest;
use quoth_pir::{Layout, Options};
use quoth_psi::Membership;
use quoth_psi::oprf::{Input, Output};
use quoth_records::{Columns, Normalization, Schema};

use crate::{Build, Record, Set, Source, SourceError, read_text};

/// A file, read as the publisher of a manifest read theirs.
pub struct Audit<'a> {
    manifest: &'a Manifest,
    published: Schema,
    schema: Schema,
    content: Content<'a>,
}

enum Content<'a> {
    Text(quoth_pir::Plan, &'a [u8], Vec<Record>),
    Raw(quoth_pir::Plan, &'a [u8], usize),
    Set(quoth_psi::Plan, Set),
}

/// Why a file could not be held against a manifest.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum AuditError {
    #[error("this release cannot rebuild that manifest: {0}")]
    Manifest(String),
    #[error(transparent)]
    Source(#[from] SourceError),
}

/// The outcome of an audit.
pub enum Rebuilt {
    /// The file gives the published commitment, with these shards.
    Same(Vec<Vec<u8>>),
    /// It does not, in these respects.
    Different(Vec<String>),
}

/// The records in which a file and a published version disagree. A record is named by its line, or
/// if it is raw by its number.
#[derive(Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Differences {
    /// In the file only.
    pub missing: Vec<u64>,
    /// Published with another value.
    pub changed: Vec<u64>,
    /// How many are published only. A set does not tell.
    pub extra: Option<u64>,
}

impl<'a> Audit<'a> {
    /// Reads the file. It may have been saved with another delimiter than the publisher's.
    pub fn new(manifest: &'a Manifest, file: &'a [u8]) -> Result<Self, AuditError> {
        let published = Schema::from_json(&manifest.records).map_err(unknown)?;
        let read = |delimiter| {
            let columns = Columns { delimiter, ..published.columns.clone() };
            let (schema, content) =
                Content::read(manifest, file, Schema { columns, ..published.clone() })?;
            Ok(Self { manifest, published: published.clone(), schema, content })
        };
        let has_the_columns = |audit: &Result<Self, _>| {
            audit.as_ref().is_ok_and(|audit| audit.schema.values == published.values)
        };
        let as_published = read(published.columns.delimiter);
        if has_the_columns(&as_published) {
            return as_published;
        }
        Some(read(None)).filter(has_the_columns).unwrap_or(as_published)
    }

    /// What the OPRF must be applied to: nothing, unless this is a set.
    pub fn inputs(&self) -> Vec<Input> {
        if let Content::Set(_, set) = &self.content { set.inputs() } else { Vec::new() }
    }

    /// Commits to the file, given the outputs for [`Audit::inputs`], and compares.
    pub fn rebuild(&self, outputs: &[Output]) -> Rebuilt {
        let published = self.manifest;
        let (rebuilt, shards) = match self.commit(outputs) {
            Ok(built) => built,
            Err(error) => {
                return Rebuilt::Different(vec![format!(
                    "the file does not fit the published shape: {error}"
                )]);
            }
        };
        let mut differences = Vec::new();
        // Only the delimiter may differ: every other rule changes what a client makes of the rows.
        let columns =
            Columns { delimiter: self.published.columns.delimiter, ..self.schema.columns.clone() };
        if (Schema { columns, ..self.schema.clone() }) != self.published {
            let [found, expected] = [&self.schema, &self.published].map(|schema| &schema.values);
            differences.push(format!("the columns or their rules differ: the file gives {found:?}, and the manifest has {expected:?}"));
        }
        if (&rebuilt.parameters, rebuilt.row_bytes) != (&published.parameters, published.row_bytes)
        {
            differences.push("the layout of the rows differs".to_owned());
        }
        for (index, (found, expected)) in rebuilt.shards.iter().zip(&published.shards).enumerate() {
            if found != expected {
                differences.push(format!(
                    "shard {index} has the root {}, and {} was published",
                    found.root, expected.root
                ));
            }
        }
        if differences.is_empty() { Rebuilt::Same(shards) } else { Rebuilt::Different(differences) }
    }

    /// Looks each record up in the published shards, which must hash to their roots.
    pub fn differences(&self, outputs: &[Output], shards: &[Vec<u8>]) -> Differences {
        let (mut differences, mut present) = (Differences::default(), 0);
        let mut note = |name: u64, value: &[u8], published: Option<Vec<u8>>| {
            present += u64::from(published.is_some());
            match published {
                None => differences.missing.push(name),
                Some(other) if other != value => differences.changed.push(name),
                Some(_) => {}
            }
        };
        let look_up = |plan: &quoth_pir::Plan, key: &[u8]| {
            let location = plan.locate(key);
            let rows = &shards[location.shard][location.home * plan.row_bytes()..];
            plan.extract(&location, &rows[..plan.span() * plan.row_bytes()]).ok().flatten()
        };
        match &self.content {
            Content::Text(plan, _, records) => {
                records.iter().for_each(|record| {
                    note(record.line, &record.value, look_up(plan, &record.key))
                });
            }
            Content::Raw(plan, file, size) => {
                for (number, record) in (0..).zip(file.chunks(*size)) {
                    note(number, record, look_up(plan, &Normalization::index_key(number)));
                }
            }
            Content::Set(plan, set) => {
                for (record, output) in set.records.iter().zip(outputs) {
                    let label = match plan.find_in_rows(shards, &plan.member(output)) {
                        Membership::Found(label) => Some(label.unwrap_or_default()),
                        _ => None,
                    };
                    note(record.line, &record.value, label);
                }
            }
        }
        if let Content::Text(plan, ..) | Content::Raw(plan, ..) = &self.content {
            let (Layout::Keyword { records, .. }
            | Layout::Index { records, .. }
            | Layout::Sealpir { records, .. }) = plan.layout();
            differences.extra = Some(records.saturating_sub(present));
        }
        differences.missing.sort_unstable();
        differences.changed.sort_unstable();
        differences
    }

    fn commit(&self, outputs: &[Output]) -> Result<(Manifest, Vec<Vec<u8>>), SourceError> {
        let (name, Schema { columns, normalization, duplicates, .. }) =
            (self.manifest.name.clone(), self.schema.clone());
        let (plan, file, source) = match &self.content {
            Content::Set(plan, set) => {
                let build = set.rebuild(plan, outputs)?;
                return Ok((build.manifest(name), build.table.shards));
            }
            Content::Raw(plan, file, size) if plan.has_paths() => {
                (plan, file, Source::Fixed(*size))
            }
            Content::Raw(plan, file, size) => (plan, file, Source::Sealpir(*size)),
            // Under the normalisation of an index, this numbers the records.
            Content::Text(plan, file, _) => {
                (plan, file, Source::Keyword { columns, normalization, duplicates })
            }
        };
        let options = Options { shards: plan.roots().len(), dimensions: Some(plan.sides().len()) };
        let build = Build::new(file, source, options)?;
        Ok((build.manifest(name, self.manifest.version), build.table.shards))
    }
}

impl<'a> Content<'a> {
    fn read(
        manifest: &Manifest,
        file: &'a [u8],
        schema: Schema,
    ) -> Result<(Schema, Self), AuditError> {
        if manifest.scheme.as_str() == quoth_psi::SCHEME {
            let plan = quoth_psi::Plan::from_manifest(manifest).map_err(unknown)?;
            let set = Set::read(file, schema.columns, schema.normalization, schema.duplicates)?;
            return Ok((set.schema.clone(), Self::Set(plan, set)));
        }
        let plan = quoth_pir::Plan::from_manifest(manifest).map_err(unknown)?;
        match plan.layout() {
            Layout::Index { record_bytes, .. } | Layout::Sealpir { record_bytes, .. } => {
                Ok((Schema::raw(), Self::Raw(plan, file, record_bytes)))
            }
            Layout::Keyword { .. } => {
                let (records, schema) = read_text(file, schema)?;
                Ok((schema, Self::Text(plan, file, records)))
            }
        }
    }
}

fn unknown(cause: impl ToString) -> AuditError {
    AuditError::Manifest(cause.to_string())
}
