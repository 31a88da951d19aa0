//! From a publisher's file to a version in the log: [`Build::new`], then [`Build::publish`].
//! A [`Set`] goes through its OPRF between the two steps.

mod audit;
mod delimited;
mod duplicates;
mod error;
mod oprf_folder;
mod publisher;
mod rows;
mod set;

use quoth_merkle_commit::io::AppendError;
use quoth_merkle_commit::{Digest, Manifest, Name, Shard};
use quoth_pir::{MAX_VALUE_BYTES, Options, Table};
use quoth_records::{Columns, Duplicates, Normalization, Schema};

pub use audit::{Audit, AuditError, Differences, Rebuilt};
pub use error::{Fault, SourceError};
pub use oprf_folder::{Evaluated, OprfFolder};
pub use publisher::Publisher;
pub use rows::lines;
pub use set::{Set, SetBuild, SetError};

/// How to read a file.
#[derive(Clone, Debug)]
pub enum Source {
    /// Delimited text, looked up by a column.
    Keyword {
        /// The key and the values.
        columns: Columns,
        /// What is done to keys.
        normalization: Normalization,
        /// What is done with records that then share a key.
        duplicates: Duplicates,
    },
    /// Delimited text, looked up by record number. The columns name no key.
    Index(Columns),
    /// Raw records of this many bytes, looked up by number.
    Fixed(usize),
    /// The same, laid out for Microsoft's SealPIR clients.
    Sealpir(usize),
}

/// A version's content, before it has a name or a number.
pub struct Build {
    /// The rows and their commitment.
    pub table: Table,
    /// How keys and values are stored.
    pub schema: Schema,
    /// The number of distinct keys.
    pub records: usize,
    source_sha256: Digest,
}

/// A key and its encoded value, with the line of the file where they start.
#[derive(Default)]
struct Record {
    line: u64,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl Record {
    fn new(line: u64, key: Vec<u8>, value: Vec<u8>) -> Result<Self, SourceError> {
        match (key.len(), value.len()) {
            (0, _) => Err(SourceError::Line { line, fault: Fault::EmptyKey }),
            (_, ..=MAX_VALUE_BYTES) => Ok(Self { line, key, value }),
            _ => Err(SourceError::Line { line, fault: Fault::ValueTooLong }),
        }
    }
}

impl Build {
    /// Reads a file and commits to it. The same records and options always give the same roots.
    pub fn new(file: &[u8], source: Source, options: Options) -> Result<Self, SourceError> {
        if file.is_empty() {
            return Err(SourceError::Empty);
        }
        let raw = Schema::raw();
        let (table, records, schema) = match source {
            Source::Fixed(size) => (Table::by_index(file, size, options)?, file.len() / size, raw),
            Source::Sealpir(size) => {
                (Table::for_microsoft_clients(file, size, options)?, file.len() / size, raw)
            }
            Source::Index(columns) => from_text(file, Schema { columns, ..raw }, options)?,
            Source::Keyword { columns, normalization, duplicates } => {
                from_text(file, Schema { columns, normalization, duplicates, ..raw }, options)?
            }
        };
        let build = Self { table, schema, records, source_sha256: Digest::of(file) };
        check_loggable(|name| build.manifest(name, 1))?;
        Ok(build)
    }

    /// Logs this as the dataset's next version. Earlier ones stay live for `overlap_seconds`.
    pub fn publish(
        &self,
        publisher: &Publisher,
        name: Name,
        overlap_seconds: u64,
    ) -> Result<Manifest, AppendError> {
        let rows = self.table.shards.iter().map(Vec::as_slice);
        let shards = self.table.plan.roots().iter().copied().zip(rows);
        publisher.publish(&name, shards, overlap_seconds, |version| {
            Ok(self.manifest(name.clone(), version))
        })
    }

    /// The manifest of this content, with no date and no overlap.
    pub fn manifest(&self, name: Name, version: u64) -> Manifest {
        let plan = &self.table.plan;
        Manifest {
            format: Manifest::FORMAT,
            name,
            version,
            published_at: 0,
            overlap_seconds: 0,
            scheme: quoth_pir::SCHEME.parse().expect("the scheme's name is a name"),
            parameters: plan.to_parameters(),
            records: self.schema.to_json(),
            source_sha256: Some(self.source_sha256),
            row_bytes: plan.row_bytes() as u32,
            shards: plan
                .roots()
                .iter()
                .map(|&root| Shard { rows: plan.rows() as u64, root })
                .collect(),
        }
    }
}

/// Tries the longest name and numbers, so that whatever passes can be logged.
fn check_loggable(manifest: impl FnOnce(Name) -> Manifest) -> Result<(), SourceError> {
    let manifest = manifest("x".repeat(63).parse().expect("this is a name"));
    let longest = Manifest {
        version: u64::MAX,
        published_at: u64::MAX,
        overlap_seconds: u64::MAX,
        ..manifest
    };
    Manifest::parse(longest.to_json().as_bytes())
        .map(drop)
        .map_err(|error| SourceError::Manifest(error.to_string()))
}

/// Texts vary in length, so even numbered ones go in a keyword table, under their numbers.
fn from_text(
    file: &[u8],
    schema: Schema,
    options: Options,
) -> Result<(Table, usize, Schema), SourceError> {
    let (records, schema) = read_text(file, schema)?;
    let pairs: Vec<(&[u8], &[u8])> =
        records.iter().map(|record| (&record.key[..], &record.value[..])).collect();
    Ok((Table::by_keyword(&pairs, options)?, records.len(), schema))
}

/// One record for each key, and the schema with what the file settled.
fn read_text(file: &[u8], schema: Schema) -> Result<(Vec<Record>, Schema), SourceError> {
    let text = rows::Delimited::new(file, schema.columns.delimiter)?;
    let (records, values) = delimited::read(
        &text,
        &schema.columns,
        schema.normalization,
        delimited::ByDefault::OtherColumns,
    )?;
    let columns = Columns { delimiter: Some(text.delimiter.into()), ..schema.columns };
    Ok((duplicates::resolve(records, schema.duplicates)?, Schema { values, columns, ..schema }))
}
