//! Runs a text's statements while it is compiled, and records what they do to private numbers.
//!
//! Only numbers that are written in the text can steer a loop, a branch or an index. So the graph,
//! and with it the work of every evaluation, is the same whatever the inputs are.

mod arithmetic;
mod declarations;
mod functions;
mod graph;
mod order;
mod vectors;

use std::collections::{BTreeMap, BTreeSet};

use graph::{Graph, Operand};
use vectors::Value;

use crate::decimal::Decimal;
use crate::syntax::{Action, Expression, Item, Statement, Syntax, Word};
use crate::{CircuitError, Program, refuse, require};

/// What a statement can see.
#[derive(Default)]
struct Compiler<'a> {
    graph: Graph,
    /// Each name's value, and the line that first defined it.
    names: BTreeMap<&'a str, (u64, Value)>,
    read: BTreeSet<&'a str>,
    counters: BTreeMap<&'a str, i64>,
}

pub(crate) fn compile(syntax: &Syntax) -> Result<Program, CircuitError> {
    let mut compiler = Compiler::default();
    let mut program = compiler.declare(syntax)?;
    for statement in order::in_order(syntax)? {
        if statement.action == Action::Assign {
            compiler.ensure_new(statement.subject)?;
        }
        compiler.run(statement)?;
    }
    program.outputs = compiler.outputs(syntax)?;
    // Something that nothing reads is most likely a slip of the pen.
    let unread = compiler.names.iter().filter(|(name, _)| !compiler.read.contains(*name));
    if let Some((name, (line, _))) = unread.min_by_key(|(_, (line, _))| line) {
        refuse!(*line, "{name} is never used");
    }
    program.nodes = compiler.graph.finish(&mut program.outputs);
    if !program.is_stepwise {
        graph::check_held(&program)?;
    }
    Ok(program)
}

impl<'a> Compiler<'a> {
    fn run(&mut self, statement: &Statement<'a>) -> Result<(), CircuitError> {
        let Statement { subject, action, expressions, bodies } = statement;
        self.graph.enter(*subject);
        let values = expressions.iter().map(|expression| self.evaluate(expression));
        let mut values = values.collect::<Result<Vec<_>, _>>()?;
        let last = values.pop().expect("a statement has an expression");
        match action {
            Action::Assign => self.assign(*subject, last),
            Action::AssignElement => {
                let index = self.graph.public(&values[0], "an index")?;
                let Some((_, vector)) = self.names.get_mut(subject.text) else {
                    refuse!(subject.line, "{subject} is not defined; start it with `zeros`");
                };
                self.graph.set_element(vector, index, &last)
            }
            Action::For => {
                self.ensure_new(*subject)?;
                let [first, last] =
                    [&values[0], &last].map(|it| self.graph.public(it, "a loop's bound"));
                for count in first?..=last? {
                    self.graph.enter(*subject);
                    self.graph.charge(1)?;
                    self.counters.insert(subject.text, count);
                    bodies[0].iter().try_for_each(|statement| self.run(statement))?;
                }
                self.counters.remove(subject.text);
                Ok(())
            }
            Action::If => {
                let holds = self.graph.public(&last, "a branch").map_err(|error| {
                    CircuitError::at(
                        error.line,
                        format_args!("{}; write `y = if(CONDITION, A, B)`", error.cause),
                    )
                })?;
                bodies[usize::from(holds == 0)].iter().try_for_each(|statement| self.run(statement))
            }
        }
    }

    fn evaluate(&mut self, expression: &Expression<'a>) -> Result<Value, CircuitError> {
        self.graph.charge(expression.len())?;
        let mut stack = Vec::new();
        for &item in expression {
            let count = match item {
                Item::Number(_) | Item::Name(_) => 0,
                Item::Prefix(_) => 1,
                Item::Infix(_) | Item::Index => 2,
                Item::Call(_, count) | Item::Step(_, count) | Item::Vector(count) => count,
            };
            let (operands, graph) = (stack.split_off(stack.len() - count), &mut self.graph);
            stack.push(match item {
                Item::Number(word) => Value::One(graph.literal(word)?),
                Item::Name(word) => self.value(word)?,
                Item::Prefix(mark) => {
                    graph.each(&operands, |graph, it| graph.prefix(mark, it[0]))?
                }
                Item::Infix(mark) => graph.infix_of_values(mark, &operands)?,
                Item::Call(name, _) => graph.call(name, &operands)?,
                Item::Step(name, _) => graph.step(name, &operands)?,
                Item::Vector(_) => graph.vector(&operands)?,
                Item::Index => {
                    let index = graph.public(&operands[1], "an index")?;
                    Value::One(graph.element(&operands[0], index)?)
                }
            });
        }
        Ok(stack.pop().expect("an expression has a value"))
    }

    fn value(&mut self, name: Word<'a>) -> Result<Value, CircuitError> {
        if let Some(&count) = self.counters.get(name.text) {
            return Ok(Value::One(Operand::Constant(Decimal::whole(count))));
        }
        let Some((_, value)) = self.names.get(name.name()?) else {
            refuse!(name.line, "{name} is not defined");
        };
        self.read.insert(name.text);
        Ok(value.clone())
    }

    fn assign(&mut self, Word { line, text }: Word<'a>, value: Value) -> Result<(), CircuitError> {
        require!(
            !self.counters.contains_key(text),
            line,
            "{text} counts a loop, and cannot change"
        );
        let first_line = self.names.get(text).map_or(line, |(first_line, _)| *first_line);
        self.names.insert(text, (first_line, value));
        Ok(())
    }

    fn ensure_new(&self, Word { line, text }: Word) -> Result<(), CircuitError> {
        require!(!self.counters.contains_key(text), line, "{text} counts an outer loop");
        if let Some((first, _)) = self.names.get(text) {
            refuse!(line, "{text} is defined on line {first} too; only a block can change it");
        }
        Ok(())
    }
}
