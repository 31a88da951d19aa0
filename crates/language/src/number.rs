//! The numbers that a client gives and gets, and the words that stand for them inside an engine.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

/// The most units in an input or an output. A double holds every decimal of 15 digits, so every SDK
/// can show these exactly.
pub(crate) const LARGEST_UNITS: i64 = 999_999_999_999_999;

/// One evaluation's inputs or outputs by name, if all are whole numbers.
pub type Values = BTreeMap<String, Vec<i64>>;

/// One evaluation's inputs or outputs by name.
pub type Numbers = BTreeMap<String, Vec<Number>>;

/// An input or an output of a circuit.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(untagged, expecting = "expected a number")]
pub enum Number {
    /// A whole number. A comparison gives 1 or 0.
    Whole(i64),
    /// A float, or the double that prints as a decimal.
    Real(f64),
}

/// What a word of 64 bits means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A count of *units*, each with this many decimal places. With none it is a whole number.
    Fixed(u8),
    /// The bits of an IEEE 754 double.
    Float,
}

/// Some numbers that a client gives or gets.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Field {
    /// What the circuit calls them.
    pub name: String,
    /// How many there are.
    pub length: usize,
    /// What each is.
    pub kind: Kind,
    /// The least and the greatest that an input is declared to have.
    pub range: Option<[Number; 2]>,
}

impl Number {
    /// The nearest double.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Whole(number) => number as f64,
            Self::Real(number) => number,
        }
    }

    /// `None` unless it is [`Number::Whole`].
    pub fn whole(self) -> Option<i64> {
        if let Self::Whole(number) = self { Some(number) } else { None }
    }

    /// The same values, as numbers.
    pub fn of_values(values: &Values) -> Numbers {
        let numbers = |whole: &[i64]| whole.iter().copied().map(Self::Whole).collect();
        values.iter().map(|(name, whole)| (name.clone(), numbers(whole))).collect()
    }

    /// The same numbers as values, if all are whole.
    pub fn to_values(numbers: Numbers) -> Option<Values> {
        let whole =
            |numbers: Vec<Self>| numbers.into_iter().map(Self::whole).collect::<Option<_>>();
        numbers.into_iter().map(|(name, numbers)| Some((name, whole(numbers)?))).collect()
    }
}

impl Kind {
    /// A whole number.
    pub const WHOLE: Self = Self::Fixed(0);

    /// What a word stands for.
    pub fn number(self, word: i64) -> Number {
        match self {
            Self::WHOLE => Number::Whole(word),
            Self::Fixed(places) => Number::Real(word as f64 / unit(places) as f64),
            Self::Float => Number::Real(f64::from_bits(word as u64)),
        }
    }

    /// The word for a number, unless that would have to be rounded.
    pub(crate) fn word(self, number: Number) -> Option<i64> {
        let real = number.to_f64();
        let Self::Fixed(places) = self else { return Some(real.to_bits() as i64) };
        let units = (real * unit(places) as f64).round() as i64;
        (self.number(units).to_f64() == real).then_some(units)
    }

    /// A number of this kind as text, with all its decimal places.
    pub fn format(self, number: Number) -> String {
        match self {
            Self::Fixed(places @ 1..) => format!("{:.*}", places.into(), number.to_f64()),
            _ => number.to_string(),
        }
    }
}

/// How many units with this many decimal places make 1.
pub(crate) fn unit(places: u8) -> i64 {
    10i64.pow(places.into())
}

impl From<i64> for Number {
    fn from(number: i64) -> Self {
        Self::Whole(number)
    }
}

impl From<f64> for Number {
    fn from(number: f64) -> Self {
        Self::Real(number)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Whole(number) => write!(f, "{number}"),
            Self::Real(f64::INFINITY) => f.write_str("Infinity"),
            Self::Real(f64::NEG_INFINITY) => f.write_str("-Infinity"),
            Self::Real(number) => write!(f, "{number:?}"),
        }
    }
}

/// JSON has no infinity and no NaN, so those are strings, as in protobuf's mapping.
impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Whole(number) => serializer.serialize_i64(number),
            Self::Real(number) if number.is_finite() => serializer.serialize_f64(number),
            Self::Real(_) => serializer.collect_str(self),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::WHOLE => f.write_str("whole numbers"),
            Self::Fixed(1) => f.write_str("numbers with 1 decimal place"),
            Self::Fixed(places) => write!(f, "numbers with {places} decimal places"),
            Self::Float => f.write_str("finite floats"),
        }
    }
}
