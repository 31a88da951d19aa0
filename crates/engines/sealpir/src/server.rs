//! The server's side: preprocesses one shard and answers queries on it.
//!
//! An answer is a function of the shard, the keys and the query alone. All arithmetic is exact, so
//! neither the number of threads nor the CPU changes a byte.

use std::ops::Range;

use quoth_lattice::seal::{self, FormatError, Version};
use quoth_lattice::{BatchEncoder, Ciphertext, MatrixError, Ntt, Plaintext, PlaintextMatrix};
use quoth_merkle_commit::tree::Tree;
use quoth_rows::{Layout, Window, row_and_path};
use rayon::prelude::*;

use crate::columns::{Selection, shrink};
use crate::expansion::expand;
use crate::keys::{EvaluationKeys, Step, galois_element};
use crate::{DEGREE, Plan, compact, packing, parameters};

/// One shard, ready to answer.
pub struct Database {
    plan: Plan,
    bands: Vec<Band>,
}

/// Some whole lines of one copy of the records.
struct Band {
    copy: usize,
    lines: Range<usize>,
    matrix: PlaintextMatrix,
}

/// One ciphertext a side, parsed.
pub struct Query {
    ciphertexts: Vec<Ciphertext<Ntt>>,
    format: Format,
    bucket: Option<usize>,
}

/// A reply is in the format of its query.
#[derive(Clone, Copy)]
enum Format {
    Seal(Version),
    Compact,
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
    /// The most queries that share a pass. With more, it would be no quicker for each.
    pub const PASS: u8 = 8;

    /// Preprocesses `rows`, laid end to end. `tree` is the tree over them.
    pub fn new(plan: Plan, rows: &[u8], tree: &Tree) -> Result<Self, LoadError> {
        let table = &plan.table;
        if rows.len() != table.rows() * table.row_bytes() || tree.size() != table.rows() as u64 {
            return Err(LoadError::Size);
        }
        let encoder =
            BatchEncoder::new(parameters()).expect("the plaintext modulus allows batching");
        let plaintext = |index: usize| match (
            rows.chunks_exact(table.row_bytes()).nth(index),
            table.layout(),
        ) {
            (None, _) => packing::plaintext(vec![1; DEGREE]),
            (Some(row), Layout::Microsoft { record_bytes, .. }) => {
                microsoft_row(row, record_bytes, &encoder)
            }
            (Some(row), _) => as_coefficients(&row_and_path(row, index, tree)),
        };
        // Each line of the matrix runs on into the next, so that every home's span lies in one line.
        let band = |Window { copy, lines, .. }| {
            let stride = plan.stride();
            let first = copy * table.rows_per_copy() + lines.start * stride;
            let entry = |line: usize, column: usize| plaintext(first + line * stride + column);
            let matrix =
                PlaintextMatrix::build(parameters(), lines.len(), stride + table.span() - 1, entry);
            matrix.map(|matrix| Band { copy, lines, matrix })
        };
        let bands = plan.bands().map(band).collect::<Result<_, _>>()?;
        Ok(Self { plan, bands })
    }

    /// The shard's shape.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Parses compact keys or SEAL `GaloisKeys`, which may hold more elements than this shard needs.
    pub fn parse_keys(&self, bytes: &[u8]) -> Result<EvaluationKeys, FormatError> {
        if compact::is_compact(bytes) {
            return compact::read_keys(&self.plan, bytes);
        }
        let elements: Vec<usize> = (0..self.plan.expansion_rounds()).map(galois_element).collect();
        seal::read_galois_keys(parameters(), bytes, &elements).map(EvaluationKeys::of_every_round)
    }

    /// Parses a compact query, or fresh SEAL ciphertexts laid end to end.
    pub fn parse_query(&self, bytes: &[u8]) -> Result<Query, FormatError> {
        let (bfv, sides) = (parameters(), self.plan.sides.len());
        let (format, bucket, ciphertexts) = if compact::is_compact(bytes) {
            let (bucket, ciphertexts) = compact::read_query(&self.plan, bytes)?;
            (Format::Compact, bucket, ciphertexts)
        } else {
            let (ciphertexts, version) =
                seal::read_ciphertexts(bfv, bytes, sides, bfv.fresh_limbs())?;
            (Format::Seal(version), None, ciphertexts)
        };
        let ciphertexts = ciphertexts.into_iter().map(|it| bfv.to_ntt(it)).collect();
        Ok(Query { ciphertexts, format, bucket })
    }

