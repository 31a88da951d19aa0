//! What a client may ask of the log, whether it replayed all of it or read a part by proof.

use std::sync::Arc;

use super::proof::bytes::Input;
use super::proof::excerpt::{self, Excerpt};
use super::verified::EXPORT_HEADER;
use super::{
    Checkpoint, Lapse, Listed, LogError, Node, Platform, PublicKey, Registry, Release,
    SignedManifest, Subject, Trust, Update, VerifiedLog,
};
use crate::{Digest, Name};

/// The log's state, or some subjects of it. Clones are cheap.
///
/// Each question fails with [`LogError::NotFetched`] if its subject was not read, and with
/// [`LogError::Stale`] if the checkpoint is too old by `now`. A [`Lapse`] is always the log's answer.
#[derive(Clone)]
pub struct LogView(Extent);

#[derive(Clone)]
enum Extent {
    Whole(VerifiedLog),
    Part(Arc<Excerpt>),
}

/// What the log says of a subject, provided that the view can tell.
type Answer<T> = Result<Result<T, Lapse>, LogError>;

impl LogView {
    /// The checkpoint that was verified.
    pub fn checkpoint(&self) -> &Checkpoint {
        &self.update().checkpoint
    }

    /// Fails if the checkpoint has gone stale.
    pub fn check_fresh(&self, now: u64) -> Result<(), LogError> {
        self.update().check_fresh(now)
    }

    /// Whether it can answer questions about this subject.
    pub fn covers(&self, subject: &Subject) -> bool {
        match &self.0 {
            Extent::Whole(_) => true,
            Extent::Part(part) => part.leaves.contains_key(subject),
        }
    }

    /// Whether a dataset that was read has older live versions than this view holds.
    pub fn omits_versions(&self, now: u64) -> bool {
        let Extent::Part(part) = &self.0 else { return false };
        part.leaves.values().flatten().any(|leaf| now < leaf.older_until)
    }

    /// See [`Registry::dataset_names`].
    pub fn dataset_names(&self, now: u64) -> Result<impl Iterator<Item = &Name>, LogError> {
        match &self.0 {
            Extent::Part(part) if !part.has_all_datasets => {
                Err(LogError::NotFetched("the list of datasets".into()))
            }
            _ => Ok(self.registry(now)?.dataset_names()),
        }
    }

    /// See [`Registry::live_versions`], and [`LogView::omits_versions`].
    pub fn live_versions(&self, name: &Name, now: u64) -> Answer<Vec<Arc<SignedManifest>>> {
        Ok(self.about(Subject::Dataset(name.clone()), now)?.live_versions(name, now))
    }

    /// See [`Registry::is_audited_by`].
    pub fn is_audited_by(
        &self,
        manifest: Digest,
        by: &PublicKey,
        now: u64,
    ) -> Result<bool, LogError> {
        Ok(self.about(Subject::Audit(manifest, by.label()), now)?.is_audited_by(manifest, by, now))
    }

    /// See [`Registry::release`].
    pub fn release(&self, enclave: Digest, now: u64) -> Answer<Listed<'_, Release>> {
        Ok(self.about(Subject::Enclave(enclave), now)?.release(enclave, now))
    }

    /// See [`Registry::platform`].
    pub fn platform(&self, name: &Name, now: u64) -> Answer<Listed<'_, Platform>> {
        Ok(self.about(Subject::Platform(name.clone()), now)?.platform(name, now))
    }

    /// See [`Registry::node`].
    pub fn node(&self, key_name: &[u8], now: u64) -> Answer<Listed<'_, Node>> {
        Ok(self.about(Subject::Node(key_name.to_vec()), now)?.node(key_name, now))
    }

    /// A copy that [`LogView::import`] can check with no network. It holds only what was read.
    pub fn export(&self) -> Vec<u8> {
        match &self.0 {
            Extent::Whole(log) => log.export(),
            Extent::Part(part) => part.export(),
        }
    }

    /// Checks a copy as a new reader would have checked the log at the Unix time `at`.
    pub fn import(trust: Trust, copy: &[u8], at: u64) -> Result<Self, LogError> {
        match copy.strip_prefix(excerpt::HEADER) {
            Some(body) => Excerpt::import(trust, body, at).map(Self::from),
            None => VerifiedLog::import(trust, copy, at).map(|log| Self(Extent::Whole(log))),
        }
    }

    /// Whether a copy holds only some subjects, and not every entry.
    pub fn is_excerpt(copy: &[u8]) -> bool {
        copy.starts_with(excerpt::HEADER)
    }

    /// The signed checkpoint in a copy, unchecked.
    pub fn checkpoint_in(copy: &[u8]) -> Option<&[u8]> {
        let mut input =
            Input(copy.strip_prefix(excerpt::HEADER).or(copy.strip_prefix(EXPORT_HEADER))?);
        let length = input.u64()?.try_into().ok()?;
        input.take(length)
    }

    /// A subject is always read together with the grants of its signers.
    fn about(&self, subject: Subject, now: u64) -> Result<&Registry, LogError> {
        if !self.covers(&subject) {
            return Err(LogError::NotFetched(subject.to_string()));
        }
        self.registry(now)
    }

    fn registry(&self, now: u64) -> Result<&Registry, LogError> {
        match &self.0 {
            Extent::Whole(log) => log.registry(now),
            Extent::Part(part) => part.update.check_fresh(now).map(|()| &part.registry),
        }
    }

    fn update(&self) -> &Update {
        match &self.0 {
            Extent::Whole(log) => &log.update,
            Extent::Part(part) => &part.update,
        }
    }
}

impl From<&VerifiedLog> for LogView {
    fn from(log: &VerifiedLog) -> Self {
        Self(Extent::Whole(log.clone()))
    }
}

impl From<&LogView> for LogView {
    fn from(view: &LogView) -> Self {
        view.clone()
    }
}

impl From<Excerpt> for LogView {
    fn from(excerpt: Excerpt) -> Self {
        Self(Extent::Part(excerpt.into()))
    }
}
