//! From a circuit's nodes to gates on ciphertexts. This is where rotations and masks are placed.
//!
//! A vector lies in the first slots of one ciphertext. A single number lies in every slot, or in one
//! slot among others that hold anything. It is moved, or spread, only when an operation needs that.

use std::collections::BTreeMap;

use quoth_language::{
    Circuit, CircuitError, Id, Kind, Node, Op, Operator, Origin, Program, refuse, require,
};

use crate::stage::{Constant, Operation, Step};

const MAX_GATES: usize = 4096;

/// Gates with no regard yet to noise. The wires are the inputs, and then the result of each gate.
#[derive(Clone)]
pub(crate) struct Netlist {
    /// The number of slots that each evaluation has, over which rotations wrap.
    pub(crate) slots: usize,
    /// The node of each input.
    pub(crate) inputs: Vec<Id>,
    /// Each with the node that it helps to compute.
    pub(crate) gates: Vec<(Gate, Id)>,
    /// Each output's wire, and the slot of its first element.
    pub(crate) outputs: Vec<(usize, usize)>,
    /// Whether the gates are the text's own steps, to which nothing may be added.
    pub(crate) is_as_written: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Gate {
    Step(Step),
    /// Drops decimal digits, which only decryption can do.
    Round {
        operand: usize,
        digits: u8,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cipher {
    wire: usize,
    shape: Shape,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shape {
    /// One number in every slot.
    Everywhere,
    /// One number in this slot.
    At(usize),
    /// A vector, and whether the slots after it hold 0.
    Vector { is_padded: bool },
}

struct Lowering<'a> {
    circuit: &'a Circuit,
    netlist: Netlist,
    /// The node that is being lowered.
    id: Id,
    ciphers: BTreeMap<Id, Cipher>,
    /// For each node, the most that it can be, if that is known.
    magnitudes: Vec<Option<u128>>,
    /// What has been rotated by which distance, and what has been spread.
    rotated: BTreeMap<(usize, usize), usize>,
    spread: BTreeMap<Cipher, usize>,
}

/// Refuses the first operation that BFV does not have.
pub(crate) fn check_operations(program: &Program) -> Result<(), CircuitError> {
    use Operator::{Add, Multiply, Negate, Relinearise, Round, Subtract, SwitchModulus};
    for Node { op, kind, origin, line, .. } in &program.nodes {
        let what = match op {
            _ if *kind == Kind::Float => "a float, such as a quotient that has no exact decimal,",
            _ if *origin != Origin::Client => continue,
            Op::Apply(Round, _) if program.modular.is_some() => {
                refuse!(*line, "`round` has no meaning in modular arithmetic")
            }
            Op::Apply(
                Add | Subtract | Multiply | Negate | Round | Relinearise | SwitchModulus,
                _,
            ) => continue,
            Op::Apply(Operator::Quotient | Operator::Remainder, _) => "a division",
            Op::Apply(..) => "a comparison or a choice",
            _ => continue,
        };
        refuse!(*line, "{what} needs `--engine sequestered`");
    }
    Ok(())
}

impl Netlist {
    /// The circuit must have passed [`check_operations`].
    pub(crate) fn new(circuit: &Circuit, is_as_written: bool) -> Result<Self, CircuitError> {
        let Program { nodes, outputs, .. } = &circuit.program;
        let inputs = (0..nodes.len()).filter(|&id| matches!(nodes[id].op, Op::Input(_))).collect();
        let (slots, (gates, wires)) = (slots(&circuit.program), Default::default());
        let netlist = Self { slots, inputs, gates, outputs: wires, is_as_written };
        let magnitudes = if is_as_written { Vec::new() } else { circuit.server_magnitudes() };
        let (ciphers, rotated, spread) = Default::default();
        let mut lowering =
            Lowering { circuit, netlist, id: 0, ciphers, magnitudes, rotated, spread };
        for (id, Node { origin, line, name, .. }) in nodes.iter().enumerate() {
            lowering.id = id;
            if *origin == Origin::Client {
                let cipher = lowering.lower()?;
                lowering.ciphers.insert(id, cipher);
            } else {
                let is_bounded = is_as_written || lowering.magnitudes[id].is_some();
                require!(
                    is_bounded,
                    *line,
                    "{name} could be too large to compute, or could divide by zero"
                );
            }
            let fits = lowering.netlist.gates.len() <= MAX_GATES;
            require!(
                fits,
                *line,
                "too large: a circuit has at most {MAX_GATES} operations on ciphertexts"
            );
        }
        for output in outputs {
            let Some(&Cipher { wire, shape }) = lowering.ciphers.get(&output.node) else {
                refuse!(output.line, "ill-typed: {} depends on no input", output.field.name);
            };
            lowering
                .netlist
                .outputs
                .push((wire, if let Shape::At(slot) = shape { slot } else { 0 }));
        }
        Ok(lowering.netlist)
    }
}

/// The number of slots that each evaluation takes.
pub(crate) fn slots(program: &Program) -> usize {
    let encrypted = program.nodes.iter().filter(|node| node.origin == Origin::Client);
    let longest = encrypted.map(|node| node.length).max().unwrap_or(1);
    longest.max(program.slots.map_or(1, |slots| slots.value as usize)).next_power_of_two()
}

impl Gate {
    pub(crate) fn wires(&self) -> Vec<usize> {
        match *self {
            Self::Step(step) => step.wires().collect(),
            Self::Round { operand, .. } => vec![operand],
        }
    }
}

impl Lowering<'_> {
    fn lower(&mut self) -> Result<Cipher, CircuitError> {
        let nodes = &self.circuit.program.nodes;
        let Node { ref op, length, .. } = nodes[self.id];
        let own = |lowering: &Self| lowering.ciphers[&op.operands()[0]];
        let (wire, shape) = match *op {
            Op::Input(wire) if length == 1 => (wire, Shape::Everywhere),
            Op::Input(wire) => (wire, Shape::Vector { is_padded: true }),
            Op::Element(_, index) => (own(self).wire, Shape::At(index)),
            Op::Sum(vector) => {
                let padded = self.padded(own(self), nodes[vector].length);
                (self.total(padded), Shape::Everywhere)
            }
            Op::Rotate(_, by) => self.rotate(own(self), by, length),
            Op::Pack(ref elements) => (self.pack(elements), Shape::Vector { is_padded: true }),
            Op::Apply(Operator::Round, ref operands) => {
                let Op::Constant(divisor) = nodes[operands[1]].op else {
                    unreachable!("it is a power of ten")
                };
                let digits = divisor.ilog10() as u8;
                (self.gate(Gate::Round { operand: own(self).wire, digits }), own(self).shape)
            }
            Op::Apply(operator, ref operands) if let [a, b] = operands[..] => {
                return self.binary(operator, a, b);
            }
            Op::Apply(operator, _) => {
                let operation = match operator {
                    Operator::Negate => Operation::Negate,
                    _ if !self.netlist.is_as_written => return Ok(own(self)),
                    Operator::Relinearise => Operation::Relinearise,
                    _ => Operation::SwitchModulus,
                };
                (self.step(own(self).wire, operation), own(self).shape)
            }
            Op::Plain(_) | Op::Constant(_) => unreachable!("these are not encrypted"),
        };
        Ok(Cipher { wire, shape })
    }

    fn binary(&mut self, operator: Operator, a: Id, b: Id) -> Result<Cipher, CircuitError> {
        let length = self.circuit.program.nodes[self.id].length;
        let [one, other] = [a, b].map(|id| {
            let cipher = self.ciphers.get(&id).copied();
            cipher.map(|it| if length > 1 { self.spread(it) } else { it })
        });
        let (one, mut other) = match (one, other) {
            (Some(one), Some(other)) => (one, other),
            (Some(one), None) => return self.with_plain(operator, one, b),
            (_, Some(Cipher { wire, shape })) if operator == Operator::Subtract => {
                let wire = self.step(wire, Operation::Negate);
                return self.with_plain(Operator::Add, Cipher { wire, shape }, a);
            }
            (_, other) => return self.with_plain(operator, other.expect("one is encrypted"), a),
        };
        let is_padded = |it: Cipher| it.shape == Shape::Vector { is_padded: true };
        let shape = match (one.shape, other.shape) {
            (Shape::At(to), Shape::At(from)) => {
                other.wire = self.shift(other.wire, from + self.netlist.slots - to);
                one.shape
            }
            _ if length == 1 => one.shape.max(other.shape),
            _ if operator == Operator::Multiply => {
                Shape::Vector { is_padded: is_padded(one) || is_padded(other) }
            }
            _ => Shape::Vector { is_padded: is_padded(one) && is_padded(other) },
        };
        let operation = match operator {
            Operator::Add => Operation::Add(other.wire),
            Operator::Subtract => Operation::Subtract(other.wire),
            _ if one.wire == other.wire => Operation::Square,
            _ => Operation::Multiply(other.wire),
        };
        Ok(Cipher { wire: self.step(one.wire, operation), shape })
    }

    fn with_plain(
        &mut self,
        operator: Operator,
        cipher: Cipher,
        node: Id,
    ) -> Result<Cipher, CircuitError> {
        let Program { nodes, plains, .. } = &self.circuit.program;
        let (length, is_product) = (nodes[self.id].length, operator == Operator::Multiply);
        let is_vector = match nodes[node].op {
            Op::Plain(plain) if self.netlist.is_as_written => plains[plain].length.is_some(),
            // A number that is added to a short vector must leave its padding as it is.
            _ => {
                nodes[node].length > 1 || (!is_product && (2..self.netlist.slots).contains(&length))
            }
        };
        let constant = match is_vector {
            true => Constant::Vector { node: Some(node), start: 0, end: length },
            false => Constant::Number { node, magnitude: self.magnitude(node)? },
        };
        let operation = match operator {
            Operator::Add => Operation::AddPlain(constant),
            Operator::Subtract => Operation::SubtractPlain(constant),
            _ => Operation::MultiplyPlain(constant),
        };
        let is_padded =
            (is_product && is_vector) || cipher.shape == Shape::Vector { is_padded: true };
        let shape = if length == 1 { cipher.shape } else { Shape::Vector { is_padded } };
        Ok(Cipher { wire: self.step(cipher.wire, operation), shape })
    }

    /// Formats 1 and 2 take each of the server's numbers to be as large as can be.
    fn magnitude(&self, node: Id) -> Result<u64, CircuitError> {
        let (Node { op, line, .. }, largest) =
            (&self.circuit.program.nodes[node], self.circuit.largest_units());
        Ok(match (op, self.magnitudes.get(node)) {
            (_, Some(known)) => known.unwrap_or(u128::MAX).min(largest as u128) as u64,
            (Op::Constant(number), None) => {
                require!(
                    number.abs() <= largest,
                    *line,
                    "{number} is not from -{largest} to {largest}"
                );
                number.unsigned_abs()
            }
            _ => largest as u64,
        })
    }

    /// A vector that is shorter than the slots wraps around in two pieces.
    fn rotate(
        &mut self,
        Cipher { wire, shape }: Cipher,
        by: usize,
        length: usize,
    ) -> (usize, Shape) {
        let slots = self.netlist.slots;
        if length == slots {
            return (self.step(wire, Operation::Rotate(by)), shape);
        }
        let [front, back] = [(by, 0, length - by), (by + slots - length, length - by, length)].map(
            |(distance, start, end)| {
                let moved = self.shift(wire, distance);
                self.mask(moved, start, end)
            },
        );
        (self.step(front, Operation::Add(back)), Shape::Vector { is_padded: true })
    }

    fn pack(&mut self, elements: &[Id]) -> usize {
        let mut packed = None;
        for (slot, element) in elements.iter().enumerate() {
            let Some(&Cipher { mut wire, shape }) = self.ciphers.get(element) else { continue };
            if let Shape::At(from) = shape {
                wire = self.shift(wire, from + self.netlist.slots - slot);
            }
            let alone = self.mask(wire, slot, slot + 1);
            packed = Some(packed.map_or(alone, |so_far| self.step(so_far, Operation::Add(alone))));
        }
        let mut packed = packed.expect("an element is encrypted");
        for (slot, &node) in elements.iter().enumerate() {
            if !self.ciphers.contains_key(&node)
                && self.circuit.program.nodes[node].op != Op::Constant(0)
            {
                let constant = Constant::Vector { node: Some(node), start: slot, end: slot + 1 };
                packed = self.step(packed, Operation::AddPlain(constant));
            }
        }
        packed
    }

    /// Puts a number that lies in one slot into all of them.
    fn spread(&mut self, cipher: Cipher) -> Cipher {
        let Shape::At(slot) = cipher.shape else { return cipher };
        if !self.spread.contains_key(&cipher) {
            let alone = self.mask(cipher.wire, slot, slot + 1);
            let everywhere = self.total(alone);
            self.spread.insert(cipher, everywhere);
        }
        Cipher { wire: self.spread[&cipher], shape: Shape::Everywhere }
    }

    fn padded(&mut self, Cipher { wire, shape }: Cipher, length: usize) -> usize {
        let is_padded = length == self.netlist.slots || shape == Shape::Vector { is_padded: true };
        if is_padded { wire } else { self.mask(wire, 0, length) }
    }

    /// The sum of all slots, in every slot. Each round doubles the number that a slot has taken in.
    fn total(&mut self, wire: usize) -> usize {
        (0..self.netlist.slots.ilog2()).fold(wire, |sum, round| {
            let moved = self.shift(sum, 1 << round);
            self.step(sum, Operation::Add(moved))
        })
    }

    /// Rotates by powers of two, since each distance needs a key of its own.
    fn shift(&mut self, mut wire: usize, by: usize) -> usize {
        let distances = (0..self.netlist.slots.ilog2()).rev().map(|bit| 1 << bit);
        for distance in distances.filter(|distance| by & distance != 0) {
            let known = self.rotated.get(&(wire, distance)).copied();
            let moved = known.unwrap_or_else(|| self.step(wire, Operation::Rotate(distance)));
            self.rotated.insert((wire, distance), moved);
            wire = moved;
        }
        wire
    }

    fn mask(&mut self, wire: usize, start: usize, end: usize) -> usize {
        self.step(wire, Operation::MultiplyPlain(Constant::Vector { node: None, start, end }))
    }

    fn step(&mut self, operand: usize, operation: Operation) -> usize {
        self.gate(Gate::Step(Step { operand, operation }))
    }

    fn gate(&mut self, gate: Gate) -> usize {
        self.netlist.gates.push((gate, self.id));
        self.netlist.inputs.len() + self.netlist.gates.len() - 1
    }
}
