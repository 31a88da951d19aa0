//! From lines to statements, within the limits on their number and size.

mod declaration;
mod expression;
mod words;

use std::collections::BTreeMap;

pub(crate) use declaration::{Declaration, Role};
use expression::Parser;
pub(crate) use expression::{Expression, Item};
pub(crate) use words::Word;

use crate::{CircuitError, Setting, refuse, require};

const FORMAT: u64 = 1;

/// The most of each kind of statement.
const LIMITS: [(&str, usize); 4] =
    [("inputs", 64), ("plains", 256), ("outputs", 64), ("steps", 1000)];
const STEP_LIMIT: usize = 3;

/// Leaves room in a manifest for everything else.
const MAX_TEXT_BYTES: usize = 48 << 10;

/// Of blocks, and of an expression's parts. It keeps the parser's stack small.
const MAX_NESTING: usize = 40;

/// A line that ends in one of these goes on in the next.
const CONTINUATIONS: [char; 7] = [',', '+', '-', '*', '/', '(', '['];

const STEPS: [&str; 12] = [
    "add",
    "subtract",
    "multiply",
    "add_plain",
    "subtract_plain",
    "multiply_plain",
    "negate",
    "square",
    "relinearise",
    "relinearize",
    "rotate",
    "switch_modulus",
];

/// All that a text says.
#[derive(Default)]
pub(crate) struct Syntax<'a> {
    /// `arithmetic` is among them if it says `arithmetic modular`.
    pub(crate) settings: BTreeMap<&'a str, Setting>,
    pub(crate) declarations: Vec<Declaration<'a>>,
    pub(crate) statements: Vec<Statement<'a>>,
    /// All but the settings, as a manifest has them.
    pub(crate) text: Vec<String>,
    pub(crate) last_line: u64,
    /// Whether any statement is more than a single step.
    pub(crate) has_expressions: bool,
    /// The blocks that have no `end` yet, each with whether it has met its `else`.
    open: Vec<(Statement<'a>, bool)>,
    counts: [usize; LIMITS.len()],
    bytes: usize,
}

pub(crate) struct Statement<'a> {
    /// The name that it assigns to, or a loop's counter, or the word `if`.
    pub(crate) subject: Word<'a>,
    pub(crate) action: Action,
    /// The one or two that its action takes, in the order in which they are written.
    pub(crate) expressions: Vec<Expression<'a>>,
    /// A block's statements, and those after its `else`.
    pub(crate) bodies: [Vec<Statement<'a>>; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Action {
    /// `NAME = VALUE`
    Assign,
    /// `NAME[INDEX] = VALUE`
    AssignElement,
    /// `for NAME from FIRST to LAST`
    For,
    /// `if CONDITION`
    If,
}

/// Takes numbered lines.
pub(crate) fn parse<'a>(
    lines: impl IntoIterator<Item = (u64, &'a str)>,
) -> Result<Syntax<'a>, CircuitError> {
    let (mut syntax, mut pending) = (Syntax { last_line: 1, ..Syntax::default() }, Vec::new());
    for (line, text) in lines {
        let text = text.split_once('#').map_or(text, |(code, _)| code).trim();
        pending.extend((!text.is_empty()).then_some(Word { line, text }));
        if !text.is_empty() && !text.ends_with(CONTINUATIONS) {
            syntax.add(&std::mem::take(&mut pending))?;
        }
    }
    syntax.add(&pending)?;
    if let Some((block, _)) = syntax.open.last() {
        refuse!(block.subject.line, "this block has no `end`");
    }
    Ok(syntax)
}

