//! A dataset's versions, live or not, as the log lists them.

use anyhow::{Context, Result};
use quoth_client::{Config, Error, VerifyError};
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::{Lapse, LoggedVersion};
use quoth_merkle_commit::{Digest, Manifest, Name};

use crate::list;
use crate::publisher::verified_log;
use crate::report::About;

/// Every version of one dataset, newest first.
pub struct Versions {
    name: Name,
    all: Vec<Version>,
    /// Why none is live, if none is.
    lapse: Option<Lapse>,
}

pub struct Version {
    pub manifest: Manifest,
    pub commitment: Digest,
    /// See [`list::state`].
    pub state: &'static str,
}

impl Versions {
    pub fn of(config: &Config, name: &Name) -> Result<Self> {
        let (log, now) = (verified_log(config)?, now());
        let (history, registry) = (log.history(), log.registry(now)?);
        let version = |logged: &LoggedVersion| Version {
            manifest: logged.manifest.clone(),
            commitment: logged.digest,
            state: list::state(logged, registry, now),
        };
        let all = history.of(name).into_iter().rev().map(version).collect();
        Ok(Self { name: name.clone(), all, lapse: registry.live_versions(name, now).err() })
    }

    /// With no number this is the version that clients get, so a dataset that they refuse fails.
    pub fn choose(&self, number: Option<u64>) -> Result<&Version> {
        let lapse = self.lapse.unwrap_or(Lapse::Unlisted);
        let refused = Error::from(VerifyError::Dataset(self.name.clone(), lapse));
        let Some(last) = self.all.first().map(|it| it.manifest.version) else {
            return Err(refused.into());
        };
        match number {
            None => self.all.iter().find(|it| it.is_live()).ok_or(refused).with_context(|| {
                format!("no version is live, so choose one, such as --version {last}")
            }),
            Some(number) => self.numbered(number).with_context(|| {
                format!("{} has no version {number}; its last is version {last}", self.name)
            }),
        }
    }

    pub fn numbered(&self, number: u64) -> Option<&Version> {
        self.all.iter().find(|it| it.manifest.version == number)
    }

    /// The manifests of the other versions.
    pub fn besides(&self, version: &Version) -> impl Iterator<Item = &Manifest> {
        self.all.iter().filter(|it| it.commitment != version.commitment).map(|it| &it.manifest)
    }
}

impl Version {
    pub fn is_live(&self) -> bool {
        self.state == "live"
    }

    pub fn about(&self) -> About {
        About::version(&self.manifest, self.commitment)
    }

    /// Such as `version 3`, or `version 2 (retired)`.
    pub fn label(&self) -> String {
        let (number, state) = (self.manifest.version, self.state);
        if self.is_live() {
            format!("version {number}")
        } else {
            format!("version {number} ({state})")
        }
    }
}
