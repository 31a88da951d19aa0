//! `quoth.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use quoth_merkle_commit::Name;
use quoth_merkle_commit::io::{LogSource, TlsRoots};
use quoth_merkle_commit::log::{Level, PublicKey, Trust};
use serde::{Deserialize, Serialize};

use crate::Error;

/// A client's settings. An unknown one is an error, so a typo cannot weaken a policy.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The version of this file's format.
    #[serde(default = "Config::current_format")]
    pub format: u32,
    /// The lowest level to accept; `host` by default.
    #[serde(default)]
    pub min_level: Level,
    /// Each of these must have audited a version before it is used.
    #[serde(default)]
    pub required_auditors: Vec<PublicKey>,
    /// How long one call may take.
    #[serde(default = "Config::default_timeout")]
    pub timeout_seconds: u32,
    /// How to speak to the servers.
    #[serde(default, skip_serializing_if = "Protocol::is_default")]
    pub protocol: Protocol,
    /// Keeps keys for each dataset, and connections, from one call to the next. That saves an
    /// upload, and lets the server link the calls. A forged reply then stops its dataset until
    /// [`Client::rotate_keys`](crate::Client::rotate_keys).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reuse_keys: bool,
    /// A PEM file of the authorities to trust over HTTPS, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A file that holds a bearer token for the servers.
    pub token_file: Option<PathBuf>,
    /// The log: a folder or a URL.
    pub log: String,
    /// Where to send queries.
    pub servers: Servers,
    /// The keys that everything else is checked against.
    pub trust: Trust,
    /// A publisher's settings, which only the command line reads.
    pub publish: Option<PublisherFiles>,
    /// The folder that relative paths start from, and that holds the client's state.
    #[serde(skip)]
    pub folder: PathBuf,
}

/// The two faces of the API. The same checks follow either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Protocol {
    /// Needs HTTP/2 all the way.
    #[default]
    Grpc,
    /// A third larger, and passes any proxy.
    Rest,
}

/// The servers' URLs, `http://` or `https://`. A client needs only those that it uses.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Servers {
    /// For private lookups.
    pub pir: Option<String>,
    /// For private set intersection.
    pub psi: Option<String>,
    /// For circuits; by default the one for lookups, as behind a gateway.
    pub circuit: Option<String>,
    /// For schemes that were written with the enclave kit, by name; by default the one for lookups.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub schemes: BTreeMap<Name, String>,
}

/// The files that it takes to write to the log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PublisherFiles {
    /// The publisher's key.
    pub key: PathBuf,
    /// Where shards go: a folder, or `s3://BUCKET/PREFIX`.
    pub store: PathBuf,
    /// A file with the token that lets a publisher write to a store behind HTTP.
    pub store_token: Option<PathBuf>,
    /// The folder of the sets' OPRF keys and cached outputs.
    pub oprf: Option<PathBuf>,
    /// Root's key, for grants.
    pub root_key: Option<PathBuf>,
    /// A platform key, for releases, platforms and nodes.
    pub platform_key: Option<PathBuf>,
    /// A folder log's key.
    pub log_key: Option<PathBuf>,
    /// The key of a folder log's witness.
    pub witness_key: Option<PathBuf>,
    /// The last checkpoint that it cosigned.
    pub witness_state: Option<PathBuf>,
}

impl Protocol {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Config {
    /// The default policy.
    pub fn new(folder: PathBuf, log: String, servers: Servers, trust: Trust) -> Self {
        Self {
            format: Self::current_format(),
            min_level: Level::default(),
            required_auditors: Vec::new(),
            timeout_seconds: Self::default_timeout(),
            protocol: Protocol::default(),
            reuse_keys: false,
            ca_file: None,
            token_file: None,
            log,
            servers,
            trust,
            publish: None,
            folder,
        }
    }

    /// Reads a file.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let bad =
            |cause: &dyn std::fmt::Display| Error::BadInput(format!("{}: {cause}", path.display()));
        let text = std::fs::read_to_string(path).map_err(|error| bad(&error))?;
        let config: Self = toml::from_str(&text).map_err(|error| bad(&error))?;
        if config.format != Self::current_format() {
            return Err(bad(&format_args!("this release does not know format {}", config.format)));
        }
        Ok(Self { folder: path.parent().unwrap_or(path).to_owned(), ..config })
    }

    /// Where the log's state is kept: one file for each log, so that a folder can be pointed at another.
    pub fn state_path(&self) -> PathBuf {
        self.folder.join("client-state").join(self.trust.state_name())
    }

    /// The authorities to believe over HTTPS.
    pub fn tls_roots(&self) -> Result<TlsRoots, Error> {
        let Some(file) = &self.ca_file else { return Ok(TlsRoots::default()) };
        TlsRoots::load(&self.folder.join(file))
            .map_err(|error| Error::BadInput(format!("ca_file is unusable: {error}")))
    }

    /// Where the log is read from.
    pub fn log_source(&self) -> Result<LogSource, Error> {
        Ok(LogSource::with_roots(&self.log, &self.folder, &self.tls_roots()?))
    }

    fn current_format() -> u32 {
        1
    }

    fn default_timeout() -> u32 {
        120
    }
}
