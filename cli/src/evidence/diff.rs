//! `quoth diff`

use anyhow::Result;
use quoth_client::{Config, Dataset};

use super::comparison::Comparison;
pub use super::comparison::Subjects as Arguments;
use crate::exit::Exit;
use crate::output;

pub fn run(config: &Config, arguments: &Arguments) -> Result<Exit> {
    let dataset = arguments.dataset(config)?;
    let mut lines = match super::whole::differences(config, &dataset, arguments)? {
        Some(lines) => lines,
        None => records(config, &dataset, arguments)?,
    };
    if lines.is_empty() {
        lines.push(format!("no difference from version {}", dataset.manifest().version));
    }
    lines.iter().try_for_each(|line| output::print(line))?;
    Ok(Exit::Done)
}

fn records(config: &Config, dataset: &Dataset, arguments: &Arguments) -> Result<Vec<String>> {
    let store = super::store(config, arguments.store.as_deref())?;
    let comparison = Comparison::new(config, dataset, &arguments.file, &arguments.leeway)?;
    match comparison.outcome {
        Ok(_) => Ok(Vec::new()),
        Err(_) => comparison.records(&store, dataset),
    }
}
