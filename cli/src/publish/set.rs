//! `quoth publish --mode set`

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result};
use quoth_client::Config;
use quoth_merkle_commit::Manifest;
use quoth_psi::oprf::Key;
use quoth_psi::{ApsiFile, Options, Plan};
use quoth_publish::{OprfFolder, Set, SetError};

use super::Arguments;
use crate::publisher::publisher;
use crate::{output, progress};

pub fn oprf_folder(config: &Config) -> OprfFolder {
    let folder = config.publish.as_ref().and_then(|files| files.oprf.as_deref());
    OprfFolder(config.folder.join(folder.unwrap_or(Path::new("oprf"))))
}

pub fn publish(config: &Config, arguments: &Arguments) -> Result<Manifest> {
    let Arguments { file, name, overlap, .. } = arguments;
    let ((columns, normalization, duplicates), options) =
        (arguments.set_reading()?, options(arguments)?);
    let (publisher, folder) = (publisher(config)?, oprf_folder(config));
    let in_file = || file.display().to_string();
    let set = progress::step(&format!("reading {}", file.display()), || -> Result<_> {
        Ok(Set::read(&fs::read(file)?, columns, normalization, duplicates)?)
    });
    let set = set.with_context(in_file)?;
    set.check(&options).with_context(in_file)?;

    let (version, latest) = publisher.standing(name)?;
    let old_key =
        latest.and_then(|latest| Plan::from_manifest(&latest).ok()).map(|plan| plan.oprf_key());
    let key = match old_key.filter(|_| !arguments.rotate_key) {
        Some(public) => folder
            .key(public)
            .context("cannot read the set's OPRF key; restore it, or give --rotate-key")?,
        None => Key::generate(),
    };
    let inputs = set.inputs();
    let evaluated = progress::counted("applying the OPRF", inputs.len(), |done| {
        folder.evaluate(&key, &inputs, done)
    });
    let outputs = &evaluated.outputs;

    let build = progress::step("building and committing to the table", || {
        set.build(key.public(), outputs, version, &options)
    });
    let build = build.with_context(in_file)?;
    let settings = build.table.plan.settings();
    if options.batch.is_some_and(|wanted| settings.batch < wanted) {
        eprintln!(
            "warning: messages for that --batch would be too large, so clients will split their items into {}s",
            settings.batch
        );
    }
    if !settings.has_room() {
        eprintln!(
            "warning: the table is small for that --batch, so clients may get unresolved items"
        );
    }
    folder.save(&key, &inputs, outputs)?;
    let manifest = progress::step("storing the rows and logging the manifest", || {
        build.publish(&publisher, name.clone(), *overlap)
    });
    let manifest = manifest.map_err(|error| match error {
        // The exit code follows from the cause's own type.
        SetError::Append(cause) => cause.into(),
        other => anyhow::Error::from(other),
    })?;
    if let Some(retired) = old_key.filter(|&old| old != key.public()) {
        folder.forget_outputs(retired)?;
    }
    // One of the cached outputs is the padding's.
    report(&manifest, &set, &build.table.plan, evaluated.cached.saturating_sub(1))?;
    Ok(manifest)
}

fn options(arguments: &Arguments) -> Result<Options> {
    let read = |path: &Path| {
        let parsed = || -> Result<_> { Ok(ApsiFile::parse(&fs::read(path)?)?) };
        parsed().with_context(|| path.display().to_string())
    };
    Ok(Options {
        batch: arguments.batch.map(NonZeroUsize::get),
        shards: arguments.shards,
        apsi_file: arguments.params.as_deref().map(read).transpose()?,
    })
}

fn report(manifest: &Manifest, set: &Set, plan: &Plan, cached: usize) -> Result<()> {
    let (settings, shards) = (plan.settings(), manifest.shards.len());
    let megabytes = |bytes: usize| bytes as f64 / 1e6;
    let mut lines = vec![
        format!(
            "published {} version {}: {} items, {}",
            manifest.name,
            manifest.version,
            set.size(),
            if set.is_labeled() { "with labels" } else { "without labels" }
        ),
        format!("OPRF key {}; {cached} outputs came from the cache", plan.oprf_key()),
        format!(
            "a query of up to {} items: {:.2} MB up, {:.2} MB down, false positives 2^{:.1}",
            settings.batch,
            megabytes(shards * (settings.keys_bytes() + settings.query_bytes())),
            megabytes(shards * settings.reply_bytes()),
            settings.false_positive_log2(shards)
        ),
    ];
    let memory = settings.memory_bytes().div_ceil(1 << 20);
    for (index, shard) in manifest.shards.iter().enumerate() {
        lines.push(format!(
            "shard {index}: {} rows, {memory} MiB in memory, root {}",
            shard.rows, shard.root
        ));
    }
    Ok(lines.iter().try_for_each(|line| output::print(line))?)
}
