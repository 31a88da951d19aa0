//! What the Helm chart needs from `quoth init`, as a file for `kubectl apply`.
//!
//! It leaves out the root key, the publisher's key and the administrator's platform key.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use quoth_client::{Config, PublisherFiles};
use quoth_merkle_commit::io::{LogSource, now, write_secret};
use quoth_merkle_commit::log::{Reader, Trust};
use serde_json::{Value, json};

use super::STORE_TOKEN;
use super::witness::Witness;
use crate::authority::{LOG, key_file};

pub const FILE: &str = "kubernetes.json";

/// The chart's Services, as its pods reach them.
const LOG_SERVICE: &str = "http://quoth-log:7880";
const WITNESS_SERVICE: &str = "http://quoth-witness:7884";
const STORE_SERVICE: &str = "http://quoth-store:7881";
const GATEWAY_SERVICE: &str = "http://quoth-gateway-internal:8080";

/// `local` lists only the cluster's own witness, since no other has seen the log yet.
pub fn write(dir: &Path, client: &Config, local: &Trust, outside: &[Witness]) -> Result<()> {
    let read = |path: &Path| fs::read_to_string(dir.join(path));
    let mut trust = json!({
        "format": "1",
        "root-key": client.trust.root_key,
        "trust.toml": toml::to_string(&client.trust)?,
        "quoth.toml": toml::to_string(&inside(client))?,
    });
    // The log server starts with these entries, so that the grants never need root's key again.
    let log = LogSource::new(LOG, dir).sync(&mut Reader::new(local.clone()), now())?;
    for index in 0..log.checkpoint().size {
        let entry = log.entry(index).context("the new log lacks an entry")?;
        trust[format!("entry-{index}")] = str::from_utf8(entry)?.into();
    }
    let own = local.witnesses.iter().map(|key| format!("{key}={WITNESS_SERVICE}\n"));
    let witnesses: String =
        own.chain(outside.iter().map(|Witness { key, url }| format!("{key}={url}\n"))).collect();
    let items = [
        config_map("quoth-trust", trust),
        config_map("quoth-witnesses", json!({ "log-key": local.log_key, "witnesses": witnesses })),
        secret("quoth-witness-key", json!({ "witness.key": read(&key_file("witness"))? })),
        secret("quoth-log-keys", json!({ "log.key": read(&key_file("log"))? })),
        secret("quoth-cluster-key", json!({ "cluster.key": read(&key_file("cluster"))? })),
        secret("quoth-store-token", json!({ "store.token": read(STORE_TOKEN.as_ref())? })),
    ];
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": items });
    Ok(write_secret(&dir.join(FILE), format!("{list:#}\n").as_bytes())?)
}

/// The configuration for pods. A pod that may sign has its key mounted at the path given here.
fn inside(client: &Config) -> Config {
    let (mut config, mut files) = (client.clone(), PublisherFiles::default());
    (files.key, files.platform_key) = (key_file("publisher"), Some(key_file("cluster")));
    (files.store, files.store_token) = (STORE_SERVICE.into(), Some(STORE_TOKEN.into()));
    (config.log, config.ca_file, config.publish) = (LOG_SERVICE.into(), None, Some(files));
    config.servers.pir = Some(GATEWAY_SERVICE.into());
    config.servers.psi = Some(GATEWAY_SERVICE.into());
    config
}

fn config_map(name: &str, files: Value) -> Value {
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name }, "data": files })
}

fn secret(name: &str, files: Value) -> Value {
    json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": files })
}
