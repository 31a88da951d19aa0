//! `quoth publish`, `quoth plan` and `quoth rollback`

mod engines;
mod going_live;
pub mod plan;
pub mod rollback;
mod set;
mod source;

use anyhow::{Result, ensure};
use quoth_client::Config;
use quoth_merkle_commit::{Manifest, Name};
use quoth_publish::{Build, Content, Plan, Publisher};

use crate::exit::Exit;
use crate::list::history;
use crate::publisher::{publisher, verified_log};
use crate::{output, progress};
use going_live::GoingLive;
pub use set::oprf_folder;
use source::SourceArguments;

#[derive(clap::Args)]
pub struct Arguments {
    /// The dataset.
    #[arg(long)]
    name: Name,
    #[command(flatten)]
    source: SourceArguments,
    /// For a set: use a new OPRF key, which makes all outputs of the old one useless.
    #[arg(long)]
    rotate_key: bool,
    /// Publish even if nothing has changed, or over half of the records would be lost.
    #[arg(long)]
    force: bool,
    /// Build it and say what would be published, but store and log nothing.
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    going_live: GoingLive,
}

/// Where a dataset stands in the log.
struct Standing {
    next_version: u64,
    /// The latest version, unless that was revoked.
    previous: Option<Manifest>,
    /// It is not if its signer's grant has expired.
    is_live: bool,
}

/// A file, built as a dataset's next version.
struct Prepared {
    build: Build,
    /// What it holds, in a few words.
    contents: String,
    oprf: Option<set::Oprf>,
    standing: Standing,
}

pub fn run(config: Config, arguments: Arguments) -> Result<Exit> {
    let Arguments { name, source, going_live, .. } = &arguments;
    ensure!(source.is_set() || !arguments.rotate_key, "--rotate-key is for --mode set");
    let publisher = publisher(&config)?;
    let Prepared { build, contents, oprf, standing } = prepare(&config, &publisher, &arguments)?;
    arguments.check_scheme(&build, &standing)?;

    if let Some(live) =
        standing.live().filter(|live| !arguments.force && build.mismatches(live).is_empty())
    {
        output::print(&format!(
            "unchanged: {name} version {} already holds these records",
            live.version
        ))?;
        if !arguments.dry_run {
            publisher.confirm(live, &build)?;
            oprf.as_ref().map(set::Oprf::save).transpose()?;
            going_live.wait_for(config, live)?;
        }
        return Ok(Exit::Done);
    }
    let mut manifest = build.manifest(name.clone(), standing.next_version);
    if !arguments.dry_run {
        // A server must find the key as soon as it finds the version.
        oprf.as_ref().map(set::Oprf::save).transpose()?;
        let publish = || publisher.publish(name, &build, going_live.overlap);
        manifest = progress::step("storing the rows and logging the manifest", publish)?;
        oprf.as_ref().map(set::Oprf::forget_retired).transpose()?;
    }
    let done = if arguments.dry_run { "would publish" } else { "published" };
    output::print(&format!("{done} {name} version {}: {contents}", manifest.version))?;
    oprf.map(|oprf| output::print(&oprf.summary())).transpose()?;
    plan::print_plan(&build.plan)?;
    for (index, shard) in manifest.shards.iter().enumerate() {
        output::print(&format!("shard {index}: root {}", shard.root))?;
    }
    if !arguments.dry_run {
        going_live.wait_for(config, &manifest)?;
    }
    Ok(Exit::Done)
}

fn prepare(config: &Config, publisher: &Publisher, arguments: &Arguments) -> Result<Prepared> {
    let Arguments { name, source, .. } = arguments;
    if let Some(build) = source.build_whole()? {
        let (contents, standing) =
            (plan::whole_contents(&build.plan), Standing::of(name, publisher, config)?);
        return Ok(Prepared { build, contents, oprf: None, standing });
    }
    let (options, content) = (source.set_options()?, source.read()?);
    let standing = Standing::of(name, publisher, config)?;
    let (build, oprf) = match source.is_set() {
        true => set::build((config, &publisher.store), arguments, &content, &options, &standing)
            .map(|(build, oprf)| (build, Some(oprf)))?,
        false => (for_lookups(arguments, &content, &standing)?, None),
    };
    Ok(Prepared { build, contents: plan::contents(&content), oprf, standing })
}

fn for_lookups(arguments: &Arguments, content: &Content, standing: &Standing) -> Result<Build> {
    let source = &arguments.source;
    arguments.check_loss(content, standing.previous_records())?;
    let batch = source.lookup_batch()?;
    let build = || source.engine.build(source, content, batch);
    source.in_file(progress::step("building and committing to the rows", build))
}

impl Arguments {
    /// A mistyped name must not put a circuit in the place of records, or the reverse.
    fn check_scheme(&self, build: &Build, standing: &Standing) -> Result<()> {
        let Some(Manifest { name, scheme: old, .. }) = standing.live() else { return Ok(()) };
        let new = build.manifest(name.clone(), 0).scheme;
        let has_records = |scheme: &Name| {
            [quoth_pir::SCHEME, quoth_stateless::SCHEME, quoth_psi::SCHEME]
                .contains(&scheme.as_str())
        };
        ensure!(
            self.force || *old == new || (has_records(old) && has_records(&new)),
            "{name} has the scheme {old}; give --force to change it to {new}"
        );
        Ok(())
    }

    /// A file that was cut short must not empty a dataset.
    fn check_loss(&self, content: &Content, live_records: Option<u64>) -> Result<()> {
        let (now, before) = (content.count(), live_records.unwrap_or(0));
        ensure!(
            self.force || 2 * now >= before,
            "{} has {now} records, and the live version {before}; give --force to lose over half of them",
            self.source.file.display()
        );
        Ok(())
    }
}

impl Standing {
    fn of(name: &Name, publisher: &Publisher, config: &Config) -> Result<Self> {
        let (next_version, live) = publisher.standing(name)?;
        if live.is_some() || next_version == 1 {
            return Ok(Self { next_version, is_live: live.is_some(), previous: live });
        }
        // A stale folder log could not be read.
        publisher.log.append(|_, _| anyhow::Ok(Vec::new()))?;
        let latest =
            history(&verified_log(config)?).remove(name).and_then(|mut versions| versions.pop());
        let previous = latest.filter(|latest| !latest.was_revoked).map(|latest| latest.manifest);
        Ok(Self { next_version, previous, is_live: false })
    }

    fn live(&self) -> Option<&Manifest> {
        self.previous.as_ref().filter(|_| self.is_live)
    }

    fn previous_records(&self) -> Option<u64> {
        Plan::from_manifest(self.previous.as_ref()?).ok()?.records()
    }
}
