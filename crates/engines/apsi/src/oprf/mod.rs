//! The VOPRF of RFC 9497 with ristretto255-SHA512.
//!
//! A request is blinded elements laid end to end. Its response is the evaluated elements and then
//! one proof for them all.

mod evaluate;

use std::fmt;

use curve25519_dalek::ristretto::CompressedRistretto;
use curve25519_dalek::traits::IsIdentity;
use curve25519_dalek::{RistrettoPoint, Scalar};
use quoth_merkle_commit::Digest;
use rand_core::OsRng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use voprf::{EvaluationElement, Proof, Ristretto255, VoprfClient, VoprfServer};
use zeroize::Zeroizing;

/// The most elements that a server takes in one request.
pub const MAX_ELEMENTS: usize = 16_384;

/// Fewer, so that requests can be answered and checked side by side, and each in a short time.
const ELEMENTS_PER_REQUEST: usize = 1024;

const ELEMENT_BYTES: usize = 32;
const PROOF_BYTES: usize = 64;
const KEY_FILE_HEADER: &str = "quoth/v1/oprf-key\n";

/// Whoever has it can test guesses against the set, but learns nothing of a query. Wiped when dropped.
pub struct Key {
    secret: Zeroizing<Scalar>,
    server: VoprfServer<Ristretto255>,
}

/// What proofs are checked against. It is written as hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicKey(#[serde(with = "hex")] [u8; ELEMENT_BYTES]);

/// What the OPRF is applied to. Items and the reserved input are hashed apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Input(pub [u8; 32]);

/// The first half of the RFC's output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Output(pub [u8; 32]);

/// Inputs on their way to a server, which can tell only how many there are.
pub struct Blinded {
    inputs: Vec<Input>,
    blinds: Vec<Vec<VoprfClient<Ristretto255>>>,
    requests: Vec<Vec<u8>>,
}

/// Why a key, a request or a response was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum OprfError {
    #[error("the OPRF key is damaged, or from a later release")]
    Key,
    #[error("an OPRF request is 1 to {MAX_ELEMENTS} elements of {ELEMENT_BYTES} bytes")]
    RequestSize,
    #[error("the OPRF's response is not one element for each input and a proof")]
    ResponseSize,
    #[error("an OPRF element is the identity, or is not in the group")]
    Element,
    #[error("the OPRF's proof does not hold for the key in the manifest")]
    Proof,
}

impl Key {
    /// Draws a key from the operating system's randomness.
    pub fn generate() -> Self {
        Self::from_bytes(Zeroizing::new(Scalar::random(&mut OsRng)).as_bytes())
            .expect("a random scalar is not zero")
    }

    /// Reads the RFC's encoding of a secret key.
    pub fn from_bytes(bytes: &[u8; 32]) -> Result<Self, OprfError> {
        let server = VoprfServer::new_with_key(bytes).map_err(|_| OprfError::Key)?;
        Ok(Self { secret: Zeroizing::new(Scalar::from_bytes_mod_order(*bytes)), server })
    }

    /// The text of a key file.
    pub fn to_secret_text(&self) -> Zeroizing<String> {
        let digits = Zeroizing::new(hex::encode(self.secret.as_bytes()));
        Zeroizing::new([KEY_FILE_HEADER, &digits, "\n"].concat())
    }

    /// What goes in the manifest.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.server.get_public_key().compress().0)
    }

    /// The output that a client would get for this input.
    pub fn evaluate(&self, input: &Input) -> Output {
        Output::from_rfc(
            &self.server.evaluate(&input.0).expect("no hash is known to be the identity"),
        )
    }

    /// Answers a client's request.
    pub fn answer(&self, request: &[u8]) -> Result<Vec<u8>, OprfError> {
        evaluate::with_proof(self, request, &Zeroizing::new(Scalar::random(&mut OsRng)))
    }
}

impl PublicKey {
    /// The name of the secret key's file in a folder of keys.
    pub fn file_name(&self) -> String {
        format!("{self}.key")
    }

