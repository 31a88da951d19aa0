//! `quoth publish --mode set`

use std::path::Path;

use anyhow::{Context, Result};
use quoth_client::Config;
use quoth_psi::oprf::{Input, Key, PublicKey};
use quoth_psi::{Membership, Options};
use quoth_publish::{Build, Content, Evaluated, OprfFolder, Plan};

use quoth_store::Store;

use super::{Arguments, Standing};
use crate::progress;

/// Inputs are in the order of their hashes, so the first ones are a fair sample.
const SAMPLE: usize = 2000;

/// What a set's publisher keeps besides its rows.
pub struct Oprf {
    folder: OprfFolder,
    key: Key,
    retired: Option<PublicKey>,
    inputs: Vec<Input>,
    evaluated: Evaluated,
}

pub fn oprf_folder(config: &Config) -> OprfFolder {
    let folder = config.publish.as_ref().and_then(|files| files.oprf.as_deref());
    OprfFolder(config.folder.join(folder.unwrap_or(Path::new("oprf"))))
}

/// Builds the next version, or the live one again if the file still gives it.
pub(super) fn build(
    (config, store): (&Config, &Store),
    arguments: &Arguments,
    content: &Content,
    options: &Options,
    standing: &Standing,
) -> Result<(Build, Oprf)> {
    let source = &arguments.source;
    let (options, _) = source.in_file(content.size_set(source.sizing(), options))?;
    let previous = standing.previous.as_ref();
    let plan = previous.and_then(|previous| quoth_psi::Plan::from_manifest(previous).ok());
    let (folder, old_public) = (oprf_folder(config), plan.as_ref().map(quoth_psi::Plan::oprf_key));
    let old_key = old_public.map(|public| folder.key(public));

    // A set's manifest does not say how many items it has, but its rows tell whoever has its key.
    let rows = plan.as_ref().and(previous).and_then(|previous| store.read(previous).ok());
    let size = plan.as_ref().zip(rows.as_ref()).and_then(|(plan, rows)| {
        Some(
            plan.count_members(rows, &old_key.as_ref()?.as_ref().ok()?.evaluate(&Input::padding())),
        )
    });
    arguments.check_loss(content, size.or(standing.previous_records()))?;

    let (key, retired) = match old_key.filter(|_| !arguments.rotate_key) {
        Some(key) => {
            (key.context("cannot read the set's OPRF key; restore it, or give --rotate-key")?, None)
        }
        None => (Key::generate(), old_public),
    };
    let inputs = content.inputs();
    let evaluated = progress::counted("applying the OPRF", inputs.len(), |done| {
        folder.evaluate(&key, &inputs, done)
    });
    let oprf = Oprf { folder, key, retired, inputs, evaluated };
    let build_for = |version| {
        let build =
            || content.build_set(oprf.key.public(), &oprf.evaluated.outputs, version, &options);
        source.in_file(progress::step("building and committing to the table", build))
    };

    // A table differs from version to version, so only a rebuild shows that nothing has changed.
    // Its size, or a sample of the items, shows sooner that something has.
    let has_changed = plan.as_ref().zip(rows).is_some_and(|(plan, rows)| {
        let mut sample = oprf.evaluated.outputs.iter().take(SAMPLE.min(content.count() as usize));
        size != Some(content.count())
            || sample
                .any(|output| plan.find_in_rows(&rows, &plan.member(output)) == Membership::Absent)
    });
    if let (Some(plan), Some(manifest)) = (plan, standing.live())
        && !(has_changed || arguments.force || arguments.rotate_key)
        && let again = build_for(plan.version())?
        && again.mismatches(manifest).is_empty()
    {
        return Ok((again, oprf));
    }
    let build = build_for(standing.next_version)?;
    warn(&build, &options);
    Ok((build, oprf))
}

fn warn(build: &Build, options: &Options) {
    let Plan::Set(plan) = &build.plan else { return };
    let batch = plan.settings().batch;
    if options.batch.is_some_and(|wanted| batch < wanted) {
        eprintln!(
            "warning: messages for that --batch would be too large, so a query takes {batch} items"
        );
    }
    if !plan.settings().has_room() {
        eprintln!(
            "warning: the table is small for that --batch, so clients may get unresolved items"
        );
    }
}

impl Oprf {
    pub fn save(&self) -> Result<()> {
        Ok(self.folder.save(&self.key, &self.inputs, &self.evaluated.outputs)?)
    }

    pub fn forget_retired(&self) -> Result<()> {
        Ok(self.retired.map_or(Ok(()), |retired| self.folder.forget_outputs(retired))?)
    }

    pub fn summary(&self) -> String {
        // One of the cached outputs is the padding's.
        let cached = self.evaluated.cached.saturating_sub(1);
        format!("OPRF key {}; {cached} outputs came from the cache", self.key.public())
    }
}
