//! The scheme through its public interface, on both backends.

use quoth_lattice::seal::{self, Version};
use quoth_lattice::*;
use rand::{RngExt, SeedableRng, rngs::StdRng};

const T: u64 = 2_056_193;
const PRIMES_4096: [u64; 3] = [0xf_fffe_e001, 0xf_fffc_4001, 0x1f_fffe_0001];
const PRIMES_8192: [u64; 5] =
    [0x7ff_fffd_8001, 0x7ff_fffc_8001, 0xfff_ffff_c001, 0xfff_fff6_c001, 0xfff_ffeb_c001];

fn parameter_sets(backend: Backend) -> [Parameters; 2] {
    [
        Parameters::new(4096, &PRIMES_4096, T, backend).unwrap(),
        Parameters::new(8192, &PRIMES_8192, 65_537, backend).unwrap(),
    ]
}

fn random_values(bfv: &Parameters, seed: u64) -> Vec<u64> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..bfv.degree()).map(|_| rng.random_range(0..bfv.plain_modulus())).collect()
}

fn encrypt(bfv: &Parameters, key: &SecretKey, message: &Plaintext) -> Ciphertext<Ntt> {
    bfv.to_ntt(bfv.expand_seed(key.encrypt(message).unwrap()))
}

#[test]
fn decryption_undoes_encryption_at_the_first_and_last_level_under_that_key_only() {
    for bfv in parameter_sets(Backend::Fastest) {
        let [key, other] = [(); 2].map(|()| SecretKey::generate(&bfv).unwrap());
        let message = bfv.plaintext(random_values(&bfv, 1)).unwrap();
        let [fresh, again] = [(); 2].map(|()| bfv.expand_seed(key.encrypt(&message).unwrap()));
        assert!(fresh.halves()[1] != again.halves()[1], "masks are fresh");
        assert!(*key.decrypt(&fresh) == message && *other.decrypt(&fresh) != message);
        assert!(*key.decrypt(&bfv.switch_to_last_level(fresh)) == message);
    }
}

#[test]
fn a_fresh_ciphertext_carries_an_error_of_the_right_size() {
    let [bfv, _] = parameter_sets(Backend::Fastest);
    let key = SecretKey::generate(&bfv).unwrap();
    let zero = bfv.expand_seed(key.encrypt(&bfv.plaintext(vec![0; 4096]).unwrap()).unwrap());
    let limit = PRIMES_4096[0] as f64 * PRIMES_4096[1] as f64 / T as f64 / 2.0;
    let largest_error = limit / key.noise_budget_vartime(&zero).exp2();
    assert!((7.5..21.5).contains(&largest_error), "{largest_error}");
}

#[test]
fn slots_multiply_and_add_one_by_one() {
    for bfv in parameter_sets(Backend::Fastest) {
        let (key, encoder) = (SecretKey::generate(&bfv).unwrap(), BatchEncoder::new(&bfv).unwrap());
        let [a, b, c] = [1, 2, 3].map(|seed| random_values(&bfv, seed));
        let encode = |slots: &[u64]| encoder.encode_vartime(slots).unwrap();
        let mut sum = encrypt(&bfv, &key, &encode(&c));
        bfv.multiply_add(
            &mut sum,
            [(&encrypt(&bfv, &key, &encode(&a)), &bfv.lift_plaintext(&encode(&b)))],
        );
        let expected: Vec<u64> =
            (0..bfv.degree()).map(|i| (a[i] * b[i] + c[i]) % bfv.plain_modulus()).collect();
        assert!(*encoder.decode(&key.decrypt(&bfv.to_coefficients(sum))) == expected);
    }
}

