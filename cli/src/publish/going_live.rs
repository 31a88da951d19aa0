//! How a new version takes over from the earlier ones, and `quoth retire`.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use quoth_client::{Client, Config, Error, Serving};
use quoth_merkle_commit::{Manifest, Name};
use quoth_publish::{Progress, PublishError, Publisher, UNTIL_RETIRED};

use crate::progress::{self, Stderr};
use crate::{block_on, output};

const WAIT_POLL: Duration = Duration::from_millis(50);
/// A server that takes longer to say what it holds counts as out of reach.
const ASKING_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct GoingLive {
    /// How long earlier versions stay live once this one is served. With 0 they end as it is logged.
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    overlap: u64,
    /// Leave all earlier versions live, until `quoth retire`.
    #[arg(long, conflicts_with = "overlap")]
    no_retire: bool,
    /// Fail unless the server comes to hold the new version.
    #[arg(long)]
    wait: bool,
    /// Give up waiting for the server after this long.
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    wait_timeout: u64,
}

#[derive(clap::Args)]
pub struct RetireArguments {
    /// The dataset.
    name: Name,
    /// Retire the versions below this one [default: the latest]
    #[arg(long, value_name = "N")]
    before: Option<u64>,
    /// How long they stay live from now.
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    overlap: u64,
    /// Retire them even if the server holds no later version.
    #[arg(long)]
    force: bool,
}

impl GoingLive {
    /// The overlap to log a new version with.
    pub fn logged_overlap(&self) -> u64 {
        if self.overlap == 0 { 0 } else { UNTIL_RETIRED }
    }

    /// Retires the versions before this one, once it is served. It `is_new` if it was just logged.
    pub fn take_over(
        &self,
        config: Config,
        publisher: &Publisher,
        manifest: &Manifest,
        is_new: bool,
    ) -> Result<()> {
        let Manifest { name, version, .. } = manifest;
        let retire = |before| {
            let retired = publisher.retire(name, before, self.overlap);
            retired.context("the version is published, but earlier ones could not be retired")
        };
        let mut unretired = publisher.unretired_versions(name)?;
        unretired.retain(|it| it.version <= *version);
        let has_earlier = unretired.len() > 1 && !self.no_retire;
        if has_earlier && self.overlap == 0 {
            retire(*version)?;
        }
        if !has_earlier || self.overlap == 0 {
            return if self.wait { self.wait_for(config, manifest) } else { Ok(()) };
        }

        // One earlier version is enough to fall back on: the one that is served, or else the last.
        let served = newest_served(&config, &unretired);
        let fallback = served.unwrap_or(unretired[1].version);
        if served.is_some() || is_new {
            retire(fallback)?;
        }
        let stays_live =
            format!("version {fallback} stays live until you run `quoth retire {name}`");
        if served.is_none() && !self.wait {
            Stderr.note(&format!("no server was seen to hold {name}, so {stays_live}"));
            return Ok(());
        }
        match self.wait_for(config, manifest) {
            Ok(()) => drop(retire(*version)?),
            Err(error) if self.wait => return Err(error.context(stays_live)),
            Err(error) => Stderr.note(&format!("warning: {stays_live}: {error:#}")),
        }
        Ok(())
    }

    fn wait_for(&self, config: Config, manifest: &Manifest) -> Result<()> {
        let (client, limit) = (Client::new(config)?, Duration::from_secs(self.wait_timeout));
        let waiting = || block_on(await_serving(&client, manifest, limit));
        progress::step("waiting for the server to load it", waiting)
            .context("the version is published, but is not being served")
    }
}

pub fn retire(config: &Config, arguments: RetireArguments) -> Result<()> {
    let RetireArguments { name, before, overlap, force } = arguments;
    let publisher = crate::publisher::publisher(config)?;
    let unretired = publisher.unretired_versions(&name)?;
    let latest = unretired.first().ok_or_else(|| PublishError::Unlisted(name.clone()))?.version;
    let before = before.unwrap_or(latest);
    if !force
        && before <= latest
        && let Some(served) = newest_served(config, &unretired).filter(|&served| served < before)
    {
        bail!(
            "the server holds version {served} of {name}, and no later one; give --force to retire it"
        );
    }
    Ok(output::print(&match (publisher.retire(&name, before, overlap)?, overlap) {
        (true, 0) => format!("retired the versions of {name} before {before}"),
        (true, _) => format!("the versions of {name} before {before} retire in {overlap} s"),
        (false, _) => format!("unchanged: no version of {name} before {before} would outlive that"),
    })?)
}

/// The first of these versions that the server holds, if there is a server to ask.
fn newest_served(config: &Config, versions: &[Manifest]) -> Option<u64> {
    let client = Client::new(config.clone()).ok()?;
    let asking = async {
        for manifest in versions {
            if matches!(client.serving(manifest).await.ok()?, Serving::Ready) {
                return Some(manifest.version);
            }
        }
        None
    };
    block_on(async { Ok(tokio::time::timeout(ASKING_TIMEOUT, asking).await) }).ok()?.ok()?
}

async fn await_serving(client: &Client, manifest: &Manifest, limit: Duration) -> Result<(), Error> {
    let poll = async {
        loop {
            match client.serving(manifest).await? {
                Serving::Ready => return Ok(()),
                Serving::Failed(reason) => return Err(Error::unavailable(reason)),
                Serving::Loading => tokio::time::sleep(WAIT_POLL).await,
            }
        }
    };
    let late =
        |_| Error::unavailable(format!("the server has not loaded it in {} s", limit.as_secs()));
    tokio::time::timeout(limit, poll).await.map_err(late)?
}
