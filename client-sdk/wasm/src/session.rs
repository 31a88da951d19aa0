//! What a client keeps between requests: its trust, the log so far, and any keys that it reuses.

use js_sys::Uint8Array;
use quoth_client_core::{
    Bundle, BundleError, Dataset, KeyHolder, Level, Policy, VerifiedLog, Verifier, VerifyError,
};
use quoth_merkle_commit::Name;
use quoth_merkle_commit::log::{PublicKey, Reader, Trust, Update};
use quoth_records::Normalization;
use serde::Deserialize;
use wasm_bindgen::prelude::*;

use crate::failure::Failure;
use crate::objects::{self, array, object};
use crate::timeline;

/// One deployment, as one client sees it.
#[wasm_bindgen]
pub struct Session {
    reader: Reader,
    policy: Policy,
    log: Option<VerifiedLog>,
    pub(crate) keys: KeyHolder,
}

/// A checkpoint that holds, and awaits its entries.
#[wasm_bindgen]
pub struct Checkpoint(Update);

/// A version that is live and meets the policy.
#[wasm_bindgen]
pub struct Version(pub(crate) Dataset);

#[derive(Deserialize)]
struct Settings {
    trust: Trust,
    #[serde(default)]
    min_level: Level,
    #[serde(default)]
    required_auditors: Vec<PublicKey>,
    #[serde(default)]
    reuse_keys: bool,
}

#[wasm_bindgen]
impl Session {
    /// Takes the settings of a `quoth.toml`, as JSON.
    #[wasm_bindgen(constructor)]
    pub fn new(settings: &str) -> Result<Self, Failure> {
        let Settings { trust, min_level, required_auditors, reuse_keys } =
            serde_json::from_str(settings)
                .map_err(|error| Failure::bad_input(format!("bad configuration: {error}")))?;
        let policy = Policy { min_level, required_auditors, ..Policy::default() };
        Ok(Self { reader: Reader::new(trust), policy, log: None, keys: KeyHolder::new(reuse_keys) })
    }

    /// What this log's state is kept under, by every SDK.
    #[wasm_bindgen(js_name = stateName)]
    pub fn state_name(&self) -> String {
        self.reader.trust().state_name()
    }

    /// The number of entries seen.
    pub fn size(&self) -> f64 {
        self.reader.size() as f64
    }

    /// See [`Reader::save`].
    pub fn save(&self) -> Vec<u8> {
        self.reader.save()
    }

    /// See [`Reader::merge`].
    pub fn merge(&mut self, saved: &[u8]) -> Result<(), Failure> {
        Ok(self.reader.merge(saved)?)
    }

    /// See [`Reader::begin`].
    pub fn begin(&self, signed_checkpoint: &[u8], now: f64) -> Result<Checkpoint, Failure> {
        Ok(Checkpoint(self.reader.begin(signed_checkpoint, now as u64)?))
    }

    /// See [`Reader::finish`]. All that follows is checked against this log.
    pub fn finish(&mut self, begun: &Checkpoint, bundles: Vec<Uint8Array>) -> Result<(), Failure> {
        let bundles: Vec<_> = bundles.iter().map(Uint8Array::to_vec).collect();
        self.log = Some(self.reader.finish(begun.0.clone(), &bundles)?);
        Ok(())
    }

    /// See [`Verifier::live_versions`] and [`Dataset::of_the_latest_kind`].
    pub fn versions(&self, dataset: &str, now: f64) -> Result<Vec<Version>, Failure> {
        let name = parse_name(dataset)?;
        let live = Dataset::of_the_latest_kind(self.verifier(now)?.live_versions(&name)?);
        Ok(live.into_iter().map(Version).collect())
    }

    /// Every dataset that was ever published, with its live versions or why it has none.
    pub fn datasets(&self, now: f64) -> Result<JsValue, Failure> {
        let verifier = self.verifier(now)?;
        Ok(array(self.log().registry(now as u64)?.dataset_names(), |name| {
            let live = verifier.live_versions(name);
            object! {
                name: name.as_str(),
                versions: array(live.iter().flatten(), objects::dataset),
                refusal: live.err().map(|error| error.to_string()),
            }
        }))
    }

    /// The checkpoint, and the last `limit` entries before `before`. No `kinds` means all.
    pub fn timeline(
        &self,
        kinds: Vec<String>,
        before: f64,
        limit: usize,
        now: f64,
    ) -> Result<JsValue, Failure> {
        Ok(timeline::page(self.log(), &kinds, before as u64, limit, now as u64)?)
    }

    /// See [`Bundle::verify`].
    pub fn verify(&self, bundle: &[u8]) -> Result<JsValue, Failure> {
        let bundle = Bundle::parse(bundle).map_err(|error| match error {
            BundleError::NotABundle => Failure::bad_input(error),
            BundleError::Damaged => Failure::unverified(VerifyError::DamagedBundle),
        })?;
        let verified = bundle.verify(self.reader.trust().clone(), &self.policy);
        let verified = verified.map_err(Failure::unverified)?;
        Ok(object! {
            savedAt: verified.saved_at as f64,
            proof: objects::proof(verified.proof()),
            items: array(verified.answers, |(key, value)| objects::looked_up(&key, value)),
        })
    }

    /// See [`KeyHolder::ensure_not_stopped`].
    #[wasm_bindgen(js_name = ensureNotStopped)]
    pub fn ensure_not_stopped(&self, dataset: &str) -> Result<(), Failure> {
        Ok(self.keys.ensure_not_stopped(&parse_name(dataset)?)?)
    }

    /// See [`KeyHolder::rotate`].
    #[wasm_bindgen(js_name = rotateKeys)]
    pub fn rotate_keys(&self) {
        self.keys.rotate();
    }
}

impl Session {
    pub(crate) fn verifier(&self, now: f64) -> Result<Verifier<'_>, Failure> {
        Ok(Verifier::new(self.log(), &self.policy, now as u64)?)
    }

    fn log(&self) -> &VerifiedLog {
        self.log.as_ref().expect("the log is read before it is asked")
    }
}

#[wasm_bindgen]
impl Checkpoint {
    /// For each bundle to fetch, its path and that of the full bundle which may replace it.
    #[wasm_bindgen(unchecked_return_type = "{ path: string, fullPath: string }[]")]
    pub fn bundles(&self) -> JsValue {
        array(self.0.bundles(), |tile| {
            object! { path: tile.bundle_path(), fullPath: tile.full().bundle_path() }
        })
    }
}

#[wasm_bindgen]
impl Version {
    /// What its manifest says.
    pub fn describe(&self) -> JsValue {
        objects::dataset(&self.0)
    }
}

fn parse_name(dataset: &str) -> Result<Name, Failure> {
    dataset.parse().map_err(|error| Failure::bad_input(format!("bad dataset name: {error}")))
}

/// The bytes that a key stands for under a manifest's rule, such as `email/v1`.
#[wasm_bindgen]
pub fn normalize(rule: String, key: &str) -> Result<Vec<u8>, Failure> {
    let rule = Normalization::try_from(rule).map_err(Failure::bad_input)?;
    rule.apply(key).map_err(Failure::bad_input)
}
