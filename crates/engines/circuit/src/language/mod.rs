//! From text to a circuit that is well typed, has no cycle, and is within the limits.

mod declarations;
mod statement;
mod wiring;

use std::fmt::Display;

pub(crate) use declarations::{Parsed, parse};

/// The most steps, and the most of each kind of declaration.
const MAX_STEPS: usize = 1000;
const MAX_INPUTS: usize = 64;
const MAX_PLAINS: usize = 256;
const MAX_OUTPUTS: usize = 64;

/// Leaves room in a manifest for everything else.
const MAX_TEXT_BYTES: usize = 48 << 10;

/// Arithmetic on vectors of integers, carried out modulo a prime. It holds none of the server's inputs.
#[derive(Clone, Debug)]
pub struct Circuit {
    /// `t`. All arithmetic is modulo this.
    pub modulus: u64,
    /// The length of every vector, over which rotations wrap.
    pub slots: usize,
    /// Whether it says `arithmetic modular`, so that its results are meant to wrap around.
    pub is_modular: bool,
    /// One statement a line, without comments and without the server's numbers.
    pub text: Vec<String>,
    /// The inputs, and then the result of each step.
    pub(crate) wires: Vec<Wire>,
    /// What fills each input.
    pub(crate) inputs: Vec<Vec<Field>>,
    pub(crate) plains: Vec<Plain>,
    /// Each comes after those that it uses.
    pub(crate) steps: Vec<Step>,
    pub(crate) outputs: Vec<Output>,
}

/// Some numbers that a client gives or gets.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// What the circuit calls them.
    pub name: String,
    /// How many there are.
    pub length: usize,
}

/// A ciphertext, and its type.
#[derive(Clone, Debug)]
pub(crate) struct Wire {
    pub(crate) name: String,
    pub(crate) line: u64,
    /// How many primes it has lost.
    pub(crate) switches: usize,
    /// It has three polynomials.
    pub(crate) is_product: bool,
}

/// An input of the server's.
#[derive(Clone, Debug)]
pub(crate) struct Plain {
    pub(crate) name: String,
    /// `None` for one number that fills every slot.
    pub(crate) length: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    /// A wire.
    pub(crate) operand: usize,
    pub(crate) operation: Operation,
}

/// What is done to a step's operand. The first three name another wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Add(usize),
    Subtract(usize),
    Multiply(usize),
    AddPlain(Constant),
    SubtractPlain(Constant),
    MultiplyPlain(Constant),
    Negate,
    Square,
    Relinearise,
    /// To the left, by fewer than the number of slots.
    Rotate(usize),
    SwitchModulus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Constant {
    Literal(i64),
    Plain(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Output {
    pub(crate) field: Field,
    pub(crate) wire: usize,
    pub(crate) line: u64,
}

/// Why a circuit was refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
#[non_exhaustive]
pub struct CircuitError {
    /// From 1.
    pub line: u64,
    /// What is wrong there.
    pub cause: String,
}

impl Circuit {
    /// Every number that goes in or comes out is at most this in magnitude.
    pub fn largest_number(&self) -> i64 {
        (self.modulus / 2) as i64
    }

    /// What a client gives for each evaluation.
    pub fn inputs(&self) -> impl Iterator<Item = &Field> {
        self.inputs.iter().flatten()
    }

    /// What it gets.
    pub fn outputs(&self) -> impl Iterator<Item = &Field> {
        self.outputs.iter().map(|output| &output.field)
    }

    /// Whether it declares a `plain`.
    pub fn has_server_inputs(&self) -> bool {
        !self.plains.is_empty()
    }

    /// The number of operations.
    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// Each step, with the wire that it makes.
    pub(crate) fn steps(&self) -> impl Iterator<Item = (&Step, &Wire)> {
        self.steps.iter().zip(&self.wires[self.inputs.len()..])
    }

    /// The distances that it rotates by, each once, in the order of their first use.
    pub(crate) fn rotations(&self) -> Vec<usize> {
        let mut distances = Vec::new();
        for step in &self.steps {
            match step.operation {
                Operation::Rotate(by) if !distances.contains(&by) => distances.push(by),
                _ => {}
            }
        }
        distances
    }

    /// For each wire, the last step that reads it, or the number of steps if it is an output.
    pub(crate) fn last_uses(&self) -> Vec<Option<usize>> {
        let mut last = vec![None; self.wires.len()];
        for (index, step) in self.steps.iter().enumerate() {
            step.wires().for_each(|wire| last[wire] = Some(index));
        }
        self.outputs.iter().for_each(|output| last[output.wire] = Some(self.steps.len()));
        last
    }
}

impl Step {
    /// The one or two wires that it reads.
    pub(crate) fn wires(&self) -> impl Iterator<Item = usize> + use<> {
        use Operation::{Add, Multiply, Subtract};
        let other = match self.operation {
            Add(other) | Subtract(other) | Multiply(other) => Some(other),
            _ => None,
        };
        [self.operand].into_iter().chain(other)
    }

    pub(crate) fn constant(&self) -> Option<Constant> {
        use Operation::{AddPlain, MultiplyPlain, SubtractPlain};
        match self.operation {
            AddPlain(constant) | SubtractPlain(constant) | MultiplyPlain(constant) => {
                Some(constant)
            }
            _ => None,
        }
    }
}

impl Wire {
    pub(crate) fn parts(&self) -> usize {
        2 + usize::from(self.is_product)
    }
}

impl CircuitError {
    pub(crate) fn at(line: u64, cause: impl Display) -> Self {
        Self { line, cause: cause.to_string() }
    }
}

/// Refuses with the line and a formatted cause unless the condition holds.
macro_rules! require {
    ($holds:expr, $line:expr, $($cause:tt)+) => {
        if !$holds {
            return Err($crate::CircuitError::at($line, format_args!($($cause)+)));
        }
    };
}
pub(crate) use require;
