//! The checks that hold a dataset's next version against its earlier ones.

use std::path::{Path, PathBuf};

use quoth_merkle_commit::log::{History, LoggedVersion};
use quoth_merkle_commit::{Manifest, Name};
use quoth_registry::{Engines, Kind};
use quoth_sets::oprf::PublicKey;
use quoth_sets::{KeyOwners, named_key};

use crate::standing::Standing;
use crate::{Plan, Settings};

/// Waives guards. The default waives none. In a rollback, `force` allows revoked content, and a set
/// under an OPRF key that was rotated.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Overrides {
    /// Publish even if nothing has changed, or over half of the records would be lost.
    #[arg(long)]
    pub force: bool,
    /// Allow another mode, rule or set of columns than the latest version has, or more partitions.
    #[arg(long)]
    pub change_settings: bool,
}

/// Why a guard refused a version.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum GuardError {
    #[error(
        "{} has {now} records, and the live version {before}; give --force to lose over half of them",
        file.display()
    )]
    Loss { file: PathBuf, now: u64, before: u64 },
    #[error(
        "the settings of {name} version {version} would change; give --change-settings if you mean that\n  {}",
        changes.join("\n  ")
    )]
    ChangedSettings { name: Name, version: u64, changes: Vec<String> },
    #[error("this release cannot read the settings of {0} version {1}; give --mode")]
    UnknownSettings(Name, u64),
    #[error("{0} was a private set before version {1}, which was revoked; give --mode")]
    OncePrivate(Name, u64),
    #[error("version {0}, or the key that signed it, was revoked; give --force to bring it back")]
    Revoked(u64),
    #[error("that version's OPRF key belongs to another dataset")]
    ForeignOprfKey,
    #[error("the OPRF key has been rotated since; publish the old file again, or give --force")]
    RotatedOprfKey,
    #[error(
        "the set gave that OPRF key up when it was rotated or revoked; make a new one, or give --force"
    )]
    AbandonedOprfKey,
}

/// What the log said of a dataset when a publication started.
pub(crate) struct Past<'a> {
    pub(crate) standing: &'a Standing,
    /// Oldest first, including revoked ones.
    pub(crate) versions: Vec<&'a LoggedVersion>,
    pub(crate) overrides: Overrides,
    history: &'a History,
    owners: KeyOwners,
}

impl<'a> Past<'a> {
    pub(crate) fn new(standing: &'a Standing, history: &'a History, overrides: Overrides) -> Self {
        let (versions, owners) = (history.of(&standing.name), KeyOwners::new(history.manifests()));
        Self { standing, versions, overrides, history, owners }
    }

    pub(crate) fn latest(&self) -> Option<&Manifest> {
        self.versions.last().map(|latest| &latest.manifest)
    }

    /// The version that the next one continues. After a revocation a dataset starts afresh.
    pub(crate) fn previous(&self) -> Option<&Manifest> {
        let unrevoked = self.versions.last().filter(|latest| !latest.was_revoked);
        self.standing.live.as_ref().or(unrevoked.map(|latest| &latest.manifest))
    }

    pub(crate) fn previous_records(&self) -> Option<u64> {
        records_in(self.previous()?)
    }

    /// Fails if the key is another dataset's, or one that a rotation or a revocation has ended.
    pub(crate) fn check_given_key(&self, key: PublicKey) -> Result<(), GuardError> {
        if !self.owns(key) {
            let is_taken = self.history.manifests().any(|it| named_key(it) == Some(key));
            return if is_taken { Err(GuardError::ForeignOprfKey) } else { Ok(()) };
        }
        let is_in_use = self.previous().and_then(oprf_key) == Some(key);
        if is_in_use || self.overrides.force { Ok(()) } else { Err(GuardError::AbandonedOprfKey) }
    }

    pub(crate) fn owns(&self, key: PublicKey) -> bool {
        self.owners.belongs_to(key, &self.standing.name)
    }

