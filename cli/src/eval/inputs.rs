//! A client's inputs, from a table or from the command line. No error here quotes a number.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use quoth_client::{Number, Numbers, Value};
use quoth_ingest::{Purpose, ReadError, Reading, Records, Row};
use quoth_language::{Circuit, Kind};
use quoth_records::{Columns, Normalization, Schema, Totals};

/// Every evaluation is held in memory.
const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct TableOptions {
    /// Copy this column, such as an id, to the output. It is not sent. Repeat it for more.
    #[arg(long, value_name = "COLUMN", requires = "file")]
    pub keep: Vec<String>,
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

/// The rows of a table.
#[derive(Default)]
pub struct Table {
    pub inputs: Vec<Numbers>,
    /// Each row's cells in the columns that are kept.
    pub kept: Vec<Vec<String>>,
}

/// One evaluation for each row: outputs carry no line number, so a skipped row would misalign them.
/// Columns that the circuit does not name are ignored.
pub fn read(file: &Path, circuit: &Circuit, options: &TableOptions) -> Result<Table> {
    let TableOptions { ref keep, no_header, delimiter, header_line, ref sheet, ref encoding } =
        *options;
    let names: Vec<&String> = circuit.program.input_fields().map(|field| &field.name).collect();
    let Layout { values, inputs, kept } = if no_header {
        Layout::by_number(names.len(), keep)?
    } else {
        Layout::by_name(&names, keep)
    };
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
        let (found, expected) =
            (cells.len(), inputs.iter().chain(&kept).max().map_or(0, |last| last + 1));
        let with_kept = if keep.is_empty() { "" } else { ", counting those that are kept" };
        ensure!(
            found == expected,
            "there are {found} columns, and the circuit has {expected} inputs{with_kept}"
        );
        let named =
            names.iter().zip(&inputs).map(|(name, &column)| input(circuit, name, &cells[column]));
        let numbers = named.collect::<Result<_>>()?;
        circuit.check_inputs(&numbers)?;
        Ok((numbers, kept.iter().map(|&column| cells[column].clone()).collect()))
    };
    let mut table = Table::default();
    for row in rows {
        match row? {
            Row::Record { line, value, .. } => {
                let (inputs, kept) = evaluation(&value).with_context(|| format!("line {line}"))?;
                table.inputs.push(inputs);
                table.kept.push(kept);
            }
            Row::Rejected(rejected) => return Err(ReadError::from(rejected).into()),
        }
    }
    Ok(table)
}

/// The columns to read, or none for all, and where among them each input and each kept column is.
struct Layout {
    values: Vec<String>,
    inputs: Vec<usize>,
    kept: Vec<usize>,
}

impl Layout {
    /// An input that is kept too is read once.
    fn by_name(names: &[&String], keep: &[String]) -> Self {
        let mut values: Vec<String> = names.iter().map(|&name| name.clone()).collect();
        let mut place = |name: &String| {
            let known = values.iter().position(|it| it == name);
            known.unwrap_or_else(|| {
                values.push(name.clone());
                values.len() - 1
            })
        };
        let kept = keep.iter().map(&mut place).collect();
        Self { values, inputs: (0..names.len()).collect(), kept }
    }

    /// The columns that are not kept are the inputs, in order.
    fn by_number(inputs: usize, keep: &[String]) -> Result<Self> {
        let column = |number: &String| {
            number.parse::<u16>().ok().and_then(|it| usize::from(it).checked_sub(1))
        };
        let kept: Option<Vec<_>> = keep.iter().map(column).collect();
        let kept = kept.context("with --no-header, --keep takes a column's number, from 1")?;
        let inputs = (0..).filter(|column| !kept.contains(column)).take(inputs).collect();
        Ok(Self { values: Vec::new(), inputs, kept })
    }
}

/// One evaluation, from arguments such as `x=1,2,3`.
pub fn from_arguments(circuit: &Circuit, arguments: &[String]) -> Result<Table> {
    let mut inputs = Numbers::new();
    for argument in arguments {
        let (name, text) = argument.split_once('=').context("--input takes NAME=NUMBERS")?;
        let (name, numbers) = input(circuit, name.trim(), text)?;
        ensure!(!inputs.contains_key(&name), "the input {name} is given twice");
        inputs.insert(name, numbers);
    }
    Ok(Table { inputs: vec![inputs], kept: vec![Vec::new()] })
}

/// Numbers between commas or spaces, or a JSON list of them.
fn input(circuit: &Circuit, name: &str, cell: &str) -> Result<(String, Vec<Number>)> {
    let field = circuit.program.input_fields().find(|field| field.name == name);
    let (kind, is_single) =
        field.map_or((Kind::Float, false), |field| (field.kind, field.length == 1));
    let cell = cell.trim();
    let list = cell.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(cell);
    ensure!(
        !(is_single && list.contains(',')),
        "the input {name} has a comma; write one number, with a point for decimals and nothing between thousands"
    );
    let words = list.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty());
    let numbers = words.map(|word| number(word, kind)).collect::<Result<_, _>>();
    Ok((name.to_owned(), numbers.map_err(|cause| anyhow!("the input {name} {cause}"))?))
}

fn number(word: &str, kind: Kind) -> Result<Number, String> {
    let number = word.parse().map_err(|_| format!("is not {kind} in plain digits"))?;
    let Kind::Fixed(places) = kind else { return Ok(Number::Real(number)) };
    let (digits, exponent) = word.split_once(['e', 'E']).unzip();
    let digits = digits.unwrap_or(word).trim_start_matches(['-', '+']);
    let (whole, fraction) = digits.split_once('.').unwrap_or_default();
    match exponent.map(str::parse::<usize>) {
        Some(Ok(shift)) if fraction.len() < shift.saturating_add(places.into()) => Err(
            "has an exponent, so a spreadsheet may have dropped its last digits; write it in full"
                .into(),
        ),
        None if places < 3
            && fraction.len() == 3
            && (1..=3).contains(&whole.len())
            && whole != "0" =>
        {
            Err("has three digits after a point, which could be thousands".into())
        }
        _ => Ok(Number::Real(number)),
    }
}
