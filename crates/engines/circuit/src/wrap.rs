//! Whether a result could wrap around, decided from the manifest and the client's own inputs.
//!
//! The circuit is run over the integers, on intervals. BFV gives each output modulo `t`, which is the
//! integer itself if that is within `±(t-1)/2`, whatever wrapped on the way. So only outputs are checked.

use crate::language::{Constant, Operation};
use crate::{Field, InputError, Plan, Values};

/// The least and the greatest value of a slot, or `None` if 128 bits do not hold them.
#[derive(Clone, Copy, PartialEq)]
struct Interval(Option<(i128, i128)>);

impl Plan {
    /// Whether these are the inputs for one evaluation, and no result can wrap around with them.
    pub fn check_inputs(&self, values: &Values) -> Result<(), InputError> {
        self.circuit().check_fields(values)?;
        let given = |field: &Field, index: usize| Interval::exactly(values[&field.name][index]);
        let Some((output, interval)) = self.first_to_wrap(given) else { return Ok(()) };
        let (name, largest) = (output.name.clone(), self.circuit().largest_number());
        let is_exact = interval.0.is_some_and(|(least, greatest)| least == greatest);
        Err(match self.circuit().has_server_inputs() && self.bounds().len() == 0 && !is_exact {
            true => InputError::NoBounds { name, largest },
            false => InputError::CouldWrap { name, largest },
        })
    }

    /// The greatest magnitude up to which any inputs pass [`Plan::check_inputs`], unless zeros fail.
    pub fn safe_magnitude(&self) -> Option<i64> {
        let is_safe = |it| self.first_to_wrap(|_, _| Interval::within(it)).is_none();
        let (mut safe, mut refused) = (-1, self.circuit().largest_number() + 1);
        while refused - safe > 1 {
            let middle = safe.midpoint(refused);
            *if is_safe(middle) { &mut safe } else { &mut refused } = middle;
        }
        (safe >= 0).then_some(safe)
    }

    /// Whether every input that passes the other's [`Plan::check_inputs`] is sure to pass this one's.
    pub fn takes_every_input_of(&self, other: &Self) -> bool {
        self.circuit().text == other.circuit().text
            && (0..self.circuit().plains.len()).all(|plain| self.bound(plain) <= other.bound(plain))
    }

    /// The first output that is shown a slot which could wrap, and that slot's interval.
    fn first_to_wrap(
        &self,
        given: impl Fn(&Field, usize) -> Interval,
    ) -> Option<(&Field, Interval)> {
        let circuit = self.circuit();
        if circuit.is_modular {
            return None;
        }
        let (wires, largest) = (self.intervals(given), circuit.largest_number());
        circuit.outputs.iter().find_map(|output| {
            let shown = &wires[output.wire][..output.field.length];
            Some((&output.field, *shown.iter().find(|slot| !slot.is_within(largest))?))
        })
    }

    /// Every slot of each output's wire. The other wires are left empty.
    fn intervals(&self, given: impl Fn(&Field, usize) -> Interval) -> Vec<Vec<Interval>> {
        let (circuit, given) = (self.circuit(), &given);
        let input = |fields: &Vec<Field>| {
            let numbers = fields.iter().flat_map(|it| (0..it.length).map(move |i| given(it, i)));
            numbers.chain(std::iter::repeat(Interval::ZERO)).take(circuit.slots).collect()
        };
        let mut wires: Vec<Vec<Interval>> = circuit.inputs.iter().map(input).collect();
        let last_uses = circuit.last_uses();
        for (index, step) in circuit.steps.iter().enumerate() {
            let own = &wires[step.operand];
            let result = |slot: usize| match step.operation {
                Operation::Add(other) => own[slot].add(wires[other][slot]),
                Operation::Subtract(other) => own[slot].subtract(wires[other][slot]),
                Operation::Multiply(other) if other != step.operand => {
                    own[slot].multiply(wires[other][slot])
                }
                Operation::Multiply(_) | Operation::Square => own[slot].square(),
                Operation::AddPlain(it) => own[slot].add(self.constant(it, slot)),
                Operation::SubtractPlain(it) => own[slot].subtract(self.constant(it, slot)),
                Operation::MultiplyPlain(it) => own[slot].multiply(self.constant(it, slot)),
                Operation::Negate => Interval::ZERO.subtract(own[slot]),
                Operation::Rotate(by) => own[(slot + by) % circuit.slots],
                Operation::Relinearise | Operation::SwitchModulus => own[slot],
            };
            wires.push((0..circuit.slots).map(result).collect());
            for wire in step.wires().filter(|&wire| last_uses[wire] == Some(index)) {
                wires[wire] = Vec::new();
            }
        }
        wires
    }

    fn constant(&self, constant: Constant, slot: usize) -> Interval {
        match constant {
            Constant::Literal(number) => Interval::exactly(number),
            Constant::Plain(plain) => match self.circuit().plains[plain].length {
                Some(length) if slot >= length => Interval::ZERO,
                _ => Interval::within(self.bound(plain)),
            },
        }
    }
}

impl Interval {
    const ZERO: Self = Self(Some((0, 0)));

    fn exactly(number: i64) -> Self {
        Self(Some((number.into(), number.into())))
    }

    fn within(magnitude: i64) -> Self {
        Self(Some(((-magnitude).into(), magnitude.into())))
    }

    fn is_within(self, magnitude: i64) -> bool {
        let magnitude = i128::from(magnitude);
        self.0.is_some_and(|(least, greatest)| -magnitude <= least && greatest <= magnitude)
    }

    fn add(self, other: Self) -> Self {
        self.with(other, |(a, b), (c, d)| a.checked_add(c).zip(b.checked_add(d)))
    }

    fn subtract(self, other: Self) -> Self {
        self.with(other, |(a, b), (c, d)| a.checked_sub(d).zip(b.checked_sub(c)))
    }

    fn multiply(self, other: Self) -> Self {
        if self == Self::ZERO || other == Self::ZERO {
            return Self::ZERO;
        }
        self.with(other, |(a, b), (c, d)| {
            let corners =
                [a.checked_mul(c)?, a.checked_mul(d)?, b.checked_mul(c)?, b.checked_mul(d)?];
            corners.into_iter().min().zip(corners.into_iter().max())
        })
    }

    fn square(self) -> Self {
        Self(self.multiply(self).0.map(|(least, greatest)| (least.max(0), greatest)))
    }

    fn with(
        self,
        other: Self,
        operation: impl Fn((i128, i128), (i128, i128)) -> Option<(i128, i128)>,
    ) -> Self {
        Self(self.0.zip(other.0).and_then(|(own, other)| operation(own, other)))
    }
}
