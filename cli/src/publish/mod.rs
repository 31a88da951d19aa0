//! `quoth publish`, `quoth plan` and `quoth rollback`

mod engines;
mod going_live;
mod past;
pub mod plan;
pub mod rollback;
mod set;
mod source;

use anyhow::{Result, ensure};
use quoth_client::Config;
use quoth_merkle_commit::Name;
use quoth_publish::{Build, Content, Publisher, Settings};

use crate::exit::Exit;
use crate::publisher::publisher;
use crate::{output, progress};
use going_live::GoingLive;
use past::{Past, SettingsGuard};
pub use set::oprf_folder;
use source::{SourceArguments, UNSETTABLE};

#[derive(clap::Args)]
pub struct Arguments {
    /// The dataset.
    #[arg(long)]
    name: Name,
    #[command(flatten)]
    source: SourceArguments,
    /// Use this option's default, and not the latest version's choice.
    #[arg(long, value_name = "OPTION", value_delimiter = ',', value_parser = UNSETTABLE)]
    unset: Vec<String>,
    #[command(flatten)]
    settings: SettingsGuard,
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

/// A file, built as a dataset's next version.
struct Prepared {
    build: Build,
    /// What it holds, in a few words.
    contents: String,
    settings: Settings,
    oprf: Option<set::Oprf>,
}

pub fn run(config: Config, mut arguments: Arguments) -> Result<Exit> {
    let publisher = publisher(&config)?;
    let past = Past::of(&arguments.name, &publisher, &config)?;
    arguments.inherit(&past)?;
    let Arguments { name, going_live, dry_run, .. } = &arguments;
    let Prepared { build, contents, settings, oprf } =
        prepare(&config, &publisher, &arguments, &past)?;
    let summary = format!("{settings}\n{}", settings.readers());

    publisher.check(&past.standing)?;
    if !dry_run {
        // A server must find the key as soon as it finds the version.
        oprf.as_ref().map(set::Oprf::save).transpose()?;
    }
    let live = past.standing.live.as_ref();
    if let Some(live) = live.filter(|live| !arguments.force && build.mismatches(live).is_empty()) {
        let version = live.version;
        output::print(&format!("unchanged: {name} version {version} already holds these records"))?;
        output::print(&summary)?;
        if !dry_run {
            publisher.confirm(live, &build)?;
            going_live.wait_for(config, live)?;
        }
        return Ok(Exit::Done);
    }
    let mut manifest = build.manifest(name.clone(), past.standing.next_version);
    if !dry_run {
        let publish = || publisher.publish(&past.standing, &build, going_live.overlap);
        manifest = progress::step("storing the rows and logging the manifest", publish)?;
        oprf.as_ref().map(set::Oprf::forget_retired).transpose()?;
    }
    let done = if *dry_run { "would publish" } else { "published" };
    output::print(&format!("{done} {name} version {}: {contents}", manifest.version))?;
    oprf.map(|oprf| output::print(&oprf.summary())).transpose()?;
    plan::print_plan(&build.plan)?;
    for (index, shard) in manifest.shards.iter().enumerate() {
        output::print(&format!("shard {index}: root {}", shard.root))?;
    }
    output::print(&summary)?;
    if !dry_run {
        going_live.wait_for(config, &manifest)?;
    }
    Ok(Exit::Done)
}

fn prepare(
    config: &Config,
    publisher: &Publisher,
    arguments: &Arguments,
    past: &Past,
) -> Result<Prepared> {
    let Arguments { name, source, .. } = arguments;
    ensure!(source.is_set() || !arguments.rotate_key, "--rotate-key is for --mode set");
    if let Some(build) = source.build_whole()? {
        let settings = Settings::of(&build.manifest(name.clone(), past.standing.next_version));
        arguments.settings.check(past, &settings)?;
        let contents = plan::whole_contents(&build.plan);
        return Ok(Prepared { build, contents, settings, oprf: None });
    }
    let (options, content) = (source.set_options()?, source.read()?);
    let settings = content.settings();
    arguments.settings.check(past, &settings)?;
    let (build, oprf) = match source.is_set() {
        true => set::build((config, &publisher.store), arguments, &content, &options, past)
            .map(|(build, oprf)| (build, Some(oprf)))?,
        false => (for_lookups(arguments, &content, past)?, None),
    };
    Ok(Prepared { build, contents: plan::contents(&content), settings, oprf })
}

fn for_lookups(arguments: &Arguments, content: &Content, past: &Past) -> Result<Build> {
    let source = &arguments.source;
    arguments.check_loss(content, past.previous_records())?;
    let batch = source.lookup_batch()?;
    let build = || source.engine().build(source, content, batch);
    source.in_file(progress::step("building and committing to the rows", build))
}

impl Arguments {
    /// Says what it took before the file is read, since that may be the cause of an error there.
    fn inherit(&mut self, past: &Past) -> Result<()> {
        let Some(latest) = past.latest() else { return Ok(()) };
        if !self.source.names_a_mode() {
            past.check_mode_is_known()?;
        }
        let taken = self.source.inherit(latest, &self.unset).join(" ");
        if !taken.is_empty() {
            eprintln!("as in version {}: {}", latest.version, output::escape_controls(&taken));
        }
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
