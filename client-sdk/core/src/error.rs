//! What was wrong with a request, and which check an answer failed. No message here holds a key or a result.

use quoth_merkle_commit::log::{Lapse, Level, LogError};
use quoth_merkle_commit::{Name, PartitionError};
use quoth_receipt::ReceiptError;
use quoth_receipt::tpm::{KeyError, QuoteError};
use quoth_scheme::{ExternalError, PlanError, QueryError, ReplyError};
use quoth_sets::oprf::OprfError;

/// The caller asked for something that cannot be sent.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum RequestError {
    #[error("the keys of this dataset are not domains, so they have no parents")]
    NoParents,
    #[error("the dataset is a set: intersect with it")]
    IsASet,
    #[error("the dataset is not a set: look keys up in it")]
    NotASet,
    #[error("the dataset is a circuit: evaluate it")]
    IsACircuit,
    #[error("the dataset is not a circuit")]
    NotACircuit,
    #[error("the dataset has a scheme of its own: exchange that scheme's messages with it")]
    OutsideScheme,
    #[error(
        "the dataset has partitions, so only a client's own lookups and intersections can ask it"
    )]
    Partitioned,
    #[error(
        "version {version} of {name} has partitions, so the server would learn {bits} {unit} about each {what}, and max_revealed_bits is {allowed}; to accept that, set max_revealed_bits to {bits}",
        unit = if *bits == 1 { "bit" } else { "bits" },
        what = if *with_parents { "host and its parent domains" } else { "key" }
    )]
    RevealsTooMuch { name: Name, version: u64, bits: u32, allowed: u32, with_parents: bool },
    #[error("evaluation {position}: {cause}")]
    BadInputs { position: usize, cause: quoth_language::InputError },
    #[error("the output {0} is not a whole number; evaluate the circuit with `eval_numbers`")]
    NotWhole(String),
    #[error(
        "version {version} of {name} needs this client's secret key in an enclave, so whoever broke its node would see the inputs; to accept that, set allow_keyed_enclaves = true"
    )]
    NeedsKey { name: Name, version: u64 },
    #[error(
        "the circuit needs the secret key in an enclave, so only a client's own evaluations can ask it"
    )]
    Keyed,
    #[error("there is nothing to ask")]
    Empty,
    #[error("these keys are too few for this dataset")]
    UnusableKeys,
    #[error("the dataset uses the {0} engine, which cannot work with an external key")]
    NoExternalKeys(&'static str),
    #[error("{}", VerifyError::KeysDestroyed)]
    Stopped,
    #[error("the operating system gave no randomness")]
    Randomness,
    #[error(transparent)]
    External(#[from] ExternalError),
}

/// The log, the server or the publisher misbehaved. The variants follow the order of the checks.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum VerifyError {
    #[error(transparent)]
    Log(#[from] LogError),
    #[error("{0}: {cause}", cause = LogError::Forked)]
    ForkedState(String),

    #[error("the dataset {0} {1}")]
    Dataset(Name, Lapse),
    #[error("the version that was asked has been retired")]
    Retired,
    #[error("the dataset has not been audited by {0}")]
    NotAudited(String),
    #[error(transparent)]
    Parameters(#[from] PlanError),
    #[error("the dataset's keys or values follow rules that this release does not know")]
    UnknownSchema,
    #[error("{0}")]
    Partition(String),
    #[error("partition {0} differs from its dataset in its kind, its proofs or its OPRF key")]
    UnlikePartition(u32),

    #[error(transparent)]
    Oprf(#[from] OprfError),

    #[error(transparent)]
    Receipt(#[from] ReceiptError),

    #[error("the node's attestation key {0}")]
    Node(Lapse),
    #[error(transparent)]
    AttestationKey(#[from] KeyError),
    #[error("the enrolled attestation key does not have the name that it is listed under")]
    KeyName,

    #[error(transparent)]
    Quote(#[from] QuoteError),

    #[error("the quote selects no PCRs")]
    NoPcrs,
    #[error("the quote's PCRs match no live platform that is allowed for this node")]
    UnknownBoot,

    #[error("the enclave {0}")]
    Enclave(Lapse),
    #[error("the enclave was released for another scheme")]
    EnclaveScheme,
    #[error("the enclave was not released as keyed")]
    NotKeyed,
    #[error("the enclave was released as keyed, and this exchange is for one that holds no key")]
    Keyed,
    #[error(
        "root on a node of level {0} could read the secret key, so it was not sent; serve the circuit from sealed nodes"
    )]
    KeyedLevel(Level),
    #[error("the receipt holds at level {found}, and this client requires {required}")]
    Level { found: Level, required: Level },

    #[error("the receipt's path does not fit its place in the batch")]
    BatchPath,
    #[error(
        "the TPM did not sign this exchange: the code, the data, the request or the reply differs"
    )]
    Transcript,

    #[error("{answered} of the lookup's {expected} calls were answered")]
    Incomplete { answered: usize, expected: usize },
    #[error("the enclave did not give one reply to each query")]
    ReplyCount,
    #[error(
        "the circuit's stages and refreshes take {expected} exchanges, and the server showed {found}"
    )]
    Chain { found: usize, expected: usize },
    #[error(
        "these answers carry no proof, so root on a node of level {0} could forge them; serve the dataset from sealed nodes, or set trust_node_root = true in the client's configuration"
    )]
    Unproven(Level),

    #[error(transparent)]
    Reply(#[from] ReplyError),
    #[error("another lookup met a forged reply, so the dataset is stopped until keys are rotated")]
    KeysDestroyed,
    #[error("the bundle is damaged")]
    DamagedBundle,
}

impl From<QueryError> for RequestError {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::Randomness => Self::Randomness,
            QueryError::NoExternalKeys(scheme) => Self::NoExternalKeys(scheme),
            QueryError::External(cause) => Self::External(cause),
        }
    }
}

impl From<PartitionError> for VerifyError {
    fn from(error: PartitionError) -> Self {
        Self::Partition(error.to_string())
    }
}

impl VerifyError {
    /// The short name of the check that failed.
    pub fn check(&self) -> &'static str {
        use VerifyError::*;
        match self {
            Log(_) | ForkedState(_) => "log",
            Dataset(..) | Retired | NotAudited(_) | UnknownSchema => "manifest",
            Parameters(_) | Partition(_) | UnlikePartition(_) => "manifest",
            Oprf(_) => "oprf",
            Receipt(_) | DamagedBundle => "receipt",
            Node(_) | AttestationKey(_) | KeyName => "node",
            Quote(_) => "quote",
            NoPcrs | UnknownBoot => "boot",
            Enclave(_) | EnclaveScheme | Level { .. } | Unproven(_) => "enclave",
            NotKeyed | Keyed | KeyedLevel(_) => "enclave",
            BatchPath | Transcript => "transcript",
            Incomplete { .. } | ReplyCount | Chain { .. } => "complete",
            Reply(_) | KeysDestroyed => "contents",
        }
    }
}
