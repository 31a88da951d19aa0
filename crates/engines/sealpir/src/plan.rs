//! The checked reading of a manifest, which publisher, enclave and client share.

use quoth_lattice::seal;
use quoth_merkle_commit::{Digest, Manifest, tree};
use serde::{Deserialize, Serialize};

use crate::batch::{Batch, COPIES};
use crate::packing::{DIGITS_PER_CIPHERTEXT, PLAINTEXT_BYTES, records_per_plaintext};
use crate::{DEGREE, PLAIN_MODULUS, PRIMES, SCHEME};

/// The most rows that one lookup fetches.
pub(crate) const MAX_SPAN: usize = 128;

const MAX_QUERIES_PER_CALL: usize = 64;
const MAX_REPLY_BYTES_PER_CALL: usize = 48 << 20;

/// Two polynomials at one prime.
const REPLY_CIPHERTEXT_BYTES: usize = seal::ciphertext_bytes(DEGREE, 1, 2);

/// The shape of a dataset, known to be secure and within the bound on decryption failure.
///
/// A query names one *home* and gets the `span` rows that start there. Homes fill a matrix with
/// the given `sides`, row by row.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub(crate) layout: Layout,
    pub(crate) digits: Digits,
    pub(crate) sides: Vec<usize>,
    pub(crate) span: usize,
    pub(crate) rows: usize,
    pub(crate) row_bytes: usize,
    pub(crate) roots: Vec<Digest>,
    pub(crate) batch: Option<Batch>,
}

/// How records lie in rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Layout {
    /// Records of any length, in the order of their salted key hashes.
    Keyword { records: u64, salt: Digest },
    /// Records of one size, in order.
    Index { records: u64, record_bytes: usize },
    /// The same, packed as Microsoft's SealPIR does. Its rows carry no Merkle path.
    Sealpir { records: u64, record_bytes: usize },
}

/// How key switching splits a ciphertext. Clients need not know: keys and replies are alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Digits {
    /// Digits with mean zero, which keep the worst-case noise low.
    Centred,
    /// SEAL's digits, which reproduce Microsoft's replies exactly.
    Unsigned,
}

/// A manifest's `parameters`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    degree: usize,
    primes: Vec<u64>,
    plain_modulus: u64,
    digits: Digits,
    sides: Vec<usize>,
    span: usize,
    layout: Layout,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    batch: Option<Batch>,
}

/// Why a manifest cannot be served or queried.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum PlanError {
    #[error("the dataset's scheme is not {SCHEME}")]
    OtherScheme,
    #[error("the dataset's parameters are malformed: {0}")]
    Malformed(String),
    #[error("the dataset names encryption parameters that are not known to be safe")]
    UnsafeParameters,
    #[error(
        "a matrix side of {side} is above {limit}, the most for which decryption is known to succeed"
    )]
    SideTooLong { side: usize, limit: usize },
    #[error("the dataset's rows do not fit the plaintext space")]
    OutsidePlaintextSpace,
    #[error("the dataset's {0} does not agree with its rows")]
    Inconsistent(&'static str),
}

impl Digits {
    /// The longest side for which a query fails with probability below `2^-40`, whatever the data.
    /// `docs/design/noise.md` derives these and the tests in `noise` compute them.
    pub const fn max_side(self) -> usize {
        match self {
            Self::Centred => 512,
            Self::Unsigned => 120,
        }
    }
}

impl Plan {
    /// Reads and checks a manifest.
    pub fn from_manifest(manifest: &Manifest) -> Result<Self, PlanError> {
        if manifest.scheme.as_str() != SCHEME {
            return Err(PlanError::OtherScheme);
        }
        let Stored { degree, primes, plain_modulus, digits, sides, span, layout, batch } =
            Stored::deserialize(&manifest.parameters)
                .map_err(|e| PlanError::Malformed(e.to_string()))?;
        if (degree, &primes[..], plain_modulus) != (DEGREE, &PRIMES[..], PLAIN_MODULUS) {
            return Err(PlanError::UnsafeParameters);
        }
        let shards = &manifest.shards;
        let rows =
            shards.first().filter(|first| shards.iter().all(|shard| shard.rows == first.rows));
        let rows = rows.and_then(|shard| u32::try_from(shard.rows).ok());
        let rows = rows.ok_or(PlanError::Inconsistent("list of shards"))? as usize;
        let roots = shards.iter().map(|shard| shard.root).collect();
        Self {
            layout,
            digits,
            sides,
            span,
            rows,
            row_bytes: manifest.row_bytes as usize,
            roots,
            batch,
        }
        .checked()
    }

