//! `quoth audit` and `quoth diff` for datasets that have no records: circuits, and outside schemes.

use anyhow::{Context, Result};
use quoth_client::{Config, Dataset};
use quoth_publish::{Build, Plan, Rows};

use super::comparison::Subjects;

/// How the file differs from the dataset, if that is of such a kind.
pub fn differences(
    config: &Config,
    dataset: &Dataset,
    subjects: &Subjects,
) -> Result<Option<Vec<String>>> {
    let (manifest, file) = (dataset.manifest(), &subjects.file);
    let Some(build) = Build::like(file, manifest).with_context(|| file.display().to_string())?
    else {
        return Ok(None);
    };
    let mut lines = build.mismatches(manifest);
    if let (Plan::Circuit(plan), [Rows::InMemory(rows)]) = (&build.plan, &build.shards[..])
        && !lines.is_empty()
        && plan.to_parameters() == manifest.parameters
    {
        match super::store(config, subjects.store.as_deref()).and_then(|it| Ok(it.read(manifest)?))
        {
            Ok(published) => {
                let changed = plan.changed_plains(rows, &published[0]);
                lines
                    .extend(changed.map(|name| format!("{name} was published with other numbers")));
            }
            Err(error) => eprintln!("cannot say which of the server's inputs differ: {error:#}"),
        }
    }
    Ok(Some(lines))
}
