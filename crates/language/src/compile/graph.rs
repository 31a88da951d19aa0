//! The graph as it grows, and the limits that keep a few lines from asking for endless work.

use std::sync::Arc;

use crate::decimal::Decimal;
use crate::interval::Interval;
use crate::syntax::Word;
use crate::{CircuitError, Id, Kind, Node, Op, Operator, Origin, Output, Program, refuse, require};

/// The most elements in a vector.
pub(super) const MAX_LENGTH: usize = 8192;
const MAX_NODES: usize = 1 << 18;
/// The most elements in all nodes together, which has room for any file of steps.
const MAX_ELEMENTS: usize = 11 << 20;
/// The most that are needed at once. Whoever reads a manifest holds an interval for each.
const MAX_HELD_ELEMENTS: usize = 1 << 20;
/// The most names, numbers and operators that are evaluated, in all the rounds of all loops.
const MAX_WORK: usize = 1 << 22;

/// A number that is known while compiling, or else a node.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    Constant(Decimal),
    Node(Id),
}

#[derive(Default)]
pub(super) struct Graph {
    nodes: Vec<Node>,
    elements: usize,
    work: usize,
    /// The length of the vectors, if `slots` has padded any with zeros.
    pub(super) padded_length: Option<usize>,
    /// The statement that is being compiled.
    pub(super) line: u64,
    name: Arc<str>,
}

impl Graph {
    /// From here on, nodes and errors belong to this statement.
    pub(super) fn enter(&mut self, subject: Word) {
        (self.line, self.name) = (subject.line, subject.text.into());
    }

    pub(super) fn charge(&mut self, work: usize) -> Result<(), CircuitError> {
        self.work += work;
        require!(self.work <= MAX_WORK, self.line, "too large: the loops run for too long");
        Ok(())
    }

    pub(super) fn add(&mut self, op: Op, kind: Kind, length: usize) -> Result<Id, CircuitError> {
        self.elements += length;
        require!(
            self.nodes.len() < MAX_NODES && self.elements <= MAX_ELEMENTS,
            self.line,
            "too large: a circuit has at most {MAX_NODES} operations, on {MAX_ELEMENTS} numbers in all"
        );
        let origin = match op {
            Op::Input(_) => Origin::Client,
            Op::Plain(_) => Origin::Server,
            _ => {
                op.operands().iter().map(|&it| self.nodes[it].origin).fold(Origin::Public, Ord::max)
            }
        };
        self.nodes.push(Node {
            op,
            kind,
            length,
            origin,
            line: self.line,
            name: self.name.clone(),
        });
        Ok(self.nodes.len() - 1)
    }

    pub(super) fn node(&mut self, operand: Operand) -> Result<Id, CircuitError> {
        match operand {
            Operand::Constant(it) => self.add(Op::Constant(it.units), Kind::Fixed(it.places), 1),
            Operand::Node(id) => Ok(id),
        }
    }

    pub(super) fn float(&mut self, number: f64) -> Result<Operand, CircuitError> {
        self.add(Op::Constant(number.to_bits() as i64), Kind::Float, 1).map(Operand::Node)
    }

    /// A number is exact, unless it has too many digits for that.
    pub(super) fn literal(&mut self, word: Word) -> Result<Operand, CircuitError> {
        match word.decimal() {
            Err(_) if !word.is_whole() => self.float(word.float()?),
            decimal => Ok(Operand::Constant(decimal?.shortest())),
        }
    }

    /// Applies an operator to words as they are, at once if all are known.
    pub(super) fn apply(
        &mut self,
        operator: Operator,
        operands: &[Operand],
        kind: Kind,
    ) -> Result<Operand, CircuitError> {
        self.charge(1)?;
        let known = operands.iter().map(|operand| match operand {
            Operand::Constant(it) => Some(Interval::exactly(it.units)),
            Operand::Node(_) => None,
        });
        if let (Some(known), Kind::Fixed(places)) = (known.collect::<Option<Vec<_>>>(), kind) {
            let units = Interval::apply(operator, |index| known[index]).exact();
            let Some(units) =
                units.and_then(|it| i64::try_from(it).ok()).filter(|&it| it != i64::MIN)
            else {
                refuse!(self.line, "too large: a number here has over 18 digits");
            };
            return Ok(Operand::Constant(Decimal { units, places }.shortest()));
        }
        let length = self.common_length(operands.iter().map(|&operand| self.length(operand)))?;
        let operands = operands.iter().map(|&it| self.node(it)).collect::<Result<_, _>>()?;
        self.add(Op::Apply(operator, operands), kind, length).map(Operand::Node)
    }

    /// Vectors must be of one length, and a single number goes with any.
    pub(super) fn common_length(
        &self,
        mut lengths: impl Iterator<Item = usize>,
    ) -> Result<usize, CircuitError> {
        lengths.try_fold(1, |so_far, length| {
            let agree = so_far == length || so_far.min(length) == 1;
            require!(
                agree,
                self.line,
                "ill-typed: one vector has {so_far} numbers, and another {length}"
            );
            Ok(so_far.max(length))
        })
    }

    pub(super) fn kind(&self, operand: Operand) -> Kind {
        match operand {
            Operand::Constant(it) => Kind::Fixed(it.places),
            Operand::Node(id) => self.nodes[id].kind,
        }
    }

    pub(super) fn length(&self, operand: Operand) -> usize {
        if let Operand::Node(id) = operand { self.nodes[id].length } else { 1 }
    }

    pub(super) fn origin(&self, operand: Operand) -> Origin {
        if let Operand::Node(id) = operand { self.nodes[id].origin } else { Origin::Public }
    }

    /// Drops the nodes that lead to no output, and numbers the rest afresh.
    pub(super) fn finish(self, outputs: &mut [Output]) -> Vec<Node> {
        let is_declared = |node: &Node| matches!(node.op, Op::Input(_) | Op::Plain(_));
        let mut is_needed: Vec<bool> = self.nodes.iter().map(is_declared).collect();
        outputs.iter().for_each(|output| is_needed[output.node] = true);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if is_needed[id] {
                node.op.operands().iter().for_each(|&operand| is_needed[operand] = true);
            }
        }
        let (mut kept, mut ids) = (Vec::new(), Vec::new());
        for (mut node, is_needed) in self.nodes.into_iter().zip(is_needed) {
            ids.push(kept.len());
            node.op.operands_mut().iter_mut().for_each(|operand| *operand = ids[*operand]);
            kept.extend(is_needed.then_some(node));
        }
        outputs.iter_mut().for_each(|output| output.node = ids[output.node]);
        kept
    }
}

/// Refuses a program that needs too many elements at once.
pub(super) fn check_held(program: &Program) -> Result<(), CircuitError> {
    let (nodes, mut held) = (&program.nodes, 0);
    let mut freed = vec![0; nodes.len()];
    program.last_uses().into_iter().zip(nodes).for_each(|(last, node)| freed[last] += node.length);
    for (node, freed) in nodes.iter().zip(freed) {
        held += node.length;
        require!(
            held <= MAX_HELD_ELEMENTS,
            node.line,
            "too large: over {MAX_HELD_ELEMENTS} numbers are needed at once"
        );
        held -= freed;
    }
    Ok(())
}
