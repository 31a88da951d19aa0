//! The checked reading of a manifest, which publisher, server, enclave and client share.

use std::sync::Arc;

use quoth_language::{
    Arithmetic, Circuit, CircuitError, Float, Op, Operator, Program, Source, refuse, require,
};
use quoth_merkle_commit::{Digest, Manifest, Shard};
use quoth_scheme::{Cost, PlanError, Sizes};
use serde::{Deserialize, Serialize};

use crate::cipher::message_bytes;
use crate::{LANES, Lanes, SCHEME};

const FORMAT: u32 = 1;

/// The most numbers that one evaluation holds or computes.
const MAX_WORDS: usize = 1 << 19;

/// A query holds as many evaluations as fit both of these, so one evaluation alone stays cheap.
const WORDS_PER_QUERY: usize = 1 << 13;
const SECONDS_PER_QUERY: f64 = 0.005;

const MAX_QUERIES_PER_CALL: usize = 256;
const MAX_CALL_BYTES: usize = 31 << 20;
/// An enclave answers one call at a time, so this is about the longest that one delays another.
const SECONDS_PER_CALL: f64 = 10.0;

/// An enclave evaluates no more queries at once than this, whatever its threads.
pub(crate) const PARALLEL_QUERIES: usize = 4;
/// The program itself, and a call's messages.
const WORKING_MEMORY_BYTES: u64 = 128 << 20;

/// One version of a circuit for the sequestered engine.
#[derive(Clone, Debug)]
pub struct Plan {
    circuit: Arc<Circuit>,
    root: Digest,
    /// How many numbers one evaluation holds or computes, and about how long it takes.
    words: usize,
    seconds: f64,
}

/// A manifest's `parameters`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    format: u32,
    circuit: Vec<String>,
    bounds: Vec<i64>,
}

impl Plan {
    /// Builds a publisher's text, and also gives its rows.
    pub fn build(source: &Source) -> Result<(Self, Vec<u8>), CircuitError> {
        let (circuit, rows) = source.build(Arithmetic::Words, true)?;
        let root = circuit.shard_of(&rows).root;
        Ok((Self::new(circuit, root)?, rows))
    }

    /// Reads a manifest, and makes every check that its publisher should have made.
    pub fn from_manifest(manifest: &Manifest) -> Result<Self, PlanError> {
        let Stored { circuit: text, bounds, .. } =
            quoth_scheme::parameters(manifest, SCHEME, &[FORMAT])?;
        let program = Program::parse(&text).map_err(PlanError::malformed)?;
        let circuit = Circuit::from_stored(program, &text, Arithmetic::Words, bounds)
            .map_err(PlanError::malformed)?;
        let root = circuit.root_in(manifest).ok_or(PlanError::Inconsistent("circuit"))?;
        Self::new(circuit, root).map_err(PlanError::malformed)
    }

    fn new(circuit: Circuit, root: Digest) -> Result<Self, CircuitError> {
        let program = &circuit.program;
        if let Some(line) = program.modular {
            refuse!(
                line,
                "the sequestered engine has no modulus; write `%` where a number should wrap around"
            );
        }
        require!(!program.inputs.is_empty(), 1, "the circuit has no `input`");
        let (mut words, mut nanoseconds) = (0, 0);
        for node in &program.nodes {
            let (count, each) = match node.op {
                Op::Element(..) | Op::Pack(_) | Op::Rotate(..) => (node.length, 0),
                Op::Sum(vector) => (program.nodes[vector].length, 1),
                Op::Apply(Operator::Quotient | Operator::Remainder | Operator::Round, _) => {
                    (node.length, 100)
                }
                Op::Apply(Operator::Float(Float::Divide), _) => (node.length, 100),
                Op::Apply(Operator::Float(_) | Operator::ToFloat, _) => (node.length, 20),
                _ => (node.length, 1),
            };
            (words, nanoseconds) = (words + count, nanoseconds + count * each);
            require!(
                words <= MAX_WORDS,
                node.line,
                "too large: an evaluation computes at most {MAX_WORDS} numbers"
            );
        }
        let plan =
            Self { circuit: circuit.into(), root, words, seconds: nanoseconds as f64 * 1e-9 };
        let fits = LANES * plan.input_words().max(plan.output_words()) * size_of::<i64>()
            < MAX_CALL_BYTES / 2;
        require!(
            fits,
            1,
            "too large: the inputs or the outputs of a query come to over {} MiB",
            MAX_CALL_BYTES >> 21
        );
        Ok(plan)
    }

    /// What is computed.
    pub fn circuit(&self) -> &Circuit {
        &self.circuit
    }

    /// The manifest's only shard.
    pub fn shard(&self) -> Shard {
        Shard { rows: self.circuit.row_count(), root: self.root }
    }

    /// How many evaluations one query holds. Those that are not needed hold zeros.
    pub fn evaluations_per_query(&self) -> usize {
        let by_size = WORDS_PER_QUERY / self.input_words().max(self.output_words());
        let by_time = (SECONDS_PER_QUERY / self.seconds) as usize;
        (by_size.min(by_time) / LANES).max(1) * LANES
    }

    /// The number of words that one evaluation takes.
    pub(crate) fn input_words(&self) -> usize {
        self.circuit.program.input_fields().map(|field| field.length).sum()
    }

    /// The number of words that it gives.
    pub(crate) fn output_words(&self) -> usize {
        self.circuit.program.output_fields().map(|field| field.length).sum()
    }

    fn seconds_per_query(&self) -> f64 {
        self.seconds * self.evaluations_per_query() as f64
    }
}

/// Where a message has an evaluation's word, if each evaluation has `count`. The same word of
/// [`LANES`] evaluations lies together, since those are computed together.
pub(crate) fn position(evaluation: usize, word: usize, count: usize) -> usize {
    (evaluation / LANES * count + word) * LANES + evaluation % LANES
}

impl quoth_scheme::Plan for Plan {
    fn sizes(&self) -> Sizes {
        let [query_bytes, reply_bytes] = [self.input_words(), self.output_words()]
            .map(|it| message_bytes(it * self.evaluations_per_query()));
        let by_time = (SECONDS_PER_CALL / self.seconds_per_query()) as usize;
        let most = by_time.min(MAX_CALL_BYTES / query_bytes.max(reply_bytes));
        Sizes { query_bytes, reply_bytes, queries_per_call: most.clamp(1, MAX_QUERIES_PER_CALL) }
    }

    fn cost(&self) -> Cost {
        let Sizes { query_bytes, reply_bytes, .. } = self.sizes();
        let memory_bytes =
            WORKING_MEMORY_BYTES + (PARALLEL_QUERIES * self.words * size_of::<Lanes>()) as u64;
        Cost {
            shards: 1,
            rows: self.shard().rows,
            row_bytes: self.circuit.row_bytes(),
            memory_bytes,
            held_bytes: memory_bytes,
            batch: self.evaluations_per_query(),
            keys_bytes: 0,
            query_bytes,
            reply_bytes,
            seconds: self.seconds_per_query(),
        }
    }

    fn to_parameters(&self) -> serde_json::Value {
        let (circuit, bounds) = (self.circuit.text.clone(), self.circuit.stored_bounds().to_vec());
        serde_json::to_value(Stored { format: FORMAT, circuit, bounds })
            .expect("the parameters have only string keys")
    }
}
