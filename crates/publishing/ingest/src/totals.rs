//! Tells a table's row of totals from a record whose key happens to be "total".

use crate::cells::Cells;

/// What spreadsheets call such a row, in lower case.
const LABELS: [&str; 26] = [
    "total",
    "totals",
    "subtotal",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "gesamtsumme",
    "gesamtergebnis",
    "ergebnis",
    "totaal",
    "totale",
    "totalt",
    "total général",
    "total general",
    "somme",
    "suma",
    "summa",
    "razem",
    "toplam",
    "итого",
    "всего",
    "合計",
    "合计",
    "总计",
    "합계",
];
const MAX_LABEL_BYTES: usize = 64;
/// A number may have a unit or a currency, as `10 pcs` and `USD 10` do.
const MAX_UNIT_LETTERS: usize = 3;

/// What the records so far add up to.
#[derive(Default)]
pub(crate) struct Sums {
    all: Vec<Sum>,
    /// The same, since the last header or row of totals.
    section: Vec<Sum>,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    filled: u64,
    total: f64,
    largest: f64,
}

/// How much a row looks like totals.
#[derive(PartialEq)]
pub(crate) enum Likeness {
    None,
    /// Its label and its numbers would suit totals, but do not prove it.
    IfLast,
    /// It has such a label, and a number that is its column's sum.
    AddsUp,
}

impl Sums {
    pub(crate) fn add(&mut self, row: &Cells) {
        for sums in [&mut self.all, &mut self.section] {
            sums.resize(row.len().max(sums.len()), Sum::default());
        }
        for column in (0..row.len()).filter(|&column| is_filled(row, column)) {
            let number = number(row.get(column)).unwrap_or(0.0);
            for sum in [&mut self.all[column], &mut self.section[column]] {
                sum.filled += 1;
                sum.total += number;
                sum.largest = sum.largest.max(number);
            }
        }
    }

    pub(crate) fn end_section(&mut self) {
        self.section.clear();
    }

    pub(crate) fn judge(&self, row: &Cells) -> Likeness {
        let mut filled = (0..row.len()).filter(|&column| is_filled(row, column));
        let label = filled.next().map_or("", |column| row.get(column).trim());
        if label.len() > MAX_LABEL_BYTES || !has_label(label) {
            return Likeness::None;
        }
        let others: Vec<(usize, &str)> = filled.map(|column| (column, row.get(column))).collect();
        let any_number = |holds: &dyn Fn(f64, &Sum) -> bool| {
            let pairs = others.iter().flat_map(|&(column, cell)| {
                [&self.all, &self.section].map(|sums| number(cell).zip(sums.get(column)))
            });
            pairs.flatten().any(|(number, sum)| holds(number, sum))
        };
        let most = self.all.iter().map(|sum| sum.filled).max();
        let has_gap = (self.all.iter().enumerate())
            .any(|(column, sum)| !is_filled(row, column) && Some(sum.filled) == most);
        // A list of words has "total" in lower case, and its count may be a sum by chance.
        let is_word = label.chars().all(char::is_lowercase);
        if any_number(&|number, sum| sum.comes_to(number)) {
            return if is_word && !has_gap { Likeness::IfLast } else { Likeness::AddsUp };
        }

        let is_heading = !is_word && is_label(label.split(':').next().unwrap_or_default().trim());
        let is_formula = |cell: &str| cell.starts_with('=');
        let is_numeric = others.iter().all(|(_, cell)| is_formula(cell) || number(cell).is_some());
        let suits = has_gap
            || others.iter().any(|(_, cell)| is_formula(cell))
            || any_number(&|it, sum| {
                it == sum.filled as f64 || (sum.total != 0.0 && it >= sum.largest)
            });
        if is_heading && is_numeric && suits { Likeness::IfLast } else { Likeness::None }
    }
}

impl Sum {
    /// Whether several numbers come to this one. Each may have been rounded for display.
    fn comes_to(&self, number: f64) -> bool {
        let rounding = if number.fract() == 0.0 { 1e-6 } else { 0.005 * self.filled as f64 };
        self.filled > 1 && (number - self.total).abs() < rounding.min(0.001 * self.total.abs())
    }
}

/// A dash stands for an empty cell.
fn is_filled(row: &Cells, column: usize) -> bool {
    row.get(column).contains(char::is_alphanumeric)
}

/// Whether the text is a label, or starts or ends with one, as "North total" does.
fn has_label(text: &str) -> bool {
    let ends = text.split_once(' ').zip(text.rsplit_once(' '));
    is_label(text) || ends.is_some_and(|((first, _), (_, last))| is_label(first) || is_label(last))
}

fn is_label(text: &str) -> bool {
    let text = text.trim_end_matches(':');
    match text.is_ascii() {
        true => LABELS.iter().any(|label| label.eq_ignore_ascii_case(text)),
        false => LABELS.contains(&&text.to_lowercase()[..]),
    }
}

/// Reads a number as a spreadsheet shows it, such as `1,234.50 €`. It serves only to compare a row
/// with its column, so a wrong reading of `1.234` changes no data.
fn number(cell: &str) -> Option<f64> {
    let (mut digits, mut count, mut decimals, mut sign) = (0.0, 0, None, 1.0);
    let mut letters = 0;
    for c in cell.chars() {
        match c.to_digit(10) {
            Some(digit) => {
                (digits, count) = (10.0 * digits + f64::from(digit), count + 1);
                decimals = decimals.map(|decimals: i32| decimals + 1);
            }
            None if c == '.' || c == ',' => decimals = Some(0),
            None if count == 0 && "-−(".contains(c) => sign = -1.0,
            None if c.is_alphabetic() && letters == MAX_UNIT_LETTERS => return None,
            None if c.is_alphabetic() => letters += 1,
            None => {}
        }
    }
    // Three digits after the last separator are thousands, unless only zeros come before them.
    let decimals = decimals.filter(|&decimals| decimals != 3 || digits < 1000.0).unwrap_or(0);
    (count > 0).then(|| sign * digits / 10f64.powi(decimals))
}
