//! Statements run from the top down, but a definition may come after its first use.

use std::collections::{BTreeMap, BTreeSet};

use crate::syntax::{Action, Item, Role, Statement, Syntax};
use crate::{CircuitError, refuse, require};

/// The statements outside blocks, each after the definitions that it needs.
pub(super) fn in_order<'a, 'b>(
    syntax: &'b Syntax<'a>,
) -> Result<Vec<&'b Statement<'a>>, CircuitError> {
    let statements = &syntax.statements;
    let (mut pending, mut changing) = (BTreeMap::new(), BTreeSet::new());
    for (index, statement) in statements.iter().enumerate().rev() {
        if statement.action == Action::Assign {
            pending.insert(statement.subject.text, index);
        } else {
            let assigns =
                |it: &&Statement| matches!(it.action, Action::Assign | Action::AssignElement);
            changing.extend(statement.all().into_iter().filter(assigns).map(|it| it.subject.text));
        }
    }
    syntax.declarations.iter().filter(|it| it.role != Role::Output).for_each(|it| {
        pending.remove(it.name.text);
    });

    let (mut order, mut has_run) = (Vec::new(), vec![false; statements.len()]);
    for start in 0..statements.len() {
        // Each waits for the next. A stack of its own keeps a long chain off the thread's.
        let mut waiting =
            Vec::from_iter((!has_run[start]).then(|| (start, names(&statements[start]))));
        while let Some((index, needs)) = waiting.last_mut() {
            let (index, subject) = (*index, statements[*index].subject);
            let Some(name) = needs.pop() else {
                has_run[index] = true;
                order.push(&statements[index]);
                waiting.pop();
                continue;
            };
            require!(
                index == start || !changing.contains(name),
                subject.line,
                "{} is used above this line, and needs {name}, which changes; move it up",
                subject.text
            );
            let Some(&needed) = pending.get(name).filter(|&&it| !has_run[it]) else { continue };
            if changing.contains(name) {
                let line = statements[needed].subject.line;
                refuse!(
                    subject.line,
                    "{name} changes, so it cannot be used before it is defined on line {line}"
                );
            }
            if let Some(first) = waiting.iter().position(|(earlier, _)| *earlier == needed) {
                let cycle = waiting[first..].iter().map(|(it, _)| statements[*it].subject.text);
                refuse!(
                    subject.line,
                    "cyclic: {} needs {name}",
                    Vec::from_iter(cycle).join(" needs ")
                );
            }
            waiting.push((needed, names(&statements[needed])));
        }
    }
    Ok(order)
}

/// Every name that a statement reads, the last first.
fn names<'a>(statement: &Statement<'a>) -> Vec<&'a str> {
    let items = statement.all().into_iter().flat_map(|it| it.expressions.iter().flatten());
    let name = |item: &Item<'a>| if let Item::Name(word) = item { Some(word.text) } else { None };
    items.filter_map(name).rev().collect()
}
