//! Which Galois keys a client sends, and which key each round of expansion uses.
//!
//! The square of one round's automorphism can stand in for that of the round before. So a key also
//! serves the rounds that precede it and have none of their own. Those rounds and its own are a *step*.

use std::ops::Range;

use quoth_lattice::GaloisKey;

use crate::DEGREE;
use crate::plan::rounds;

/// The rounds that have a key, as a set of bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyedRounds(pub(crate) u16);

/// A client's Galois keys, parsed.
pub struct EvaluationKeys {
    pub(crate) by_round: Vec<Option<GaloisKey>>,
    /// Which of them a side of some length uses.
    pub(crate) for_side: fn(usize) -> KeyedRounds,
}

/// Rounds that share the key of the last of them.
#[derive(Clone)]
pub(crate) struct Step<'a> {
    pub(crate) rounds: Range<usize>,
    pub(crate) key: &'a GaloisKey,
}

impl KeyedRounds {
    /// A key for every round, as in Microsoft's SealPIR.
    pub(crate) fn every(side: usize) -> Self {
        Self((1 << rounds(side)) - 1)
    }

    /// The keys of Quoth's own clients. Long steps add noise, the more so the earlier they come, so
    /// long sides start with short ones. The last round is a step alone, since it can skip switches.
    pub(crate) fn fewest(side: usize) -> Self {
        let keyed: &[usize] = match rounds(side) {
            0 => &[],
            1 => &[0],
            2 => &[0, 1],
            3 => &[1, 2],
            4 => &[2, 3],
            5 => &[3, 4],
            6 => &[3, 4, 5],
            7 => &[3, 5, 6],
            8 => &[1, 4, 6, 7],
            _ => &[0, 1, 2, 3, 5, 7, 8],
        };
        Self(keyed.iter().map(|round| 1 << round).sum())
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn includes(self, other: Self) -> bool {
        self.union(other) == self
    }

    /// The number of keys.
    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = usize> {
        (0..u16::BITS as usize).filter(move |round| self.0 >> round & 1 == 1)
    }

    /// The rounds of each step.
    pub(crate) fn steps(self) -> impl Iterator<Item = Range<usize>> {
        self.iter().scan(0, |next, last| Some(std::mem::replace(next, last + 1)..last + 1))
    }
}

impl EvaluationKeys {
    /// Takes the keys of the first rounds, with no gap.
    pub(crate) fn of_every_round(keys: Vec<GaloisKey>) -> Self {
        Self { by_round: keys.into_iter().map(Some).collect(), for_side: KeyedRounds::every }
    }

    pub(crate) fn steps(&self, side: usize) -> Vec<Step<'_>> {
        let key =
            |round: usize| self.by_round[round].as_ref().expect("the plan's keys were parsed");
        let steps = (self.for_side)(side).steps();
        steps.map(|rounds| Step { key: key(rounds.end - 1), rounds }).collect()
    }
}

impl Step<'_> {
    /// How many ciphertexts each one becomes.
    pub(crate) fn radix(&self) -> usize {
        1 << self.rounds.len()
    }

    /// The element of the automorphism that applies the key so many times.
    pub(crate) fn element(&self, times: usize) -> usize {
        (0..times).fold(1, |power, _| power * galois_element(self.rounds.end - 1) % (2 * DEGREE))
    }
}

/// On polynomials in `x^(2^round)`, this automorphism negates the odd terms and keeps the even.
pub(crate) fn galois_element(round: usize) -> usize {
    DEGREE / (1 << round) + 1
}
