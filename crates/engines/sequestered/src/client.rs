//! The client's side.

use quoth_language::{Inputs, Numbers};
use quoth_scheme::ReplyError;
use zeroize::Zeroizing;

use crate::cipher::{Cipher, Direction, KEY_BYTES};
use crate::plan::position;
use crate::{MessageError, Plan};

/// A secret key for one circuit.
pub struct Client {
    plan: Plan,
    key: Zeroizing<Vec<u8>>,
    cipher: Cipher,
}

impl Client {
    /// Draws a fresh key.
    pub fn generate(plan: Plan) -> Result<Self, MessageError> {
        let mut key = Zeroizing::new(vec![0; KEY_BYTES]);
        getrandom::fill(&mut key).map_err(|_| MessageError::Randomness)?;
        Ok(Self { plan, cipher: Cipher::new(&key)?, key })
    }

    /// The key itself, for the enclave.
    pub fn secret(&self) -> Zeroizing<Vec<u8>> {
        self.key.clone()
    }

    /// Encrypts evaluations into one query, which does not show how many there are.
    ///
    /// # Panics
    /// If there are more than [`Plan::evaluations_per_query`], or one is for another circuit.
    pub fn query(&self, evaluations: &[Inputs]) -> Result<Vec<u8>, MessageError> {
        let count = self.plan.input_words();
        let mut words = Zeroizing::new(vec![0; count * self.plan.evaluations_per_query()]);
        for (evaluation, inputs) in evaluations.iter().enumerate() {
            for (index, &word) in inputs.words().iter().flatten().enumerate() {
                words[position(evaluation, index, count)] = word;
            }
        }
        self.cipher.seal(Direction::Query, &words)
    }

    /// The outputs of a reply's first `count` evaluations. The tag shows only that the enclave made
    /// the reply, and not for which query, so its receipt must have been verified.
    pub fn open(&self, reply: &[u8], count: usize) -> Result<Vec<Numbers>, ReplyError> {
        let (each, most) = (self.plan.output_words(), self.plan.evaluations_per_query());
        let words = self
            .cipher
            .open(Direction::Reply, reply, each * most)
            .map_err(ReplyError::malformed)?;
        let evaluation = |evaluation| {
            let mut own = (0..each).map(|index| words[position(evaluation, index, each)]);
            self.plan
                .circuit()
                .outputs(|_, _| own.next().expect("there is a word for each element"))
        };
        Ok((0..count.min(most)).map(evaluation).collect())
    }
}
