//! The options that say how a new version takes over from the old.

use std::time::Duration;

use anyhow::{Context, Result};
use quoth_client::{Client, Config, Error, Serving};
use quoth_merkle_commit::Manifest;

use crate::{block_on, progress};

const WAIT_POLL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct GoingLive {
    /// How long earlier versions stay live, so that servers can load this one.
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    pub overlap: u64,
    /// Return only once the server holds the new version.
    #[arg(long)]
    wait: bool,
    /// Give up waiting after this long.
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    wait_timeout: u64,
}

impl GoingLive {
    pub fn wait_for(&self, config: Config, manifest: &Manifest) -> Result<()> {
        if !self.wait {
            return Ok(());
        }
        let (client, limit) = (Client::new(config)?, Duration::from_secs(self.wait_timeout));
        let waiting = || block_on(await_serving(&client, manifest, limit));
        progress::step("waiting for the server to load it", waiting)
            .context("the version is published, but is not being served")
    }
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
