//! The server's side: preprocesses one shard, and answers many queries in one pass over it.
//!
//! A reply is a function of the shard and its own query alone. All sums are exact, so neither the
//! other queries of the pass, nor the number of threads, nor the CPU changes a byte.

use inspiring::InspiringError;
use ipir_sp::IPIRClient;
use ipir_sp::modulus_switch::query_coeff_up;
use ipir_sp::server::verify_query_masks_distinct_from_key_masks;
use quoth_lattice::packed;
use quoth_merkle_commit::tree::Tree;
use quoth_scheme::Plan as _;
use rayon::prelude::*;

use crate::certificate::{self, REQUIRED_BITS};
use crate::lines::Lines;
use crate::packer::{Keys, Packer};
use crate::scan::{CHUNK, Matrix, Vector};
use crate::{DEGREE, FORMAT, MODULUS, PACKING_KEYS_BYTES, Plan, QUERY_BITS, profile, ring};

/// The kernels multiply signed words, so the matrix holds each word less this.
const WORD_OFFSET: u16 = 1 << 15;

/// Past this many, a pass is bound by arithmetic, and its vectors would only crowd the cache.
const SELECTIONS_IN_A_PASS: usize = 8;

/// One shard, ready to answer.
pub struct Database {
    plan: Plan,
    lines: Matrix,
    packers: Vec<Packer>,
    failure_bits: u32,
}

/// A query, parsed.
pub struct Query(Vec<Selection>);

struct Selection {
    selector: Vector,
    keys: Keys,
}

/// Why a shard could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum LoadError {
    #[error("the shard does not have the size that its manifest gives")]
    Size,
    #[error("there is no memory for the shard: {0}")]
    Memory(#[from] std::io::Error),
    #[error("the shard cannot be preprocessed: {0}")]
    Preprocessing(#[from] InspiringError),
    #[error(
        "decryption could fail on this shard with probability 2^-{0}, and 2^-{REQUIRED_BITS} is the most allowed"
    )]
    Noise(u32),
}

/// Why bytes are not a query.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum QueryError {
    #[error("it has {found} bytes, and this dataset's have {expected}")]
    Size { found: usize, expected: usize },
    #[error("it has format {0}, which this release does not know")]
    Format(u8),
    #[error("a coefficient of its keys is out of range")]
    Keys,
}

impl Database {
    /// Preprocesses `rows`, laid end to end. `tree` is the tree over them. Refuses a shard on which
    /// decryption is not certain enough to succeed.
    pub fn new(plan: Plan, rows: &[u8], tree: &Tree) -> Result<Self, LoadError> {
        let table = &plan.table;
        if rows.len() != table.rows() * table.row_bytes() || tree.size() != table.rows() as u64 {
            return Err(LoadError::Size);
        }
        let words = Lines::new(&plan, rows, tree);
        let packers = packers(&plan, &words)?;
        let heaviest = packers.iter().map(|packer| packer.heaviest).max().unwrap_or(0);
        let failure_bits = certificate::failure_bits(table.rows(), plan.blocks, heaviest);
        if failure_bits < REQUIRED_BITS {
            return Err(LoadError::Noise(failure_bits));
        }
        let mut lines = Matrix::new(plan.lines(), plan.blocks * DEGREE)?;
        for chunk in 0..plan.lines() / CHUNK {
            lines.fill(chunk, |line, first| {
                let words = words.words(chunk * CHUNK + line, first);
                words.map(|word| word.wrapping_sub(WORD_OFFSET).cast_signed())
            });
        }
        Ok(Self { plan, lines, packers, failure_bits })
    }

    /// The shard's shape.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// A row of this shard decrypts wrongly with probability below 2 to the minus this.
    pub fn failure_bits(&self) -> u32 {
        self.failure_bits
    }

    /// Parses the packing keys and the selector of each selection.
    pub fn parse_query(&self, bytes: &[u8]) -> Result<Query, QueryError> {
        let (found, expected) = (bytes.len(), self.plan.sizes().query_bytes);
        let selections = match bytes {
            [FORMAT, selections @ ..] if found == expected => selections,
            [] | [FORMAT, ..] => return Err(QueryError::Size { found, expected }),
            [format, ..] => return Err(QueryError::Format(*format)),
        };
        let parse = |selection: &[u8]| {
            let (keys, selector) = selection.split_at(PACKING_KEYS_BYTES);
            let residue = |line| {
                query_coeff_up(packed::word(selector, QUERY_BITS as u32, line), MODULUS, QUERY_BITS)
            };
            let selector = Vector::new(&Vec::from_iter((0..self.plan.lines()).map(residue)));
            Ok(Selection { selector, keys: Keys::parse(keys).ok_or(QueryError::Keys)? })
        };
        let selections = selections.par_chunks_exact(self.plan.selection_bytes());
        selections.map(parse).collect::<Result<_, _>>().map(Query)
    }

    /// The reply to each query. They must have been parsed by this database.
    pub fn answer(&self, queries: &[&Query]) -> Vec<Vec<u8>> {
        let selections: Vec<_> = queries.iter().flat_map(|query| &query.0).collect();
        let mut bodies = selections.chunks(SELECTIONS_IN_A_PASS).flat_map(|pass| self.pass(pass));
        let reply = |query: &&Query| {
            let mut reply = Vec::with_capacity(self.plan.sizes().reply_bytes);
            reply.push(FORMAT);
            self.packers.iter().for_each(|packer| reply.extend(&packer.c1));
            bodies.by_ref().take(query.0.len()).for_each(|body| reply.extend(body));
            reply
        };
        queries.iter().map(reply).collect()
    }

    /// For each selection, the `c2` of every block.
    fn pass(&self, selections: &[&Selection]) -> Vec<Vec<u8>> {
        let selectors: Vec<_> = selections.iter().map(|selection| &selection.selector).collect();
        let mut products = self.lines.multiply(&selectors);
        for (product, selector) in products.iter_mut().zip(selectors) {
            let correction = i128::from(WORD_OFFSET) * selector.sum;
            product.iter_mut().for_each(|sum| *sum += correction);
        }
        let keys: Vec<_> = selections.iter().map(|selection| &selection.keys).collect();
        let mut bodies = vec![Vec::new(); selections.len()];
        for (block, packer) in self.packers.iter().enumerate() {
            let sums: Vec<_> = products.iter().map(|it| &it[block * DEGREE..][..DEGREE]).collect();
            bodies.iter_mut().zip(packer.pack(&sums, &keys)).for_each(|(body, c2)| body.extend(c2));
        }
        bodies
    }
}

/// A block at a time, since each takes twice its own memory while it is made.
fn packers(plan: &Plan, words: &Lines) -> Result<Vec<Packer>, LoadError> {
    let client = IPIRClient::new(&profile(plan.lines(), 1));
    let masks = client.generate_public_query_setup_simplepir_from_seed(plan.seed().0);
    verify_query_masks_distinct_from_key_masks(ring(), masks.polys())?;
    (0..plan.blocks).map(|block| Ok(Packer::new(words, block, masks.polys())?)).collect()
}
