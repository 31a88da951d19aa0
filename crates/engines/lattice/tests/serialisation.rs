//! SEAL objects: what we write we read, and damaged ones are refused with their cause.

use quoth_lattice::seal::{self, FormatError, Version};
use quoth_lattice::{Backend, Parameters, SecretKey};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

const HEADER: usize = 16;
/// Where the first coefficient of a ciphertext lies.
const WORDS: usize = 113;

struct Sample {
    bfv: Parameters,
    key: SecretKey,
    seeded: Vec<u8>,
}

impl Sample {
    fn new() -> Self {
        let primes = [0xf_fffe_e001, 0xf_fffc_4001, 0x1f_fffe_0001];
        let bfv = Parameters::new(4096, &primes, 2_056_193, Backend::Fastest).unwrap();
        let key = SecretKey::generate(&bfv).unwrap();
        let ciphertext = key.encrypt(&bfv.plaintext(vec![7; 4096]).unwrap()).unwrap();
        let mut seeded = Vec::new();
        seal::write_seeded_ciphertext(&bfv, &ciphertext, Version { minor: 1 }, &mut seeded);
        Self { bfv, key, seeded }
    }

    fn decrypt(&self, mut bytes: &[u8]) -> Result<u64, FormatError> {
        let (ciphertext, _) = seal::read_ciphertext(&self.bfv, &mut bytes, 2)?;
        Ok(self.key.decrypt(&ciphertext).coefficients()[0])
    }

    fn with_body(&self, compression: u8, body: &[u8]) -> Vec<u8> {
        let size = (HEADER + body.len()) as u64;
        [&self.seeded[..5], &[compression, 0, 0], &size.to_le_bytes(), body].concat()
    }
}

fn zlib(body: &[u8]) -> Vec<u8> {
    miniz_oxide::deflate::compress_to_vec_zlib(body, 1)
}

fn zstd(body: &[u8]) -> Vec<u8> {
    compress_to_vec(body, CompressionLevel::Fastest)
}

#[test]
fn ciphertexts_and_keys_survive_a_round_trip() {
    let Sample { bfv, key, seeded } = Sample::new();
    let (ciphertext, version) = seal::read_ciphertext(&bfv, &mut &seeded[..], 2).unwrap();
    assert_eq!(version, Version { minor: 1 });
    let mut full = Vec::new();
    seal::write_ciphertext(&bfv, &ciphertext, version, &mut full);
    assert!(seal::read_ciphertext(&bfv, &mut &full[..], 2).unwrap().0 == ciphertext);
    let key = seal::read_secret_key(&bfv, &seal::write_secret_key(&key, version)).unwrap();
    assert_eq!(key.decrypt(&ciphertext).coefficients(), [7; 4096]);
}

#[test]
fn compressed_bodies_are_read_but_never_past_the_expected_size() {
    let sample = Sample::new();
    for (mode, compress) in [(1, zlib as fn(&[u8]) -> Vec<u8>), (2, zstd)] {
        let body = compress(&sample.seeded[HEADER..]);
        assert_eq!(sample.decrypt(&sample.with_body(mode, &body)), Ok(7));
        assert_eq!(
            sample.decrypt(&sample.with_body(mode, &body[..body.len() / 2])),
            Err(FormatError::Corrupt)
        );
        let bomb = sample.with_body(mode, &compress(&vec![0; 64 << 20]));
        assert_eq!(sample.decrypt(&bomb), Err(FormatError::TooLarge(131_328)));
    }
}

#[test]
fn each_damaged_field_is_named() {
    let sample = Sample::new();
    let cases = [
        (0, FormatError::NotSeal),
        (3, FormatError::Version { major: 0x44, minor: 1 }),
        (5, FormatError::Compression(0x40)),
        (6, FormatError::Field("reserved field")),
        (15, FormatError::Truncated),
        (16, FormatError::Parameters),
        (48, FormatError::Field("NTT flag")),
        (49, FormatError::Field("number of polynomials")),
        (57, FormatError::Field("degree")),
        (65, FormatError::Field("number of primes")),
        (73, FormatError::Field("scale")),
        (81, FormatError::Field("correction factor")),
        (WORDS - 1, FormatError::Field("array length")),
        (WORDS + 4, FormatError::Coefficient),
    ];
    for (offset, expected) in cases {
        let mut damaged = sample.seeded.clone();
        damaged[offset] ^= 0x40;
        assert_eq!(sample.decrypt(&damaged), Err(expected), "offset {offset}");
    }
    let padded = sample.with_body(0, &[&sample.seeded[HEADER..], &[0]].concat());
    assert_eq!(sample.decrypt(&padded), Err(FormatError::TrailingBytes));
}

#[test]
fn every_truncation_is_refused_even_with_a_matching_header() {
    let sample = Sample::new();
    let length = sample.seeded.len();
    for end in (HEADER..WORDS + 16).chain(length - 100..length) {
        assert!(sample.decrypt(&sample.seeded[..end]).is_err());
        assert!(sample.decrypt(&sample.with_body(0, &sample.seeded[HEADER..end])).is_err());
    }
}

#[test]
fn galois_keys_are_bounded_and_must_hold_what_is_asked_for() {
    let Sample { bfv, key, .. } = Sample::new();
    let write = |count: usize| {
        let keys: Vec<_> = (0..count).map(|i| key.galois_key(2 * i + 3).unwrap()).collect();
        seal::write_galois_keys(&bfv, &keys, Version::DEFAULT)
    };
    let refusal = |bytes: &[u8], element| seal::read_galois_keys(&bfv, bytes, &[element]).err();
    let mut keys = write(2);
    assert_eq!(refusal(&keys, 5), None);
    assert_eq!(refusal(&keys, 7), Some(FormatError::MissingGaloisKey(7)));
    assert_eq!(refusal(&[&keys[..], &[0]].concat(), 5), Some(FormatError::TrailingBytes));
    assert_eq!(refusal(&write(seal::MAX_GALOIS_KEYS + 1), 5), Some(FormatError::TooManyKeys));
    keys[HEADER + 32 + 8 + 7] = 1;
    assert_eq!(refusal(&keys, 5), Some(FormatError::Field("number of key parts")));
    keys[HEADER + 32 + 7] = 1;
    assert_eq!(refusal(&keys, 5), Some(FormatError::Field("number of key slots")));
}