    /// Reads that file.
    pub fn secret_from_text(&self, text: &str) -> Result<Key, OprfError> {
        let digits = text.strip_prefix(KEY_FILE_HEADER).ok_or(OprfError::Key)?;
        let mut bytes = Zeroizing::new([0; 32]);
        hex::decode_to_slice(digits.trim(), &mut *bytes).map_err(|_| OprfError::Key)?;
        Some(Key::from_bytes(&bytes)?).filter(|key| key.public() == *self).ok_or(OprfError::Key)
    }

    pub(crate) fn point(&self) -> Result<RistrettoPoint, OprfError> {
        element(&self.0)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl Input {
    /// For an item, after its normalisation.
    pub fn item(item: &[u8]) -> Self {
        Self::hashed_item(Digest::of(item))
    }

    /// An item's input, given the item's SHA-256.
    pub fn hashed_item(hash: Digest) -> Self {
        Self(Digest::tagged("item", &[&hash.0]).0)
    }

    /// Its output seeds the entries that fill a table up.
    pub fn padding() -> Self {
        Self(Digest::tagged("padding", &[]).0)
    }
}

impl Output {
    fn from_rfc(output: &[u8]) -> Self {
        Self(*output.first_chunk().expect("SHA-512 is longer"))
    }
}

impl Blinded {
    /// How many inputs make one request for each thread. A caller that must be able to stop soon
    /// takes that many at a time.
    pub fn inputs_at_a_time() -> usize {
        ELEMENTS_PER_REQUEST * rayon::current_num_threads()
    }

    /// Blinds each input afresh, so that repeated ones do not show.
    pub fn new(inputs: Vec<Input>) -> Self {
        let blind = |input: &Input| {
            let blinded = VoprfClient::blind(&input.0, &mut OsRng).expect("the input is not empty");
            (blinded.state, <[u8; ELEMENT_BYTES]>::from(blinded.message.serialize()))
        };
        let request = |inputs: &[Input]| {
            let (blinds, elements): (Vec<_>, Vec<_>) = inputs.par_iter().map(blind).unzip();
            (blinds, elements.into_flattened())
        };
        let (blinds, requests) = inputs.chunks(ELEMENTS_PER_REQUEST).map(request).unzip();
        Self { inputs, blinds, requests }
    }

    /// What to send.
    pub fn requests(&self) -> &[Vec<u8>] {
        &self.requests
    }

    /// Checks the responses, given in the order of the requests, and takes the blinds off.
    pub fn finish(self, responses: &[Vec<u8>], key: PublicKey) -> Result<Vec<Output>, OprfError> {
        if responses.len() != self.requests.len() {
            return Err(OprfError::ResponseSize);
        }
        let key = key.point()?;
        let parts = self.inputs.par_chunks(ELEMENTS_PER_REQUEST).zip(&self.blinds).zip(responses);
        let outputs = parts.map(|((inputs, blinds), response)| {
            unblind(&inputs.iter().map(|input| &input.0[..]).collect(), blinds, response, key)
        });
        Ok(outputs.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

fn unblind(
    inputs: &Vec<&[u8]>,
    blinds: &Vec<VoprfClient<Ristretto255>>,
    response: &[u8],
    key: RistrettoPoint,
) -> Result<Vec<Output>, OprfError> {
    if response.len() != blinds.len() * ELEMENT_BYTES + PROOF_BYTES {
        return Err(OprfError::ResponseSize);
    }
    let (elements, proof) = response.split_at(response.len() - PROOF_BYTES);
    let elements = elements.chunks(ELEMENT_BYTES).map(EvaluationElement::deserialize);
    let elements: Vec<_> = elements.collect::<Result<_, _>>().map_err(|_| OprfError::Element)?;
    let outputs = Proof::deserialize(proof).and_then(|proof| {
        let outputs = VoprfClient::batch_finalize(inputs, blinds, &elements, &proof, key)?;
        outputs.map(|output| output.map(|output| Output::from_rfc(&output))).collect()
    });
    outputs.map_err(|_| OprfError::Proof)
}

fn element(bytes: &[u8; ELEMENT_BYTES]) -> Result<RistrettoPoint, OprfError> {
    let point = CompressedRistretto(*bytes).decompress();
    point.filter(|point| !point.is_identity()).ok_or(OprfError::Element)
}

#[cfg(test)]
mod tests;
