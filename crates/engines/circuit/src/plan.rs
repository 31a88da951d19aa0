//! The checked reading of a manifest, which publisher, server, enclave and client share.

use std::fmt;
use std::sync::Arc;

use quoth_language::{Arithmetic, Circuit, Program};
use quoth_lattice::{Backend, BatchEncoder, Parameters};
use quoth_merkle_commit::{Digest, Manifest, Shard};
use quoth_scheme::{Cost, PlanError, Sizes};
use serde::{Deserialize, Serialize};

use crate::lowering::{self, Netlist};
use crate::noise::Noise;
use crate::settings::{DEGREES, Settings, has_slots, named_modulus};
use crate::stage::{KeySet, Stage};
use crate::{SCHEME, cost, staging};

/// Format 2 adds `bounds` and `arithmetic modular`, and format 3 expressions and refreshes. A circuit
/// is written in the lowest that holds it.
const FORMATS: [u32; 3] = [1, 2, 3];

/// One version of a circuit, known to be secure, and to decrypt whatever its inputs are.
#[derive(Clone)]
pub struct Plan(Arc<Checked>);

struct Checked {
    circuit: Circuit,
    netlist: Netlist,
    stages: Vec<Stage>,
    keys: KeySet,
    settings: Settings,
    root: Digest,
    bfv: Parameters,
    encoder: BatchEncoder,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    refresh: Option<quoth_refresh::Stored>,
}

impl Plan {
    /// Reads a manifest, and makes every check that its publisher should have made.
    pub fn from_manifest(manifest: &Manifest) -> Result<Self, PlanError> {
        let Stored { format, degree, primes, circuit: text, bounds, refresh } =
            quoth_scheme::parameters(manifest, SCHEME, &FORMATS)?;
        let program = Program::parse(&text).map_err(PlanError::malformed)?;
        lowering::check_operations(&program).map_err(PlanError::malformed)?;
        let modulus = named_modulus(&program, DEGREES[0]).map_err(PlanError::malformed)?;
        let modulus =
            modulus.filter(|&it| refresh.is_none_or(|refresh| refresh.plain_modulus == it));
        let modulus =
            modulus.ok_or(PlanError::malformed("the circuit does not name its one modulus"))?;
        let circuit = Circuit::from_stored(program, &text, Arithmetic::Modulo(modulus), bounds);
        let circuit = circuit.map_err(PlanError::malformed)?;
        let root = circuit.root_in(manifest).ok_or(PlanError::Inconsistent("circuit"))?;
        let plan =
            Self::new(circuit, modulus, Settings { degree, primes }, refresh.is_some(), root)?;
        if plan.format() != format {
            return Err(PlanError::malformed("the circuit does not have the format that it names"));
        }
        Ok(plan)
    }

    pub(crate) fn new(
        circuit: Circuit,
        modulus: u64,
        settings: Settings,
        refreshes: bool,
        root: Digest,
    ) -> Result<Self, PlanError> {
        let Settings { degree, ref primes } = settings;
        let netlist = Netlist::new(&circuit, circuit.program.is_stepwise && !refreshes);
        let netlist = netlist.map_err(PlanError::malformed)?;
        if !DEGREES.contains(&degree) || !has_slots(degree, netlist.slots, modulus) {
            return Err(PlanError::not_safe("the degree does not suit the circuit"));
        }
        if primes.len() < 2 {
            return Err(PlanError::not_safe("there is no prime for key switching"));
        }
        let bfv = Parameters::new(degree, primes, modulus, Backend::Fastest)
            .map_err(PlanError::not_safe)?;
        let stages = staging::stages(&circuit, &netlist, Noise::new(&settings, modulus), refreshes);
        let stages =
            stages.map_err(|refusal| PlanError::not_safe(refusal.into_error(&settings)))?;
        if refreshes && stages.len() == 1 {
            return Err(PlanError::malformed("the circuit needs no refresh"));
        }
        cost::check_sizes(&circuit, &stages, &settings).map_err(PlanError::not_safe)?;
        let keys = KeySet::of(stages.iter().flat_map(|stage| &stage.steps));
        let encoder = BatchEncoder::new(&bfv).expect("the modulus was seen to have slots");
        Ok(Self(Arc::new(Checked { circuit, netlist, stages, keys, settings, root, bfv, encoder })))
    }

    /// The manifest's only shard.
    pub fn shard(&self) -> Shard {
        Shard { rows: self.circuit().row_count(), root: self.0.root }
    }

    /// What is computed.
    pub fn circuit(&self) -> &Circuit {
        &self.0.circuit
    }

    /// The number of stages. Between each and the next, an enclave that holds the key refreshes.
    pub fn stages(&self) -> usize {
        self.0.stages.len()
    }

    /// The number of slots that each evaluation has.
    pub fn slots(&self) -> usize {
        self.0.netlist.slots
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
        self.keys().relinearises
    }

    /// For each output, the slot of its first element, and the digits that are yet to be rounded off.
    pub fn output_places(&self) -> impl Iterator<Item = (usize, u8)> {
        let slots = self.0.netlist.outputs.iter().map(|&(_, slot)| slot);
        slots.zip(self.last_stage().outputs.iter().map(|port| port.digits))
    }

    /// For each output, the bits of noise budget that it is sure to have left.
    pub fn noise_budgets(&self) -> impl Iterator<Item = f64> {
        self.last_stage().output_wires().map(|wire| -(2.0 * wire.noise).log2())
    }

    pub(crate) fn all_stages(&self) -> &[Stage] {
        &self.0.stages
    }

    pub(crate) fn last_stage(&self) -> &Stage {
        self.0.stages.last().expect("a circuit has a stage")
    }

    pub(crate) fn keys(&self) -> &KeySet {
        &self.0.keys
    }

    pub(crate) fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Modulo(self.0.bfv.plain_modulus())
    }

    pub(crate) fn encoder(&self) -> &BatchEncoder {
        &self.0.encoder
    }

    fn format(&self) -> u32 {
        let circuit = self.circuit();
        let needs_2 = circuit.program.modular.is_some() || !circuit.stored_bounds().is_empty();
        FORMATS[if self.0.netlist.is_as_written { needs_2.into() } else { 2 }]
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
            row_bytes: self.circuit().row_bytes(),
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
        let (circuit, bounds) =
            (self.circuit().text.clone(), self.circuit().stored_bounds().to_vec());
        let plain_modulus = self.parameters().plain_modulus();
        let refresh = (self.stages() > 1).then_some(quoth_refresh::Stored { plain_modulus });
        let stored = Stored { format: self.format(), degree, primes, circuit, bounds, refresh };
        serde_json::to_value(stored).expect("the parameters have only string keys")
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("settings", self.settings()).finish_non_exhaustive()
    }
}