    pub(crate) fn checked(self) -> Result<Self, PlanError> {
        let require = |holds: bool, what| holds.then_some(()).ok_or(PlanError::Inconsistent(what));
        require((1..=MAX_SPAN.min(self.rows_per_copy())).contains(&self.span), "span")?;
        require(matches!(self.sides.len(), 1 | 2), "number of dimensions")?;
        match self.batch {
            Some(batch) => require(batch.fits(&self), "batch")?,
            None => require(self.sides == sides(self.homes(), self.sides.len()), "matrix")?,
        }
        let (side, limit) = (self.longest_side(), self.digits.max_side());
        if side > limit {
            return Err(PlanError::SideTooLong { side, limit });
        }
        let capacity = match self.layout {
            Layout::Sealpir { record_bytes, .. } => {
                records_per_plaintext(record_bytes) * record_bytes
            }
            _ => payload_bytes(self.rows),
        };
        if !(1..=capacity).contains(&self.row_bytes) {
            return Err(PlanError::OutsidePlaintextSpace);
        }
        // The bound for unsigned digits has no room to spare for more than one row.
        require(self.digits == Digits::Centred || self.span == 1, "choice of digits")?;
        require(self.layout_fits(), "layout")?;
        Ok(self)
    }

    /// What goes in the manifest's `parameters`.
    pub fn to_parameters(&self) -> serde_json::Value {
        let Self { layout, digits, sides, span, batch, .. } = self.clone();
        let (degree, primes, plain_modulus) = (DEGREE, PRIMES.to_vec(), PLAIN_MODULUS);
        let stored = Stored { degree, primes, plain_modulus, digits, sides, span, layout, batch };
        serde_json::to_value(stored).expect("the parameters have only string keys")
    }

    /// How records lie in rows.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Which digits key switching uses.
    pub fn digits(&self) -> Digits {
        self.digits
    }

    /// The matrix's one or two sides.
    pub fn sides(&self) -> &[usize] {
        &self.sides
    }

    /// The number of rows that every lookup fetches from every shard.
    pub fn span(&self) -> usize {
        self.span
    }

    /// The number of rows in each shard.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The committed bytes in each row.
    pub fn row_bytes(&self) -> usize {
        self.row_bytes
    }

    /// Each shard's Merkle root.
    pub fn roots(&self) -> &[Digest] {
        &self.roots
    }

    /// Whether rows carry Merkle paths.
    pub fn has_paths(&self) -> bool {
        !matches!(self.layout, Layout::Sealpir { .. })
    }

    /// The number of Galois keys that a query needs.
    pub fn expansion_rounds(&self) -> usize {
        rounds(self.longest_side())
    }

    /// The size of the reply to one query in SEAL's format.
    pub fn reply_bytes(&self) -> usize {
        self.span * self.ciphertexts_per_row() * REPLY_CIPHERTEXT_BYTES
    }

    /// The most queries that one call may hold.
    pub fn queries_per_call(&self) -> usize {
        (MAX_REPLY_BYTES_PER_CALL / self.reply_bytes()).clamp(1, MAX_QUERIES_PER_CALL)
    }

    /// The same, if every query is for a bucket.
    pub fn buckets_per_call(&self) -> usize {
        (MAX_REPLY_BYTES_PER_CALL / self.compact_reply_bytes()).min(self.buckets()).max(1)
    }

    pub(crate) fn copies(&self) -> usize {
        self.batch.map_or(1, |_| COPIES)
    }

    pub(crate) fn rows_per_copy(&self) -> usize {
        self.rows / self.copies()
    }

    /// Those of one copy.
    pub(crate) fn homes(&self) -> usize {
        self.rows_per_copy() - self.span + 1
    }

    /// The homes in one line of the matrix.
    pub(crate) fn stride(&self) -> usize {
        self.sides.get(1).copied().unwrap_or(1)
    }

    fn longest_side(&self) -> usize {
        self.sides[0].max(self.stride())
    }

    pub(crate) fn ciphertexts_per_row(&self) -> usize {
        if self.sides.len() == 1 { 1 } else { DIGITS_PER_CIPHERTEXT }
    }
}

/// Microsoft's rule, which its clients compute for themselves.
pub(crate) fn sides(homes: usize, dimensions: usize) -> Vec<usize> {
    let root = if dimensions == 1 { homes } else { homes.isqrt() };
    let mut sides = vec![root.max(2); dimensions];
    for side in 0..dimensions {
        if sides.iter().product::<usize>() <= homes {
            sides[side] += 1;
        }
    }
    sides
}

/// Each round of expansion doubles the number of ciphertexts.
pub(crate) fn rounds(side: usize) -> usize {
    side.next_power_of_two().ilog2() as usize
}

/// What a plaintext can hold beside the longest Merkle path.
pub(crate) fn payload_bytes(rows: usize) -> usize {
    PLAINTEXT_BYTES - size_of::<Digest>() * tree::depth(rows as u64)
}
