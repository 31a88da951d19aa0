//! One sheet of an Excel workbook. A row's line is its number in the sheet.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::{mem, thread, vec};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Style, Xlsx};
use zip::ZipArchive;

use super::typed::{self, Allowance};
use super::{Opened, Shape};
use crate::cells::{Cells, Source};
use crate::header::find_column;
use crate::{Fault, MAX_COLUMNS, MAX_LINE_BYTES, ReadError, Reading};

const FORMAT: &str = "xlsx";
const MAX_ROWS: u64 = 1 << 20;
/// All of a workbook but its sheets is held in memory.
const MAX_HELD_BYTES: u64 = 512 << 20;
/// The most that a part may inflate. Real sheets deflate about tenfold.
const MAX_INFLATION: u64 = 200;
const BATCH_BYTES: usize = 256 << 10;

type Workbook = Xlsx<BufReader<File>>;
type Batch = Result<Vec<Cells>, ReadError>;

/// The library's cell reader borrows its workbook, so both live on a thread of their own.
struct Sheet {
    batches: Receiver<Batch>,
    batch: vec::IntoIter<Cells>,
}

pub(super) fn open(mut file: File, reading: &Reading) -> Result<Opened, ReadError> {
    let (wanted, max_bytes) = (reading.columns.sheet.as_deref(), reading.max_bytes);
    check_archive(&file, max_bytes)?;
    let (has_placeholders, checks_formulas) =
        (has_placeholders(&file), !reading.columns.reader.is_first());
    file.rewind()?;
    let (mut workbook, name) = typed::contained(FORMAT, || {
        let mut workbook = Xlsx::new(BufReader::new(file)).map_err(damaged)?;
        choose_sheet(&mut workbook, wanted).map(|name| (workbook, name))
    })?;
    let (sender, batches) = sync_channel(1);
    thread::Builder::new().spawn(move || {
        let send = || {
            let uncomputed = match checks_formulas {
                true => uncomputed(&mut workbook, &name, has_placeholders)?,
                false => Vec::new(),
            };
            send_rows(&mut workbook, &name, &uncomputed, Allowance::new(max_bytes), &sender)
        };
        sender.send(typed::contained(FORMAT, send))
    })?;
    Ok((Box::new(Sheet { batches, batch: Vec::new().into_iter() }), Shape::Grid))
}

impl Source for Sheet {
    fn read(&mut self, row: &mut Cells) -> Result<bool, ReadError> {
        loop {
            if let Some(next) = self.batch.next() {
                *row = next;
                return Ok(true);
            }
            let Ok(batch) = self.batches.recv() else { return Ok(false) };
            self.batch = batch?.into_iter();
        }
    }
}

/// Checks each part against the size that it declares, before the library inflates it into memory.
fn check_archive(file: &File, max_bytes: u64) -> Result<(), ReadError> {
    let plausible = MAX_INFLATION * file.metadata()?.len() + (16 << 20);
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    if archive.index_for_name("[Content_Types].xml").is_none() {
        return Err(ReadError::Unsupported("a zip archive and not an xlsx workbook; unpack it"));
    }
    let (mut total, mut held) = (0u64, 0u64);
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(damaged)?;
        let size = part.size();
        total = total.saturating_add(size);
        if !part.name_raw().starts_with(b"xl/worksheets/") {
            held = held.saturating_add(size);
        }
        if total > max_bytes {
            return Err(ReadError::TooLarge(max_bytes));
        }
        if total > plausible || held > MAX_HELD_BYTES {
            return Err(ReadError::Unsupported("a workbook that inflates too far; save it as CSV"));
        }
        if io::copy(&mut part.by_ref().take(size + 1), &mut io::sink()).map_err(damaged)? > size {
            return Err(damaged("a part is larger than it declares"));
        }
    }
    Ok(())
}

fn choose_sheet(workbook: &mut Workbook, wanted: Option<&str>) -> Result<String, ReadError> {
    let names = workbook.sheet_names();
    if let Some(wanted) = wanted {
        let found = find_column(&names, wanted).map(|position| names[position].clone());
        return found.map_err(|_| ReadError::UnchosenSheet(names));
    }
    let mut filled = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible {
            let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?;
            while let Some(cell) = cells.next_cell().map_err(damaged)? {
                if *cell.get_value() != DataRef::Empty {
                    filled.push(sheet.name);
                    break;
                }
            }
        }
    }
    match (&filled[..], &names[..]) {
        ([only], _) | ([], [only]) => Ok(only.clone()),
        _ => Err(ReadError::UnchosenSheet(names)),
    }
}

