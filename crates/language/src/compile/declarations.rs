//! Settings, inputs, plains and outputs.

use std::collections::BTreeSet;

use super::graph::{MAX_LENGTH, Operand};
use super::{Compiler, Value};
use crate::syntax::{Declaration, Role, Syntax, Word};
use crate::{CircuitError, Field, Op, Output, Plain, Program, Setting, refuse, require};

impl<'a> Compiler<'a> {
    /// Defines the inputs and the plains. The program has no nodes and no outputs yet.
    pub(super) fn declare(&mut self, syntax: &Syntax<'a>) -> Result<Program, CircuitError> {
        let mut program = settle(syntax)?;
        let (slots, mut columns) =
            (program.slots.map(|slots| slots.value as usize), BTreeSet::new());
        for declaration in syntax.declarations.iter().filter(|it| it.role != Role::Output) {
            let Declaration { name, kind, role, .. } = *declaration;
            self.graph.enter(name);
            let (elements, most) = (declaration.elements(), slots.unwrap_or(MAX_LENGTH));
            if let Some(length) = elements.filter(|&length| length > most) {
                let limit = if slots.is_some() { "`slots` is" } else { "a vector has at most" };
                refuse!(name.line, "{} has {length} numbers, and {limit} {most}", name.text);
            }
            if slots.is_some() && elements.is_some_and(|length| length < most) {
                self.graph.padded_length = slots;
            }
            let (op, length) = if role == Role::Input {
                let fields = fields(declaration, elements.or(slots).unwrap_or(1))?;
                for Field { name: column, .. } in &fields {
                    require!(
                        columns.insert(column.clone()),
                        name.line,
                        "two inputs are called {column}"
                    );
                }
                program.inputs.push(fields);
                (Op::Input(program.inputs.len() - 1), slots.or(elements))
            } else {
                program.plains.push(Plain { name: name.text.to_owned(), length: elements, kind });
                (Op::Plain(program.plains.len() - 1), elements.map(|it| slots.unwrap_or(it)))
            };
            self.ensure_new(name)?;
            let node = self.graph.add(op, kind, length.unwrap_or(1))?;
            self.assign(name, Value::One(Operand::Node(node)))?;
        }
        Ok(program)
    }

    /// Each has the value that its name has after the last statement.
    pub(super) fn outputs(&mut self, syntax: &Syntax<'a>) -> Result<Vec<Output>, CircuitError> {
        let mut outputs = Vec::<Output>::new();
        for declaration in syntax.declarations.iter().filter(|it| it.role == Role::Output) {
            let Word { line, text: name } = declaration.name;
            require!(
                outputs.iter().all(|it| it.field.name != name),
                line,
                "{name} is an output already"
            );
            self.graph.enter(declaration.name);
            let value = self.value(declaration.name)?;
            let operand = self.graph.pack(&value)?;
            let (kind, has) = (self.graph.kind(operand), self.graph.length(operand));
            let length = declaration.length.unwrap_or(has);
            require!(length <= has, line, "{name} has only {has} of these {length} numbers");
            let field = Field { name: name.to_owned(), length, kind, range: None };
            outputs.push(Output { field, node: self.graph.node(operand)?, line });
        }
        require!(!outputs.is_empty(), syntax.last_line, "the circuit has no `output`");
        Ok(outputs)
    }
}

/// An empty program with the text's settings.
fn settle(syntax: &Syntax) -> Result<Program, CircuitError> {
    let [slots, bits, modulus, degree, modular] =
        ["slots", "bits", "modulus", "degree", "arithmetic"]
            .map(|it| syntax.settings.get(it).copied());
    if let (Some(_), Some(Setting { line, .. })) = (bits, modulus) {
        refuse!(line, "give bits or modulus, not both");
    }
    if let Some(Setting { line, value }) = slots {
        let is_valid = value.is_power_of_two() && value <= MAX_LENGTH as u64;
        require!(is_valid, line, "slots must be a power of two up to {MAX_LENGTH}");
    }
    let fits = |it: &Declaration| slots.is_some() || it.elements().unwrap_or(1) == 1;
    let is_stepwise =
        !syntax.has_expressions && syntax.declarations.iter().all(|it| it.is_bare() && fits(it));
    let slots = slots.or(is_stepwise.then_some(Setting { line: 1, value: 1 }));
    let mut text = Vec::from_iter(slots.map(|slots| format!("slots {}", slots.value)));
    text.extend(modular.map(|_| "arithmetic modular".to_owned()));
    text.extend(syntax.text.iter().cloned());
    let (modular, (nodes, inputs, plains, outputs)) =
        (modular.map(|it| it.line), Default::default());
    Ok(Program {
        nodes,
        inputs,
        plains,
        outputs,
        slots,
        bits,
        modulus,
        degree,
        modular,
        is_stepwise,
        text,
    })
}

fn fields(input: &Declaration, length: usize) -> Result<Vec<Field>, CircuitError> {
    let (kind, range) = (input.kind, input.range()?);
    let field = |name: &Word, length| Field { name: name.text.to_owned(), length, kind, range };
    Ok(match input.has_columns() {
        true => input.list.iter().map(|column| field(column, 1)).collect(),
        false => vec![field(&input.name, length)],
    })
}
