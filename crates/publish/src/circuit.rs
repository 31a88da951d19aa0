//! Circuits, from a publisher's text.

use std::path::Path;

use quoth_circuit::{Built, Settings, Source};
use quoth_records::Schema;

use crate::{Build, Plan, Rows, SourceError};

/// Room for the most numbers that a server's inputs can have.
const MAX_TEXT_BYTES: u64 = 64 << 20;

impl Build {
    /// Reads a circuit from a file, or standard input for `-`, and chooses its parameters.
    pub fn circuit(path: &Path) -> Result<Self, SourceError> {
        Self::of_circuit(read(path)?.build())
    }

    /// The same with a published version's parameters, or with its own if those do not suit it.
    pub(crate) fn circuit_with(path: &Path, settings: &Settings) -> Result<Self, SourceError> {
        let source = read(path)?;
        Self::of_circuit(source.build_with(settings.clone()).unwrap_or_else(|_| source.build()))
    }

    fn of_circuit(Built { plan, rows, .. }: Built) -> Result<Self, SourceError> {
        Self::new(Plan::Circuit(plan), Schema::raw(), vec![Rows::InMemory(rows)], None)
    }
}

fn read(path: &Path) -> Result<Source, SourceError> {
    let lines = quoth_ingest::lines_within(path, MAX_TEXT_BYTES)?;
    Ok(Source::from_lines(lines.iter().map(|(number, text)| (*number, &text[..])))?)
}

/// The first statement in which two circuits differ.
pub(crate) fn difference(
    ours: &quoth_circuit::Plan,
    theirs: &quoth_circuit::Plan,
) -> Option<String> {
    let [ours, theirs] = [ours, theirs].map(|plan| plan.circuit().text());
    let place = (0..ours.len().max(theirs.len())).find(|&i| ours.get(i) != theirs.get(i))?;
    let [ours, theirs] =
        [ours, theirs].map(|text| text.get(place).map_or("nothing".into(), |it| format!("`{it}`")));
    Some(format!("the circuit differs: the file has {ours} where {theirs} was published"))
}
