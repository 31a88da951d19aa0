//! `quoth publish --mode set`

use std::path::Path;

use anyhow::{Context, Result};
use quoth_apsi::oprf::{Input, Key, Output, PublicKey};
use quoth_apsi::{Membership, Options};
use quoth_client::Config;
use quoth_merkle_commit::Manifest;
use quoth_publish::{Build, Content, Evaluated, OprfFolder, Plan};
use quoth_store::Store;

use super::{Arguments, Past};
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

/// The version before, and as much of it as can still be read.
struct Previous {
    plan: quoth_apsi::Plan,
    rows: Option<Vec<Vec<u8>>>,
    /// The manifest does not say, but the rows tell whoever has the key.
    size: Option<u64>,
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
    past: &Past,
) -> Result<(Build, Oprf)> {
    let source = &arguments.source;
    let (options, _) = source.in_file(content.size_set(source.sizing(), options))?;
    let folder = oprf_folder(config);
    let previous = past.previous().and_then(|it| Previous::read(it, store, &folder));
    let previous = previous.filter(|previous| past.owns(previous.plan.oprf_key()));
    let size = previous.as_ref().and_then(|previous| previous.size);
    arguments.check_loss(content, size.or(past.previous_records()))?;

    let (key, retired) = match previous.as_ref().map(|previous| previous.plan.oprf_key()) {
        Some(kept) if !arguments.rotate_key => {
            let advice = "cannot read the set's OPRF key; restore it, or give --rotate-key";
            (folder.key(kept).context(advice)?, None)
        }
        retired => (Key::generate(), retired),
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
    if let (Some(previous), Some(manifest)) = (previous, &past.standing.live)
        && !(arguments.force || arguments.rotate_key)
        && !previous.plainly_differs(content.count(), &oprf.evaluated.outputs)
        && let again = build_for(previous.plan.version())?
        && again.mismatches(manifest).is_empty()
    {
        return Ok((again, oprf));
    }
    let build = build_for(past.standing.next_version)?;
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

impl Previous {
    /// `None` if it was not a set.
    fn read(manifest: &Manifest, store: &Store, folder: &OprfFolder) -> Option<Self> {
        let plan = quoth_apsi::Plan::from_manifest(manifest).ok()?;
        let (rows, key) = (store.read(manifest).ok(), folder.key(plan.oprf_key()).ok());
        let padding = key.map(|key| key.evaluate(&Input::padding()));
        let size = rows.as_ref().zip(padding).map(|(rows, it)| plan.count_members(rows, &it));
        Some(Self { plan, rows, size })
    }

    /// Its size, or a sample of the items, shows a change sooner than a rebuild would.
    fn plainly_differs(&self, count: u64, outputs: &[Output]) -> bool {
        let Self { plan, rows: Some(rows), size } = self else { return false };
        let mut sample = outputs.iter().take(SAMPLE.min(count as usize));
        *size != Some(count)
            || sample.any(|it| plan.find_in_rows(rows, &plan.member(it)) == Membership::Absent)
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
