//! The server's inputs: in a publisher's text, and in the rows that commit to them.

use std::ops::ControlFlow;

use quoth_merkle_commit::tree::Tree;
use quoth_merkle_commit::{Digest, Manifest, Shard};

use crate::interval::Interval;
use crate::syntax::{self, Role};
use crate::{
    Arithmetic, Circuit, CircuitError, Kind, Op, Origin, Plain, Program, compile, refuse, require,
};

/// A publisher's text: a program, and the server's numbers.
pub struct Source {
    /// What is computed.
    pub program: Program,
    /// Each plain's words, each with its line.
    plains: Vec<Vec<(u64, i64)>>,
}

/// Why rows are not the inputs that the manifest promises.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum RowsError {
    #[error("the rows do not have the size that the circuit needs")]
    Size,
    #[error("the server's input {0} is outside the plaintext space")]
    OutsidePlaintextSpace(String),
    #[error("the server's input {0} does not have the length that the circuit declares")]
    Length(String),
    #[error("the server's input {0} is over the bound that the manifest gives it")]
    OverBound(String),
}

impl Source {
    /// Compiles a text.
    pub fn parse(text: &str) -> Result<Self, CircuitError> {
        Self::from_lines((1..).zip(text.lines()))
    }

    /// Compiles lines, each with its number.
    pub fn from_lines<'a>(
        lines: impl IntoIterator<Item = (u64, &'a str)>,
    ) -> Result<Self, CircuitError> {
        let (syntax, mut plains) = (syntax::parse(lines)?, Vec::new());
        for plain in syntax.declarations.iter().filter(|it| it.role == Role::Plain) {
            let name = plain.name;
            require!(
                !plain.list.is_empty(),
                name.line,
                "{} has no numbers; give them after `=`",
                name.text
            );
            let words = plain.list.iter().map(|&number| Ok((number.line, plain.word(number)?)));
            plains.push(words.collect::<Result<_, CircuitError>>()?);
        }
        Ok(Self { program: compile::compile(&syntax)?, plains })
    }

    /// The log is public, so it gets only the power of two at or above each plain's most units.
    pub fn bounds(&self, arithmetic: Arithmetic) -> Vec<i64> {
        let bound = |(plain, words): (&Plain, &Vec<(u64, i64)>)| {
            let most = words.iter().map(|(_, word)| word.unsigned_abs()).max().unwrap_or(0);
            let bound = most.next_power_of_two().min(arithmetic.largest() as u64) as i64;
            if plain.kind == Kind::Float { 0 } else { bound }
        };
        self.program.plains.iter().zip(&self.plains).map(bound).collect()
    }

    /// The circuit, with bounds unless it is modular or `is_bounded` is false, and its rows.
    pub fn build(
        &self,
        arithmetic: Arithmetic,
        is_bounded: bool,
    ) -> Result<(Circuit, Vec<u8>), CircuitError> {
        let (program, mut words) = (&self.program, Vec::new());
        for (Plain { name, length, kind }, numbers) in program.plains.iter().zip(&self.plains) {
            let is_over =
                |(_, word): &&(u64, i64)| *kind != Kind::Float && word.abs() > arithmetic.largest();
            if let Some(&(line, _)) = numbers.iter().find(is_over) {
                let largest = kind.number(arithmetic.largest());
                refuse!(line, "{name} has a number that is not from -{largest} to {largest}");
            }
            let filler = if length.is_some() { 0 } else { numbers[0].1 };
            let row = numbers.iter().map(|&(_, word)| word).chain(std::iter::repeat(filler));
            words.extend(row.take(program.row_words()).map(|word| arithmetic.store(word)));
        }
        // A shard cannot be empty.
        words.resize(words.len().max(program.row_words()), 0);
        let bounds = if is_bounded && program.modular.is_none() {
            self.bounds(arithmetic)
        } else {
            Vec::new()
        };
        let rows = words.into_iter().flat_map(u64::to_le_bytes).collect();
        Ok((Circuit::new(program.clone(), arithmetic, bounds)?, rows))
    }
}

