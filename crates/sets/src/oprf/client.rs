//! The client's side: blinding inputs, and taking the blinds off a proven response.

use curve25519_dalek::Scalar;
use rand_core::OsRng;
use rayon::prelude::*;
use voprf::{EvaluationElement, OprfClient, Ristretto255, VoprfClient};
use zeroize::Zeroizing;

use super::{ELEMENT_BYTES, Input, OprfError, Output, PublicKey, Weights, proof};

/// Fewer than a server takes, so that requests can be answered and checked side by side, and each
/// in a short time.
pub(super) const ELEMENTS_PER_REQUEST: usize = 1024;

/// An input and its blind.
type Pair = [[u8; 32]; 2];

/// Inputs on their way to a server, which can tell only how many there are.
pub struct Blinded {
    pairs: Zeroizing<Vec<Pair>>,
    requests: Vec<Vec<u8>>,
}

/// One request and its response as a bundle keeps them, which proves the outputs to anyone who has
/// the public key. The blinds reveal the inputs, so this never goes to a server.
pub struct Evidence {
    /// Each input, followed by its blind.
    pub blinded_inputs: Vec<u8>,
    /// The evaluated elements and their proof.
    pub response: Vec<u8>,
}

impl Blinded {
    /// How many inputs make one request for each thread. A caller that must be able to stop soon
    /// takes that many at a time.
    pub fn inputs_at_a_time() -> usize {
        ELEMENTS_PER_REQUEST * rayon::current_num_threads()
    }

    /// Blinds each input afresh, so that repeated ones do not show.
    pub fn new(inputs: Vec<Input>) -> Self {
        let pair = |input: &Input| [input.0, Scalar::random(&mut OsRng).to_bytes()];
        let pairs = Zeroizing::new(inputs.iter().map(pair).collect::<Vec<_>>());
        let requests = pairs.chunks(ELEMENTS_PER_REQUEST).map(request).collect();
        Self { pairs, requests }
    }

    /// What to send.
    pub fn requests(&self) -> &[Vec<u8>] {
        &self.requests
    }

    /// The evidence for each request, given the responses in the same order.
    pub fn evidence(&self, responses: &[Vec<u8>]) -> Vec<Evidence> {
        let evidence = |(pairs, response): (&[Pair], &Vec<u8>)| Evidence {
            blinded_inputs: pairs.as_flattened().concat(),
            response: response.clone(),
        };
        self.pairs.chunks(ELEMENTS_PER_REQUEST).zip(responses).map(evidence).collect()
    }

    /// Checks the responses, given in the order of the requests, and takes the blinds off.
    pub fn finish(
        self,
        responses: &[Vec<u8>],
        key: PublicKey,
        weights: Weights,
    ) -> Result<Vec<Output>, OprfError> {
        if responses.len() != self.requests.len() {
            return Err(OprfError::ResponseSize);
        }
        let parts = self.pairs.par_chunks(ELEMENTS_PER_REQUEST).zip(&self.requests).zip(responses);
        let outputs = parts.map(|((pairs, request), response)| {
            unblind(pairs, proof::verify(key, request, response, weights)?)
        });
        Ok(outputs.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

impl Evidence {
    /// Blinds each input again, checks the proof, and returns the inputs with their outputs.
    pub fn verify(&self, key: PublicKey) -> Result<Vec<(Input, Output)>, OprfError> {
        let pairs: &[Pair] = self.blinded_inputs.as_chunks().0.as_chunks().0;
        let evaluated = proof::verify(key, &request(pairs), &self.response, Weights::WholeBatch)?;
        Ok(pairs.iter().map(|&[input, _]| Input(input)).zip(unblind(pairs, evaluated)?).collect())
    }
}

/// A blind of zero gives the identity, which no proof holds for.
fn request(pairs: &[Pair]) -> Vec<u8> {
    pairs
        .par_iter()
        .map(|[input, blind]| blinded(input, blind))
        .collect::<Vec<_>>()
        .into_flattened()
}

fn unblind(pairs: &[Pair], evaluated: &[[u8; ELEMENT_BYTES]]) -> Result<Vec<Output>, OprfError> {
    pairs.iter().zip(evaluated).map(|([input, blind], it)| output(input, blind, it)).collect()
}

pub(super) fn blinded(input: &[u8], blind: &[u8; 32]) -> [u8; ELEMENT_BYTES] {
    let blind = Scalar::from_bytes_mod_order(*blind);
    let blinded = VoprfClient::<Ristretto255>::deterministic_blind_unchecked(input, blind);
    blinded.expect("the input is not empty").message.serialize().into()
}

/// Once the proof has held, the RFC's `Finalize` is the same in every mode.
pub(super) fn output(input: &[u8], blind: &[u8], evaluated: &[u8]) -> Result<Output, OprfError> {
    let finalize = || {
        OprfClient::<Ristretto255>::deserialize(blind)?
            .finalize(input, &EvaluationElement::deserialize(evaluated)?)
    };
    finalize().map(|output| Output::from_rfc(&output)).or(Err(OprfError::Element))
}
