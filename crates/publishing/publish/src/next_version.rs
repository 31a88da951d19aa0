//! From a request to a dataset's next version: inherit the options, read the file, guard, build.

use quoth_merkle_commit::Name;
use quoth_sets::oprf::PublicKey;
use quoth_store::Store;

use crate::guards::{Past, oprf_key};
use crate::partitioned::{Gathered, Outline, Recipe};
use crate::publish_error::require;
use crate::set::{KeyChoice, NextSet, SetOprf};
use crate::{
    Build, ChangeFiles, Contents, OprfFolder, Options, Overrides, Progress, PublishError, Settings,
    Share,
};

/// A file to publish. Options that are left out come from the dataset's latest version.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct Request {
    /// The dataset.
    #[arg(long)]
    pub name: Name,
    /// The file, and how to read it.
    #[command(flatten)]
    pub options: Options,
    /// Changes to the live version, in place of a file.
    #[command(flatten)]
    pub changes: ChangeFiles,
    /// Use this option's default instead of inheriting it from the latest version.
    #[arg(long, value_name = "OPTION", value_delimiter = ',', value_parser = Options::UNSETTABLE)]
    pub unset: Vec<String>,
    /// For a set: use a new OPRF key, which makes all outputs of the old one useless.
    #[arg(long)]
    pub rotate_key: bool,
    /// For a set: use this key, which `quoth key new-oprf` made, from the folder of OPRF keys.
    #[arg(long, value_name = "PUBLIC_KEY", value_parser = parse_key, conflicts_with = "rotate_key")]
    pub oprf_key: Option<PublicKey>,
    /// Build it and say what would be published, but store and log nothing.
    #[arg(long)]
    pub dry_run: bool,
    /// The guards to waive.
    #[command(flatten)]
    pub overrides: Overrides,
}

/// A file, read as a dataset's next version.
#[non_exhaustive]
pub struct NextVersion {
    pub(crate) body: Body,
    /// What its clients will rely on.
    pub settings: Settings,
    /// What was read. `None` if it is not made of records, or if workers read it.
    pub contents: Option<Contents>,
    /// A set's OPRF.
    pub oprf: Option<SetOprf>,
}

/// A version's rows, or the way to them.
pub(crate) enum Body {
    Whole(Build),
    Partitioned(Recipe),
    Gathered(Gathered),
}

impl Request {
    /// A request that keeps a set's key and applies every guard.
    pub fn new(name: Name, options: Options) -> Self {
        let (changes, unset, rotate_key, oprf_key, dry_run, overrides) = Default::default();
        Self { name, options, changes, unset, rotate_key, oprf_key, dry_run, overrides }
    }

    /// Settles a set's key before the file is read. Workers could not agree on a new one.
    fn key_choice(&self, past: &Past, is_worker: bool) -> Result<KeyChoice, PublishError> {
        let is_set = self.options.is_set();
        require(is_set || !self.rotate_key, "--rotate-key is for --mode set")?;
        require(is_set || self.oprf_key.is_none(), "--oprf-key is for --mode set")?;
        if let Some(key) = self.oprf_key {
            past.check_given_key(key)?;
            return Ok(KeyChoice::Given(key));
        }
        let has_key = past.previous().and_then(oprf_key).is_some_and(|key| past.owns(key));
        require(
            !(is_set && is_worker) || (has_key && !self.rotate_key),
            "workers cannot draw a set's OPRF key; make one with `quoth key new-oprf`, and give --oprf-key",
        )?;
        Ok(if self.rotate_key { KeyChoice::Rotate } else { KeyChoice::Keep })
    }

    /// Says what it took before the file is read, since that may be the cause of an error there.
    fn inherit(&mut self, past: &Past, progress: &dyn Progress) -> Result<(), PublishError> {
        for name in &self.unset {
            require(Options::UNSETTABLE.contains(&name.as_str()), format!("cannot unset {name}"))?;
        }
        let Some(latest) = past.latest() else { return Ok(()) };
        if !self.options.names_a_mode() {
            past.check_mode_is_known()?;
        }
        let taken = self.options.inherit(latest, &self.unset).join(" ");
        if !taken.is_empty() {
            progress.note(&format!("as in version {}: {taken}", latest.version));
        }
        Ok(())
    }
}

impl NextVersion {
    /// The number of records or items in the parts, if workers built it.
    pub fn gathered_records(&self) -> Option<u64> {
        if let Body::Gathered(gathered) = &self.body { gathered.records } else { None }
    }

    /// A worker gives its `share`.
    pub(crate) fn build(
        mut request: Request,
        share: Option<Share>,
        past: &Past,
        store: &Store,
        folder: &OprfFolder,
        progress: &dyn Progress,
    ) -> Result<Self, PublishError> {
        request.inherit(past, progress)?;
        let (Request { name, options, changes, .. }, key) =
            (&request, request.key_choice(past, share.is_some())?);
        options.check_partitions(share)?;
        past.check_partitions(options.partitions())?;
        if changes.is_empty()
            && let Some(build) = options.build_whole()?
        {
            let settings = Settings::of(&build.manifest(name.clone(), past.standing.next_version));
            past.check_settings(&settings)?;
            return Ok(Self { body: Body::Whole(build), settings, contents: None, oprf: None });
        }

        let table = options.set_options(&options.engine())?;
        let content = match changes.is_empty() {
            true => options.read(progress)?,
            false => changes.apply(options, past, (store, folder), progress)?,
        };
        let (settings, contents) = (content.settings(), Some(content.contents()));
        past.check_settings(&settings)?;
        let file = &content.files.name();
        if let Some(refusal) = options.long_values(&content)? {
            return Err(content.files.blame(refusal));
        }
        if options.is_set() {
            let (count, scheme) = (options.partitions(), options.engine().scheme);
            if count > 1 {
                options.check_memory(&options.cost(&options.engine(), &content)?)?;
            }
            let set = NextSet {
                file,
                content: content.clone(),
                table,
                sizing: options.sizing(),
                key,
                share: share.map(|share| share.of(count)),
                keeps_work: share.is_none() && !request.dry_run,
                past,
                store,
                folder,
                progress,
            };
            let (set, oprf) = set.start()?;
            let body = if count > 1 {
                let layout = (scheme, count, options.shards_per_partition());
                let outline = Outline::new(past.standing, &content, layout, set.fingerprint()?);
                Body::Partitioned(Recipe { outline, build: Box::new(move |it| Ok(set.build(it)?)) })
            } else {
                let build = progress.step("building and committing to the table", || set.build(0));
                Body::Whole(build.map_err(PublishError::in_file(file))?)
            };
            return Ok(Self { body, settings, contents, oprf: Some(oprf) });
        }
        past.check_loss(file, content.count(), past.previous_records())?;
        if options.partitions() > 1 {
            let recipe = options.lookups_recipe(past.standing, &content)?;
            return Ok(Self { body: Body::Partitioned(recipe), settings, contents, oprf: None });
        }
        let build = || options.build_lookups(&content);
        let build = progress.step("building and committing to the rows", build)?;
        Ok(Self { body: Body::Whole(build), settings, contents, oprf: None })
    }
}

impl From<Gathered> for NextVersion {
    fn from(gathered: Gathered) -> Self {
        let settings = Settings::of(&gathered.manifest);
        Self { body: Body::Gathered(gathered), settings, contents: None, oprf: None }
    }
}

fn parse_key(digits: &str) -> Result<PublicKey, &'static str> {
    serde_json::from_value(digits.into())
        .or(Err("give the 64 digits that `quoth key new-oprf` printed"))
}
