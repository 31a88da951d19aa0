//! Runs a program over the integers, on intervals. On exact inputs it gives the exact results.

use std::ops::ControlFlow;

use crate::{Id, Kind, Op, Operator, Origin, Program};

/// The least and the greatest that a word can be. It is `None` if 128 bits do not hold them, after a
/// division by what may be zero, and for a float.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Interval(Option<(i128, i128)>);

impl Program {
    /// Shows `visit` the intervals of each node in turn, until it breaks. `given` has those of an
    /// input's or a plain's numbers, which are padded with zeros. A node that is more private than
    /// `most` is shown none.
    pub(crate) fn walk<Found>(
        &self,
        most: Origin,
        given: impl Fn(&Op) -> Vec<Interval>,
        mut visit: impl FnMut(Id, &[Interval]) -> ControlFlow<Found>,
    ) -> Option<Found> {
        let (mut all, last_uses) = (Vec::<Vec<Interval>>::new(), self.last_uses());
        for (id, node) in self.nodes.iter().enumerate() {
            let at = |operand: Id, index: usize| all[operand][index.min(all[operand].len() - 1)];
            let indices = 0..node.length;
            let mut own = match node.op {
                _ if node.origin > most => Vec::new(),
                _ if node.kind == Kind::Float => vec![Interval::UNKNOWN; node.length],
                Op::Input(_) | Op::Plain(_) => given(&node.op),
                Op::Constant(word) => vec![Interval::exactly(word)],
                Op::Apply(Operator::Multiply, ref it) if it[0] == it[1] => {
                    indices.map(|index| at(it[0], index).square()).collect()
                }
                Op::Apply(operator, ref it) => indices
                    .map(|index| Interval::apply(operator, |place| at(it[place], index)))
                    .collect(),
                Op::Sum(it) => vec![all[it].iter().copied().fold(Interval::ZERO, Interval::add)],
                Op::Element(it, index) => vec![all[it][index]],
                Op::Pack(ref elements) => elements.iter().map(|&it| all[it][0]).collect(),
                Op::Rotate(it, by) => {
                    indices.map(|index| all[it][(index + by) % node.length]).collect()
                }
            };
            own.resize(if node.origin > most { 0 } else { node.length }, Interval::ZERO);
            if let ControlFlow::Break(found) = visit(id, all.push_mut(own)) {
                return Some(found);
            }
            for &spent in node.op.operands().iter().chain([&id]).filter(|&&it| last_uses[it] == id)
            {
                all[spent] = Vec::new();
            }
        }
        None
    }
}

impl Interval {
    pub(crate) const UNKNOWN: Self = Self(None);
    const ZERO: Self = Self(Some((0, 0)));

    pub(crate) fn between(least: i64, greatest: i64) -> Self {
        Self(Some((least.into(), greatest.into())))
    }

    pub(crate) fn exactly(word: i64) -> Self {
        Self::between(word, word)
    }

    pub(crate) fn exact(self) -> Option<i128> {
        self.0.filter(|(least, greatest)| least == greatest).map(|(only, _)| only)
    }

    /// The greatest magnitude in some intervals, which is `u128::MAX` if that is not known.
    pub(crate) fn magnitude(intervals: &[Self]) -> u128 {
        let own =
            |it: &Self| it.0.map_or(u128::MAX, |(a, b)| a.unsigned_abs().max(b.unsigned_abs()));
        intervals.iter().map(own).max().unwrap_or(0)
    }

