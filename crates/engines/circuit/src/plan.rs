//! The checked reading of a manifest, which publisher, server, enclave and client share.

use std::fmt;
use std::sync::Arc;

use quoth_lattice::{Backend, BatchEncoder, Parameters};
use quoth_merkle_commit::{Digest, Manifest, Shard};
use quoth_scheme::{Cost, PlanError, Sizes};
use serde::{Deserialize, Serialize};

use crate::language::{self, Circuit, Operation};
use crate::settings::{DEGREES, Settings};
use crate::{SCHEME, cost, noise};

/// Format 2 adds `bounds` and `arithmetic modular`. A circuit that has neither is written in format 1.
const FORMATS: [u32; 2] = [1, 2];

/// One version of a circuit, known to be secure, and to decrypt whatever its inputs are.
#[derive(Clone)]
pub struct Plan(Arc<Checked>);

struct Checked {
    circuit: Circuit,
    settings: Settings,
    /// For each plain, or empty if the manifest gives none.
    bounds: Vec<i64>,
    root: Digest,
    bfv: Parameters,
    encoder: BatchEncoder,
    noise: Vec<f64>,
}

/// A manifest's `parameters`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    format: u32,
    degree: usize,
    primes: Vec<u64>,
    circuit: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bounds: Vec<i64>,
}

impl Plan {
    /// Reads a manifest, and makes every check that its publisher should have made.
    pub fn from_manifest(manifest: &Manifest) -> Result<Self, PlanError> {
        let Stored { format, degree, primes, circuit: text, bounds } =
            quoth_scheme::parameters(manifest, SCHEME, &FORMATS)?;
        let parsed = language::parse((1..).zip(text.iter().map(String::as_str)));
        let circuit = parsed.map_err(PlanError::malformed)?.circuit;
        // Otherwise a reader of the log could be misled, by a comment for instance.
        if circuit.text != text {
            return Err(PlanError::malformed("the circuit is not written in the standard way"));
        }
        let is_bound = |bound: &i64| (0..=circuit.largest_number()).contains(bound);
        let has_one_each = bounds.len() == circuit.plains.len() && bounds.iter().all(is_bound);
        if !bounds.is_empty() && !has_one_each {
            return Err(PlanError::malformed("the bounds do not suit the server's inputs"));
        }
        let [shard] = manifest.shards[..] else {
            return Err(PlanError::Inconsistent("list of shards"));
        };
        let plan = Self::new(circuit, Settings { degree, primes }, bounds, shard.root)?;
        if plan.format() != format {
            return Err(PlanError::malformed("the circuit does not have the format that it names"));
        }
        if (plan.row_bytes(), plan.shard()) != (manifest.row_bytes as usize, shard) {
            return Err(PlanError::Inconsistent("circuit"));
        }
        Ok(plan)
    }

    pub(crate) fn new(
        circuit: Circuit,
        settings: Settings,
        bounds: Vec<i64>,
        root: Digest,
    ) -> Result<Self, PlanError> {
        let Settings { degree, ref primes } = settings;
        if !DEGREES.contains(&degree) || !circuit.has_slots_at(degree) {
            return Err(PlanError::not_safe("the degree does not suit the circuit"));
        }
        if primes.len() < 2 {
            return Err(PlanError::not_safe("there is no prime for key switching"));
        }
        let bfv = Parameters::new(degree, primes, circuit.modulus, Backend::Fastest);
        let bfv = bfv.map_err(PlanError::not_safe)?;
        let noise = noise::bounds(&circuit, &settings).map_err(PlanError::not_safe)?;
        cost::check_sizes(&circuit, &settings).map_err(PlanError::not_safe)?;
        let encoder = BatchEncoder::new(&bfv).expect("the modulus was seen to have slots");
        Ok(Self(Arc::new(Checked { circuit, settings, bounds, root, bfv, encoder, noise })))
    }

    /// What goes in the manifest's `row_bytes`. A row is one input of the server's.
    pub fn row_bytes(&self) -> usize {
        self.circuit().slots * size_of::<u64>()
    }

    /// The manifest's only shard.
    pub fn shard(&self) -> Shard {
        Shard { rows: self.circuit().plains.len().max(1) as u64, root: self.0.root }
    }

    /// What is computed.
    pub fn circuit(&self) -> &Circuit {
        &self.0.circuit
    }

    /// Each input of the server's, and a magnitude that its numbers do not exceed. A modular circuit
    /// has none, nor has one in format 1.
    pub fn bounds(&self) -> impl ExactSizeIterator<Item = (&str, i64)> {
        let names = self.circuit().plains.iter().map(|plain| &plain.name[..]);
        names.zip(self.0.bounds.iter().copied())
    }

    /// The ring and its primes.
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// The ring and its primes, with their precomputed tables.
    pub fn parameters(&self) -> &Parameters {
        &self.0.bfv
    }

    /// Whether it needs a relinearisation key.
    pub fn relinearises(&self) -> bool {
        self.circuit().steps.iter().any(|step| step.operation == Operation::Relinearise)
    }

    /// For each output, the bits of noise budget that it is sure to have left.
    pub fn noise_budgets(&self) -> impl Iterator<Item = f64> {
        self.circuit().outputs.iter().map(|output| -(2.0 * self.0.noise[output.wire]).log2())
    }

    /// All that is known of a plain's magnitude.
    pub(crate) fn bound(&self, plain: usize) -> i64 {
        self.0.bounds.get(plain).copied().unwrap_or(self.circuit().largest_number())
    }

    fn format(&self) -> u32 {
        FORMATS[usize::from(self.circuit().is_modular || !self.0.bounds.is_empty())]
    }

    pub(crate) fn encoder(&self) -> &BatchEncoder {
        &self.0.encoder
    }
}

impl quoth_scheme::Plan for Plan {
    fn sizes(&self) -> Sizes {
        let queries_per_call = self.queries_per_call();
        Sizes { query_bytes: self.query_bytes(), reply_bytes: self.reply_bytes(), queries_per_call }
    }

    fn cost(&self) -> Cost {
        Cost {
            shards: 1,
            rows: self.shard().rows,
            row_bytes: self.row_bytes(),
            memory_bytes: self.memory_bytes(),
            held_bytes: self.memory_bytes(),
            batch: self.evaluations_per_query(),
            keys_bytes: self.keys_bytes(),
            query_bytes: self.query_bytes(),
            reply_bytes: self.reply_bytes(),
            seconds: self.estimated_seconds(),
        }
    }

    fn to_parameters(&self) -> serde_json::Value {
        let Settings { degree, primes } = self.settings().clone();
        let (circuit, bounds) = (self.circuit().text.clone(), self.0.bounds.clone());
        let stored = Stored { format: self.format(), degree, primes, circuit, bounds };
        serde_json::to_value(stored).expect("the parameters have only string keys")
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("settings", self.settings()).finish_non_exhaustive()
    }
}
