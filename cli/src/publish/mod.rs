//! `quoth publish`

mod arguments;
mod set;

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use quoth_client::{Client, Config, Error, Serving};
use quoth_merkle_commit::Manifest;
use quoth_pir::Options;
use quoth_publish::Build;

use crate::exit::Exit;
use crate::publisher::publisher;
use crate::{block_on, output, progress};
pub use arguments::Arguments;
pub use set::oprf_folder;

const WAIT_POLL: Duration = Duration::from_millis(50);

pub fn run(config: Config, arguments: Arguments) -> Result<Exit> {
    let manifest = if arguments.is_set() {
        set::publish(&config, &arguments)
    } else {
        for_lookups(&config, &arguments)
    }?;
    if arguments.wait {
        let (client, limit) = (Client::new(config)?, Duration::from_secs(arguments.wait_timeout));
        let waiting = || block_on(await_serving(&client, &manifest, limit));
        progress::step("waiting for the server to load it", waiting)
            .context("the version is published, but is not being served")?;
    }
    Ok(Exit::Done)
}

fn for_lookups(config: &Config, arguments: &Arguments) -> Result<Manifest> {
    let (source, publisher) = (arguments.source()?, publisher(config)?);
    let Arguments { ref file, ref name, dimensions, shards, overlap, .. } = *arguments;
    let build = progress::step(
        &format!("reading and committing to {}", file.display()),
        || -> Result<_> {
            Ok(Build::new(&fs::read(file)?, source, Options { shards, dimensions })?)
        },
    );
    let build = build.with_context(|| file.display().to_string())?;
    let manifest = progress::step("storing the rows and logging the manifest", || {
        build.publish(&publisher, name.clone(), overlap)
    })?;

    let plan = &build.table.plan;
    let sides: Vec<String> = plan.sides().iter().map(usize::to_string).collect();
    output::print(&format!(
        "published {} version {}: {} records",
        manifest.name, manifest.version, build.records
    ))?;
    for (shard, root) in plan.roots().iter().enumerate() {
        output::print(&format!(
            "shard {shard}: {} rows, matrix {}, root {root}",
            plan.rows(),
            sides.join(" x ")
        ))?;
    }
    Ok(manifest)
}

async fn await_serving(client: &Client, manifest: &Manifest, limit: Duration) -> Result<(), Error> {
    let poll = async {
        loop {
            match client.serving(manifest).await? {
                Serving::Ready => return Ok(()),
                Serving::Failed(reason) => return Err(Error::Unavailable(reason)),
                Serving::Loading => tokio::time::sleep(WAIT_POLL).await,
            }
        }
    };
    let late =
        |_| Error::Unavailable(format!("the server has not loaded it in {} s", limit.as_secs()));
    tokio::time::timeout(limit, poll).await.map_err(late)?
}