    /// The most of these queries that one call may hold.
    pub fn limit_for<'a>(&self, queries: impl IntoIterator<Item = &'a [u8]>) -> usize {
        match queries.into_iter().all(compact::is_for_a_bucket) {
            true => self.plan.buckets_per_call(),
            false => self.plan.queries_per_call(),
        }
    }

    /// The reply, in the query's format and SEAL version. The keys and the query must have been
    /// parsed by this database.
    pub fn answer(&self, keys: &EvaluationKeys, query: Query) -> Vec<u8> {
        self.answer_all(&[(keys, &query)]).remove(0)
    }

    /// What [`Database::answer`] gives for each query. Neighbours share a pass over the matrix.
    pub fn answer_all(&self, queries: &[(&EvaluationKeys, &Query)]) -> Vec<Vec<u8>> {
        let runs = queries.chunk_by(|(_, a), (_, b)| a.bucket == b.bucket);
        let passes = runs.flat_map(|run| run.chunks(self.plan.queries_per_pass()));
        passes.flat_map(|pass| self.pass(pass)).collect()
    }

    /// The queries are all for the same bucket, or for none.
    fn pass(&self, queries: &[(&EvaluationKeys, &Query)]) -> Vec<Vec<u8>> {
        let (window, span) = (self.plan.window(queries[0].1.bucket), self.plan.table.span());
        let [lines, homes] = window.sides();
        let steps: Vec<_> = queries.iter().map(|(keys, _)| keys.steps(homes)).collect();
        let selections: Vec<_> = queries
            .iter()
            .zip(&steps)
            .map(|(it, steps)| self.selection(it.1, steps, homes))
            .collect();
        // A step's key switches come one after another, so the two sides are expanded side by side.
        let expand_both = |((keys, query), selection): (&(&EvaluationKeys, &Query), &Selection)| {
            let (first, second) = (query.ciphertexts[0].clone(), query.ciphertexts.get(1));
            rayon::join(
                || expand(first, lines, &keys.steps(lines), selection.digits),
                || second.map(|second| selection.selectors(second.clone(), homes)),
            )
        };
        let (mut vectors, selectors): (Vec<_>, Vec<_>) =
            queries.par_iter().zip(&selections).map(expand_both).unzip();

        let holds =
            |band: &&Band| band.copy == window.copy && band.lines.contains(&window.lines.start);
        let band = self.bands.iter().find(holds).expect("every window lies in a band");
        band.matrix.multiply(
            &mut vectors,
            window.lines.start - band.lines.start..window.lines.end - band.lines.start,
            window.columns.start..window.columns.end + span - 1,
        );
        let replies = (vectors, selectors, selections, queries).into_par_iter();
        let replies = replies.map(|(columns, selectors, selection, (_, query))| match selectors {
            Some(selectors) => query.format.write(selection.select(&selectors, &columns, span)),
            None => query.format.write(columns),
        });
        replies.collect()
    }

    fn selection<'a>(&self, query: &Query, steps: &'a [Step], side: usize) -> Selection<'a> {
        match query.format {
            Format::Seal(_) => Selection::for_seal(steps, self.plan.digits),
            Format::Compact => Selection::compact(steps, side, self.plan.table.span()),
        }
    }
}

impl Format {
    fn write(self, ciphertexts: Vec<Ciphertext<Ntt>>) -> Vec<u8> {
        let mut reply = match self {
            Self::Seal(_) => Vec::new(),
            Self::Compact => compact::header(0),
        };
        for ciphertext in ciphertexts.into_par_iter().map(shrink).collect::<Vec<_>>() {
            match self {
                Self::Seal(version) => {
                    seal::write_ciphertext(parameters(), &ciphertext, version, &mut reply)
                }
                Self::Compact => compact::write_trimmed(&ciphertext, &mut reply),
            }
        }
        reply
    }
}

fn as_coefficients(entry: &[u8]) -> Plaintext {
    let mut values = Vec::with_capacity(DEGREE);
    packing::pack(entry, &mut values);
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
