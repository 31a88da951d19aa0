//! Circuits, from a publisher's text.

use std::path::Path;

use quoth_circuit::Built;
use quoth_language::{Circuit, Source};
use quoth_records::Schema;
use quoth_registry::CircuitPlan;

use crate::{Build, Plan, Rows, SourceError};

/// Room for the most numbers that a server's inputs can have.
const MAX_TEXT_BYTES: u64 = 64 << 20;

/// What a circuit is built for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CircuitEngine {
    /// BFV, with no key in any enclave.
    Bfv,
    /// BFV, with refreshes if the circuit needs them.
    Refresh,
    /// The sequestered engine.
    Sequestered,
}

impl CircuitEngine {
    /// The one that a published version needs.
    pub(crate) fn of(plan: &CircuitPlan) -> Self {
        match plan {
            CircuitPlan::Sequestered(_) => Self::Sequestered,
            _ if plan.refreshes() > 0 => Self::Refresh,
            _ => Self::Bfv,
        }
    }
}

impl Build {
    /// Reads a circuit from a file, or standard input for `-`, and chooses its parameters.
    pub fn circuit(path: &Path, engine: CircuitEngine) -> Result<Self, SourceError> {
        Self::circuit_like(path, engine, None)
    }

    /// Builds a circuit with a published version's parameters, or with its own if those do not suit
    /// it.
    pub(crate) fn circuit_like(
        path: &Path,
        engine: CircuitEngine,
        published: Option<&quoth_circuit::Plan>,
    ) -> Result<Self, SourceError> {
        let lines = quoth_ingest::lines(path, MAX_TEXT_BYTES)?;
        let source = Source::from_lines(lines.iter().map(|(number, text)| (*number, &text[..])))?;
        let (plan, rows) = if engine == CircuitEngine::Sequestered {
            quoth_sequestered::Plan::build(&source)
                .map(|(plan, rows)| (CircuitPlan::Sequestered(plan), rows))?
        } else {
            let alike = published.and_then(|published| Built::like(&source, published));
            let Built { plan, rows, .. } =
                alike.map_or_else(|| Built::new(&source, engine == CircuitEngine::Refresh), Ok)?;
            (CircuitPlan::Bfv(plan), rows)
        };
        let build =
            Self::new(Plan::Circuit(plan), Schema::raw(), vec![Rows::InMemory(rows)], None)?;
        // A manifest holds statements that are compiled again, and none is logged unless that works.
        Plan::from_manifest(&build.manifest("circuit".parse().expect("this is a name"), 1))?;
        Ok(build)
    }
}

/// The first statement in which two circuits differ, or else the first bound.
pub(crate) fn difference(ours: &Circuit, theirs: &Circuit) -> Option<String> {
    statement_difference(&ours.text, &theirs.text).or_else(|| {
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
