//! What entries say, and what they say it about.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::PublicKey;
use crate::{Digest, Name};

/// The attackers against whom a receipt holds, from the weakest level to the strongest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// A software TPM, which holds against no attacker.
    Dev,
    /// A hardware TPM on an ordinary node, which holds against all but root on that node.
    #[default]
    Host,
    /// A measured image with no administrator, which holds against root too.
    Sealed,
}

/// The thing that a series of entries is about. Each subject has its own history.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// A signing key, by its [`PublicKey::label`].
    Key(String),
    /// A dataset.
    Dataset(Name),
    /// The retirements of a dataset's versions. They have a subject of their own so that a client
    /// that does not know them skips them, and does not disable the dataset.
    Retirement(Name),
    /// One auditor's audit of one manifest. The auditor is named by its key's label.
    Audit(Digest, String),
    /// An enclave program, by the hash of its executable.
    Enclave(Digest),
    /// A set of boot measurements.
    Platform(Name),
    /// A node, by the TPM name of its attestation key.
    Node(Vec<u8>),
}

/// The type and body of an entry.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Statement {
    Grant(Grant),
    /// The manifest's JSON, kept as signed because its hash is its identity.
    Manifest(String),
    Retirement(Retirement),
    Audit(Audit),
    Release(Release),
    Platform(Platform),
    Node(Node),
    Revocation(Revocation),
    /// Root wipes a subject that was revoked or disabled, so that it can be listed afresh.
    Reset(Revocation),
}

/// Root gives a key a role. A later grant to the same key replaces it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    /// The key.
    pub key: PublicKey,
    /// What it may sign.
    pub role: Role,
    /// From this Unix time on, nothing that the key signed counts, except revocations.
    pub expires_at: u64,
}

/// What a granted key may sign.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Role {
    /// Manifests and retirements of these datasets.
    PublisherOf(Vec<Name>),
    /// Manifests and retirements of any dataset.
    PublisherOfAll,
    /// Audits, in the key's own name.
    Auditor,
    /// Entries about the machines and the code.
    Platform {
        /// Which kinds of entry.
        duties: Vec<PlatformDuty>,
        /// No receipt that rests on this key is verified above this level.
        max_level: Level,
    },
}

/// A kind of entry that a platform key may be granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum PlatformDuty {
    Release,
    Platform,
    Node,
}

impl PlatformDuty {
    /// Every duty.
    pub const ALL: [Self; 3] = [Self::Release, Self::Platform, Self::Node];
}

/// A dataset's earlier versions stop being live. This counts for ever, whatever becomes of its
/// signer, and nothing postpones it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retirement {
    /// The versions below this one are retired. It is at most the dataset's last version.
    pub before: u64,
    /// From this Unix time on. So 0 means at once, whatever a client's clock says.
    pub at: u64,
}

/// An auditor rebuilt the manifest's commitment from its source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Audit {
    /// When the audit was made, in Unix seconds.
    pub audited_at: u64,
}

/// An enclave program may serve a scheme.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    /// The scheme, as manifests name it.
    pub scheme: Name,
    /// Whether clients may give it their secret keys. Such a program serves no other exchange.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keyed: bool,
}

/// What a good boot looks like, and the level it earns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Platform {
    /// The level.
    pub level: Level,
    /// The PCRs that a quote must select in the SHA-256 bank, and their values.
    pub sha256_pcrs: BTreeMap<u8, Digest>,
}

/// An attestation key was shown to live in a genuine TPM.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Node {
    /// What people call the node.
    pub name: Name,
    /// The key's `TPMT_PUBLIC`.
    #[serde(with = "hex")]
    pub attestation_key: Vec<u8>,
    /// Names the TPM: the hash of its endorsement certificate, or of the key that stands for one.
    pub ek_certificate_sha256: Digest,
    /// The platforms that the node may boot.
    pub platforms: Vec<Name>,
    /// From this Unix time on, the enrolment does not count.
    pub expires_at: u64,
    /// The provider that runs the TPM and so is trusted, unless the TPM is a chip. Any name is
    /// understood, so that a new cloud needs no new clients.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cloud: Option<Name>,
}

/// The subject no longer counts. A dataset can come back as a new version, and anything else
/// only after a reset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Revocation {
    /// Free text, for people.
    pub reason: String,
}

