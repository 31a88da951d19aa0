//! The checked reading of a manifest, which publisher, enclave and client share.

use quoth_lattice::seal;
use quoth_merkle_commit::Manifest;
use quoth_rows::{Batch, Layout, RowPlan, Tiling};
use quoth_scheme::PlanError;
use serde::{Deserialize, Serialize};

use crate::keys::KeyedRounds;
use crate::packing::{DIGITS_PER_CIPHERTEXT, PLAINTEXT_BYTES, records_per_plaintext};
use crate::{DEGREE, PLAIN_MODULUS, PRIMES, SCHEME};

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
    pub(crate) table: RowPlan,
    pub(crate) digits: Digits,
    pub(crate) sides: Vec<usize>,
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
    pub(crate) fn read(manifest: &Manifest) -> Result<Self, PlanError> {
        let Stored { degree, primes, plain_modulus, digits, sides, span, layout, batch } =
            quoth_scheme::parameters(manifest, SCHEME, &[])?;
        if (degree, &primes[..], plain_modulus) != (DEGREE, &PRIMES[..], PLAIN_MODULUS) {
            return Err(PlanError::not_safe("the ring or its moduli are not known to be safe"));
        }
        let tiling = match (batch, &sides[..]) {
            (None, [_] | [_, _]) => None,
            (Some(batch), &[lines, columns]) => Some(Tiling { batch, sides: [lines, columns] }),
            _ => return Err(PlanError::Inconsistent("number of dimensions")),
        };
        let table = RowPlan::of_any_layout(manifest, layout, span, tiling)?;
        Self { table, digits, sides }.checked()
    }

    pub(crate) fn checked(self) -> Result<Self, PlanError> {
        let Self { table, digits, .. } = &self;
        if table.tiling().is_none() && self.sides != sides(table.homes(), self.sides.len()) {
            return Err(PlanError::Inconsistent("matrix"));
        }
        let (side, limit) = (self.longest_side(), digits.max_side());
        if side > limit {
            return Err(PlanError::Unsafe(format!(
                "a matrix side of {side} is above {limit}, the most for which decryption is known to succeed"
            )));
        }
        let capacity = match table.layout() {
            Layout::Microsoft { record_bytes, .. } => {
                records_per_plaintext(record_bytes) * record_bytes
            }
            _ => PLAINTEXT_BYTES,
        };
        if table.entry_bytes() > capacity {
            return Err(PlanError::OutsidePlaintextSpace);
        }
        // The bound for unsigned digits has no room to spare for more than one row.
        if *digits == Digits::Unsigned && table.span() > 1 {
            return Err(PlanError::Inconsistent("choice of digits"));
        }
        Ok(self)
    }

    pub(crate) fn stored(&self) -> impl Serialize {
        Stored {
            degree: DEGREE,
            primes: PRIMES.to_vec(),
            plain_modulus: PLAIN_MODULUS,
            digits: self.digits,
            sides: self.sides.clone(),
            span: self.table.span(),
            layout: self.table.layout(),
            batch: self.batch(),
        }
    }

    /// Which digits key switching uses.
    pub fn digits(&self) -> Digits {
        self.digits
    }

    /// The matrix's one or two sides.
    pub fn sides(&self) -> &[usize] {
        &self.sides
    }

    /// The number of Galois keys that a query in SEAL's format needs.
    pub fn expansion_rounds(&self) -> usize {
        rounds(self.longest_side())
    }

    /// The rounds for which Quoth's own clients send a key.
    pub fn keyed_rounds(&self) -> KeyedRounds {
        self.rounds_keyed_by(KeyedRounds::fewest)
    }

    /// What any side needs, of the whole matrix or of a bucket.
    pub(crate) fn rounds_keyed_by(&self, for_side: fn(usize) -> KeyedRounds) -> KeyedRounds {
        let buckets = [None].into_iter().chain((0..self.buckets()).map(Some));
        let sides = buckets.flat_map(|bucket| self.window(bucket).sides());
        sides.map(for_side).fold(KeyedRounds::default(), KeyedRounds::union)
    }

    /// The size of the reply to one query in SEAL's format.
    pub fn reply_bytes(&self) -> usize {
        self.table.span() * self.ciphertexts_per_row() * REPLY_CIPHERTEXT_BYTES
    }

    /// The most queries that one call may hold.
    pub(crate) fn queries_per_call(&self) -> usize {
        (MAX_REPLY_BYTES_PER_CALL / self.reply_bytes()).clamp(1, MAX_QUERIES_PER_CALL)
    }

    /// The most queries that one call may hold, if every one is for a bucket.
    pub(crate) fn buckets_per_call(&self) -> usize {
        (MAX_REPLY_BYTES_PER_CALL / self.compact_reply_bytes()).min(self.buckets()).max(1)
    }

    pub(crate) fn batch(&self) -> Option<Batch> {
        self.table.tiling().map(|tiling| tiling.batch)
    }

    /// The number of queries in a batch, or 0.
    pub(crate) fn buckets(&self) -> usize {
        self.batch().map_or(0, Batch::buckets)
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
