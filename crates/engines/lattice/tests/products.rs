//! Products of ciphertexts, the packed formats, and interpolation.

use quoth_lattice::packed::{self, PackedError};
use quoth_lattice::*;
use rand::{RngExt, SeedableRng, rngs::StdRng};

const T: u64 = 65_537;

fn parameters(degree: usize, bits: u32, count: usize, backend: Backend) -> Parameters {
    let primes: Vec<u64> = ntt_primes(degree, bits).take(count).collect();
    Parameters::new(degree, &primes, T, backend).unwrap()
}

fn random_values(count: usize, seed: u64) -> Vec<u64> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..count).map(|_| rng.random_range(0..T)).collect()
}

#[test]
fn sums_of_products_are_slot_by_slot_and_the_same_on_both_backends() {
    // Primes that the vectorised kernels take, those at their limit, and those past it.
    for (degree, bits, count) in [(4096, 36, 3), (8192, 45, 4), (8192, 60, 3)] {
        let bfv = parameters(degree, bits, count, Backend::Fastest);
        let (key, encoder) = (SecretKey::generate(&bfv).unwrap(), BatchEncoder::new(&bfv).unwrap());
        let slots = [1, 2, 3].map(|seed| random_values(degree, seed));
        let fresh =
            slots.each_ref().map(|slots| key.encrypt(&encoder.encode(slots).unwrap()).unwrap());
        let relin_key = key.relin_key().unwrap();

        let [fastest, portable] = [Backend::Fastest, Backend::Portable].map(|backend| {
            let bfv = parameters(degree, bits, count, backend);
            let multiplier = Multiplier::new(&bfv, 2);
            let [a, b, c] =
                fresh.clone().map(|x| multiplier.factor(bfv.to_ntt(bfv.expand_seed(x))));
            let sum = multiplier.sum_of_products(&[[&a, &b], [&c, &c]]);
            let key = bfv.expand_relin_key(relin_key.clone());
            bfv.to_coefficients(bfv.relinearise(sum, &key, Lift::Centred))
        });
        assert!(fastest == portable);
        let [a, b, c] = &slots;
        let expected: Vec<u64> = (0..degree).map(|i| (a[i] * b[i] + c[i] * c[i]) % T).collect();
        assert!(*encoder.decode(&key.decrypt(&fastest)) == expected, "{bits} bits");
    }
}

#[test]
fn the_largest_possible_sum_of_products_does_not_wrap() {
    let (bfv, terms) = (parameters(4096, 36, 3, Backend::Fastest), 100);
    // Every coefficient is just under Q/2, which no encryption is likely to give.
    let almost_half = bfv.plaintext(vec![T / 2; 4096]).unwrap();
    let extreme = bfv.to_ntt(bfv.trivial_ciphertext(&almost_half));
    let [tight, roomy] = [terms, 1 << 50].map(|room| {
        let multiplier = Multiplier::new(&bfv, room);
        let factor = multiplier.factor(extreme.clone());
        multiplier.sum_of_products(&vec![[&factor; 2]; terms])
    });
    assert!(tight == roomy);
}

#[test]
fn packed_ciphertexts_decrypt_and_damaged_ones_are_refused() {
    for bfv in
        [parameters(2048, 45, 1, Backend::Fastest), parameters(4096, 36, 3, Backend::Fastest)]
    {
        let key = SecretKey::generate(&bfv).unwrap();
        let message = bfv.plaintext(random_values(bfv.degree(), 4)).unwrap();
        let (mut fresh, mut rounded) = (Vec::new(), Vec::new());
        packed::write_seeded(&bfv, &key.encrypt(&message).unwrap(), &mut fresh);
        let ciphertext = bfv.expand_seed(packed::read_seeded(&bfv, &fresh).unwrap());
        packed::write_rounded(&bfv, ciphertext, [19, 26], &mut rounded);
        assert_eq!(rounded.len(), bfv.degree() * 45 / 8);
        assert!(*key.decrypt(&packed::read_rounded(&bfv, &rounded, [19, 26]).unwrap()) == message);

        let refusal = |bytes: &[u8]| packed::read_seeded(&bfv, bytes).err();
        assert_eq!(refusal(&vec![0xff; fresh.len()]), Some(PackedError::Coefficient));
        assert!(matches!(refusal(&fresh[1..]), Some(PackedError::Length { .. })));
        assert!(packed::read_rounded(&bfv, &rounded[1..], [19, 26]).is_err());
    }
}

#[test]
fn words_of_any_width_come_back() {
    let mut rng = StdRng::seed_from_u64(5);
    for bits in 1..=64 {
        let words: Vec<u64> = (0..37).map(|_| rng.random::<u64>() >> (64 - bits)).collect();
        let mut bytes = Vec::new();
        packed::pack(words.iter().copied(), bits, &mut bytes);
        assert_eq!(bytes.len(), (37 * bits as usize).div_ceil(8));
        assert!((0..40).map(|i| packed::word(&bytes, bits, i)).eq(words.into_iter().chain([0; 3])));
    }
}

#[test]
fn polynomials_take_the_values_asked_unless_a_point_repeats() {
    let field = BatchEncoder::new(&parameters(2048, 45, 1, Backend::Fastest)).unwrap();
    let at = |polynomial: &[Lanes], point: &Lanes| -> Lanes {
        std::array::from_fn(|i| {
            polynomial.iter().rev().fold(0, |sum, c| (sum * point[i] + c[i]) % T)
        })
    };
    for count in [1, 2, 41] {
        let mut points: Vec<Lanes> =
            (0..count).map(|k| std::array::from_fn(|i| (k * 1009 + 77 * i) as u64 % T)).collect();
        let values = [random_values(count * LANES, 6).as_chunks().0.to_vec()];
        let vanishing = field.with_roots(&points);
        let through = field.interpolate(&points, &vanishing, &values).unwrap();
        for (point, value) in points.iter().zip(&values[0]) {
            assert_eq!((at(&vanishing, point), at(&through[0], point)), ([0; LANES], *value));
        }
        points.push([77 * 5; LANES]);
        assert!(field.interpolate(&points, &field.with_roots(&points), &[]).is_none());
    }
}
