//! `quoth diff`

use anyhow::Result;
use quoth_client::Config;

use super::comparison::Comparison;
pub use super::comparison::Subjects as Arguments;
use crate::exit::Exit;
use crate::output;

pub fn run(config: &Config, arguments: &Arguments) -> Result<Exit> {
    let (dataset, store) =
        (arguments.dataset(config)?, super::store(config, arguments.store.as_deref())?);
    let comparison = Comparison::new(config, &dataset, &arguments.file, &arguments.leeway)?;
    let lines = match comparison.outcome {
        Ok(_) => vec![format!("no difference from version {}", dataset.manifest().version)],
        Err(_) => comparison.records(&store, &dataset)?,
    };
    lines.iter().try_for_each(|line| output::print(line))?;
    Ok(Exit::Done)
}
