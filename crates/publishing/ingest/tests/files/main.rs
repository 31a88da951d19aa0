//! Publishers' files: those that mean the same give the same records, and broken ones say where.

mod bytes;
mod delimited;
mod domains;
mod formats;
mod hashes;
mod items;
mod keys;
mod parquet_pages;
mod rejects;
mod sets;
mod stray_rows;

use std::io::Cursor;

use clap::Parser;
use quoth_ingest::{FileOptions, LeftOut, Purpose, ReadError, Reading, Records, Row};
use quoth_merkle_commit::Digest;
use quoth_records::{Columns, Normalization, ValueFormat};

const CLEAN: &str = "id,name,city\n007,\"Bond, J\",\n1E5,Zoë,\"two\nlines\"\n";

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    file: FileOptions,
    #[arg(long, default_value = "keyword")]
    mode: String,
    #[arg(long, default_value = "text")]
    normalize: Normalization,
}

fn reading(options: &str) -> Reading {
    let command = Command::parse_from(["test"].into_iter().chain(options.split_whitespace()));
    let purpose = match &command.mode[..] {
        "index" => Purpose::Index,
        "set" => Purpose::Set,
        _ => Purpose::Keyword,
    };
    command.file.reading(purpose, command.normalize)
}

#[derive(Debug, PartialEq)]
struct Outcome {
    rows: Vec<Row>,
    values: ValueFormat,
    columns: Columns,
    /// Each cause, with its count and its first line.
    left_out: Vec<(LeftOut, u64, u64)>,
}

/// Also checks the file's hash, and that an auditor who has the manifest reads the file alike.
fn open(file: impl AsRef<[u8]>, options: &str) -> Result<Outcome, ReadError> {
    let once = |reading| -> Result<Outcome, ReadError> {
        let mut records = stream(Cursor::new(file.as_ref().to_vec()), reading)?;
        let rows = records.by_ref().collect::<Result<_, _>>()?;
        let (values, columns) = (records.values().clone(), records.columns().clone());
        let left_out = records.left_out().iter().collect();
        assert_eq!(records.finish(), Ok(Digest::of(file.as_ref())));
        Ok(Outcome { rows, values, columns, left_out })
    };
    let outcome = once(reading(options))?;
    let audited = once(Reading { columns: outcome.columns.clone(), ..reading(options) });
    assert_eq!(audited.as_ref(), Ok(&outcome));
    Ok(outcome)
}

/// The keys that an audit finds, if the first release wrote the manifest with these columns.
fn keys_in_first_release(file: impl AsRef<[u8]>, options: &str, columns: &str) -> Vec<String> {
    let reading = Reading { columns: serde_json::from_str(columns).unwrap(), ..reading(options) };
    let rows = stream(Cursor::new(file.as_ref().to_vec()), reading).unwrap();
    let key = |row| match row {
        Ok(Row::Record { key, .. }) => String::from_utf8(key).ok(),
        Ok(Row::Rejected(_)) => None,
        Err(error) => panic!("{error}"),
    };
    rows.filter_map(key).collect()
}

/// Each record as `key=field|field`, stopping at a rejected row.
fn read(file: impl AsRef<[u8]>, options: &str) -> Result<Vec<String>, ReadError> {
    let show = |row| match row {
        Row::Record { key, value, .. } => {
            let key = match options.contains("--mode index") {
                true => u64::from_be_bytes(key.try_into().unwrap()).to_string(),
                false => String::from_utf8(key).unwrap(),
            };
            let fields: Vec<&str> = value
                .split(|&byte| byte == 0xff)
                .map(|text| str::from_utf8(text).unwrap())
                .collect();
            Ok(format!("{key}={}", fields.join("|")))
        }
        Row::Rejected(rejected) => Err(rejected.into()),
    };
    open(file, options)?.rows.into_iter().map(show).collect()
}

#[track_caller]
fn gives(file: impl AsRef<[u8]>, options: &str, expected: &[&str]) {
    let start = String::from_utf8_lossy(file.as_ref()).chars().take(200).collect::<String>();
    let expected = expected.iter().map(|record| record.to_string()).collect();
    assert_eq!(read(file, options), Ok(expected), "{start:?}");
}

#[track_caller]
fn is_clean(file: impl AsRef<[u8]>, options: &str) {
    gives(&file, options, &["007=Bond, J|", "1E5=Zoë|two\nlines"]);
    assert_eq!(open(file, options).unwrap().values, open(CLEAN, "").unwrap().values);
}

#[track_caller]
fn fails(file: impl AsRef<[u8]>, options: &str, line: u64, fault: quoth_ingest::Fault) {
    let start = String::from_utf8_lossy(file.as_ref()).chars().take(200).collect::<String>();
    assert_eq!(read(file, options), Err(ReadError::Line { line, fault }), "{start:?}");
}

fn stream(file: impl std::io::Read + 'static, reading: Reading) -> Result<Records, ReadError> {
    Records::new(quoth_ingest::Bytes::from_reader(file, reading.max_bytes, true)?, reading)
}
