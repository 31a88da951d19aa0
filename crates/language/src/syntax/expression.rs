//! Expressions, which are parsed by precedence into postfix order. A long sum is then no deep tree.

use super::{MAX_NESTING, Word};
use crate::{CircuitError, refuse, require};

/// The binary operators, from the loosest to the tightest. `not` and `-` bind between them.
const LEVELS: [&[&str]; 6] = [
    &["or"],
    &["and"],
    &["<", "<=", ">", ">=", "==", "!="],
    &["+", "-"],
    &["*", "/", "//", "%"],
    &["^"],
];
const COMPARISONS: usize = 2;
const POWERS: usize = 5;

pub(crate) type Expression<'a> = Vec<Item<'a>>;

/// Each takes its operands from a stack, and leaves its result there.
#[derive(Clone, Copy)]
pub(crate) enum Item<'a> {
    Number(Word<'a>),
    Name(Word<'a>),
    Prefix(&'a str),
    Infix(&'a str),
    /// A function, and the number of its arguments.
    Call(Word<'a>, usize),
    /// A step, and the number of its operands.
    Step(&'a str, usize),
    /// A vector of this many elements.
    Vector(usize),
    Index,
}

/// The tokens of one statement that are still unread.
pub(super) struct Parser<'a, 'b> {
    tokens: &'b [Word<'a>],
    line: u64,
    nesting: usize,
}

impl<'a, 'b> Parser<'a, 'b> {
    pub(super) fn new(tokens: &'b [Word<'a>], line: u64) -> Self {
        Self { tokens, line, nesting: 0 }
    }

    pub(super) fn expression(&mut self) -> Result<Expression<'a>, CircuitError> {
        let mut items = Vec::new();
        self.binary(0, &mut items).map(|()| items)
    }

    pub(super) fn next(&mut self, wanted: &str) -> Result<Word<'a>, CircuitError> {
        let Some(&token) = self.tokens.split_off_first() else {
            refuse!(self.line, "expected {wanted} before the end of the line");
        };
        self.line = token.line;
        Ok(token)
    }

    pub(super) fn skip(&mut self, text: &str) -> bool {
        self.peek() == text && self.tokens.split_off_first().is_some()
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<(), CircuitError> {
        let token = self.next(&format!("`{text}`"))?;
        require!(token.text == text, token.line, "expected `{text}`, at {token}");
        Ok(())
    }

    pub(super) fn end(&self) -> Result<(), CircuitError> {
        self.tokens.first().map_or(Ok(()), |token| Err(token.out_of_place()))
    }

    fn peek(&self) -> &'a str {
        self.tokens.first().map_or("", |token| token.text)
    }

    /// An operand, and every operator of this level or a tighter one that follows it.
    fn binary(&mut self, least: usize, items: &mut Expression<'a>) -> Result<(), CircuitError> {
        self.nesting += 1;
        require!(self.nesting <= MAX_NESTING, self.line, "the expression is nested too deeply");
        match self.peek() {
            prefix @ ("not" | "-" | "+") if self.skip(prefix) => {
                self.binary(if prefix == "not" { COMPARISONS.max(least) } else { POWERS }, items)?;
                items.extend((prefix != "+").then_some(Item::Prefix(prefix)));
            }
            _ => self.operand(items)?,
        }
        let mut has_compared = false;
        while let Some(level) = (least..LEVELS.len()).find(|&it| LEVELS[it].contains(&self.peek()))
        {
            let Word { line, text } = self.next("an operator")?;
            let is_chained = level == COMPARISONS && std::mem::replace(&mut has_compared, true);
            require!(!is_chained, line, "comparisons do not chain; join them with `and`");
            self.binary((level + 1).min(POWERS), items)?;
            items.push(Item::Infix(text));
        }
        self.nesting -= 1;
        Ok(())
    }

    fn operand(&mut self, items: &mut Expression<'a>) -> Result<(), CircuitError> {
        let (token, after) = (self.next("a name or a number")?, self.tokens);
        let item = match token.text {
            "(" => self.binary(0, items).and_then(|()| self.expect(")")).map(|()| None)?,
            "[" => Some(Item::Vector(self.list("]", items)?)),
            _ if token.is_number() => Some(Item::Number(token)),
            _ if !token.is_name() => return Err(token.out_of_place()),
            _ if self.skip("(") => Some(Item::Call(token, self.list(")", items)?)),
            _ => Some(Item::Name(token)),
        };
        if let Some(Item::Call(Word { text: "min" | "max", .. }, _)) = item {
            ensure_no_thousands(&after[..after.len() - self.tokens.len()])?;
        }
        items.extend(item);
        if self.skip("[") {
            self.binary(0, items)?;
            self.expect("]")?;
            items.push(Item::Index);
        }
        Ok(())
    }

    /// Returns the number of expressions before the closing mark.
    fn list(&mut self, close: &str, items: &mut Expression<'a>) -> Result<usize, CircuitError> {
        let mut count = 0;
        while count == 0 || self.skip(",") {
            self.binary(0, items)?;
            count += 1;
        }
        self.expect(close).map(|()| count)
    }
}

/// A function that takes any number of arguments would read `12,500` as two.
fn ensure_no_thousands(tokens: &[Word]) -> Result<(), CircuitError> {
    for &[first, comma, second] in tokens.array_windows() {
        let is_joined = comma.text == ","
            && first.text.as_bytes().as_ptr_range().end.wrapping_add(1) == second.text.as_ptr();
        let digits = second.text.bytes().take_while(u8::is_ascii_digit).count();
        require!(
            !(is_joined && first.is_whole() && first.text.len() <= 3 && digits == 3),
            first.line,
            "{},{} could be one number or two; remove the comma, or put a space after it",
            first.text,
            second.text
        );
    }
    Ok(())
}
