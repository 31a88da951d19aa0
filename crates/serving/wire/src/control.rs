//! The frames that steer a conversation. They travel as JSON.

use std::collections::{BTreeMap, BTreeSet};

use quoth_merkle_commit::Digest;
use serde::{Deserialize, Serialize};

/// See the crate's documentation for their order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Control {
    Launch(Launch),
    Ready,
    /// Sent in place of `Ready` by an enclave that is faster if it takes up to this many exchanges
    /// at once.
    ReadyForGroups(u8),
    /// This many requests follow, and only then their answers, in the same order.
    Group(u8),
    Launched {
        handle: Handle,
        enclave: Digest,
    },
    Open {
        handle: Handle,
        nonce: Nonce,
        /// The PCRs that the receipt is to quote. If there are none, it quotes all the attester's.
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        pcrs: BTreeSet<u8>,
    },
    End,
    Done(Outcome),
    Attested(Attestation),
    Identify,
    Identity(Identity),
    ReadEk(EkTemplate),
    /// An RSA key's modulus, or the x coordinate of an ECC key.
    Ek(#[serde(with = "hex")] Vec<u8>),
    /// The two outputs of `TPM2_MakeCredential`, and the key that they are for.
    Activate {
        #[serde(default, skip_serializing_if = "is_default")]
        template: EkTemplate,
        #[serde(with = "hex")]
        credential: Vec<u8>,
        #[serde(with = "hex")]
        encrypted_seed: Vec<u8>,
    },
    Activated(#[serde(with = "hex")] Vec<u8>),
    Enrol {
        nonce: Nonce,
    },
    Quoted(PcrQuote),
    Certify {
        key: KeyToCertify,
        nonce: Nonce,
    },
    Certified(KeyCertificate),
    ReadBoot,
    Boot(Boot),
    Refused(String),
}

/// What an enclave is told besides its manifest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// Which of the manifest's shards it holds. This is part of every transcript.
    pub shard: u32,
    /// How many threads to use. This is in no transcript, so it must not change any result.
    pub threads: u16,
}

/// Random bytes from the party that wants a fresh answer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Nonce(#[serde(with = "hex")] pub [u8; 32]);

/// Names a running enclave. It is random, so it means nothing to a restarted attester.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Handle(#[serde(with = "hex")] pub [u8; 16]);

/// How an exchange ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// The replies are the answer.
    Answered,
    /// The request was malformed. Only that fact is attested, not the reason.
    Rejected(String),
}

/// The end of an exchange, as the attester reports it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attestation {
    /// What the enclave said.
    pub outcome: Outcome,
    /// The receipt, which goes to the client.
    #[serde(with = "hex")]
    pub receipt: Vec<u8>,
    /// The timings, which go to metrics.
    pub timings: Timings,
}

/// Where an exchange spent its time, in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timings {
    /// The time spent waiting for the enclave.
    pub queue: f64,
    /// The time spent in the enclave.
    pub evaluate: f64,
    /// The time spent waiting for a quote, and being quoted.
    pub attest: f64,
    /// The size of the batch and the time that its quote took, given to its first exchange only.
    pub batch: Option<(u64, f64)>,
}

/// What a node claims about its TPM.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// The first endorsement certificate in the order of [`EkTemplate::ALL`], as the TPM stores it.
    /// Empty if the TPM has none.
    #[serde(with = "hex")]
    pub ek_certificate: Vec<u8>,
    /// Any intermediate certificates that the TPM stores, end to end.
    #[serde(default, with = "hex")]
    pub ek_chain: Vec<u8>,
    /// The attestation key's `TPMT_PUBLIC`.
    #[serde(with = "hex")]
    pub attestation_key: Vec<u8>,
    /// The key that `ek_certificate` is for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ek_template: EkTemplate,
    /// The certificate of Azure's own attestation key. Empty unless it is all that the TPM has.
    #[serde(default, skip_serializing_if = "is_default", with = "hex")]
    pub azure_certificate: Vec<u8>,
    /// The letters that stand for the TPM's maker, such as `INTC`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub maker: String,
    /// Whether the TPM holds the node agent's key for Keylime.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_keylime_key: bool,
}

/// One of a TPM's endorsement keys, by its template in the TCG EK Credential Profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum EkTemplate {
    #[default]
    LowRsa2048,
    LowP256,
    HighRsa2048,
    HighP256,
    HighP384,
    HighRsa3072,
}

/// The only two uses of `TPM2_Certify` that a caller can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyToCertify {
    /// The attestation key, which Azure's own key certifies.
    Attestation,
    /// The node agent's key for Keylime, which the attestation key certifies.
    Keylime,
}

/// One key's statement that another is in the same TPM.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyCertificate {
    /// The `TPMT_PUBLIC` of whichever of the two is not the attestation key.
    #[serde(with = "hex")]
    pub other_key: Vec<u8>,
    /// `TPMS_ATTEST`
    #[serde(with = "hex")]
    pub attest: Vec<u8>,
    /// `TPMT_SIGNATURE`
    #[serde(with = "hex")]
    pub signature: Vec<u8>,
}

/// A quote, with the values of the PCRs that it selects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PcrQuote {
    /// `TPMS_ATTEST`
    #[serde(with = "hex")]
    pub attest: Vec<u8>,
    /// `TPMT_SIGNATURE`
    #[serde(with = "hex")]
    pub signature: Vec<u8>,
    /// The PCRs' values in the SHA-256 bank, by index.
    pub pcrs: BTreeMap<u8, Digest>,
}

/// What a node's receipts would show now. It is not signed, so it costs the TPM little and proves
/// nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Boot {
    /// The attestation key's TPM name.
    #[serde(with = "hex")]
    pub key_name: Vec<u8>,
    /// The values of the PCRs that the attester can quote.
    pub pcrs: BTreeMap<u8, Digest>,
}

impl EkTemplate {
    /// Every template, in order of preference. The order must not change, since the log names a
    /// TPM by its first certificate.
    pub const ALL: [Self; 6] = [
        Self::LowRsa2048,
        Self::LowP256,
        Self::HighRsa2048,
        Self::HighP256,
        Self::HighP384,
        Self::HighRsa3072,
    ];
}

impl Outcome {
    /// The number that closes the transcript.
    pub fn status(&self) -> u64 {
        match self {
            Self::Answered => 0,
            Self::Rejected(_) => 1,
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
