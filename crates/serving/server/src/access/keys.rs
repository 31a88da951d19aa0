//! The issuer's public keys (RFC 7517), which are read again as the issuer changes them.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jsonwebtoken::jwk::{CommonParameters, Jwk, KeyOperations, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header};
use parking_lot::Mutex;
use quoth_merkle_commit::io::TlsRoots;
use serde_json::Value;
use ureq::http::Uri;

pub const PACE: Pace = Pace { period: Duration::from_mins(5), pause: Duration::from_secs(5) };
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_SET_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub struct Pace {
    /// How long a key that the issuer has withdrawn may still count.
    period: Duration,
    /// The least time between the readings that callers cause, and before a failed one is repeated.
    pause: Duration,
}

pub struct IssuerKeys {
    source: Source,
    pace: Pace,
    /// The last set that could be read.
    set: OnceLock<Mutex<Arc<[Key]>>>,
    /// Held during each reading, so that an older set never replaces a newer one. It holds the time
    /// of the last reading that a caller caused.
    turn: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

enum Source {
    File(PathBuf),
    Web(ureq::Agent, Uri),
}

pub struct Key {
    about: CommonParameters,
    public: DecodingKey,
}

impl IssuerKeys {
    /// A file must be right at once. A web server may be down for a while, and is asked until it answers.
    pub fn follow(location: &str, roots: &TlsRoots, pace: Pace) -> Result<Arc<Self>> {
        let source = Source::new(location, roots)?;
        let keys = Arc::new(Self { source, pace, set: OnceLock::new(), turn: Arc::default() });
        if let Source::File(_) = keys.source {
            keys.read().with_context(|| format!("cannot use --jwks {location}"))?;
        }
        let follower = keys.clone();
        std::thread::spawn(move || {
            loop {
                let turn = follower.turn.blocking_lock();
                let is_read = follower.read_or_warn();
                drop(turn);
                std::thread::sleep(if is_read { pace.period } else { pace.pause });
            }
        });
        Ok(keys)
    }

    pub fn current(&self) -> Option<Arc<[Key]>> {
        self.set.get().map(|set| set.lock().clone())
    }

    pub fn await_first(&self) {
        self.set.wait();
    }

    /// Reads the keys now, unless another caller has just had them read.
    pub async fn refresh(self: &Arc<Self>) {
        let (mut turn, keys) = (self.turn.clone().lock_owned().await, self.clone());
        if turn.is_none_or(|last| last.elapsed() >= self.pace.pause) {
            let reading = tokio::task::spawn_blocking(move || {
                keys.read_or_warn();
                *turn = Some(Instant::now());
            });
            reading.await.ok();
        }
    }

    fn read_or_warn(&self) -> bool {
        let warn = |error: &_| tracing::warn!("cannot read the keys of --jwks: {error:#}");
        self.read().inspect_err(warn).is_ok()
    }

    /// Only the first set must hold a key, since an issuer may later withdraw all of them.
    fn read(&self) -> Result<()> {
        let json: Value = serde_json::from_slice(&self.source.read()?).context("it is not JSON")?;
        let listed = json["keys"].as_array();
        let listed = listed.context("it is not a JWK Set; give the issuer's jwks_uri")?;
        let keys: Arc<[Key]> = listed.iter().filter_map(Key::parse).collect();
        ensure!(
            !keys.is_empty() || self.set.get().is_some(),
            "it holds no RSA, EC or Ed25519 key for signatures"
        );
        *self.set.get_or_init(|| Mutex::new(keys.clone())).lock() = keys.clone();
        Ok(())
    }
}

impl Source {
    fn new(location: &str, roots: &TlsRoots) -> Result<Self> {
        let Some((scheme, _)) = location.split_once("://") else {
            return Ok(Self::File(location.into()));
        };
        let url = location.parse().ok().filter(|_| ["http", "https"].contains(&scheme));
        let url = url.context("--jwks takes a file, or an http:// or https:// URL")?;
        // A redirect must not lead from HTTPS to HTTP.
        let settings = roots.agent().https_only(scheme == "https");
        Ok(Self::Web(settings.timeout_global(Some(FETCH_TIMEOUT)).build().new_agent(), url))
    }

    fn read(&self) -> Result<Vec<u8>> {
        Ok(match self {
            Self::File(path) => std::fs::read(path)?,
            Self::Web(agent, url) => agent
                .get(url)
                .call()?
                .body_mut()
                .with_config()
                .limit(MAX_SET_BYTES)
                .read_to_vec()?,
        })
    }
}

impl Key {
    /// A set may also hold keys of other types and for other uses, which are passed over.
    fn parse(json: &Value) -> Option<Self> {
        let jwk: Jwk = serde_json::from_value(json.clone()).ok()?;
        let (public, about) = (DecodingKey::from_jwk(&jwk).ok()?, jwk.common);
        let is_for_signatures = public.family() != AlgorithmFamily::Hmac
            && about.public_key_use.as_ref().is_none_or(|it| *it == PublicKeyUse::Signature)
            && about.key_operations.as_ref().is_none_or(|it| it.contains(&KeyOperations::Verify));
        is_for_signatures.then_some(Self { about, public })
    }

    /// Returns the key if it may have signed a token with this header.
    pub fn for_token(&self, header: &Header) -> Option<&DecodingKey> {
        let ids = self.about.key_id.as_ref().zip(header.kid.as_ref());
        let fits = ids.is_none_or(|(ours, theirs)| ours == theirs)
            && self.public.family() == header.alg.family()
            && self.about.key_algorithm.is_none_or(|only| only == header.alg.into());
        fits.then_some(&self.public)
    }
}

#[test]
fn a_withdrawn_key_lapses_with_no_call_and_a_damaged_set_changes_nothing() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let write = |text: &str| std::fs::write(&file, text).unwrap();
    write(r#"{"keys": [{"kty": "RSA", "n": "AQAB", "e": "AQAB"}, {"kty": "new"}, {"use": 7}]}"#);
    let pace = Pace { period: Duration::from_millis(10), pause: Duration::from_millis(10) };
    let keys = IssuerKeys::follow(file.path().to_str().unwrap(), &TlsRoots::default(), pace);
    let keys = keys.unwrap();

    write("{}");
    assert!(!keys.read_or_warn());
    assert_eq!(keys.current().unwrap().len(), 1);

    write(r#"{"keys": []}"#);
    let started = Instant::now();
    while !keys.current().unwrap().is_empty() {
        assert!(started.elapsed() < Duration::from_mins(1), "the keys were not read again");
        std::thread::sleep(pace.period);
    }
}
