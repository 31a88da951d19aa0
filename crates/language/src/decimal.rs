//! The numbers that are written in a circuit. They are exact.

use crate::number::unit;

/// The most decimal places for which 1 still fits in a word.
pub(crate) const MAX_PLACES: u8 = 18;

/// `units / 10^places`
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decimal {
    pub(crate) units: i64,
    pub(crate) places: u8,
}

impl Decimal {
    pub(crate) const fn whole(units: i64) -> Self {
        Self { units, places: 0 }
    }

    /// Reads a well-formed number with the places that it was written with, if a word holds it.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let units: i64 = format!("{whole}{fraction}").parse().ok()?;
        Self::new(units, (fraction.len() as i64).checked_sub(exponent.parse().ok()?)?)
    }

    fn new(units: i64, places: i64) -> Option<Self> {
        let zeros = u32::try_from(places.min(0).unsigned_abs()).ok()?;
        let places = u8::try_from(places.max(0)).ok().filter(|&places| places <= MAX_PLACES)?;
        let units = units.checked_mul(10i64.checked_pow(zeros)?).filter(|&it| it != i64::MIN)?;
        Some(Self { units, places })
    }

    /// The same number without trailing zeros, which would only make products larger.
    pub(crate) fn shortest(mut self) -> Self {
        while self.places > 0 && self.units % 10 == 0 {
            self = Self { units: self.units / 10, places: self.places - 1 };
        }
        self
    }

    /// The same number with exactly this many places, if it can be written so.
    pub(crate) fn with_places(self, places: u8) -> Option<Self> {
        let shortest = self.shortest();
        let units = shortest.units.checked_mul(unit(places.checked_sub(shortest.places)?))?;
        Some(Self { units, places })
    }

    /// `1 / self`, if that is a decimal too.
    pub(crate) fn reciprocal(self) -> Option<Self> {
        let places = (0..=MAX_PLACES).find(|&it| unit(it).checked_rem(self.units) == Some(0))?;
        Self::new(unit(places) / self.units, i64::from(places) - i64::from(self.places))
    }

    /// The nearest double.
    pub(crate) fn to_f64(self) -> f64 {
        format!("{}e-{}", self.units, self.places).parse().expect("this is a float's syntax")
    }
}
