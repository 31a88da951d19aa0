//! What the operators mean for whole numbers, decimals and floats.
//!
//! Decimals are exact. A sum has the places of its finer operand, and a product those of both. As
//! soon as one operand is a float, so is the result.

use super::graph::{Graph, Operand};
use crate::decimal::{Decimal, MAX_PLACES};
use crate::number::unit;
use crate::{CircuitError, Float, Kind, Operator, refuse, require};

type Compiled = Result<Operand, CircuitError>;

pub(super) const ZERO: Operand = Operand::Constant(Decimal::whole(0));

impl Graph {
    pub(super) fn prefix(&mut self, mark: &str, a: Operand) -> Compiled {
        match (mark, self.kind(a)) {
            ("not", _) => self.infix("==", a, ZERO),
            (_, Kind::Float) => self.multiply(a, Operand::Constant(Decimal::whole(-1))),
            (_, kind) => self.apply(Operator::Negate, &[a], kind),
        }
    }

    pub(super) fn infix(&mut self, mark: &str, a: Operand, b: Operand) -> Compiled {
        use Operator::{And, Or, Quotient, Remainder};
        let (kind, whole) = (self.common_kind(&[a, b]), Kind::WHOLE);
        let (fixed, float, result) = match mark {
            "+" => (Operator::Add, Float::Add, kind),
            "-" => (Operator::Subtract, Float::Subtract, kind),
            "<" => (Operator::Less, Float::Less, whole),
            "<=" => (Operator::LessOrEqual, Float::LessOrEqual, whole),
            "==" => (Operator::Equal, Float::Equal, whole),
            ">" => return self.infix("<", b, a),
            ">=" => return self.infix("<=", b, a),
            "!=" if kind == Kind::Float => {
                return self.infix("==", a, b).and_then(|it| self.prefix("not", it));
            }
            "!=" => return self.apply_alike(Operator::NotEqual, [a, b], whole),
            "*" => return self.multiply(a, b),
            "and" | "or" => {
                let operands = [self.truth(a)?, self.truth(b)?];
                return self.apply(if mark == "or" { Or } else { And }, &operands, whole);
            }
            _ if matches!(b, Operand::Constant(Decimal { units: 0, .. })) => {
                refuse!(self.line, "this divides by zero")
            }
            "/" => return self.divide(a, b),
            _ if kind == Kind::Float => refuse!(self.line, "ill-typed: `{mark}` takes no floats"),
            "//" => return self.apply_alike(Quotient, [a, b], whole),
            _ => return self.apply_alike(Remainder, [a, b], kind),
        };
        self.apply_alike(
            if kind == Kind::Float { Operator::Float(float) } else { fixed },
            [a, b],
            result,
        )
    }

    pub(super) fn power(&mut self, base: Operand, exponent: u64) -> Compiled {
        match exponent {
            0 => Ok(Operand::Constant(Decimal::whole(1))),
            1 => Ok(base),
            _ => {
                let root = self.power(base, exponent / 2)?;
                let square = self.multiply(root, root)?;
                if exponent % 2 == 1 { self.multiply(square, base) } else { Ok(square) }
            }
        }
    }

    pub(super) fn abs(&mut self, a: Operand) -> Compiled {
        let kind = self.kind(a);
        self.apply(
            if kind == Kind::Float { Operator::Float(Float::Abs) } else { Operator::Abs },
            &[a],
            kind,
        )
    }

    /// Takes [`Operator::Min`] or [`Operator::Max`]. Of floats it gives `a`, unless `b` is beyond it.
    pub(super) fn extreme(&mut self, which: Operator, a: Operand, b: Operand) -> Compiled {
        match self.common_kind(&[a, b]) {
            Kind::Float => {
                let is_beyond = self.infix(if which == Operator::Min { "<" } else { ">" }, b, a)?;
                self.select(is_beyond, b, a)
            }
            kind => self.apply_alike(which, [a, b], kind),
        }
    }

    pub(super) fn select(&mut self, condition: Operand, a: Operand, b: Operand) -> Compiled {
        let (kind, condition) = (self.common_kind(&[a, b]), self.truth(condition)?);
        let (a, b) = (self.convert(a, kind)?, self.convert(b, kind)?);
        match condition {
            Operand::Constant(it) if self.length(a) == self.length(b) => {
                Ok(if it.units != 0 { a } else { b })
            }
            _ => self.apply(Operator::Select, &[condition, a, b], kind),
        }
    }

