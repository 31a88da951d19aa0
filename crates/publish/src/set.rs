//! Sets: the items and labels of a file, and their table once the OPRF has been applied.

use quoth_merkle_commit::io::AppendError;
use quoth_merkle_commit::{Manifest, Name};
use quoth_psi::oprf::{Input, Output, PublicKey};
use quoth_psi::{BuildError, Content, Options, Plan, Table};
use quoth_records::{Columns, Duplicates, Normalization, Schema, ValueFormat};
use rayon::prelude::*;

use crate::delimited::{self, ByDefault};
use crate::rows::{self, Delimited, Row};
use crate::{Publisher, Record, SourceError, check_loggable, duplicates};

/// The different items of a file.
pub struct Set {
    /// How they were read, and how their labels are stored.
    pub schema: Schema,
    pub(crate) records: Vec<Record>,
}

/// A set's content as one version.
pub struct SetBuild {
    /// The rows and their commitment.
    pub table: Table,
    schema: Schema,
}

/// Why a set was not published.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum SetError {
    #[error(transparent)]
    Append(#[from] AppendError),
    #[error("another version was published while this one was being built; publish again")]
    Overtaken,
}

impl Set {
    /// The delimiter that stands for a list: each line is one item, whatever it holds.
    pub const LINES: char = '\n';

    /// Reads a file, which may be empty.
    ///
    /// If a column is named, the file is a table, and only named columns become labels. Otherwise
    /// it is a list of items, or of APSI's `item,label` pairs, and its first line is one of them.
    pub fn read(
        file: &[u8],
        columns: Columns,
        normalization: Normalization,
        duplicates: Duplicates,
    ) -> Result<Self, SourceError> {
        let is_table = columns.key.is_some() || !columns.values.is_empty();
        let is_list = match columns.delimiter {
            Some(delimiter) => delimiter == Self::LINES,
            None => !is_table && !rows::looks_delimited(file)?,
        };
        let unlabeled = ValueFormat::Fields(Vec::new());
        let (delimiter, (records, values)) = if is_list {
            let item = |(line, item)| {
                Record::new(line, normalization.apply(item).unwrap_or_default(), Vec::new())
            };
            (Self::LINES, (rows::lines(file)?.map(item).collect::<Result<_, _>>()?, unlabeled))
        } else {
            let text = Delimited::new(file, columns.delimiter)?;
            let read = match is_table {
                true => delimited::read(&text, &columns, normalization, ByDefault::Nothing),
                false => pairs(&text, columns.no_header, normalization),
            };
            let read = read.or_else(|error| match error {
                SourceError::Empty => Ok((Vec::new(), unlabeled)),
                other => Err(other),
            });
            (text.delimiter.into(), read?)
        };
        let columns = Columns { delimiter: Some(delimiter), ..columns };
        let schema = Schema { normalization, values, duplicates, columns };
        Ok(Self { schema, records: duplicates::resolve(records, duplicates)? })
    }

    /// The number of different items.
    pub fn size(&self) -> usize {
        self.records.len()
    }

    /// Whether items have labels.
    pub fn is_labeled(&self) -> bool {
        self.schema.values != ValueFormat::Fields(Vec::new())
    }

    /// Refuses options that are sure to fail, before the OPRF is paid for.
    pub fn check(&self, options: &Options) -> Result<(), SourceError> {
        let longest = self.records.iter().map(|record| record.value.len()).max();
        Ok(Table::check(self.size(), longest.filter(|_| self.is_labeled()), options)?)
    }

    /// What the OPRF must be applied to.
    pub fn inputs(&self) -> Vec<Input> {
        self.records
            .par_iter()
            .map(|record| Input::item(&record.key))
            .chain([Input::padding()])
            .collect()
    }

    /// Builds a version from the outputs for [`Set::inputs`].
    pub fn build(
        &self,
        key: PublicKey,
        outputs: &[Output],
        version: u64,
        options: &Options,
    ) -> Result<SetBuild, SourceError> {
        self.commit(key, outputs, version, |content| Table::build(content, options))
    }

    /// The same, with the key, version and settings of one that was published.
    pub fn rebuild(&self, plan: &Plan, outputs: &[Output]) -> Result<SetBuild, SourceError> {
        self.commit(plan.oprf_key(), outputs, plan.version(), |content| {
            Table::rebuild(content, plan)
        })
    }

    fn commit(
        &self,
        oprf_key: PublicKey,
        outputs: &[Output],
        version: u64,
        table: impl FnOnce(&Content) -> Result<Table, BuildError>,
    ) -> Result<SetBuild, SourceError> {
        let (outputs, &[padding]) = outputs.split_at(self.size()) else {
            panic!("there is one output for each input")
        };
        let labels: Vec<&[u8]> = self.records.iter().map(|record| &record.value[..]).collect();
        let labels = self.is_labeled().then_some(&labels[..]);
        let table = table(&Content { oprf_key, version, padding, outputs, labels })?;
        let build = SetBuild { table, schema: self.schema.clone() };
        check_loggable(|name| build.manifest(name))?;
        Ok(build)
    }
}

impl SetBuild {
    /// Logs this version. Earlier ones stay live for `overlap_seconds`.
    pub fn publish(
        &self,
        publisher: &Publisher,
        name: Name,
        overlap_seconds: u64,
    ) -> Result<Manifest, SetError> {
        let manifest = self.manifest(name);
        let roots = manifest.shards.iter().map(|shard| shard.root);
        let shards = roots.zip(self.table.shards.iter().map(Vec::as_slice));
        publisher.publish(&manifest.name, shards, overlap_seconds, |next| {
            (next == manifest.version).then(|| manifest.clone()).ok_or(SetError::Overtaken)
        })
    }

    /// Its manifest, with no date and no overlap. The file's hash is left out: it would let anyone
    /// confirm a guess of the whole set.
    pub fn manifest(&self, name: Name) -> Manifest {
        let plan = &self.table.plan;
        Manifest {
            format: Manifest::FORMAT,
            name,
            version: plan.version(),
            published_at: 0,
            overlap_seconds: 0,
            scheme: quoth_psi::SCHEME.parse().expect("the scheme's name is a name"),
            parameters: plan.to_parameters(),
            records: self.schema.to_json(),
            source_sha256: None,
            row_bytes: plan.row_bytes() as u32,
            shards: plan.shards(),
        }
    }
}

/// As APSI reads them: the label is all that follows the first delimiter, without outer spaces.
fn pairs(
    text: &Delimited,
    no_header: bool,
    normalization: Normalization,
) -> Result<(Vec<Record>, ValueFormat), SourceError> {
    let mut rows = text.rows().filter(|row| !row.is_blank()).peekable();
    if let width @ 3.. = rows.peek().ok_or(SourceError::Empty)?.fields.len() {
        return Err(SourceError::UnchosenColumns(width));
    }
    let is_header =
        |row: &Row| row.fields.iter().map(|name| name.trim().to_lowercase()).eq(["item", "label"]);
    rows.next_if(|row| !no_header && is_header(row));
    let pair = |Row { line, fields }| {
        let label =
            fields.iter().skip(1).collect::<Vec<_>>().join(&char::from(text.delimiter).to_string());
        Record::new(line, normalization.apply(&fields[0]).unwrap_or_default(), label.trim().into())
    };
    Ok((rows.map(pair).collect::<Result<_, _>>()?, ValueFormat::Text))
}
