//! Parquet. The top-level fields are the columns, and a row's line is its number from 1.

use std::fs::File;

use chrono::{DateTime, Utc};
use parquet::basic::{LogicalType, TimeUnit};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;
use serde_json::Value;

use super::typed::{self, Allowance};
use super::{Opened, Shape};
use crate::cells::{Cells, Source};
use crate::{Fault, MAX_COLUMNS, ReadError};

const FORMAT: &str = "Parquet";
/// Few rows are decoded at once, since a value may take a megabyte.
const ROWS_AT_ONCE: usize = 128;

struct Rows {
    rows: RowIter<'static>,
    types: Vec<Option<LogicalType>>,
    line: u64,
    allowance: Allowance,
}

pub(super) fn open(file: File, max_bytes: u64) -> Result<Opened, ReadError> {
    let reader = typed::contained(FORMAT, || SerializedFileReader::new(file).map_err(damaged))?;
    let chunks = reader.metadata().row_groups().iter().flat_map(|group| group.columns());
    let sizes = chunks.map(|chunk| u128::from(chunk.uncompressed_size().unsigned_abs()));
    if sizes.sum::<u128>() > max_bytes.into() {
        return Err(ReadError::TooLarge(max_bytes));
    }
    let fields = reader.metadata().file_metadata().schema().get_fields();
    if fields.len() > MAX_COLUMNS {
        return Err(Fault::TooManyFields.at(1));
    }
    let names = fields.iter().map(|field| field.name().to_owned()).collect();
    let types = fields.iter().map(|field| field.get_basic_info().logical_type_ref().cloned());
    let types = types.collect();
    let rows = RowIter::from_file_into(Box::new(reader)).with_batch_size(ROWS_AT_ONCE);
    let rows = Rows { rows, types, line: 0, allowance: Allowance::new(max_bytes) };
    Ok((Box::new(rows), Shape::Named(names)))
}

impl Source for Rows {
    fn read(&mut self, row: &mut Cells) -> Result<bool, ReadError> {
        typed::contained(FORMAT, || {
            let Some(fields) = self.rows.next().transpose().map_err(damaged)? else {
                return Ok(false);
            };
            self.line += 1;
            row.start(self.line);
            for ((_, field), logical) in fields.get_column_iter().zip(&self.types) {
                if !is_exact(field) {
                    row.inexact.push(row.len());
                }
                match field {
                    Field::Str(text) => row.push(text),
                    other => row.push(&text(other, logical.as_ref())),
                }
            }
            self.allowance.spend(row)?;
            Ok(true)
        })
    }
}

fn is_exact(field: &Field) -> bool {
    match *field {
        Field::Double(number) => typed::is_exact(number),
        Field::Float(_) | Field::Float16(_) => false,
        _ => true,
    }
}

fn text(field: &Field, logical: Option<&LogicalType>) -> String {
    let moment = |utc: Option<DateTime<Utc>>| {
        utc.map_or_else(|| "out of range".to_owned(), |utc| typed::moment(utc.naive_utc()))
    };
    match (field, logical) {
        (Field::Null, _) => String::new(),
        (Field::Str(text), _) => text.clone(),
        (Field::Float(number), _) => number.to_string(),
        (Field::Double(number), _) => number.to_string(),
        (Field::Decimal(_), _) => field.to_string().trim_end_matches('.').to_owned(),
        (&Field::TimestampMillis(count), _) => moment(DateTime::from_timestamp_millis(count)),
        (&Field::TimestampMicros(count), _) => moment(DateTime::from_timestamp_micros(count)),
        (&Field::Long(count), Some(LogicalType::Timestamp(stamp)))
            if stamp.unit == TimeUnit::NANOS =>
        {
            moment(Some(DateTime::from_timestamp_nanos(count)))
        }
        (Field::Bytes(bytes), Some(LogicalType::Uuid)) => {
            let groups = [0..4, 4..6, 6..8, 8..10, 10..16];
            groups.map(|group| hex::encode(&bytes.data()[group])).join("-")
        }
        (Field::Bytes(bytes), _) => hex::encode(bytes.data()),
        (Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_), _) => json(field),
        _ => field.to_string(),
    }
}

/// Writes a value as it would read in JSON Lines, with fields in their order.
fn json(field: &Field) -> String {
    let member = |name: String, value| format!("{}:{}", Value::from(name), json(value));
    let object = |members: Vec<String>| format!("{{{}}}", members.join(","));
    match field {
        Field::Null => "null".to_owned(),
        Field::ListInternal(list) => {
            format!("[{}]", list.elements().iter().map(json).collect::<Vec<_>>().join(","))
        }
        Field::Group(row) => {
            object(row.get_column_iter().map(|(name, value)| member(name.clone(), value)).collect())
        }
        Field::MapInternal(map) => object(
            map.entries().iter().map(|(key, value)| member(text(key, None), value)).collect(),
        ),
        Field::Str(_) | Field::Bytes(_) => Value::from(text(field, None)).to_string(),
        _ => match text(field, None) {
            bare if serde_json::from_str::<Value>(&bare).is_ok() => bare,
            other => Value::from(other).to_string(),
        },
    }
}

fn damaged(error: parquet::errors::ParquetError) -> ReadError {
    ReadError::damaged(FORMAT, error)
}
