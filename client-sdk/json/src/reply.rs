//! What each call gives.

use quoth_client_core::{
    self as core, Attested, Evaluated, Level, ListedDataset, Matches, Numbers, Partition,
    VerifiedBundle,
};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{Answer, Base64};

/// The result of a [`Call`](crate::Call). Each is written as an object.
#[allow(missing_docs)]
pub enum Reply {
    Matches { keys: Vec<String>, matches: Matches, bundle: Option<Base64> },
    Evaluated { evaluated: Evaluated<Numbers>, bundle: Option<Base64> },
    Verified(Box<VerifiedBundle>),
    Normalized(Vec<u8>),
    Datasets(Vec<Dataset>),
    Done,
}

/// See [`core::Proof`].
#[derive(Serialize)]
#[allow(missing_docs)]
pub struct Proof {
    pub dataset: String,
    pub version: u64,
    pub manifest: String,
    pub level: Level,
    pub proven: bool,
    pub revealed_bits: u32,
    pub key_shared: bool,
    pub log_size: u64,
    pub receipts: Vec<Receipt>,
}

/// See [`Attested`].
#[derive(Serialize)]
#[allow(missing_docs)]
pub struct Receipt {
    pub shard: u32,
    pub partition: Option<u32>,
    pub node: String,
    pub platform: String,
    pub level: Level,
    pub enclave: String,
    pub bytes: Base64,
}

/// A dataset's newest version that meets the policy. Without one it has only a name and a refusal.
#[derive(Serialize)]
#[allow(missing_docs)]
pub struct Dataset {
    pub name: String,
    pub version: Option<u64>,
    pub kind: Option<&'static str>,
    pub rule: Option<String>,
    pub key_parts: Option<u32>,
    pub records: Option<u64>,
    pub partitions: Option<u32>,
    pub revealed_bits: Option<u32>,
    pub refusal: Option<String>,
}

/// One evaluation's outputs, in the order of the circuit that the proof is for. An output of
/// length 1 is a number, and any other a list.
pub struct Outputs<'a>(pub &'a core::Proof, pub &'a Numbers);

impl Reply {
    /// What the receipts proved, if the call had any.
    pub fn proof(&self) -> Option<&core::Proof> {
        match self {
            Self::Matches { matches, .. } => Some(&matches.proof),
            Self::Evaluated { evaluated, .. } => Some(&evaluated.proof),
            Self::Verified(bundle) => Some(bundle.proof()),
            _ => None,
        }
    }

    /// The bundle, if one was asked for.
    pub fn bundle(&self) -> Option<&Base64> {
        match self {
            Self::Matches { bundle, .. } | Self::Evaluated { bundle, .. } => bundle.as_ref(),
            _ => None,
        }
    }

    /// What became of each key, if the call was about keys.
    pub fn answers(&self) -> Vec<Answer<'_>> {
        match self {
            Self::Matches { keys, matches, .. } => (keys.iter().zip(&matches.items))
                .zip(&matches.matched)
                .map(|((key, it), matched)| Answer {
                    matched: matched.as_deref(),
                    ..Answer::new(key, it)
                })
                .collect(),
            Self::Verified(bundle) => {
                bundle.answers.iter().map(|(key, it)| Answer::new(key, it)).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Serialize for Reply {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        let items = |proof| Vec::from_iter(self.answers().iter().map(|it| it.fields(proof)));
        match self {
            Self::Matches { matches, .. } => {
                object.serialize_entry("items", &items(&matches.proof))
            }
            Self::Evaluated { evaluated: Evaluated { outputs, proof, .. }, .. } => {
                let outputs = Vec::from_iter(outputs.iter().map(|values| Outputs(proof, values)));
                object.serialize_entry("outputs", &outputs)
            }
            Self::Verified(bundle) => {
                object.serialize_entry("saved_at", &bundle.saved_at)?;
                object.serialize_entry("items", &items(bundle.proof()))
            }
            Self::Normalized(key) => object.serialize_entry("key_base64", &Base64(key)),
            Self::Datasets(datasets) => object.serialize_entry("datasets", datasets),
            Self::Done => Ok(()),
        }?;
        if let Some(proof) = self.proof() {
            object.serialize_entry("proof", &Proof::from(proof))?;
        }
        if let Some(bundle) = self.bundle() {
            object.serialize_entry("bundle", bundle)?;
        }
        object.end()
    }
}

impl Serialize for Outputs<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = self
            .0
            .dataset
            .circuit()
            .into_iter()
            .flat_map(|it| it.circuit().program.output_fields());
        serializer.collect_map(fields.map(|field| match &self.1[&field.name][..] {
            [number] => (&field.name, json!(number)),
            numbers => (&field.name, json!(numbers)),
        }))
    }
}

impl From<&core::Proof> for Proof {
    fn from(proof: &core::Proof) -> Self {
        Self {
            dataset: proof.dataset.manifest().name.to_string(),
            version: proof.version(),
            manifest: proof.dataset.digest().to_string(),
            level: proof.level,
            proven: proof.proven,
            revealed_bits: proof.revealed_bits,
            key_shared: proof.key_shared,
            log_size: proof.log_size,
            receipts: proof.receipts.iter().map(Receipt::from).collect(),
        }
    }
}

impl From<&Attested> for Receipt {
    fn from(attested: &Attested) -> Self {
        Self {
            shard: attested.shard,
            partition: attested.partition.as_ref().map(Partition::number),
            node: attested.node.to_string(),
            platform: attested.platform.to_string(),
            level: attested.level,
            enclave: attested.receipt.enclave.to_string(),
            bytes: Base64(attested.receipt.to_bytes()),
        }
    }
}

impl From<&ListedDataset> for Dataset {
    fn from(ListedDataset { name, versions, .. }: &ListedDataset) -> Self {
        let latest = versions.iter().flatten().next();
        Self {
            name: name.to_string(),
            version: latest.map(|it| it.manifest().version),
            kind: latest.map(|it| it.mode()),
            rule: latest.and_then(|it| it.rule()).map(String::from),
            key_parts: latest.map(|it| it.key_parts() as u32),
            records: latest.and_then(|it| it.records()),
            partitions: latest.map(|it| it.partitions()),
            revealed_bits: latest.map(|it| it.revealed_bits()),
            refusal: versions.as_ref().err().map(ToString::to_string),
        }
    }
}