    pub(super) fn round(&mut self, a: Operand, places: u8) -> Compiled {
        let scale = |places| Operand::Constant(Decimal::whole(unit(places)));
        match self.kind(a) {
            Kind::Fixed(has) if has <= places => Ok(a),
            Kind::Fixed(has) => {
                self.apply(Operator::Round, &[a, scale(has - places)], Kind::Fixed(places))
            }
            Kind::Float => {
                let scaled = self.multiply(a, scale(places))?;
                let rounded = self.apply(Operator::Float(Float::Round), &[scaled], Kind::Float)?;
                self.divide(rounded, scale(places))
            }
        }
    }

    /// The kind that holds all of these.
    pub(super) fn common_kind(&self, operands: &[Operand]) -> Kind {
        operands.iter().fold(Kind::WHOLE, |common, &operand| match (common, self.kind(operand)) {
            (Kind::Fixed(one), Kind::Fixed(other)) => Kind::Fixed(one.max(other)),
            _ => Kind::Float,
        })
    }

    /// The same number, as a kind that holds it.
    pub(super) fn convert(&mut self, a: Operand, kind: Kind) -> Compiled {
        match (a, self.kind(a), kind) {
            (_, has, _) if has == kind => Ok(a),
            (_, Kind::Float, _) => unreachable!("only a float holds a float"),
            (Operand::Constant(it), _, Kind::Float) => self.float(it.to_f64()),
            (Operand::Constant(it), _, Kind::Fixed(places)) => match it.with_places(places) {
                Some(finer) => Ok(Operand::Constant(finer)),
                None => refuse!(
                    self.line,
                    "too large: with {places} decimal places, a number here has over 18 digits"
                ),
            },
            (_, Kind::Fixed(has), Kind::Fixed(places)) => {
                let factor = Operand::Constant(Decimal::whole(unit(places - has)));
                self.apply(Operator::Multiply, &[a, factor], kind)
            }
            (_, Kind::WHOLE, Kind::Float) => self.apply(Operator::ToFloat, &[a], kind),
            (_, Kind::Fixed(has), Kind::Float) => {
                let operands =
                    [self.apply(Operator::ToFloat, &[a], kind)?, self.float(unit(has) as f64)?];
                self.apply(Operator::Float(Float::Divide), &operands, kind)
            }
        }
    }

    fn multiply(&mut self, a: Operand, b: Operand) -> Compiled {
        let (Kind::Fixed(one), Kind::Fixed(other)) = (self.kind(a), self.kind(b)) else {
            return self.apply_alike(Operator::Float(Float::Multiply), [a, b], Kind::Float);
        };
        let places = one + other;
        require!(
            places <= MAX_PLACES,
            self.line,
            "too large: this product has {places} decimal places, and the most is {MAX_PLACES}; `round` its factors"
        );
        self.apply(Operator::Multiply, &[a, b], Kind::Fixed(places))
    }

    /// A quotient is exact if the divisor is known and has a decimal reciprocal, and otherwise a float.
    fn divide(&mut self, a: Operand, b: Operand) -> Compiled {
        if let (Kind::Fixed(_), Operand::Constant(divisor)) = (self.kind(a), b)
            && let Some(reciprocal) = divisor.reciprocal()
        {
            return self.multiply(a, Operand::Constant(reciprocal));
        }
        let operands = [self.convert(a, Kind::Float)?, self.convert(b, Kind::Float)?];
        self.apply(Operator::Float(Float::Divide), &operands, Kind::Float)
    }

    /// A word that is 0 just if the number is. A float has two zeros.
    fn truth(&mut self, a: Operand) -> Compiled {
        if self.kind(a) == Kind::Float { self.infix("!=", a, ZERO) } else { Ok(a) }
    }

    /// Applies an operator once its operands are of one kind.
    fn apply_alike(&mut self, operator: Operator, [a, b]: [Operand; 2], result: Kind) -> Compiled {
        let kind = self.common_kind(&[a, b]);
        let operands = [self.convert(a, kind)?, self.convert(b, kind)?];
        self.apply(operator, &operands, result)
    }
}
