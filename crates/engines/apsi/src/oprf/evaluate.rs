//! The RFC's `BlindEvaluate` for a batch, with the proof of its section 2.2.1.
//!
//! The `voprf` crate, which does all the rest and checks these proofs, spends a constant-time
//! multiplication on each term of the composite. Those terms are public, so one multiscalar
//! multiplication can take them all, and that nearly halves the server's work.

use curve25519_dalek::traits::VartimeMultiscalarMul;
use curve25519_dalek::{RistrettoPoint, Scalar};
use sha2::{Digest, Sha512};
use voprf::{CipherSuite, Group, Ristretto255};
use zeroize::Zeroizing;

use super::{ELEMENT_BYTES, Key, MAX_ELEMENTS, OprfError, element};

const CONTEXT: &[u8] = b"OPRFV1-\x01-ristretto255-SHA512";

pub(super) fn with_proof(key: &Key, request: &[u8], nonce: &Scalar) -> Result<Vec<u8>, OprfError> {
    let (blinded, rest) = request.as_chunks::<ELEMENT_BYTES>();
    if !rest.is_empty() || !(1..=MAX_ELEMENTS).contains(&blinded.len()) {
        return Err(OprfError::RequestSize);
    }
    let points: Vec<RistrettoPoint> = blinded.iter().map(element).collect::<Result<_, _>>()?;
    // Doubles can be encoded with one inversion between them.
    let half = Zeroizing::new(*key.secret * Scalar::from(2u8).invert());
    let halves: Vec<RistrettoPoint> = points.iter().map(|point| point * *half).collect();
    let evaluated = RistrettoPoint::double_and_compress_batch(&halves);

    let public = key.public().0;
    let seed = Sha512::digest(framed(&[&public, &[b"Seed-", CONTEXT].concat()]));
    let weights = (0u16..).zip(blinded.iter().zip(&evaluated)).map(|(index, (c, d))| {
        hash_to_scalar(&[
            &framed(&[&seed]),
            &index.to_be_bytes(),
            &framed(&[c, &d.0]),
            b"Composite",
        ])
    });
    let composite = RistrettoPoint::vartime_multiscalar_mul(weights.collect::<Vec<_>>(), &points);

    let [m, z, t2, t3] =
        [composite, composite * *key.secret, RistrettoPoint::mul_base(nonce), composite * nonce]
            .map(|point| point.compress().0);
    let challenge = hash_to_scalar(&[&framed(&[&public, &m, &z, &t2, &t3]), b"Challenge"]);
    let proof = [challenge, nonce - challenge * *key.secret].map(|scalar| scalar.to_bytes());
    Ok(evaluated.iter().map(|element| element.0).chain(proof).flatten().collect())
}

/// Each part behind its length in two bytes.
fn framed(parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().flat_map(|part| [&(part.len() as u16).to_be_bytes(), *part].concat()).collect()
}

fn hash_to_scalar(parts: &[&[u8]]) -> Scalar {
    type Hash = <Ristretto255 as CipherSuite>::Hash;
    Ristretto255::hash_to_scalar::<Hash>(parts, &[b"HashToScalar-", CONTEXT])
        .expect("the tag is not empty")
}
