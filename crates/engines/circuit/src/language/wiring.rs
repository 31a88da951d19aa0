//! Puts steps in order, and checks their types.

use std::collections::BTreeMap;

use super::statement::Word;
use super::{Circuit, CircuitError, Constant, Operation, Step, Wire, require};

const OPERATORS: &str = "add, subtract, multiply, their _plain forms, negate, square, relinearise, rotate and switch_modulus";

/// What the names mean.
#[derive(Default)]
pub(super) struct Wiring<'a>(BTreeMap<&'a str, (u64, Meaning<'a>)>);

#[derive(Clone, Copy)]
pub(super) enum Meaning<'a> {
    Wire(usize),
    Plain(usize),
    /// One that is not in the circuit yet.
    Step {
        operator: &'a str,
        operands: &'a [Word<'a>],
    },
}

impl<'a> Wiring<'a> {
    pub(super) fn define(
        &mut self,
        name: &'a str,
        line: u64,
        meaning: Meaning<'a>,
    ) -> Result<(), CircuitError> {
        match self.0.insert(name, (line, meaning)) {
            Some((first, _)) => {
                Err(CircuitError::at(line, format_args!("{name} is defined on line {first} too")))
            }
            None => Ok(()),
        }
    }

    /// The wire of this name. Adds the steps behind it that the circuit does not have yet.
    pub(super) fn wire(
        &mut self,
        circuit: &mut Circuit,
        word: Word<'a>,
    ) -> Result<usize, CircuitError> {
        // Each waits for the next. A stack of its own keeps a long chain off the thread's.
        let mut waiting = vec![word.text];
        while let Some(&name) = waiting.last() {
            let Some(&(line, Meaning::Step { operator, operands })) = self.0.get(name) else {
                break;
            };
            let is_pending =
                |word: &&Word| matches!(self.0.get(word.text), Some((_, Meaning::Step { .. })));
            if let Some(needed) = operands.iter().find(is_pending) {
                if let Some(start) = waiting.iter().position(|&earlier| earlier == needed.text) {
                    let cycle = waiting[start..].join(" needs ");
                    return Err(CircuitError::at(
                        line,
                        format_args!("cyclic: {cycle} needs {}", needed.text),
                    ));
                }
                waiting.push(needed.text);
                continue;
            }
            let step = self.step(circuit, Word { line, text: operator }, operands)?;
            circuit.wires.push(typed(circuit, &step, name, line)?);
            circuit.steps.push(step);
            self.0.insert(name, (line, Meaning::Wire(circuit.wires.len() - 1)));
            waiting.pop();
        }
        self.ciphertext(word)
    }

    fn step(
        &self,
        circuit: &Circuit,
        operator: Word,
        operands: &[Word],
    ) -> Result<Step, CircuitError> {
        let (line, name) = (operator.line, operator.text);
        let second = || match operands {
            [_, second] => Ok(*second),
            _ => Err(CircuitError::at(line, format_args!("{name} takes two operands"))),
        };
        let unary = |operation| {
            require!(operands.len() == 1, line, "{name} takes one operand");
            Ok(operation)
        };
        let constant = || self.constant(circuit, second()?);
        let operation = match name {
            "add" => Operation::Add(self.ciphertext(second()?)?),
            "subtract" => Operation::Subtract(self.ciphertext(second()?)?),
            "multiply" => Operation::Multiply(self.ciphertext(second()?)?),
            "add_plain" => Operation::AddPlain(constant()?),
            "subtract_plain" => Operation::SubtractPlain(constant()?),
            "multiply_plain" => Operation::MultiplyPlain(constant()?),
            "negate" => unary(Operation::Negate)?,
            "square" => unary(Operation::Square)?,
            "relinearise" | "relinearize" => unary(Operation::Relinearise)?,
            "switch_modulus" => unary(Operation::SwitchModulus)?,
            "rotate" => {
                let slots = circuit.slots as i64;
                require!(slots > 1, line, "there is nothing to rotate while `slots` is 1");
                let distance = second()?.number(slots - 1)?;
                require!(distance != 0, line, "a rotation by 0 does nothing");
                Operation::Rotate(distance.rem_euclid(slots) as usize)
            }
            _ => {
                let cause = format_args!("{operator} is no operation; there are {OPERATORS}");
                return Err(CircuitError::at(line, cause));
            }
        };
        Ok(Step { operand: self.ciphertext(operands[0])?, operation })
    }

    fn ciphertext(&self, word: Word) -> Result<usize, CircuitError> {
        match self.0.get(word.text) {
            Some(&(_, Meaning::Wire(wire))) => Ok(wire),
            None if word.is_name() => Err(undefined(word)),
            _ => Err(CircuitError::at(
                word.line,
                format_args!(
                    "ill-typed: {word} is no ciphertext; a plaintext comes second, in a _plain operation"
                ),
            )),
        }
    }

    fn constant(&self, circuit: &Circuit, word: Word) -> Result<Constant, CircuitError> {
        match self.0.get(word.text) {
            Some(&(_, Meaning::Plain(plain))) => Ok(Constant::Plain(plain)),
            Some(_) => Err(CircuitError::at(
                word.line,
                format_args!(
                    "ill-typed: {word} is a ciphertext, and a _plain operation takes a plain or a number"
                ),
            )),
            None if word.is_name() => Err(undefined(word)),
            None => word.number(circuit.largest_number()).map(Constant::Literal),
        }
    }
}

/// The wire that a step makes, if its operands suit it.
fn typed(circuit: &Circuit, step: &Step, name: &str, line: u64) -> Result<Wire, CircuitError> {
    use Operation::{Multiply, Relinearise, Rotate, Square, SwitchModulus};
    let (first, operands) =
        (&circuit.wires[step.operand], || step.wires().map(|wire| &circuit.wires[wire]));
    for operand in operands() {
        require!(
            operand.switches == first.switches,
            line,
            "ill-typed: {} and {} are at different levels, after {} and {} of switch_modulus",
            first.name,
            operand.name,
            first.switches,
            operand.switches
        );
        require!(
            !(operand.is_product && matches!(step.operation, Multiply(_) | Square | Rotate(_))),
            line,
            "ill-typed: {} is a product; relinearise it first",
            operand.name
        );
    }
    let is_product = match step.operation {
        Multiply(_) | Square => true,
        Relinearise => {
            require!(
                first.is_product,
                line,
                "ill-typed: {} is no product to relinearise",
                first.name
            );
            false
        }
        _ => operands().any(|operand| operand.is_product),
    };
    let switches = first.switches + usize::from(step.operation == SwitchModulus);
    Ok(Wire { name: name.to_owned(), line, switches, is_product })
}

fn undefined(word: Word) -> CircuitError {
    CircuitError::at(word.line, format_args!("{word} is not defined"))
}
