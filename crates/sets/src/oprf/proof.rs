//! The proof that one key gave every element of a batch, from section 2.2 of the RFC.
//!
//! The `voprf` crate has this proof too, but only with the RFC's weights. It also spends a
//! constant-time multiplication on each term of the composite. Those terms are public, so here one
//! multiscalar multiplication takes them all, which nearly halves the work.

use curve25519_dalek::traits::VartimeMultiscalarMul;
use curve25519_dalek::{RistrettoPoint, Scalar};
use sha2::{Digest, Sha512};
use voprf::{CipherSuite, Group, Ristretto255};
use zeroize::Zeroizing;

use super::{ELEMENT_BYTES, Key, MAX_ELEMENTS, OprfError, PublicKey, element};

const CONTEXT: &[u8] = b"OPRFV1-\x01-ristretto255-SHA512";

type Element = [u8; ELEMENT_BYTES];

/// What the weights of a batch's random linear combination are hashed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weights {
    /// Every element of the request and the response, as in Privacy Pass (Davidson et al., 2018).
    WholeBatch,
    /// Their own pair of elements alone, as in RFC 9497. The key's holder can then search for wrong
    /// elements whose errors cancel, by Wagner's algorithm, in about `2^33` steps for 1,024 of them.
    /// Only sets in APSI's own layout use these, since their released clients take no others.
    Rfc9497,
}

/// The RFC's `BlindEvaluate` for a batch: the evaluated elements, and then the proof.
pub(super) fn evaluate(
    key: &Key,
    request: &[u8],
    weights: Weights,
    nonce: &Scalar,
) -> Result<Vec<u8>, OprfError> {
    let (blinded, points) = parse_request(request)?;
    // Doubles can be encoded with one inversion between them.
    let half = Zeroizing::new(*key.secret * Scalar::from(2u8).invert());
    let halves: Vec<RistrettoPoint> = points.iter().map(|point| point * *half).collect();
    let mut response: Vec<Element> =
        RistrettoPoint::double_and_compress_batch(&halves).iter().map(|it| it.0).collect();

    let m = RistrettoPoint::vartime_multiscalar_mul(
        weights.of(key.public(), blinded, &response),
        &points,
    );
    let challenge =
        challenge(key.public(), [m, m * *key.secret, RistrettoPoint::mul_base(nonce), m * nonce]);
    response.extend([challenge, nonce - challenge * *key.secret].map(|scalar| scalar.to_bytes()));
    Ok(response.into_flattened())
}

/// The RFC's `VerifyProof`. Returns the evaluated elements.
pub(super) fn verify<'a>(
    key: PublicKey,
    request: &[u8],
    response: &'a [u8],
    weights: Weights,
) -> Result<&'a [Element], OprfError> {
    let (blinded, blinded_points) = parse_request(request)?;
    let ([evaluated @ .., c, s], []) = response.as_chunks() else {
        return Err(OprfError::ResponseSize);
    };
    if evaluated.len() != blinded.len() {
        return Err(OprfError::ResponseSize);
    }
    let evaluated_points: Vec<_> = evaluated.iter().map(element).collect::<Result<_, _>>()?;
    let scalar = |bytes: &[u8; 32]| {
        Scalar::from_canonical_bytes(*bytes).into_option().ok_or(OprfError::Proof)
    };
    let (c, s, weights) = (scalar(c)?, scalar(s)?, weights.of(key, blinded, evaluated));
    let [m, z] = [blinded_points, evaluated_points]
        .map(|it| RistrettoPoint::vartime_multiscalar_mul(&weights, it));
    let commitments = [RistrettoPoint::mul_base(&s) + key.point()? * c, m * s + z * c];
    let holds = challenge(key, [m, z, commitments[0], commitments[1]]) == c;
    holds.then_some(evaluated).ok_or(OprfError::Proof)
}

impl Weights {
    pub(super) fn of(
        self,
        key: PublicKey,
        blinded: &[Element],
        evaluated: &[Element],
    ) -> Vec<Scalar> {
        let mut seed = Sha512::new().chain_update(framed(&[&key.0, &[b"Seed-", CONTEXT].concat()]));
        if self == Self::WholeBatch {
            [b"quoth/v1/whole-batch", blinded.as_flattened(), evaluated.as_flattened()]
                .iter()
                .for_each(|it| seed.update(it));
        }
        let seed = framed(&[&seed.finalize()]);
        let weight = |(index, (c, d)): (u16, (&Element, &Element))| {
            hash_to_scalar(&[&seed, &index.to_be_bytes(), &framed(&[c, d]), b"Composite"])
        };
        (0..).zip(blinded.iter().zip(evaluated)).map(weight).collect()
    }
}

fn parse_request(request: &[u8]) -> Result<(&[Element], Vec<RistrettoPoint>), OprfError> {
    let (blinded, rest) = request.as_chunks();
    if !rest.is_empty() || !(1..=MAX_ELEMENTS).contains(&blinded.len()) {
        return Err(OprfError::RequestSize);
    }
    Ok((blinded, blinded.iter().map(element).collect::<Result<_, _>>()?))
}

/// Takes the two composites, and then the two commitments.
fn challenge(key: PublicKey, points: [RistrettoPoint; 4]) -> Scalar {
    let [m, z, t2, t3] = points.map(|point| point.compress().0);
    hash_to_scalar(&[&framed(&[&key.0, &m, &z, &t2, &t3]), b"Challenge"])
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
