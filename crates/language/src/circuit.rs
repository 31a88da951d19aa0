//! Whether every result is exact, decided from the manifest and, if need be, the client's own inputs.
//!
//! If every input has a range, that is proved once, and a circuit for which it cannot be is refused.
//! Otherwise each client runs the program on intervals, with its own inputs. Either way no check is
//! made on an encrypted value, so no error can tell of one.

use std::ops::ControlFlow;

use crate::interval::Interval;
use crate::number::LARGEST_UNITS;
use crate::{CircuitError, Field, Id, Kind, Node, Number, Op, Operator, Origin, Program, refuse};

/// A program, with bounds on the server's inputs, for one engine's arithmetic.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Circuit {
    /// What is computed.
    pub program: Program,
    /// What a manifest holds: one statement a line, without comments and without the server's numbers.
    pub text: Vec<String>,
    pub(crate) arithmetic: Arithmetic,
    /// For each plain, the most units that it has. Empty if the manifest gives none.
    pub(crate) bounds: Vec<i64>,
    /// For each node, how many of its elements an output shows.
    shown: Vec<usize>,
    /// For each node, whether it is decrypted and rounded.
    is_rounded: Vec<bool>,
}

/// How an engine holds a whole number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// Modulo this. A sum or a product may wrap around on the way, so long as whatever is encrypted
    /// or decrypted is within half the modulus of zero.
    Modulo(u64),
    /// In 64 bits, which every value must fit.
    Words,
}

/// A node that may be wrong.
pub(crate) struct Hazard<'a> {
    pub(crate) node: &'a Node,
    /// The most units that it may have.
    pub(crate) largest: i64,
    pub(crate) may_divide_by_zero: bool,
    /// Whether the server's inputs had no part in it.
    pub(crate) is_certain: bool,
}

impl Circuit {
    /// Refuses a program whose inputs all have ranges, unless every result within them is exact.
    pub(crate) fn new(
        program: Program,
        arithmetic: Arithmetic,
        bounds: Vec<i64>,
    ) -> Result<Self, CircuitError> {
        let circuit = Self::unchecked(program, arithmetic, bounds);
        let hazard =
            circuit.program.has_ranges().then(|| circuit.first_hazard(|it| circuit.ranges(it, 0)));
        if let Some(Hazard { node, largest, may_divide_by_zero, .. }) = hazard.flatten() {
            let (name, largest) = (&node.name, node.kind.number(largest));
            if may_divide_by_zero {
                refuse!(
                    node.line,
                    "{name} could divide by zero; keep the divisor from it, as in `max(d, 1)`"
                );
            }
            refuse!(
                node.line,
                "too large: {name} could fall outside -{largest} to {largest}; narrow the ranges, or use fewer decimal places"
            );
        }
        Ok(circuit)
    }

    /// The most units in anything that is encrypted or decrypted, given the ranges and the bounds.
    /// An input without a range is taken to have up to `unranged` units.
    pub fn most_units(program: &Program, bounds: &[i64], unranged: i64) -> u128 {
        let circuit =
            Self::unchecked(program.clone(), Arithmetic::Modulo(u64::MAX), bounds.to_vec());
        let mut most = 0;
        circuit.walk(
            |input| circuit.ranges(input, unranged),
            |id, intervals| {
                let limits =
                    circuit.limits(id).map(|(count, _)| Interval::magnitude(&intervals[..count]));
                most = limits.into_iter().fold(most, u128::max);
                ControlFlow::<()>::Continue(())
            },
        );
        most
    }

    fn unchecked(program: Program, arithmetic: Arithmetic, bounds: Vec<i64>) -> Self {
        let (mut shown, mut is_rounded) =
            (vec![0; program.nodes.len()], vec![false; program.nodes.len()]);
        program.outputs.iter().for_each(|it| shown[it.node] = it.field.length.max(shown[it.node]));
        for node in program.nodes.iter().filter(|node| node.origin == Origin::Client) {
            if let Op::Apply(Operator::Round, operands) = &node.op {
                is_rounded[operands[0]] = true;
            }
        }
        let modulus = if let Arithmetic::Modulo(it) = arithmetic {
            Some(format!("modulus {it}"))
        } else {
            None
        };
        let text = modulus.into_iter().chain(program.text.iter().cloned()).collect();
        Self { program, text, arithmetic, bounds, shown, is_rounded }
    }

    /// Takes the program that a manifest's `text` compiled to, and the manifest's bounds.
    pub fn from_stored(
        program: Program,
        text: &[String],
        arithmetic: Arithmetic,
        bounds: Vec<i64>,
    ) -> Result<Self, String> {
        let is_bound = |bound: &i64| (0..=arithmetic.largest()).contains(bound);
        if !(bounds.is_empty()
            || (bounds.len() == program.plains.len() && bounds.iter().all(is_bound)))
        {
            return Err("the bounds do not suit the server's inputs".into());
        }
        let circuit = Self::new(program, arithmetic, bounds).map_err(|error| error.to_string())?;
        // Otherwise a reader of the log could be misled, by a comment for instance.
        (circuit.text == text)
            .then_some(circuit)
            .ok_or("the circuit is not written in the standard way".into())
    }

    /// The most units in an input, a plain or an output.
    pub fn largest_units(&self) -> i64 {
        self.arithmetic.largest()
    }

    /// What goes in the manifest's `bounds`.
    pub fn stored_bounds(&self) -> &[i64] {
        &self.bounds
    }

    /// Each input of the server's, and a magnitude that its numbers do not exceed. A float has none,
    /// nor has a plain of a modular circuit or of one in format 1.
    pub fn bounds(&self) -> impl Iterator<Item = (&str, Number)> {
        let plains = self.program.plains.iter().zip(&self.bounds);
        plains
            .filter(|(it, _)| it.kind != Kind::Float)
            .map(|(it, &bound)| (&it.name[..], it.kind.number(bound)))
    }

