//! The functions, and the steps, which are another way to write single operations.

use super::graph::{Graph, Operand};
use super::vectors::Value;
use crate::decimal::{Decimal, MAX_PLACES};
use crate::syntax::Word;
use crate::{CircuitError, Kind, Op, Operator, Origin, refuse, require};

const FUNCTIONS: [(&str, &str); 11] = [
    ("abs", "X"),
    ("dot", "VECTOR, VECTOR"),
    ("float", "X"),
    ("if", "CONDITION, A, B"),
    ("length", "VECTOR"),
    ("max", "A, …"),
    ("min", "A, …"),
    ("rotate", "VECTOR, DISTANCE"),
    ("round", "X, PLACES"),
    ("sum", "VECTOR"),
    ("zeros", "LENGTH"),
];

type Compiled = Result<Value, CircuitError>;

impl Graph {
    pub(super) fn infix_of_values(&mut self, mark: &str, values: &[Value]) -> Compiled {
        if mark != "^" {
            return self.each(values, |graph, it| graph.infix(mark, it[0], it[1]));
        }
        let exponent = self.public(&values[1], "an exponent")?;
        require!(exponent >= 0, self.line, "an exponent cannot be negative");
        self.each(&values[..1], |graph, it| graph.power(it[0], exponent as u64))
    }

    pub(super) fn call(&mut self, name: Word, arguments: &[Value]) -> Compiled {
        if let ("dot" | "length" | "rotate" | "sum", [vector, ..]) | ("min" | "max", [vector]) =
            (name.text, arguments)
            && self.padded_length == Some(self.elements_in(vector))
        {
            refuse!(
                self.line,
                "{} would count the zeros that `slots` pads short vectors with; remove `slots`",
                name.text
            );
        }
        let extreme = if name.text == "min" { Operator::Min } else { Operator::Max };
        match (name.text, arguments) {
            ("abs", [_]) => self.each(arguments, |graph, it| graph.abs(it[0])),
            ("dot", [a, b]) => {
                let (a, b) = (self.elements_in(a), self.elements_in(b));
                require!(
                    a == b,
                    self.line,
                    "ill-typed: one vector has {a} numbers, and another {b}"
                );
                self.infix_of_values("*", arguments).and_then(|products| self.sum(&products))
            }
            ("float", [_]) => self.each(arguments, |graph, it| graph.convert(it[0], Kind::Float)),
            ("if", [_, _, _]) => {
                self.each(arguments, |graph, it| graph.select(it[0], it[1], it[2]))
            }
            ("length", [vector]) => {
                Ok(Value::One(Operand::Constant(Decimal::whole(self.elements_in(vector) as i64))))
            }
            ("min" | "max", [vector]) => {
                let elements = self.elements(vector)?;
                self.fold(&elements, |graph, a, b| graph.extreme(extreme, a, b)).map(Value::One)
            }
            ("min" | "max", _) => self.each(arguments, |graph, it| {
                graph.fold(it, |graph, a, b| graph.extreme(extreme, a, b))
            }),
            ("rotate", [vector, by]) => self.rotate(vector, self.public(by, "a distance")?),
            ("round", [_] | [_, _]) => {
                let places =
                    arguments.get(1).map_or(Ok(0), |it| self.public(it, "a number of places"))?;
                let is_valid = (0..=MAX_PLACES.into()).contains(&places);
                require!(is_valid, self.line, "round keeps from 0 to {MAX_PLACES} decimal places");
                self.each(&arguments[..1], |graph, it| graph.round(it[0], places as u8))
            }
            ("sum", [vector]) => self.sum(vector),
            ("zeros", [length]) => self.zeros(self.public(length, "a length")?),
            _ => match FUNCTIONS.iter().find(|function| function.0 == name.text) {
                Some((name, takes)) => refuse!(self.line, "write {name}({takes})"),
                None => refuse!(
                    name.line,
                    "{name} is no function; there are {}",
                    FUNCTIONS.map(|it| it.0).join(", ")
                ),
            },
        }
    }

    pub(super) fn step(&mut self, name: &str, operands: &[Value]) -> Compiled {
        let (operation, takes_plain) =
            name.strip_suffix("_plain").map_or((name, false), |it| (it, true));
        let count =
            1 + usize::from(matches!(operation, "add" | "subtract" | "multiply" | "rotate"));
        let wanted = ["one operand", "two operands"][count - 1];
        require!(operands.len() == count, self.line, "{name} takes {wanted}");
        for (position, operand) in operands.iter().enumerate() {
            let is_private = self.pack(operand).map(|it| self.origin(it) == Origin::Client)?;
            let must_be_private = position == 0 || !(takes_plain || name == "rotate");
            let place = ["first", "second"][position];
            let wanted = if must_be_private { "a ciphertext" } else { "a plain or a number" };
            require!(
                is_private == must_be_private,
                self.line,
                "ill-typed: {name} takes {wanted} {place}"
            );
        }
        let unchanged = |operator| {
            move |graph: &mut Self, it: &[Operand]| graph.apply(operator, it, graph.kind(it[0]))
        };
        match operation {
            "add" => self.infix_of_values("+", operands),
            "subtract" => self.infix_of_values("-", operands),
            "multiply" => self.infix_of_values("*", operands),
            "negate" => self.each(operands, |graph, it| graph.prefix("-", it[0])),
            "square" => self.each(operands, |graph, it| graph.power(it[0], 2)),
            "switch_modulus" => self.each(operands, unchanged(Operator::SwitchModulus)),
            "rotate" => {
                let (by, most) =
                    (self.public(&operands[1], "a distance")?, self.elements_in(&operands[0]) - 1);
                require!(most > 0, self.line, "there is nothing to rotate while `slots` is 1");
                require!(by != 0, self.line, "a rotation by 0 does nothing");
                require!(
                    by.unsigned_abs() <= most as u64,
                    self.line,
                    "{by} is not from -{most} to {most}"
                );
                self.rotate(&operands[0], by)
            }
            _ => self.each(operands, unchanged(Operator::Relinearise)),
        }
    }

    /// Floats are added from the first to the last, since their sum depends on the order.
    fn sum(&mut self, vector: &Value) -> Compiled {
        if let Value::One(whole @ Operand::Node(id)) = *vector
            && self.length(whole) > 1
            && self.kind(whole) != Kind::Float
        {
            return Ok(Value::One(Operand::Node(self.add(Op::Sum(id), self.kind(whole), 1)?)));
        }
        let elements = self.elements(vector)?;
        self.fold(&elements, |graph, a, b| graph.infix("+", a, b)).map(Value::One)
    }

    fn rotate(&mut self, vector: &Value, by: i64) -> Compiled {
        let length = self.elements_in(vector);
        let by = by.rem_euclid(length as i64) as usize;
        match *vector {
            _ if by == 0 => Ok(vector.clone()),
            Value::One(whole @ Operand::Node(id)) => Ok(Value::One(Operand::Node(self.add(
                Op::Rotate(id, by),
                self.kind(whole),
                length,
            )?))),
            _ => {
                let mut elements = self.elements(vector)?;
                elements.rotate_left(by);
                self.list(elements)
            }
        }
    }

    fn fold(
        &mut self,
        operands: &[Operand],
        combine: impl Fn(&mut Self, Operand, Operand) -> Result<Operand, CircuitError>,
    ) -> Result<Operand, CircuitError> {
        operands[1..].iter().try_fold(operands[0], |so_far, &next| combine(self, so_far, next))
    }
}