impl Program {
    fn row_words(&self) -> usize {
        let longest = self.plains.iter().filter_map(|plain| plain.length).max();
        self.slots.map(|slots| slots.value as usize).or(longest).unwrap_or(1)
    }
}

impl Circuit {
    /// What goes in the manifest's `row_bytes`. A row is one plain, in little-endian words of 8 bytes.
    pub fn row_bytes(&self) -> usize {
        self.program.row_words() * size_of::<u64>()
    }

    /// The number of rows in the manifest's only shard.
    pub fn row_count(&self) -> u64 {
        self.program.plains.len().max(1) as u64
    }

    /// What commits to its rows.
    pub fn shard_of(&self, rows: &[u8]) -> Shard {
        Shard { rows: self.row_count(), root: Tree::of_rows(rows, self.row_bytes()).root() }
    }

    /// The root of a manifest's rows, if those have the shape that this circuit needs.
    pub fn root_in(&self, manifest: &Manifest) -> Option<Digest> {
        let [Shard { rows, root }] = manifest.shards[..] else { return None };
        ((rows, manifest.row_bytes as usize) == (self.row_count(), self.row_bytes()))
            .then_some(root)
    }

    /// Each plain's words, if they have the declared shape and size.
    pub fn read_plains(&self, rows: &[u8]) -> Result<Vec<Vec<i64>>, RowsError> {
        if rows.len() as u64 != self.row_count() * self.row_bytes() as u64 {
            return Err(RowsError::Size);
        }
        let rows = rows.chunks(self.row_bytes()).take(self.program.plains.len());
        rows.enumerate().map(|(plain, row)| self.read_plain(plain, row)).collect()
    }

    /// The elements of each node that the server can compute alone. A node that depends on an input, or
    /// that has no [magnitude](Circuit::server_magnitudes), may have none.
    pub fn server_values(&self, plains: &[Vec<i64>]) -> Vec<Vec<i128>> {
        let given = |op: &Op| match *op {
            Op::Plain(plain) => plains[plain].iter().copied().map(Interval::exactly).collect(),
            _ => Vec::new(),
        };
        let mut values = Vec::new();
        self.program.walk(Origin::Server, given, |_, intervals| {
            values.push(intervals.iter().map_while(|it| it.exact()).collect());
            ControlFlow::<()>::Continue(())
        });
        values
    }

    /// The plains in which two sets of rows for this circuit differ.
    pub fn changed_plains<'a>(
        &'a self,
        one: &'a [u8],
        other: &'a [u8],
    ) -> impl Iterator<Item = &'a str> {
        let rows = one.chunks(self.row_bytes()).zip(other.chunks(self.row_bytes()));
        let plains = self.program.plains.iter().zip(rows);
        plains.filter(|(_, (ours, theirs))| ours != theirs).map(|(plain, _)| &plain.name[..])
    }

    fn read_plain(&self, plain: usize, row: &[u8]) -> Result<Vec<i64>, RowsError> {
        let Plain { name, length, kind } = &self.program.plains[plain];
        let words: Vec<u64> =
            row.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        if matches!(self.arithmetic, Arithmetic::Modulo(modulus) if words.iter().any(|&it| it >= modulus))
        {
            return Err(RowsError::OutsidePlaintextSpace(name.clone()));
        }
        let (given, filler) = length.map_or((1, words[0]), |length| (length, 0));
        if words[given..].iter().any(|&word| word != filler) {
            return Err(RowsError::Length(name.clone()));
        }
        let numbers: Vec<i64> =
            words[..given].iter().map(|&word| self.arithmetic.load(word)).collect();
        // Clients rely on the bound to know that no result wraps around.
        if *kind != Kind::Float
            && numbers.iter().any(|it| it.unsigned_abs() > self.bound(plain) as u64)
        {
            return Err(RowsError::OverBound(name.clone()));
        }
        Ok(numbers)
    }
}