impl Statement {
    /// `None` if the type is unknown, or the body is not exactly what that type holds.
    pub(super) fn parse(kind: &str, body: &str) -> Option<Self> {
        match kind {
            "grant" => serde_json::from_str(body).map(Self::Grant).ok(),
            "manifest" => Some(Self::Manifest(body.to_owned())),
            "retirement" => serde_json::from_str(body).map(Self::Retirement).ok(),
            "audit" => serde_json::from_str(body).map(Self::Audit).ok(),
            "release" => serde_json::from_str(body).map(Self::Release).ok(),
            "platform" => serde_json::from_str(body).map(Self::Platform).ok(),
            "node" => serde_json::from_str(body).map(Self::Node).ok(),
            "revocation" => serde_json::from_str(body).map(Self::Revocation).ok(),
            "reset" => serde_json::from_str(body).map(Self::Reset).ok(),
            _ => None,
        }
    }

    /// The type and the JSON that an entry holds it as.
    pub fn kind_and_body(&self) -> (&'static str, String) {
        fn json(body: &impl Serialize) -> String {
            serde_json::to_string(body).expect("bodies have only string and integer keys")
        }
        match self {
            Self::Grant(body) => ("grant", json(body)),
            Self::Manifest(body) => ("manifest", body.clone()),
            Self::Retirement(body) => ("retirement", json(body)),
            Self::Audit(body) => ("audit", json(body)),
            Self::Release(body) => ("release", json(body)),
            Self::Platform(body) => ("platform", json(body)),
            Self::Node(body) => ("node", json(body)),
            Self::Revocation(body) => ("revocation", json(body)),
            Self::Reset(body) => ("reset", json(body)),
        }
    }
}

impl Grant {
    /// The highest level at which this key speaks for the subject, if it does at all.
    pub fn authority_over(&self, subject: &Subject) -> Option<Level> {
        let duty = match (&self.role, subject) {
            (Role::PublisherOfAll, Subject::Dataset(_) | Subject::Retirement(_)) => {
                return Some(Level::Sealed);
            }
            (Role::PublisherOf(names), Subject::Dataset(name) | Subject::Retirement(name)) => {
                return names.contains(name).then_some(Level::Sealed);
            }
            (Role::Auditor, Subject::Audit(_, auditor)) => {
                return (*auditor == self.key.label()).then_some(Level::Sealed);
            }
            (_, Subject::Enclave(_)) => PlatformDuty::Release,
            (_, Subject::Platform(_)) => PlatformDuty::Platform,
            (_, Subject::Node(_)) => PlatformDuty::Node,
            _ => return None,
        };
        match &self.role {
            Role::Platform { duties, max_level } if duties.contains(&duty) => Some(*max_level),
            _ => None,
        }
    }
}

impl Subject {
    /// Accepts only the spelling that `Display` gives.
    pub fn parse(text: &str) -> Option<Self> {
        let subject = match text.split_once('/')? {
            ("key", label) => Self::Key(label.to_owned()),
            ("dataset", name) => Self::Dataset(name.parse().ok()?),
            ("retirement", name) => Self::Retirement(name.parse().ok()?),
            ("audit", rest) => {
                let (manifest, auditor) = rest.split_once('/')?;
                Self::Audit(manifest.parse().ok()?, auditor.to_owned())
            }
            ("enclave", digest) => Self::Enclave(digest.parse().ok()?),
            ("platform", name) => Self::Platform(name.parse().ok()?),
            ("node", name) => Self::Node(hex::decode(name).ok()?),
            _ => return None,
        };
        (subject.to_string() == text).then_some(subject)
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(label) => write!(f, "key/{label}"),
            Self::Dataset(name) => write!(f, "dataset/{name}"),
            Self::Retirement(name) => write!(f, "retirement/{name}"),
            Self::Audit(manifest, auditor) => write!(f, "audit/{manifest}/{auditor}"),
            Self::Enclave(digest) => write!(f, "enclave/{digest}"),
            Self::Platform(name) => write!(f, "platform/{name}"),
            Self::Node(name) => write!(f, "node/{}", hex::encode(name)),
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dev => "dev",
            Self::Host => "host",
            Self::Sealed => "sealed",
        })
    }
}
