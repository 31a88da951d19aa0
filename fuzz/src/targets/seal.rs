//! SEAL's objects, compressed or not, in the smallest ring that has room for keys.

use std::sync::LazyLock;

use quoth_lattice::seal::{self, Version};
use quoth_lattice::{Backend, Levelled, Multiplier, Parameters, SecretKey, ntt_primes};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use crate::fixtures::tagged;

const DEGREE: usize = 2048;
const ELEMENT: usize = 3;
const HEADER_BYTES: usize = 16;

static BFV: LazyLock<Parameters> = LazyLock::new(|| {
    let primes: Vec<u64> = ntt_primes(DEGREE, 27).take(2).collect();
    Parameters::new(DEGREE, &primes, 257, Backend::Fastest).unwrap()
});

pub fn seeds() -> Vec<Vec<u8>> {
    let (key, version) = (SecretKey::generate(&BFV).unwrap(), Version::DEFAULT);
    let [mut zero, mut seeded, mut product] = [(); 3].map(|()| Vec::new());
    seal::write_ciphertext(&BFV, &BFV.zero_ciphertext(), version, &mut zero);
    let fresh = key.encrypt(&BFV.plaintext(vec![1; DEGREE]).unwrap()).unwrap();
    seal::write_seeded_ciphertext(&BFV, &fresh, version, &mut seeded);
    let square = Levelled::from(BFV.zero_ciphertext()).square(&Multiplier::new(&BFV, 1));
    seal::write_ciphertext(&BFV, &square, version, &mut product);
    let zlib = |body: &[u8]| miniz_oxide::deflate::compress_to_vec_zlib(body, 6);
    let zstd = |body: &[u8]| compress_to_vec(body, CompressionLevel::Fastest);
    vec![
        tagged(0, &seeded),
        tagged(0, &compressed(&zero, 1, zlib)),
        tagged(0, &compressed(&zero, 2, zstd)),
        tagged(0, &compressed(&seeded, 2, zstd)),
        tagged(1, &product),
        tagged(2, &seal::write_galois_keys(&BFV, &[key.galois_key(ELEMENT).unwrap()], version)),
        tagged(3, &seal::write_relin_key(&BFV, &key.relin_key().unwrap(), version)),
        tagged(4, &seal::write_secret_key(&key, version)),
    ]
}

pub fn run(input: &[u8]) -> bool {
    match input {
        [0, object @ ..] => ciphertext(object),
        [1, object @ ..] => seal::read_product(&BFV, object).is_ok(),
        [2, object @ ..] => seal::read_galois_keys(&BFV, object, &[ELEMENT]).is_ok(),
        [3, object @ ..] => seal::read_relin_key(&BFV, object).is_ok(),
        [4, object @ ..] => seal::read_secret_key(&BFV, object).is_ok(),
        _ => false,
    }
}

/// What was read can be written, and then reads the same.
fn ciphertext(mut object: &[u8]) -> bool {
    let Ok((first, version)) = seal::read_ciphertext(&BFV, &mut object, 1) else { return false };
    let mut written = Vec::new();
    seal::write_ciphertext(&BFV, &first, version, &mut written);
    let (second, _) = seal::read_ciphertext(&BFV, &mut &written[..], 1).unwrap();
    assert!(first.halves().iter().zip(second.halves()).all(|(a, b)| a.limb(0) == b.limb(0)));
    true
}

fn compressed(object: &[u8], mode: u8, compress: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let body = compress(&object[HEADER_BYTES..]);
    let size = (HEADER_BYTES + body.len()) as u64;
    [&object[..5], &[mode, 0, 0], &size.to_le_bytes(), &body].concat()
}
