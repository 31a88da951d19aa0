//! Circuits, from a publisher's text.

use std::path::Path;

use quoth_circuit::{Built, Source};
use quoth_records::Schema;

use crate::{Build, Plan, Rows, SourceError};

/// Room for the most numbers that a server's inputs can have.
const MAX_TEXT_BYTES: u64 = 64 << 20;

impl Build {
    /// Reads a circuit from a file, or standard input for `-`, and chooses its parameters.
    pub fn circuit(path: &Path) -> Result<Self, SourceError> {
        Self::circuit_like(path, None)
    }

    /// Builds a circuit with a published version's parameters, or with its own if those do not suit
    /// it.
    pub(crate) fn circuit_like(
        path: &Path,
        published: Option<&quoth_circuit::Plan>,
    ) -> Result<Self, SourceError> {
        let lines = quoth_ingest::lines(path, MAX_TEXT_BYTES)?;
        let source = Source::from_lines(lines.iter().map(|(number, text)| (*number, &text[..])))?;
        let alike = published.and_then(|published| source.build_like(published).ok());
        let Built { plan, rows, .. } = alike.unwrap_or_else(|| source.build());
        Self::new(Plan::Circuit(plan), Schema::raw(), vec![Rows::InMemory(rows)], None)
    }
}

/// The first statement in which two circuits differ, or else the first bound.
pub(crate) fn difference(
    ours: &quoth_circuit::Plan,
    theirs: &quoth_circuit::Plan,
) -> Option<String> {
    statement_difference(&ours.circuit().text, &theirs.circuit().text).or_else(|| {
        let ((name, ours), (_, theirs)) =
            ours.bounds().zip(theirs.bounds()).find(|(a, b)| a != b)?;
        Some(format!(
            "the bound on {name} differs: the file gives {ours} where {theirs} was published"
        ))
    })
}

fn statement_difference(ours: &[String], theirs: &[String]) -> Option<String> {
    let place = (0..ours.len().max(theirs.len())).find(|&i| ours.get(i) != theirs.get(i))?;
    let [ours, theirs] =
        [ours, theirs].map(|text| text.get(place).map_or("nothing".into(), |it| format!("`{it}`")));
    Some(format!("the circuit differs: the file has {ours} where {theirs} was published"))
}
