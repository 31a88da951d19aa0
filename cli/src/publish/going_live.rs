//! How a new version takes over from the earlier ones, and `quoth retire`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use quoth_client::{Client, Config, Error, Servers, Serving};
use quoth_merkle_commit::{Manifest, Name};
use quoth_publish::{Progress, PublishError, Publisher, UNTIL_RETIRED};

use crate::progress::{self, Stderr};
use crate::{block_on, output};

const WAIT_POLL: Duration = Duration::from_millis(50);
/// A server that takes longer to say what it holds counts as out of reach.
const ASKING_TIMEOUT: Duration = Duration::from_secs(10);
/// A server tries a failed load again within this time, and the cause may have passed by then.
const RETRY_PATIENCE: Duration = Duration::from_secs(6);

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
    /// Retire them even if the server is not seen to hold a later version.
    #[arg(long)]
    force: bool,
}

/// What a publisher can tell of the server.
#[derive(Clone, Copy, PartialEq)]
enum Seen {
    /// This is the newest of the versions that it holds.
    Holding(u64),
    /// It holds none of them, or does not answer.
    Nothing,
    /// The configuration names none.
    NoServer,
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

        let seen = ask_server(&config, &unretired);
        let (fallback, can_retire_older) = match seen {
            Seen::Holding(served) => (served, true),
            // With no server to ask, ever, old versions would otherwise stay live for good.
            Seen::NoServer => (unretired[1].version, is_new),
            Seen::Nothing => (unretired[1].version, false),
        };
        if can_retire_older {
            retire(fallback)?;
        }
        let stays_live =
            format!("version {fallback} stays live until you run `quoth retire {name}`");
        if !matches!(seen, Seen::Holding(_)) && !self.wait {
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
    if !force && before <= latest && unretired.iter().any(|it| it.version < before) {
        match ask_until_caught_up(config, &unretired, before) {
            Seen::Holding(served) if served < before => bail!(
                "the server holds version {served} of {name}, and no later one; give --force to retire it"
            ),
            Seen::Nothing => bail!(
                "no server was seen to hold {name}; give --force to retire its versions anyway"
            ),
            Seen::Holding(_) | Seen::NoServer => {}
        }
    }
    Ok(output::print(&match (publisher.retire(&name, before, overlap)?, overlap) {
        (true, 0) => format!("retired the versions of {name} before {before}"),
        (true, _) => format!("the versions of {name} before {before} retire in {overlap} s"),
        (false, _) => format!("unchanged: no version of {name} before {before} would outlive that"),
    })?)
}

/// A server that was just given a key lags for a moment, and so does a gateway with new pods.
fn ask_until_caught_up(config: &Config, versions: &[Manifest], wanted: u64) -> Seen {
    let deadline = Instant::now() + RETRY_PATIENCE;
    loop {
        match ask_server(config, versions) {
            Seen::Holding(served) if served < wanted && Instant::now() < deadline => {
                std::thread::sleep(WAIT_POLL);
            }
            seen => return seen,
        }
    }
}

/// The versions come newest first.
fn ask_server(config: &Config, versions: &[Manifest]) -> Seen {
    let asking = async {
        let Ok(client) = Client::new(config.clone()) else { return Seen::Nothing };
        for manifest in versions {
            match client.serving(manifest).await {
                Ok(Serving::Ready) => return Seen::Holding(manifest.version),
                Ok(_) => {}
                Err(_) if config.servers == Servers::default() => return Seen::NoServer,
                Err(_) => break,
            }
        }
        Seen::Nothing
    };
    let seen = block_on(async { Ok(tokio::time::timeout(ASKING_TIMEOUT, asking).await) });
    seen.ok().and_then(Result::ok).unwrap_or(Seen::Nothing)
}

async fn await_serving(client: &Client, manifest: &Manifest, limit: Duration) -> Result<(), Error> {
    let mut failure: Option<(Instant, String)> = None;
    let poll = async {
        while failure.as_ref().is_none_or(|(since, _)| since.elapsed() < RETRY_PATIENCE) {
            match client.serving(manifest).await? {
                Serving::Ready => return Ok(true),
                Serving::Failed(reason) => _ = failure.get_or_insert((Instant::now(), reason)),
                Serving::Loading => failure = None,
            }
            tokio::time::sleep(WAIT_POLL).await;
        }
        Ok::<_, Error>(false)
    };
    if tokio::time::timeout(limit, poll).await.unwrap_or(Ok(false))? {
        return Ok(());
    }
    let late = || format!("the server has not loaded it in {} s", limit.as_secs());
    Err(Error::unavailable(failure.map_or_else(late, |(_, reason)| reason)))
}
