//! Vectors, which stay one node for as long as they are used whole.

use std::rc::Rc;

use super::graph::{Graph, MAX_LENGTH, Operand};
use crate::decimal::Decimal;
use crate::{CircuitError, Op, Origin, refuse, require};

/// What a name or an expression stands for.
#[derive(Clone)]
pub(super) enum Value {
    /// A single number, or a node that is a vector.
    One(Operand),
    /// A vector that was put together from single numbers.
    List(Rc<Vec<Operand>>),
}

impl Graph {
    /// A whole number that may steer the program.
    pub(super) fn public(&self, value: &Value, what: &str) -> Result<i64, CircuitError> {
        let origin = match value {
            Value::One(Operand::Constant(it)) if let Some(whole) = it.with_places(0) => {
                return Ok(whole.units);
            }
            Value::One(operand) => self.origin(*operand),
            Value::List(_) => Origin::Public,
        };
        match origin {
            Origin::Client => refuse!(self.line, "not oblivious: {what} depends on a secret input"),
            Origin::Server => refuse!(
                self.line,
                "not oblivious: {what} depends on a plain, which the log does not hold"
            ),
            Origin::Public => refuse!(self.line, "ill-typed: {what} must be one whole number"),
        }
    }

    pub(super) fn elements_in(&self, value: &Value) -> usize {
        match value {
            Value::One(operand) => self.length(*operand),
            Value::List(elements) => elements.len(),
        }
    }

    pub(super) fn list(&mut self, elements: Vec<Operand>) -> Result<Value, CircuitError> {
        self.charge(elements.len())?;
        Ok(match elements[..] {
            [only] => Value::One(only),
            _ => Value::List(elements.into()),
        })
    }

    /// `[a, b, …]`
    pub(super) fn vector(&mut self, elements: &[Value]) -> Result<Value, CircuitError> {
        require!(
            elements.len() <= MAX_LENGTH,
            self.line,
            "a vector has at most {MAX_LENGTH} numbers"
        );
        let elements =
            elements.iter().map(|element| self.single(element)).collect::<Result<_, _>>()?;
        self.list(elements)
    }

    pub(super) fn zeros(&mut self, length: i64) -> Result<Value, CircuitError> {
        let is_valid = (1..=MAX_LENGTH as i64).contains(&length);
        require!(is_valid, self.line, "a vector has from 1 to {MAX_LENGTH} numbers");
        self.list(vec![Operand::Constant(Decimal::whole(0)); length as usize])
    }

    pub(super) fn element(&mut self, vector: &Value, index: i64) -> Result<Operand, CircuitError> {
        let index = self.position(vector, index)?;
        match *vector {
            Value::List(ref elements) => Ok(elements[index]),
            Value::One(whole @ Operand::Node(id)) if self.length(whole) > 1 => {
                self.add(Op::Element(id, index), self.kind(whole), 1).map(Operand::Node)
            }
            Value::One(single) => Ok(single),
        }
    }

    pub(super) fn elements(&mut self, vector: &Value) -> Result<Vec<Operand>, CircuitError> {
        let length = self.elements_in(vector);
        self.charge(length)?;
        (0..length as i64).map(|index| self.element(vector, index)).collect()
    }

    pub(super) fn set_element(
        &mut self,
        vector: &mut Value,
        index: i64,
        to: &Value,
    ) -> Result<(), CircuitError> {
        let (index, to) = (self.position(vector, index)?, self.single(to)?);
        if let Value::List(elements) = vector
            && let Some(unshared) = Rc::get_mut(elements)
        {
            unshared[index] = to;
            return Ok(());
        }
        let mut elements = self.elements(vector)?;
        elements[index] = to;
        self.list(elements).map(|changed| *vector = changed)
    }

    /// A value as one operand.
    pub(super) fn pack(&mut self, value: &Value) -> Result<Operand, CircuitError> {
        let elements = match value {
            Value::One(operand) => return Ok(*operand),
            Value::List(elements) => elements,
        };
        self.charge(elements.len())?;
        let kind = self.common_kind(elements);
        let nodes = elements.iter().map(|&it| self.convert(it, kind).and_then(|it| self.node(it)));
        let nodes = nodes.collect::<Result<_, _>>()?;
        self.add(Op::Pack(nodes), kind, elements.len()).map(Operand::Node)
    }

    /// Applies an operation to the values' elements side by side, and to whole nodes if there are any.
    pub(super) fn each(
        &mut self,
        values: &[Value],
        operation: impl Fn(&mut Self, &[Operand]) -> Result<Operand, CircuitError>,
    ) -> Result<Value, CircuitError> {
        let length = self.common_length(values.iter().map(|value| self.elements_in(value)))?;
        if values.iter().any(|value| matches!(value, Value::One(it) if self.length(*it) == length))
        {
            let operands: Vec<_> =
                values.iter().map(|value| self.pack(value)).collect::<Result<_, _>>()?;
            let result = operation(self, &operands)?;
            // `x ^ 0` is a constant, and yet as long as `x`.
            let is_whole = self.length(result) == length;
            return if is_whole { Ok(Value::One(result)) } else { self.list(vec![result; length]) };
        }
        let at = |index: usize| {
            let element = |value: &Value| match value {
                Value::One(single) => *single,
                Value::List(elements) => elements[index],
            };
            Vec::from_iter(values.iter().map(element))
        };
        let results =
            (0..length).map(|index| operation(self, &at(index))).collect::<Result<_, _>>()?;
        self.list(results)
    }

    fn single(&self, value: &Value) -> Result<Operand, CircuitError> {
        match *value {
            Value::One(single) if self.length(single) == 1 => Ok(single),
            _ => refuse!(self.line, "ill-typed: an element of a vector must be a single number"),
        }
    }

    fn position(&self, vector: &Value, index: i64) -> Result<usize, CircuitError> {
        let last = self.elements_in(vector) as i64 - 1;
        require!(
            (0..=last).contains(&index),
            self.line,
            "the index {index} is not from 0 to {last}"
        );
        Ok(index as usize)
    }
}