    /// `operand` gives the operator's first, second or third.
    pub(crate) fn apply(operator: Operator, operand: impl Fn(usize) -> Self) -> Self {
        let (a, b) = (operand(0), || operand(1));
        let less = |a: Self, b: Self| {
            let ((a0, a1), (b0, b1)) = a.0.zip(b.0)?;
            (a1 < b0 || a0 >= b1).then_some(a1 < b0)
        };
        let not = |verdict: Option<bool>| verdict.map(|it| !it);
        let verdict = match operator {
            Operator::Add => return a.add(b()),
            Operator::Subtract => return a.corners(b(), i128::checked_sub),
            Operator::Multiply if a == Self::ZERO || b() == Self::ZERO => return Self::ZERO,
            Operator::Multiply => return a.corners(b(), i128::checked_mul),
            Operator::Negate => return Self::ZERO.corners(a, i128::checked_sub),
            Operator::Abs => return a.abs(),
            Operator::Min => return a.corners(b(), |a, b| Some(a.min(b))),
            Operator::Max => return a.corners(b(), |a, b| Some(a.max(b))),
            Operator::Quotient | Operator::Remainder if b().is_true() != Some(true) => {
                return Self::UNKNOWN;
            }
            Operator::Quotient => return a.corners(b(), quotient),
            Operator::Remainder => return a.remainder(b()),
            Operator::Round => {
                return a.corners(b(), |a, b| a.checked_add(a.signum() * (b / 2))?.checked_div(b));
            }
            Operator::Select => {
                return a
                    .is_true()
                    .map_or_else(|| b().or(operand(2)), |it| operand(2 - usize::from(it)));
            }
            Operator::Relinearise | Operator::SwitchModulus => return a,
            Operator::Less => less(a, b()),
            Operator::LessOrEqual => not(less(b(), a)),
            Operator::NotEqual => a.corners(b(), i128::checked_sub).is_true(),
            Operator::Equal => not(a.corners(b(), i128::checked_sub).is_true()),
            Operator::And => a.is_true().zip(b().is_true()).map(|(a, b)| a && b),
            Operator::Or => a.is_true().zip(b().is_true()).map(|(a, b)| a || b),
            Operator::ToFloat | Operator::Float(_) => None,
        };
        verdict.map_or(Self::between(0, 1), |it| Self::exactly(it.into()))
    }

    /// Whether it is not zero, if that is certain either way.
    fn is_true(self) -> Option<bool> {
        let (least, greatest) = self.0?;
        (least > 0 || greatest < 0 || least == greatest).then_some(self != Self::ZERO)
    }

    fn add(self, other: Self) -> Self {
        self.corners(other, i128::checked_add)
    }

    fn abs(self) -> Self {
        let abs = |(least, greatest): (i128, i128)| {
            Some((least.max(greatest.checked_neg()?).max(0), greatest.max(least.checked_neg()?)))
        };
        Self(self.0.and_then(abs))
    }

    fn square(self) -> Self {
        self.abs().corners(self.abs(), i128::checked_mul)
    }

    /// The divisor cannot be zero.
    fn remainder(self, divisor: Self) -> Self {
        let Some(((_, _), (least, greatest))) = self.0.zip(divisor.0) else { return Self::UNKNOWN };
        Self(match self.exact().zip(divisor.exact()) {
            Some((a, b)) => {
                quotient(a, b).map(|it| a.wrapping_sub(it.wrapping_mul(b))).map(|it| (it, it))
            }
            None => Some((least.min(-1) + 1, greatest.max(1) - 1)),
        })
    }

    fn or(self, other: Self) -> Self {
        Self(self.0.zip(other.0).map(|((a0, a1), (b0, b1))| (a0.min(b0), a1.max(b1))))
    }

    /// For an operation that is monotonic in each operand while the other is held still.
    fn corners(self, other: Self, operation: impl Fn(i128, i128) -> Option<i128>) -> Self {
        Self(self.0.zip(other.0).and_then(|((a0, a1), (b0, b1))| {
            let all =
                [operation(a0, b0)?, operation(a0, b1)?, operation(a1, b0)?, operation(a1, b1)?];
            all.into_iter().min().zip(all.into_iter().max())
        }))
    }
}

/// Rounded down.
fn quotient(a: i128, b: i128) -> Option<i128> {
    let is_inexact = a.checked_rem(b)? != 0;
    Some(a.checked_div(b)? - i128::from(is_inexact && (a < 0) != (b < 0)))
}
