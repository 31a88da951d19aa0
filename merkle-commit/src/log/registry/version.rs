//! One version of a dataset.
//!
//! A log lists far more versions than are ever live, so a manifest is kept as text, with the few
//! fields that replay needs, until someone asks for it.

use std::sync::{Arc, OnceLock};

use serde::Deserialize;

use super::Lapse;
use crate::{Digest, Manifest, Name};

/// A manifest from the log.
#[derive(Debug, PartialEq)]
pub struct SignedManifest {
    /// Its content.
    pub manifest: Manifest,
    /// The bytes that were signed.
    pub json: String,
    /// Their hash.
    pub digest: Digest,
}

#[derive(Deserialize)]
pub(super) struct Version {
    pub(super) name: Name,
    #[serde(rename = "version")]
    pub(super) number: u64,
    pub(super) published_at: u64,
    overlap_seconds: u64,
    #[serde(skip)]
    pub(super) json: String,
    #[serde(skip)]
    whole: OnceLock<Option<Arc<SignedManifest>>>,
}

impl Version {
    /// `None` unless the JSON is a valid manifest. That check is skipped if it `was_honoured`
    /// before.
    pub(super) fn parse(json: &str, was_honoured: bool) -> Option<Self> {
        let head = if was_honoured { serde_json::from_str(json).ok() } else { None };
        let head = head.or_else(|| {
            let Manifest { name, version: number, published_at, overlap_seconds, .. } =
                Manifest::parse(json.as_bytes()).ok()?;
            let (json, whole) = Default::default();
            Some(Self { name, number, published_at, overlap_seconds, json, whole })
        })?;
        Some(Self { json: json.to_owned(), ..head })
    }

    /// When this version retires the earlier ones. An overlap of zero does so at once, whatever this
    /// machine's clock says.
    pub(super) fn overlap_ends(&self) -> u64 {
        match self.overlap_seconds {
            0 => 0,
            overlap => self.published_at.saturating_add(overlap),
        }
    }

    pub(super) fn signed_manifest(&self) -> Result<Arc<SignedManifest>, Lapse> {
        let parse = || {
            let (manifest, json) = (Manifest::parse(self.json.as_bytes()).ok()?, self.json.clone());
            Some(Arc::new(SignedManifest { manifest, digest: Digest::of(json.as_bytes()), json }))
        };
        self.whole.get_or_init(parse).clone().ok_or(Lapse::NotUnderstood)
    }
}
