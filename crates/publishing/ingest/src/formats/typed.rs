//! What the formats with typed cells share: one way to write each type as text, and two guards.

use std::panic::{AssertUnwindSafe, catch_unwind};

use chrono::{NaiveDateTime, NaiveTime};

use crate::ReadError;
use crate::cells::Cells;

/// Whether a float is surely the whole number that was typed. Spreadsheets keep 15 digits.
pub(super) fn is_exact(number: f64) -> bool {
    number.fract() == 0.0 && number.abs() < 1e15
}

/// Writes a date in ISO 8601, leaving out a time of midnight.
pub(super) fn moment(moment: NaiveDateTime) -> String {
    match moment.time() {
        NaiveTime::MIN => moment.date().to_string(),
        time => format!("{}T{time}", moment.date()),
    }
}

/// Turns a panic into an error. The libraries for these formats panic on some damaged files.
pub(super) fn contained<T>(
    format: &'static str,
    read: impl FnOnce() -> Result<T, ReadError>,
) -> Result<T, ReadError> {
    catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(ReadError::damaged(format, "part of it cannot be decoded")))
}

/// Counts the text that comes out, since one stored string can stand for any number of cells.
pub(super) struct Allowance {
    max_bytes: u64,
    spent: u64,
}

impl Allowance {
    pub(super) fn new(max_bytes: u64) -> Self {
        Self { max_bytes, spent: 0 }
    }

    pub(super) fn spend(&mut self, row: &Cells) -> Result<(), ReadError> {
        self.spent += row.text_bytes() as u64 + row.len() as u64;
        if self.spent > self.max_bytes { Err(ReadError::TooLarge(self.max_bytes)) } else { Ok(()) }
    }
}