#[test]
fn an_automorphism_substitutes_a_power_of_x_with_the_same_bytes_on_both_backends() {
    for (fast, portable) in
        parameter_sets(Backend::Fastest).into_iter().zip(parameter_sets(Backend::Portable))
    {
        let (key, n, t) =
            (SecretKey::generate(&fast).unwrap(), fast.degree(), fast.plain_modulus());
        let message = random_values(&fast, 4);
        let ciphertext = encrypt(&fast, &key, &fast.plaintext(message.clone()).unwrap());
        for (element, digits) in
            [(3, Lift::Unsigned), (n + 1, Lift::Centred), (2 * n - 1, Lift::Centred)]
        {
            let bytes = seal::write_galois_keys(
                &fast,
                &[key.galois_key(element).unwrap()],
                Version::DEFAULT,
            );
            let galois = &seal::read_galois_keys(&fast, &bytes, &[element]).unwrap()[0];
            let rotated = fast.apply_galois(&ciphertext, galois, digits);
            assert!(rotated == portable.apply_galois(&ciphertext, galois, digits));

            let mut expected = vec![0; n];
            for (i, &m) in message.iter().enumerate() {
                expected[i * element % n] = if i * element / n % 2 == 0 { m } else { (t - m) % t };
            }
            assert!(key.decrypt(&fast.to_coefficients(rotated)).coefficients() == expected);
        }
    }
}

#[test]
fn a_matrix_product_equals_the_sum_of_its_terms_on_both_backends() {
    for backend in [Backend::Fastest, Backend::Portable] {
        let [bfv, wide] = parameter_sets(backend);
        let key = SecretKey::generate(&bfv).unwrap();
        let entry = |row: usize, column: usize| {
            bfv.plaintext(random_values(&bfv, (row * 10 + column) as u64)).unwrap()
        };
        let vector =
            |seed| Vec::from_iter((0..5).map(|row| encrypt(&bfv, &key, &entry(row, seed))));
        let vectors = [8, 9].map(vector);
        let mut products = vectors.clone();
        PlaintextMatrix::build(&bfv, 5, 3, entry).unwrap().multiply(&mut products, 0..5, 0..3);
        for (vector, products) in vectors.iter().zip(products) {
            let product = |column| {
                let plaintexts: Vec<_> =
                    (0..5).map(|row| bfv.lift_plaintext(&entry(row, column))).collect();
                let mut sum = bfv.zero_ciphertext();
                bfv.multiply_add(&mut sum, vector.iter().zip(&plaintexts));
                sum
            };
            assert!(products == [0, 1, 2].map(product));
        }
        assert!(matches!(
            PlaintextMatrix::build(&wide, 1, 1, entry),
            Err(MatrixError::PrimeTooLarge)
        ));
        assert!(matches!(
            PlaintextMatrix::build(&bfv, 0, 1, entry),
            Err(MatrixError::Shape { .. })
        ));
    }
}

#[test]
fn invalid_or_insecure_parameters_are_refused() {
    let refusal = |degree, primes: &[u64], t| {
        Parameters::new(degree, primes, t, Backend::Fastest).err().unwrap()
    };
    let [q0, q1, _] = PRIMES_4096;
    assert_eq!(refusal(3000, &PRIMES_4096, T), ParameterError::Degree(3000));
    assert_eq!(refusal(2048, &PRIMES_4096, T), ParameterError::Insecure { bits: 109, limit: 54 });
    assert!(matches!(refusal(4096, &[q0, q0, q0, q0, 0], T), ParameterError::Insecure { .. }));
    assert_eq!(refusal(4096, &[], T), ParameterError::NoPrimes);
    assert_eq!(refusal(4096, &[q0, q0], T), ParameterError::RepeatedPrime(q0));
    assert_eq!(refusal(4096, &[q0, 8193], 3), ParameterError::Prime(8193));
    assert_eq!(refusal(4096, &[q0, 0], 3), ParameterError::Prime(0));
    assert_eq!(refusal(4096, &[q0, q1], q0), ParameterError::PlainModulus(q0));
}

#[test]
fn values_outside_the_plaintext_space_make_no_plaintext() {
    let [bfv, _] = parameter_sets(Backend::Fastest);
    for outside in [T, 1 << 63, u64::MAX] {
        let mut values = vec![T - 1; 4096];
        values[4095] = outside;
        assert!(BatchEncoder::new(&bfv).unwrap().encode_vartime(&values).is_none());
        assert!(bfv.plaintext(values).is_none());
    }
    assert!(bfv.plaintext(vec![0; 4095]).is_none());
}
