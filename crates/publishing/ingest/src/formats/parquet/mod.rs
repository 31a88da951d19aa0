//! Parquet. The top-level fields are the columns, and a row's line is its number from 1.

mod budget;
mod codec;
mod fields;
mod footer;
mod pages;
mod survey;

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use parquet::basic::LogicalType;
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaData;
use parquet::record::reader::{ReaderIter, TreeBuilder};
use parquet::record::{Field, Row};

pub use self::budget::Oversized;
use self::budget::{Budget, ROW_BYTES};
use self::pages::RowGroup;
use super::typed::{self, Allowance};
use super::{Opened, Shape};
use crate::cells::{Cells, Source};
use crate::{Fault, MAX_COLUMNS, ReadError};

const FORMAT: &str = "Parquet";

struct Rows {
    file: Arc<File>,
    metadata: ParquetMetaData,
    budget: Arc<Budget>,
    unread_groups: Range<usize>,
    group: Option<ReaderIter>,
    types: Vec<Option<LogicalType>>,
    line: u64,
    allowance: Allowance,
}

pub(super) fn open(file: File, max_bytes: u64) -> Result<Opened, ReadError> {
    let metadata = typed::contained(FORMAT, || footer::read(&file))?;
    let chunks = metadata.row_groups().iter().flat_map(|group| group.columns());
    let sizes = chunks.map(|chunk| u128::from(chunk.uncompressed_size().unsigned_abs()));
    if sizes.sum::<u128>() > max_bytes.into() {
        return Err(ReadError::TooLarge(max_bytes));
    }
    let fields = metadata.file_metadata().schema().get_fields();
    if fields.len() > MAX_COLUMNS {
        return Err(Fault::TooManyFields.at(1));
    }
    let names = fields.iter().map(|field| field.name().to_owned()).collect();
    let types = fields.iter().map(|field| field.get_basic_info().logical_type_ref().cloned());
    let rows = Rows {
        types: types.collect(),
        budget: Budget::new(file.metadata()?.len(), max_bytes),
        file: Arc::new(file),
        unread_groups: 0..metadata.num_row_groups(),
        metadata,
        group: None,
        line: 0,
        allowance: Allowance::new(max_bytes),
    };
    Ok((Box::new(rows), Shape::Named(names)))
}

impl Rows {
    fn next_row(&mut self) -> Result<Option<Row>, ParquetError> {
        loop {
            if let Some(row) = self.group.as_mut().and_then(Iterator::next) {
                return row.map(Some);
            }
            // One group's pages are given back before the next group's are read.
            self.group = None;
            let Some(index) = self.unread_groups.next() else { return Ok(None) };
            let metadata = self.metadata.row_group(index);
            let group = RowGroup { file: &self.file, metadata, budget: &self.budget };
            // The budget covers one decoded row at a time.
            let builder = TreeBuilder::new().with_batch_size(1);
            self.group = Some(builder.as_iter(metadata.schema_descr_ptr(), &group)?);
        }
    }
}

impl Source for Rows {
    fn read(&mut self, row: &mut Cells) -> Result<bool, ReadError> {
        typed::contained(FORMAT, || {
            let Some(values) = self.next_row().map_err(read_error)? else { return Ok(false) };
            self.line += 1;
            let values = || values.get_column_iter().map(|(_, field)| field);
            if values().map(fields::size).sum::<usize>() > ROW_BYTES {
                return Err(Oversized::Row { line: self.line }.into());
            }
            row.start(self.line);
            for (field, logical) in values().zip(&self.types) {
                if !fields::is_exact(field) {
                    row.inexact.push(row.len());
                }
                match field {
                    Field::Str(text) => row.push(text),
                    other => row.push(&fields::text(other, logical.as_ref())),
                }
            }
            self.allowance.spend(row)?;
            Ok(true)
        })
    }
}

/// Recovers an error of ours that had to pass through the crate.
fn read_error(error: ParquetError) -> ReadError {
    let ours = match &error {
        ParquetError::External(cause) => cause.downcast_ref().cloned(),
        _ => None,
    };
    ours.unwrap_or_else(|| ReadError::damaged(FORMAT, error))
}
