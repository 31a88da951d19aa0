//! What the log says of a dataset when a publication starts, and the guard on its settings.

use anyhow::{Result, ensure};
use quoth_apsi::KeyOwners;
use quoth_apsi::oprf::PublicKey;
use quoth_client::Config;
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::VerifiedLog;
use quoth_merkle_commit::{Manifest, Name};
use quoth_publish::{Plan, Publisher, Settings, Standing};

use crate::list::{Version, history};
use crate::publisher::verified_log;

pub struct Past {
    pub standing: Standing,
    /// Oldest first, revoked ones too.
    pub versions: Vec<Version>,
    name: Name,
    owners: KeyOwners,
}

#[derive(clap::Args)]
pub struct SettingsGuard {
    /// Allow another mode, rule or set of columns than the latest version has.
    #[arg(long)]
    change_settings: bool,
}

impl Past {
    pub fn of(name: &Name, publisher: &Publisher, config: &Config) -> Result<Self> {
        // In this order, an entry that falls between the two readings voids the publication.
        let standing = publisher.standing(name)?;
        let agrees = |log: &VerifiedLog| {
            log.registry(now()).is_ok_and(|registry| standing.check(registry, now()).is_ok())
        };
        let log = match verified_log(config) {
            Ok(log) if agrees(&log) => log,
            // A folder log may be stale, or hold an append that a crash cut short. Its writer mends both.
            _ => {
                publisher.log.append(|_, _| anyhow::Ok(Vec::new()))?;
                verified_log(config)?
            }
        };
        let versions = history(&log).remove(name).unwrap_or_default();
        Ok(Self { standing, versions, name: name.clone(), owners: KeyOwners::new(log.manifests()) })
    }

    pub fn latest(&self) -> Option<&Manifest> {
        self.versions.last().map(|latest| &latest.manifest)
    }

    /// The version that the next one continues. After a revocation a dataset starts afresh.
    pub fn previous(&self) -> Option<&Manifest> {
        let unrevoked = self.versions.last().filter(|latest| !latest.was_revoked);
        self.standing.live.as_ref().or(unrevoked.map(|latest| &latest.manifest))
    }

    pub fn previous_records(&self) -> Option<u64> {
        Plan::from_manifest(self.previous()?).ok()?.records()
    }

    pub fn owns(&self, key: PublicKey) -> bool {
        self.owners.belongs_to(key, &self.name)
    }

    /// Fails if the latest version is no safe guide to a mode that was left out.
    pub fn check_mode_is_known(&self) -> Result<()> {
        let Some(Version { manifest, was_revoked, .. }) = self.versions.last() else {
            return Ok(());
        };
        let (settings, Manifest { name, version, .. }) = (Settings::of(manifest), manifest);
        ensure!(
            !matches!(settings, Settings::Unknown),
            "this release cannot read the settings of {name} version {version}; give --mode"
        );
        // Making a set public may be the very slip, or the theft, that was revoked.
        let is_set = |version: &Version| version.manifest.scheme.as_str() == quoth_apsi::SCHEME;
        ensure!(
            !was_revoked || settings.is_set() || !self.versions.iter().any(is_set),
            "{name} was a private set before version {version}, which was revoked; give --mode"
        );
        Ok(())
    }
}

impl SettingsGuard {
    pub fn check(&self, past: &Past, new: &Settings) -> Result<()> {
        let Some(latest) = past.latest().filter(|_| !self.change_settings) else { return Ok(()) };
        let old = Settings::of(latest);
        let mut lines: Vec<_> = old.changes(new).iter().map(ToString::to_string).collect();
        if old.is_set() && !new.is_set() {
            lines.push(format!("it would become {}", new.readers()));
        }
        ensure!(
            lines.is_empty(),
            "the settings of {} version {} would change; give --change-settings if you mean that\n  {}",
            latest.name,
            latest.version,
            lines.join("\n  ")
        );
        Ok(())
    }
}