    /// Fails if the latest version is no safe guide to a mode that was left out.
    pub(crate) fn check_mode_is_known(&self) -> Result<(), GuardError> {
        let Some(LoggedVersion { manifest, was_revoked, .. }) = self.versions.last() else {
            return Ok(());
        };
        let (settings, name) = (Settings::of(manifest), manifest.name.clone());
        if matches!(settings, Settings::Unknown) {
            return Err(GuardError::UnknownSettings(name, manifest.version));
        }
        // Making a set public may be the very slip, or the theft, that was revoked.
        let is_set = |it: &&LoggedVersion| Engines::BUILT_IN.kind_of(&it.manifest) == Kind::Set;
        if *was_revoked && !settings.is_set() && self.versions.iter().any(is_set) {
            return Err(GuardError::OncePrivate(name, manifest.version));
        }
        Ok(())
    }

    pub(crate) fn check_settings(&self, new: &Settings) -> Result<(), GuardError> {
        let Some(latest) = self.latest() else { return Ok(()) };
        let old = Settings::of(latest);
        let mut changes = old.changes(new);
        if old.is_set() && !new.is_set() {
            changes.push(format!("it would become {}", new.readers()));
        }
        self.check_changes(latest, changes)
    }

    /// Clients that allow only the bits revealed so far would refuse a version with more partitions.
    pub(crate) fn check_partitions(&self, count: u32) -> Result<(), GuardError> {
        let Some(latest) = self.latest() else { return Ok(()) };
        let (old, new) = (latest.revealed_bits(), count.ilog2());
        let change = format!(
            "bits of a key's hash that the server learns: was {old}, and would be {new}, which clients refuse unless their max_revealed_bits allows it"
        );
        self.check_changes(latest, Vec::from_iter((new > old).then_some(change)))
    }

    fn check_changes(&self, latest: &Manifest, changes: Vec<String>) -> Result<(), GuardError> {
        if changes.is_empty() || self.overrides.change_settings {
            return Ok(());
        }
        let (name, version) = (latest.name.clone(), latest.version);
        Err(GuardError::ChangedSettings { name, version, changes })
    }

    /// A file that was cut short must not empty a dataset.
    pub(crate) fn check_loss(
        &self,
        file: &Path,
        now: u64,
        before: Option<u64>,
    ) -> Result<(), GuardError> {
        match before {
            Some(before) if 2 * now < before && !self.overrides.force => {
                Err(GuardError::Loss { file: file.to_owned(), now, before })
            }
            _ => Ok(()),
        }
    }

    /// Fails if bringing this version back would undo a revocation, a change of settings or the
    /// rotation of an OPRF key.
    pub(crate) fn check_rollback(&self, wanted: &LoggedVersion) -> Result<(), GuardError> {
        if wanted.was_revoked && !self.overrides.force {
            return Err(GuardError::Revoked(wanted.manifest.version));
        }
        self.check_settings(&Settings::of(&wanted.manifest))?;
        self.check_partitions(wanted.manifest.partitions.map_or(1, |it| it.count))?;
        match (oprf_key(&wanted.manifest), self.latest().and_then(oprf_key)) {
            (Some(key), _) if !self.owns(key) => Err(GuardError::ForeignOprfKey),
            (Some(key), Some(latest)) if key != latest && !self.overrides.force => {
                Err(GuardError::RotatedOprfKey)
            }
            _ => Ok(()),
        }
    }
}

/// The number of records in a version for lookups, in all its partitions.
pub(crate) fn records_in(manifest: &Manifest) -> Option<u64> {
    match manifest.partitions {
        Some(partitions) => partitions.records,
        None => Plan::from_manifest(manifest).ok()?.records(),
    }
}

pub(crate) fn oprf_key(manifest: &Manifest) -> Option<PublicKey> {
    Plan::from_manifest(manifest).ok()?.oprf_key()
}
