//! The settings of `quoth.toml`, which every SDK shares.

#[cfg(feature = "files")]
mod files;

use std::collections::BTreeMap;
use std::path::PathBuf;

use quoth_merkle_commit::log::{Level, PublicKey, Trust};
use quoth_merkle_commit::{Digest, Name};
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{Error, Place, Policy, Region};

/// Where the log's state is kept, beside the configuration, unless `state_dir` is set.
const STATE_FOLDER: &str = "client-state";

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
    /// Accepts answers that carry no proof at level `host`, where root on the node could forge them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub trust_node_root: bool,
    /// Lets an operation's secret key go to an attested enclave on a sealed node, as circuits with
    /// refreshes and the sequestered engine need. Whoever breaks that node then sees the data.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_keyed_enclaves: bool,
    /// Each of these must have audited a version before it is used.
    #[serde(default)]
    pub required_auditors: Vec<PublicKey>,
    /// How many bits of each key's hash a server may learn. A dataset with 2^n partitions reveals
    /// n. The default, 0, refuses every such dataset.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub max_revealed_bits: u32,
    /// Always replays the whole log, and so does not rely on the witnesses for its state.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replay_log: bool,
    /// How long to wait for a server while no byte moves.
    #[serde(default = "Config::default_timeout", deserialize_with = "whole_seconds")]
    pub timeout_seconds: u32,
    /// How to speak to the servers.
    #[serde(default, skip_serializing_if = "Protocol::is_default")]
    pub protocol: Protocol,
    /// Keeps keys for each dataset, and connections, from one call to the next. That saves an
    /// upload, and lets the server link the calls. A forged reply then stops its dataset until
    /// the keys are rotated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reuse_keys: bool,
    /// Where the caller's phone numbers are from, if they have no calling code.
    pub region: Option<Region>,
    /// A PEM file of the authorities to trust over HTTPS, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A file that holds a bearer token for the servers.
    pub token_file: Option<PathBuf>,
    /// The folder to keep the log's state in.
    pub state_dir: Option<PathBuf>,
    /// The log: a folder or a URL.
    pub log: String,
    /// Where the shards can be read: a folder or a URL. Only the auditor's commands use it.
    pub store: Option<PathBuf>,
    /// Where to send queries.
    pub servers: Servers,
    /// The keys that everything else is checked against.
    pub trust: Trust,
    /// A publisher's settings, which only the command line reads.
    pub publish: Option<PublisherFiles>,
    /// The folder that relative paths start from.
    #[serde(skip)]
    pub folder: PathBuf,
}

/// How requests are encoded. The same checks follow either.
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
            trust_node_root: false,
            allow_keyed_enclaves: false,
            required_auditors: Vec::new(),
            max_revealed_bits: 0,
            replay_log: false,
            timeout_seconds: Self::default_timeout(),
            protocol: Protocol::default(),
            reuse_keys: false,
            region: None,
            ca_file: None,
            token_file: None,
            state_dir: None,
            log,
            store: None,
            servers,
            trust,
            publish: None,
            folder,
        }
    }

    /// What the settings demand of an answer.
    pub fn policy(&self) -> Policy {
        Policy {
            min_level: self.min_level,
            trust_node_root: self.trust_node_root,
            allow_keyed_enclaves: self.allow_keyed_enclaves,
            required_auditors: self.required_auditors.clone(),
            ..Policy::default()
        }
    }

    /// Reads the content of a `quoth.toml`.
    #[cfg(feature = "toml")]
    pub fn from_toml(text: &[u8]) -> Result<Self, Error> {
        let config = toml::from_slice(text).map_err(|error| error.to_string());
        config.and_then(Self::of_a_known_format).map_err(Error::BadInput)
    }

    /// Reads the same settings from JSON.
    pub fn from_json(json: &str) -> Result<Self, Error> {
        let config = serde_json::from_str(json).map_err(|error| error.to_string());
        config.and_then(Self::of_a_known_format).map_err(|cause| {
            Error::BadInput(format!("bad configuration: {}", quoth_printable::escape(&cause)))
        })
    }

    fn of_a_known_format(self) -> Result<Self, String> {
        if self.format != Self::current_format() {
            return Err(format!("this release does not know format {}", self.format));
        }
        Ok(self)
    }

    /// Each place that may hold the log's state, with the file's name there, in order of preference.
    pub(crate) fn state_files(&self) -> Vec<(Place, String)> {
        let name = self.trust.state_name();
        let chosen = self.state_dir.iter().map(|folder| folder.display().to_string());
        let folders = chosen.chain([STATE_FOLDER.to_owned()]);
        // Every deployment shares the user's folder, and two may have chosen the same origin.
        let root_key = Digest::of(self.trust.root_key.to_string().as_bytes()).to_string();
        let in_the_users_folder = (Place::User, format!("{root_key:.16}-{name}"));
        folders.map(|it| (Place::Folder(it), name.clone())).chain([in_the_users_folder]).collect()
    }

    fn current_format() -> u32 {
        1
    }

    fn default_timeout() -> u32 {
        120
    }
}

impl Servers {
    /// Every URL that is set.
    pub fn urls(&self) -> impl Iterator<Item = &String> {
        [&self.pir, &self.psi, &self.circuit].into_iter().flatten().chain(self.schemes.values())
    }
}

pub(crate) fn is_url(location: &str) -> bool {
    location.starts_with("http://") || location.starts_with("https://")
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

/// JavaScript's numbers may have fractions, which are rounded up.
fn whole_seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match f64::deserialize(deserializer)?.ceil() {
        seconds @ 1.0.. => Ok(seconds as u32),
        _ => Err(de::Error::custom("timeout_seconds must be more than 0")),
    }
}
