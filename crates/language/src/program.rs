//! A circuit as a graph of operations, which is all that an engine sees of it.

use std::sync::Arc;

use crate::{CircuitError, Field, Kind, compile, syntax};

/// A node's place in [`Program::nodes`].
pub type Id = usize;

/// What a text computes. It holds none of the server's numbers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Program {
    /// Each comes after those that it reads, and leads to an output, unless it is an input or a plain.
    pub nodes: Vec<Node>,
    /// For each `input` statement, the fields that fill it in turn.
    pub inputs: Vec<Vec<Field>>,
    /// The server's inputs.
    pub plains: Vec<Plain>,
    /// What the client gets.
    pub outputs: Vec<Output>,
    /// `slots`, to which every input and every vector of the server's is padded with zeros.
    pub slots: Option<Setting>,
    /// `bits`
    pub bits: Option<Setting>,
    /// `modulus`
    pub modulus: Option<Setting>,
    /// `degree`
    pub degree: Option<Setting>,
    /// The line of `arithmetic modular`, if its results are meant to wrap around.
    pub modular: Option<u64>,
    /// Whether it is made of single steps on whole numbers, so that it can run exactly as written.
    pub is_stepwise: bool,
    /// One statement a line, without comments, the server's numbers, `bits`, `modulus` and `degree`.
    pub(crate) text: Vec<String>,
}

/// A number that a statement of its own sets.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Setting {
    pub line: u64,
    pub value: u64,
}

/// A vector of words, and how it is computed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node {
    /// How it is computed.
    pub op: Op,
    /// What its words mean.
    pub kind: Kind,
    /// A node of length 1 is a single number, and stands beside each element of a longer operand.
    pub length: usize,
    /// Who could compute it.
    pub origin: Origin,
    /// The line of the statement that it is part of.
    pub line: u64,
    /// What that statement defines.
    pub name: Arc<str>,
}

/// The most private thing that a node depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// Only numbers that are written in the circuit.
    Public,
    /// A plain.
    Server,
    /// An input.
    Client,
}

/// How a node is computed.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// The input with this number.
    Input(usize),
    /// The plain with this number.
    Plain(usize),
    /// This word.
    Constant(i64),
    /// An operator, on each element of its operands.
    Apply(Operator, Vec<Id>),
    /// The sum of a vector of fixed-point numbers.
    Sum(Id),
    /// One element of a vector.
    Element(Id, usize),
    /// A vector of these single numbers.
    Pack(Vec<Id>),
    /// A vector that is rotated to the left, by less than its length.
    Rotate(Id, usize),
}

/// An operation on words. All but [`Operator::Float`] take counts of units, and ignore decimal points.
/// Comparisons and Boolean operations give 1 or 0, and take any word but 0 as true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Negate,
    Abs,
    Min,
    Max,
    /// Rounded down.
    Quotient,
    /// It has the sign of the divisor.
    Remainder,
    /// The quotient by a constant power of ten, with halves rounded away from zero.
    Round,
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    And,
    Or,
    /// The second operand if the first is true, and otherwise the third.
    Select,
    ToFloat,
    Float(Float),
    /// These two change no value. They come from the steps with these names.
    Relinearise,
    SwitchModulus,
}

/// An operation on doubles, as IEEE 754 defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Float {
    Add,
    Subtract,
    Multiply,
    Divide,
    Abs,
    /// To a whole number, with halves rounded away from zero.
    Round,
    Less,
    LessOrEqual,
    Equal,
}

/// An input of the server's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plain {
    /// What the circuit calls it.
    pub name: String,
    /// `None` for one number that fills every slot.
    pub length: Option<usize>,
    /// What its words mean.
    pub kind: Kind,
}

/// The first elements of a node, which the client gets.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Output {
    pub field: Field,
    pub node: Id,
    pub line: u64,
}

impl Program {
    /// Compiles the statements of a manifest.
    pub fn parse(text: &[String]) -> Result<Self, CircuitError> {
        compile::compile(&syntax::parse((1..).zip(text.iter().map(String::as_str)))?)
    }

    /// What a client gives for each evaluation.
    pub fn input_fields(&self) -> impl Iterator<Item = &Field> {
        self.inputs.iter().flatten()
    }

    /// What it gets.
    pub fn output_fields(&self) -> impl Iterator<Item = &Field> {
        self.outputs.iter().map(|output| &output.field)
    }

    /// Whether every input has a range, or is a float and so needs none.
    pub fn has_ranges(&self) -> bool {
        self.input_fields().all(|field| field.range.is_some() || field.kind == Kind::Float)
    }

    /// The number of nodes that compute something.
    pub fn step_count(&self) -> usize {
        self.nodes.iter().filter(|node| !node.op.operands().is_empty()).count()
    }

    /// For each node, the last that reads it, or else itself.
    pub fn last_uses(&self) -> Vec<Id> {
        let mut last: Vec<Id> = (0..self.nodes.len()).collect();
        for (id, node) in self.nodes.iter().enumerate() {
            node.op.operands().iter().for_each(|&operand| last[operand] = id);
        }
        last
    }
}

impl Op {
    /// The nodes that it reads.
    pub fn operands(&self) -> &[Id] {
        match self {
            Self::Input(_) | Self::Plain(_) | Self::Constant(_) => &[],
            Self::Apply(_, operands) | Self::Pack(operands) => operands,
            Self::Sum(it) | Self::Element(it, _) | Self::Rotate(it, _) => std::slice::from_ref(it),
        }
    }

    pub(crate) fn operands_mut(&mut self) -> &mut [Id] {
        match self {
            Self::Input(_) | Self::Plain(_) | Self::Constant(_) => &mut [],
            Self::Apply(_, operands) | Self::Pack(operands) => operands,
            Self::Sum(it) | Self::Element(it, _) | Self::Rotate(it, _) => std::slice::from_mut(it),
        }
    }
}