/// Whether the workbook asks to be computed when it is opened. Libraries that cannot compute a
/// formula ask for that, and some write 0 as its result.
fn has_placeholders(file: &File) -> bool {
    let mut settings = String::new();
    let mut read = || -> io::Result<_> {
        ZipArchive::new(BufReader::new(file))?
            .by_name("xl/workbook.xml")?
            .read_to_string(&mut settings)
    };
    read().is_ok()
        && ["1", "true"].iter().any(|yes| settings.contains(&format!("fullCalcOnLoad=\"{yes}\"")))
}

/// The positions of the formulas that have no result, in order. The library gives a cell's formula
/// or its style but not both, so this takes a pass of its own.
fn uncomputed(
    workbook: &mut Workbook,
    name: &str,
    has_placeholders: bool,
) -> Result<Vec<(u32, u32)>, ReadError> {
    let (mut cells, mut positions) =
        (workbook.worksheet_cells_reader(name).map_err(damaged)?, Vec::new());
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        let has_no_result = match cell.value {
            DataRef::Empty => true,
            DataRef::Float(number) => has_placeholders && number == 0.0,
            DataRef::DateTime(serial) => has_placeholders && serial.as_f64() == 0.0,
            _ => false,
        };
        if has_no_result && cell.formula.is_some() {
            positions.push(cell.pos);
        }
    }
    Ok(positions)
}

/// Returns the last batch. A row that the sheet leaves out is blank, as it is in an export to CSV.
fn send_rows(
    workbook: &mut Workbook,
    name: &str,
    uncomputed: &[(u32, u32)],
    mut allowance: Allowance,
    sender: &SyncSender<Batch>,
) -> Batch {
    let mut cells = workbook.worksheet_cells_reader(name).map_err(damaged)?;
    let (mut batch, mut bytes, mut row) = (Vec::new(), 0, Cells::default());
    row.start(1);
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
        let (line, column) = cell.get_position();
        let (line, column) = (u64::from(line) + 1, column as usize);
        let is_uncomputed = uncomputed.binary_search(&cell.get_position()).is_ok();
        if *cell.get_value() == DataRef::Empty && !is_uncomputed {
            continue;
        }
        if (line, column) < (row.line, row.len()) || line > MAX_ROWS || column >= MAX_COLUMNS {
            return Err(damaged(format!("a cell of row {line} is out of place")));
        }
        while row.line < line {
            row.widen(1);
            allowance.spend(&row)?;
            bytes += row.bytes();
            let next = row.line + 1;
            batch.push(mem::take(&mut row));
            row.start(next);
            if bytes > BATCH_BYTES {
                bytes = 0;
                if sender.send(Ok(mem::take(&mut batch))).is_err() {
                    return Ok(Vec::new());
                }
            }
        }
        row.widen(column);
        row.uncomputed.extend(is_uncomputed.then_some(column));
        push(&mut row, cell.get_value(), cells.styles().get(style));
        if row.text_bytes() > MAX_LINE_BYTES {
            return Err(Fault::LineTooLong.at(line));
        }
    }
    allowance.spend(&row)?;
    batch.push(row);
    Ok(batch)
}

fn push(row: &mut Cells, value: &DataRef, style: Option<&Style>) {
    let format = style.and_then(|style| style.number_format.as_ref());
    let format = format.map_or("General", |format| &format.format_code);
    let (text, is_exact) = match value {
        DataRef::SharedString(text) => (text.replace("\r\n", "\n"), true),
        DataRef::String(text) => (text.replace("\r\n", "\n"), true),
        DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => (text.clone(), true),
        &DataRef::Float(value) => number(value, format),
        DataRef::Int(value) => (value.to_string(), true),
        DataRef::Bool(value) => (value.to_string().to_uppercase(), true),
        DataRef::DateTime(serial) => match serial.as_datetime().filter(|_| serial.is_datetime()) {
            Some(moment) if serial.as_f64() < 1.0 => (moment.time().to_string(), true),
            Some(moment) => (typed::moment(moment), true),
            None => (serial.as_f64().to_string(), false),
        },
        DataRef::Error(error) => (error.to_string(), false),
        DataRef::Empty => (String::new(), true),
    };
    if !is_exact {
        row.inexact.push(row.len());
    }
    row.push(&text);
}

/// A sheet shows `00123` by a format of zeros. Under any other format, such as the one that typing
/// `1E5` sets, what the publisher sees is not the number that is stored.
fn number(value: f64, format: &str) -> (String, bool) {
    let is_whole = typed::is_exact(value);
    if is_whole && format.len() < 256 && format.bytes().all(|byte| byte == b'0') {
        return (format!("{value:0width$}", width = format.len()), true);
    }
    let shown: f64 = format!("{value:.14e}").parse().unwrap_or(value);
    (shown.to_string(), is_whole && (format == "@" || format.eq_ignore_ascii_case("General")))
}

fn damaged(cause: impl ToString) -> ReadError {
    ReadError::damaged(FORMAT, cause)
}
