//! The enclave's side.

use quoth_language::RowsError;
use rayon::prelude::*;
use zeroize::Zeroizing;

use crate::cipher::{Cipher, Direction};
use crate::machine::Machine;
use crate::plan::PARALLEL_QUERIES;
use crate::{MessageError, Plan};

/// A circuit with the server's inputs in place.
pub struct Evaluator {
    plan: Plan,
    machine: Machine,
}

impl Evaluator {
    /// Checks the server's inputs, and prepares them.
    pub fn new(plan: Plan, rows: &[u8]) -> Result<Self, RowsError> {
        let circuit = plan.circuit();
        Ok(Self { machine: Machine::new(&circuit.program, &circuit.read_plains(rows)?), plan })
    }

    /// What it evaluates.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The reply to each query, in order. Every plaintext is wiped before it returns.
    pub fn answer(&self, key: &[u8], queries: &[&[u8]]) -> Result<Vec<Vec<u8>>, MessageError> {
        let (cipher, evaluations) = (Cipher::new(key)?, self.plan.evaluations_per_query());
        let reply = |query: &&[u8]| {
            let inputs =
                cipher.open(Direction::Query, query, evaluations * self.plan.input_words())?;
            let mut outputs = Zeroizing::new(vec![0; evaluations * self.plan.output_words()]);
            self.machine.run(inputs.as_chunks().0, outputs.as_chunks_mut().0);
            cipher.seal(Direction::Reply, &outputs)
        };
        let shares = queries.par_iter().with_min_len(queries.len().div_ceil(PARALLEL_QUERIES));
        shares.map(reply).collect()
    }
}
