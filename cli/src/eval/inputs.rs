//! A client's inputs, from a table or from the command line. No error here quotes a number.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use quoth_circuit::Plan;
use quoth_client::{Value, Values};
use quoth_ingest::{Purpose, ReadError, Reading, Records, Row};
use quoth_records::{Columns, Normalization, Schema, Totals};

/// Every evaluation is held in memory.
const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct TableOptions {
    /// The table has no header: its columns are the inputs, in the circuit's order.
    #[arg(long, requires = "file")]
    no_header: bool,
    /// The character between fields [default: whichever of tab , ; | fits]
    #[arg(long, value_name = "CHARACTER", requires = "file")]
    delimiter: Option<char>,
    /// The line of the header, or of the first row if there is none [default: the first below any title]
    #[arg(long, value_name = "N", requires = "file", value_parser = clap::value_parser!(u64).range(1..))]
    header_line: Option<u64>,
    /// A workbook's sheet: a name or a number from 1 [default: the only one with content]
    #[arg(long, requires = "file")]
    sheet: Option<String>,
    /// The text's encoding, such as windows-1252 [default: UTF-8, unless a byte order mark names another]
    #[arg(long, value_name = "NAME", requires = "file")]
    encoding: Option<String>,
}

/// One evaluation for each row: outputs carry no line number, so a skipped row would misalign them.
/// Columns that the circuit does not name are ignored.
pub fn read(file: &Path, plan: &Plan, options: &TableOptions) -> Result<Vec<Values>> {
    let TableOptions { no_header, delimiter, header_line, ref sheet, ref encoding } = *options;
    let names: Vec<String> = plan.circuit().inputs().map(|field| field.name.clone()).collect();
    let values = if no_header { Vec::new() } else { names.clone() };
    let columns = Columns {
        values,
        no_header,
        delimiter,
        header_line,
        sheet: sheet.clone(),
        totals: Some(Totals::Keep),
        encoding: encoding.clone(),
        ..Columns::default()
    };
    let reading = Reading {
        purpose: Purpose::Index,
        columns,
        normalization: Normalization::Index,
        max_bytes: MAX_FILE_BYTES,
        is_encoding_inherited: false,
    };
    let rows = Records::open(file, reading)?;
    let schema = Schema { values: rows.values().clone(), ..Schema::raw() };

    let evaluation = |stored: &[u8]| {
        let cells = match schema.decode(stored)? {
            Value::Text(cell) => vec![cell],
            Value::Fields(cells) => cells.into_iter().map(|(_, cell)| cell).collect(),
            Value::Raw(_) | Value::List(_) => bail!("the row is not text"),
        };
        let (found, expected) = (cells.len(), names.len());
        ensure!(
            found == expected,
            "there are {found} columns, and the circuit has {expected} inputs"
        );
        let inputs = names.iter().zip(&cells).map(|(name, cell)| input(name, cell));
        let values = inputs.collect::<Result<_>>()?;
        plan.check_inputs(&values)?;
        Ok(values)
    };
    let mut evaluations = Vec::new();
    for row in rows {
        match row? {
            Row::Record { line, value, .. } => {
                evaluations.push(evaluation(&value).with_context(|| format!("line {line}"))?);
            }
            Row::Rejected(rejected) => return Err(ReadError::from(rejected).into()),
        }
    }
    Ok(evaluations)
}

/// One evaluation, from arguments such as `x=1,2,3`.
pub fn from_arguments(arguments: &[String]) -> Result<Values> {
    let mut values = Values::new();
    for argument in arguments {
        let (name, text) = argument.split_once('=').context("--input takes NAME=NUMBERS")?;
        let (name, numbers) = input(name.trim(), text)?;
        ensure!(!values.contains_key(&name), "the input {name} is given twice");
        values.insert(name, numbers);
    }
    Ok(values)
}

/// Numbers between commas or spaces, or a JSON list of them.
fn input(name: &str, cell: &str) -> Result<(String, Vec<i64>)> {
    let cell = cell.trim();
    let list = cell.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(cell);
    let words = list.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty());
    // Tools that keep numbers as floats write 41.0. But 41.000 could be thousands.
    let numbers = words.map(|word| word.strip_suffix(".0").unwrap_or(word).parse().ok());
    let not_numbers = || format!("the input {name} is not whole numbers in plain digits");
    Ok((name.to_owned(), numbers.collect::<Option<_>>().with_context(not_numbers)?))
}