impl<'a> Syntax<'a> {
    /// Takes the lines of one statement.
    fn add(&mut self, lines: &[Word<'a>]) -> Result<(), CircuitError> {
        let words: Vec<_> = lines.iter().copied().flat_map(words::words).collect();
        let Some((&first, rest)) = words.split_first() else { return Ok(()) };
        let role = [("input", Role::Input), ("plain", Role::Plain), ("output", Role::Output)];
        let role = role.into_iter().find(|role| role.0 == first.text).map(|role| role.1);
        let text = match (first.text, rest) {
            (_, [Word { text: "=", .. }, step, operands @ ..])
                if STEPS.contains(&step.text)
                    && operands.first().is_some_and(|it| it.is_name()) =>
            {
                self.step(first, step.text, operands)?
            }
            ("format" | "bits" | "modulus" | "slots" | "degree", [number]) => {
                return self.set(first, number.count(1)?);
            }
            ("arithmetic", [Word { text: "modular", .. }]) => return self.set(first, 1),
            (_, [second, ..]) if let (Some(role), false) = (role, "=[".contains(second.text)) => {
                self.declare(Declaration::parse(role, rest)?)?
            }
            _ => {
                let tokens: Vec<_> = lines.iter().copied().flat_map(words::tokens).collect();
                self.statement(&tokens)?;
                words::spaced(&tokens)
            }
        };
        (self.last_line, self.bytes) = (first.line, self.bytes + text.len() + r#""","#.len());
        require!(
            self.bytes <= MAX_TEXT_BYTES,
            first.line,
            "too large: a manifest has room for {MAX_TEXT_BYTES} bytes of statements; shorten the names"
        );
        self.text.push(text);
        Ok(())
    }

    fn set(&mut self, Word { line, text: name }: Word<'a>, value: u64) -> Result<(), CircuitError> {
        self.ensure_outside_blocks(line)?;
        require!(
            name != "format" || value == FORMAT,
            line,
            "this release does not know format {value}"
        );
        let is_new = self.settings.insert(name, Setting { line, value }).is_none();
        require!(is_new, line, "{name} is set twice");
        Ok(())
    }

    fn declare(&mut self, declaration: Declaration<'a>) -> Result<String, CircuitError> {
        let line = declaration.name.line;
        self.ensure_outside_blocks(line)?;
        self.count(declaration.role as usize, line)?;
        Ok(self.declarations.push_mut(declaration).to_string())
    }

    fn step(
        &mut self,
        name: Word<'a>,
        step: &'a str,
        operands: &[Word<'a>],
    ) -> Result<String, CircuitError> {
        self.count(STEP_LIMIT, name.line)?;
        let item = |&word: &Word<'a>| {
            self.has_expressions |= !word.is_name() && !word.is_whole();
            if word.is_name() { Item::Name(word) } else { Item::Number(word) }
        };
        let value = operands.iter().map(item).chain([Item::Step(step, operands.len())]).collect();
        self.push(Statement::new(name, Action::Assign, vec![value])?);
        let operands = Vec::from_iter(operands.iter().map(|operand| operand.text)).join(" ");
        Ok(format!("{} = {step} {operands}", name.text))
    }

    fn statement(&mut self, tokens: &[Word<'a>]) -> Result<(), CircuitError> {
        self.has_expressions = true;
        let first = tokens[0];
        let mut parser = Parser::new(&tokens[1..], first.line);
        let (subject, action, expressions) = match first.text {
            _ if parser.skip("=") => (first, Action::Assign, vec![parser.expression()?]),
            "if" => (first, Action::If, vec![parser.expression()?]),
            _ if parser.skip("[") => {
                let index = parser.expression()?;
                parser.expect("]").and_then(|()| parser.expect("="))?;
                (first, Action::AssignElement, vec![index, parser.expression()?])
            }
            "for" => {
                let counter = parser.next("a counter")?;
                let from = parser.expect("from").and_then(|()| parser.expression())?;
                let to = parser.expect("to").and_then(|()| parser.expression())?;
                (counter, Action::For, vec![from, to])
            }
            "else" | "end" => return parser.end().and_then(|()| self.close(first)),
            _ => refuse!(
                first.line,
                "expected `NAME = EXPRESSION`, an input, a plain, an output, a block or a setting, at {first}"
            ),
        };
        parser.end()?;
        let statement = Statement::new(subject, action, expressions)?;
        if let Action::For | Action::If = action {
            require!(self.open.len() < MAX_NESTING, first.line, "the blocks are nested too deeply");
            self.open.push((statement, false));
        } else {
            self.push(statement);
        }
        Ok(())
    }

    fn close(&mut self, keyword: Word) -> Result<(), CircuitError> {
        match (keyword.text, self.open.pop()) {
            ("end", Some((block, _))) => self.push(block),
            ("else", Some((block, false))) if block.action == Action::If => {
                self.open.push((block, true))
            }
            _ => return Err(keyword.out_of_place()),
        }
        Ok(())
    }

    fn push(&mut self, statement: Statement<'a>) {
        match self.open.last_mut() {
            Some((block, has_else)) => block.bodies[usize::from(*has_else)].push(statement),
            None => self.statements.push(statement),
        }
    }

    fn ensure_outside_blocks(&self, line: u64) -> Result<(), CircuitError> {
        let Some((block, _)) = self.open.last() else { return Ok(()) };
        let start = block.subject.line;
        refuse!(line, "this cannot be inside a block, and that of line {start} has had no `end`")
    }

    fn count(&mut self, which: usize, line: u64) -> Result<(), CircuitError> {
        let (kind, limit) = LIMITS[which];
        self.counts[which] += 1;
        require!(
            self.counts[which] <= limit,
            line,
            "too large: a circuit has at most {limit} {kind}"
        );
        Ok(())
    }
}

impl<'a> Statement<'a> {
    fn new(
        subject: Word<'a>,
        action: Action,
        expressions: Vec<Expression<'a>>,
    ) -> Result<Self, CircuitError> {
        subject.name().map(|_| Self { subject, action, expressions, bodies: Default::default() })
    }

    /// Itself, and every statement inside it.
    pub(crate) fn all(&self) -> Vec<&Self> {
        let inner = self.bodies.iter().flatten().flat_map(Self::all);
        [self].into_iter().chain(inner).collect()
    }
}
