//! The server's side: preprocesses one shard and answers queries on it.
//!
//! An answer is a function of the shard, the keys and the query alone. All arithmetic is exact, so
//! neither the number of threads nor the CPU changes a byte.

use quoth_lattice::seal::{self, FormatError, Version};
use quoth_lattice::{
    BatchEncoder, Ciphertext, GaloisKey, MatrixError, Ntt, Plaintext, PlaintextMatrix,
};
use quoth_merkle_commit::tree::Tree;
use rayon::prelude::*;

use crate::expansion::{expand, galois_element};
use crate::packing::{self, DIGITS_PER_CIPHERTEXT};
use crate::{DEGREE, Layout, Plan, parameters};

/// One shard, ready to answer.
pub struct Database {
    plan: Plan,
    matrix: PlaintextMatrix,
}

/// A client's Galois keys, parsed.
pub struct EvaluationKeys(Vec<GaloisKey>);

/// One ciphertext a side, parsed.
pub struct Query {
    ciphertexts: Vec<Ciphertext<Ntt>>,
    version: Version,
}

/// Why a shard could not be loaded.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum LoadError {
    #[error("the shard does not have the size that its manifest gives")]
    Size,
    #[error(transparent)]
    Matrix(#[from] MatrixError),
}

impl Database {
    /// Preprocesses `rows`, laid end to end. `tree` is the tree over them.
    pub fn new(plan: Plan, rows: &[u8], tree: &Tree) -> Result<Self, LoadError> {
        if rows.len() != plan.rows * plan.row_bytes || tree.size() != plan.rows as u64 {
            return Err(LoadError::Size);
        }
        let encoder =
            BatchEncoder::new(parameters()).expect("the plaintext modulus allows batching");
        let plaintext =
            |index: usize| match (rows.chunks_exact(plan.row_bytes).nth(index), plan.layout) {
                (None, _) => packing::plaintext(vec![1; DEGREE]),
                (Some(row), Layout::Sealpir { record_bytes, .. }) => {
                    microsoft_row(row, record_bytes, &encoder)
                }
                (Some(row), _) => row_with_path(row, index, tree),
            };
        // Each line of the matrix runs on into the next, so that every home's span lies in one line.
        let stride = plan.sides.get(1).copied().unwrap_or(1);
        let entry = |line: usize, column: usize| plaintext(line * stride + column);
        let matrix =
            PlaintextMatrix::build(parameters(), plan.sides[0], stride + plan.span - 1, entry)?;
        Ok(Self { plan, matrix })
    }

    /// The shard's shape.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Parses SEAL `GaloisKeys`, which may hold more elements than this shard needs.
    pub fn parse_keys(&self, bytes: &[u8]) -> Result<EvaluationKeys, FormatError> {
        let elements: Vec<usize> = (0..self.plan.expansion_rounds()).map(galois_element).collect();
        seal::read_galois_keys(parameters(), bytes, &elements).map(EvaluationKeys)
    }

    /// Parses fresh SEAL ciphertexts laid end to end.
    pub fn parse_query(&self, mut bytes: &[u8]) -> Result<Query, FormatError> {
        let mut query = Query { ciphertexts: Vec::new(), version: Version::DEFAULT };
        for _ in &self.plan.sides {
            let (ciphertext, version) =
                seal::read_ciphertext(parameters(), &mut bytes, parameters().fresh_limbs())?;
            query.ciphertexts.push(parameters().to_ntt(ciphertext));
            query.version = version;
        }
        if bytes.is_empty() { Ok(query) } else { Err(FormatError::TrailingBytes) }
    }

    /// The reply, as SEAL ciphertexts in the query's version. The keys and the query must have
    /// been parsed by this database.
    pub fn answer(&self, keys: &EvaluationKeys, query: Query) -> Vec<u8> {
        let sides = query.ciphertexts.into_iter().zip(&self.plan.sides);
        let mut selectors =
            sides.map(|(ciphertext, &side)| expand(ciphertext, side, &keys.0, self.plan.digits));
        let mut ciphertexts = self.matrix.multiply(selectors.next().expect("a plan has a side"));
        if let Some(selector) = selectors.next() {
            ciphertexts = select_columns(&selector, ciphertexts, self.plan.span);
        }
        let mut reply = Vec::with_capacity(self.plan.reply_bytes());
        for ciphertext in ciphertexts {
            let shrunk =
                parameters().switch_to_last_level(parameters().to_coefficients(ciphertext));
            seal::write_ciphertext(parameters(), &shrunk, query.version, &mut reply);
        }
        reply
    }
}

/// The second dimension. Each column's ciphertext is cut into plaintext digits, and the selector
/// picks those of `span` neighbouring columns, so a longer span costs no second scan.
pub(crate) fn select_columns(
    selector: &[Ciphertext<Ntt>],
    columns: Vec<Ciphertext<Ntt>>,
    span: usize,
) -> Vec<Ciphertext<Ntt>> {
    let bfv = parameters();
    let columns_per_thread = columns.len().div_ceil(rayon::current_num_threads());
    let zeros = || vec![bfv.zero_ciphertext(); span * DIGITS_PER_CIPHERTEXT];
    let accumulate = |mut sums: Vec<Ciphertext<Ntt>>, (column, ciphertext): (usize, _)| {
        let shrunk = bfv.switch_to_last_level(bfv.to_coefficients(ciphertext));
        let digits = packing::decompose(&shrunk).map(|digit| bfv.lift_plaintext(&digit));
        for (offset, sums) in sums.chunks_exact_mut(DIGITS_PER_CIPHERTEXT).enumerate() {
            if let Some(chosen) = column.checked_sub(offset).and_then(|home| selector.get(home)) {
                sums.iter_mut()
                    .zip(&digits)
                    .for_each(|(sum, digit)| bfv.multiply_add(sum, chosen, digit));
            }
        }
        sums
    };
    let merge = |mut sums: Vec<Ciphertext<Ntt>>, others: Vec<Ciphertext<Ntt>>| {
        sums.iter_mut().zip(&others).for_each(|(sum, other)| bfv.add(sum, other));
        sums
    };
    let partial_sums =
        columns.into_par_iter().enumerate().fold_chunks(columns_per_thread, zeros, accumulate);
    partial_sums.reduce_with(merge).expect("a matrix has a column")
}

/// The row, then its path, as coefficients.
fn row_with_path(row: &[u8], index: usize, tree: &Tree) -> Plaintext {
    let mut bytes = row.to_vec();
    bytes.extend(tree.inclusion_path(index as u64).flat_map(|sibling| sibling.0));
    let mut values = Vec::with_capacity(DEGREE);
    packing::pack(&bytes, &mut values);
    values.resize(DEGREE, 0);
    packing::plaintext(values)
}

/// Each record from the start of a slot, then ones, batch-encoded.
fn microsoft_row(row: &[u8], record_bytes: usize, encoder: &BatchEncoder) -> Plaintext {
    let mut slots = Vec::with_capacity(DEGREE);
    row.chunks(record_bytes).for_each(|record| packing::pack(record, &mut slots));
    slots.resize(DEGREE, 1);
    encoder.encode_vartime(&slots).expect("packed values lie in the plaintext space")
}
