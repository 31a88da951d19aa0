//! What an enclave evaluates in one exchange: BFV's own operations, from fresh ciphertexts to outputs.

use quoth_language::Id;

/// Steps whose noise stays low enough to decrypt.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stage {
    /// How many fresh ciphertexts it starts from.
    pub(crate) inputs: usize,
    /// Those, and then the result of each step.
    pub(crate) wires: Vec<Wire>,
    /// Each comes after those that it uses.
    pub(crate) steps: Vec<Step>,
    pub(crate) outputs: Vec<Port>,
}

/// A ciphertext, and its type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wire {
    /// The node that it is, or that it helps to compute.
    pub(crate) node: Id,
    /// How many primes it has lost.
    pub(crate) switches: usize,
    /// It has three polynomials.
    pub(crate) is_product: bool,
    /// A bound on the coefficients of its noise.
    pub(crate) noise: f64,
}

/// A wire, and how many decimal digits its slots are to lose once it is decrypted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Port {
    pub(crate) wire: usize,
    pub(crate) digits: u8,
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

/// A plaintext that the server can compute alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Constant {
    /// A node's one number in every slot. Its residue is known to have at most this magnitude.
    Number { node: Id, magnitude: u64 },
    /// A node's elements, or its one number, or else 1, in some slots. The others hold 0.
    Vector { node: Option<Id>, start: usize, end: usize },
}

impl Stage {
    /// Each step, with the wire that it makes.
    pub(crate) fn steps(&self) -> impl Iterator<Item = (&Step, &Wire)> {
        self.steps.iter().zip(&self.wires[self.inputs..])
    }

    pub(crate) fn output_wires(&self) -> impl Iterator<Item = &Wire> {
        self.outputs.iter().map(|port| &self.wires[port.wire])
    }

    /// For each wire, the last step that reads it, or the number of steps if it is an output.
    pub(crate) fn last_uses(&self) -> Vec<Option<usize>> {
        let mut last = vec![None; self.wires.len()];
        for (index, step) in self.steps.iter().enumerate() {
            step.wires().for_each(|wire| last[wire] = Some(index));
        }
        self.outputs.iter().for_each(|port| last[port.wire] = Some(self.steps.len()));
        last
    }
}

/// The evaluation keys that some steps need.
#[derive(Clone, Debug, Default)]
pub(crate) struct KeySet {
    pub(crate) relinearises: bool,
    /// Each distance once, in the order of first use.
    pub(crate) rotations: Vec<usize>,
}

impl KeySet {
    pub(crate) fn of<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Self {
        let mut keys = Self::default();
        steps.into_iter().for_each(|step| keys.add(step));
        keys
    }

    pub(crate) fn add(&mut self, step: &Step) {
        match step.operation {
            Operation::Relinearise => self.relinearises = true,
            Operation::Rotate(by) if !self.rotations.contains(&by) => self.rotations.push(by),
            _ => {}
        }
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

    /// The same step on other wires.
    pub(crate) fn rewired(&self, wire: impl Fn(usize) -> usize) -> Self {
        let operand = wire(self.operand);
        let operation = match self.operation {
            Operation::Add(other) => Operation::Add(wire(other)),
            Operation::Subtract(other) => Operation::Subtract(wire(other)),
            Operation::Multiply(other) => Operation::Multiply(wire(other)),
            unary => unary,
        };
        Self { operand, operation }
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

    /// Whether its operands must be relinearised first.
    pub(crate) fn takes_no_product(&self) -> bool {
        matches!(self.operation, Operation::Multiply(_) | Operation::Square | Operation::Rotate(_))
    }
}

impl Wire {
    pub(crate) fn parts(&self) -> usize {
        2 + usize::from(self.is_product)
    }
}
