//! A publisher's text, and the rows that commit to the server's inputs.

use quoth_merkle_commit::tree::Tree;
use quoth_scheme::PlanError;

use crate::language::{self, Circuit, CircuitError, Plain, require};
use crate::{Plan, Settings};

/// A circuit that can be built, with the server's inputs.
pub struct Source {
    circuit: Circuit,
    settings: Settings,
    bounds: Vec<i64>,
    rows: Vec<u8>,
}

/// What is published.
#[non_exhaustive]
pub struct Built {
    /// For the manifest.
    pub plan: Plan,
    /// For the store: each input of the server's, as one little-endian residue of 8 bytes a slot.
    pub rows: Vec<u8>,
}

impl Source {
    /// Reads a text, and chooses its parameters.
    pub fn parse(text: &str) -> Result<Self, CircuitError> {
        Self::from_lines((1..).zip(text.lines()))
    }

    /// Reads lines, each with its number, and chooses their parameters.
    pub fn from_lines<'a>(
        lines: impl IntoIterator<Item = (u64, &'a str)>,
    ) -> Result<Self, CircuitError> {
        let language::Parsed { circuit, degree, numbers } = language::parse(lines)?;
        let (mut residues, mut bounds) = (Vec::new(), Vec::new());
        for (Plain { name, length }, (line, mut numbers)) in circuit.plains.iter().zip(numbers) {
            require!(!numbers.is_empty(), line, "{name} has no numbers; give them after `=`");
            bounds.extend((!circuit.is_modular).then(|| bound(&circuit, &numbers)));
            numbers.resize(circuit.slots, if length.is_some() { 0 } else { numbers[0] });
            residues.extend(numbers.into_iter().map(|number| circuit.residue(number)));
        }
        // A shard cannot be empty.
        residues.resize(residues.len().max(circuit.slots), 0);
        let rows = residues.into_iter().flat_map(u64::to_le_bytes).collect();
        Ok(Self { settings: Settings::choose(&circuit, degree)?, circuit, bounds, rows })
    }

    /// Builds with the parameters that were chosen.
    pub fn build(&self) -> Built {
        self.build_with(self.settings.clone(), self.bounds.clone())
            .expect("the choice passed the same checks")
    }

    /// Builds with a published version's parameters, and without bounds if it left those out.
    pub fn build_like(&self, published: &Plan) -> Result<Built, PlanError> {
        let bounds = if published.bounds().len() == 0 { Vec::new() } else { self.bounds.clone() };
        self.build_with(published.settings().clone(), bounds)
    }

    fn build_with(&self, settings: Settings, bounds: Vec<i64>) -> Result<Built, PlanError> {
        let Self { circuit, rows, .. } = self;
        let root = Tree::of_rows(rows, circuit.slots * size_of::<u64>()).root();
        Ok(Built { plan: Plan::new(circuit.clone(), settings, bounds, root)?, rows: rows.clone() })
    }
}

/// The log is public, so it gets only the power of two at or above a plain's greatest magnitude.
fn bound(circuit: &Circuit, numbers: &[i64]) -> i64 {
    let greatest = numbers.iter().map(|number| number.unsigned_abs()).max().unwrap_or(0);
    (greatest.next_power_of_two() as i64).min(circuit.largest_number())
}

impl Plan {
    /// The inputs of the server's in which two sets of rows for this circuit differ.
    pub fn changed_plains<'a>(
        &'a self,
        one: &'a [u8],
        other: &'a [u8],
    ) -> impl Iterator<Item = &'a str> {
        let rows = one.chunks(self.row_bytes()).zip(other.chunks(self.row_bytes()));
        let plains = self.circuit().plains.iter().zip(rows);
        plains.filter(|(_, (ours, theirs))| ours != theirs).map(|(plain, _)| &plain.name[..])
    }
}