    /// The most units up to which all inputs that have no range pass [`Circuit::check_inputs`],
    /// unless zeros fail.
    pub fn safe_units(&self) -> Option<i64> {
        let is_safe = |most| self.first_hazard(|input| self.ranges(input, most)).is_none();
        let (mut safe, mut refused) = (-1, self.largest_units() + 1);
        while refused - safe > 1 {
            let middle = safe.midpoint(refused);
            *if is_safe(middle) { &mut safe } else { &mut refused } = middle;
        }
        (safe >= 0).then_some(safe)
    }

    /// Whether every input that passes the other's [`Circuit::check_inputs`] is sure to pass this one's.
    pub fn takes_every_input_of(&self, other: &Self) -> bool {
        self.text == other.text
            && (0..self.program.plains.len()).all(|it| self.bound(it) <= other.bound(it))
    }

    /// For each node that the server can compute alone, the most units that it can have, if that is known.
    pub fn server_magnitudes(&self) -> Vec<Option<u128>> {
        let mut magnitudes = Vec::new();
        self.program.walk(
            Origin::Server,
            |op| self.given(op, |_| Vec::new()),
            |_, intervals| {
                magnitudes.push(Some(Interval::magnitude(intervals)).filter(|&it| it != u128::MAX));
                ControlFlow::<()>::Continue(())
            },
        );
        magnitudes
    }

    /// All that is known of a plain's magnitude.
    pub(crate) fn bound(&self, plain: usize) -> i64 {
        self.bounds.get(plain).copied().unwrap_or(self.largest_units())
    }

    /// `inputs` gives the intervals of each `input` statement's numbers.
    pub(crate) fn first_hazard(
        &self,
        inputs: impl Fn(usize) -> Vec<Interval>,
    ) -> Option<Hazard<'_>> {
        if self.program.modular.is_some() {
            return None;
        }
        self.walk(inputs, |id, intervals| {
            let node = &self.program.nodes[id];
            for (count, largest) in self.limits(id) {
                let is_over = |it: &&Interval| Interval::magnitude(&[**it]) > largest as u128;
                if let Some(over) = intervals[..count].iter().find(is_over) {
                    let divides =
                        matches!(node.op, Op::Apply(Operator::Quotient | Operator::Remainder, _));
                    let may_divide_by_zero = divides && *over == Interval::UNKNOWN;
                    return ControlFlow::Break(Hazard {
                        node,
                        largest,
                        may_divide_by_zero,
                        is_certain: over.exact().is_some(),
                    });
                }
            }
            ControlFlow::Continue(())
        })
    }

    /// How many of a node's first elements must have no more than how many units.
    fn limits(&self, id: Id) -> [(usize, i64); 2] {
        let (node, largest) = (&self.program.nodes[id], self.largest_units());
        let is_declared = matches!(node.op, Op::Input(_) | Op::Plain(_));
        let every = match self.arithmetic {
            _ if node.kind == Kind::Float => return [(0, 0); 2],
            _ if is_declared => (node.length, largest),
            Arithmetic::Modulo(_) => (node.length * usize::from(self.is_rounded[id]), largest),
            Arithmetic::Words => (node.length, i64::MAX),
        };
        [(self.shown[id], largest), every]
    }

    fn walk<Found>(
        &self,
        inputs: impl Fn(usize) -> Vec<Interval>,
        visit: impl FnMut(Id, &[Interval]) -> ControlFlow<Found>,
    ) -> Option<Found> {
        self.program.walk(Origin::Client, |op| self.given(op, &inputs), visit)
    }

    fn given(&self, op: &Op, inputs: impl Fn(usize) -> Vec<Interval>) -> Vec<Interval> {
        match *op {
            Op::Input(input) => inputs(input),
            Op::Plain(plain) => {
                let (bound, length) = (self.bound(plain), self.program.plains[plain].length);
                vec![Interval::between(-bound, bound); length.unwrap_or(1)]
            }
            _ => unreachable!("nothing else is given"),
        }
    }

    /// The intervals of an `input` statement's numbers. One without a range has up to `unranged` units.
    fn ranges(&self, input: usize, unranged: i64) -> Vec<Interval> {
        let numbers = |field: &Field| {
            let interval = match field.range.map(|range| range.map(|limit| field.kind.word(limit)))
            {
                None => Interval::between(-unranged, unranged),
                Some([Some(least), Some(greatest)]) => Interval::between(least, greatest),
                Some(_) => Interval::UNKNOWN,
            };
            std::iter::repeat_n(interval, field.length)
        };
        self.program.inputs[input].iter().flat_map(numbers).collect()
    }
}

impl Arithmetic {
    pub(crate) fn largest(self) -> i64 {
        match self {
            Self::Modulo(modulus) => (modulus / 2).min(LARGEST_UNITS as u64) as i64,
            Self::Words => LARGEST_UNITS,
        }
    }

    /// The word that stores a number. It does not branch on the number, which may be a client's.
    pub fn store(self, number: i64) -> u64 {
        match self {
            Self::Modulo(modulus) => (number as u64).wrapping_add(modulus & (number >> 63) as u64),
            Self::Words => number as u64,
        }
    }

    /// The number that a word stores. It does not branch on the word.
    pub fn load(self, word: u64) -> i64 {
        let Self::Modulo(modulus) = self else { return word as i64 };
        let is_upper_half = ((modulus / 2) as i64).wrapping_sub(word as i64) >> 63;
        word.wrapping_sub(modulus & is_upper_half as u64) as i64
    }
}
