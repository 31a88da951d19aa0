//! The bound against the worst secret, mask, error and plaintext that we can construct.
//!
//! Every coefficient of the secret is 1, and of the mask nearly `Q/2`, so their product is as large
//! as can be. The error is as large as a public key can make it, with the signs that add up.

use quoth_circuit::{Built, Client, Plan};
use quoth_language::Number;
use quoth_lattice::seal::{self, Version};
use quoth_lattice::{Backend, BatchEncoder, Parameters, SecretKey};

use crate::{answer, build, checked, squarings};

/// Overwrites the coefficients that end a SEAL object.
fn with_words(mut object: Vec<u8>, words: Vec<u64>) -> Vec<u8> {
    object.truncate(object.len() - 8 * words.len());
    object.extend(words.into_iter().flat_map(u64::to_le_bytes));
    object
}

fn all_ones_key(bfv: &Parameters) -> SecretKey {
    let transformed = bfv.primes().flat_map(|prime| {
        let ring = Parameters::new(bfv.degree(), &[prime], 3, Backend::Fastest).unwrap();
        ring.lift_plaintext(&ring.plaintext(vec![1; bfv.degree()]).unwrap()).limb(0).to_vec()
    });
    let any = seal::write_secret_key(&SecretKey::generate(bfv).unwrap(), Version::DEFAULT);
    seal::read_secret_key(bfv, &with_words(any.to_vec(), transformed.collect())).unwrap()
}

/// An encryption of zero under that key.
fn worst_ciphertext(bfv: &Parameters) -> Vec<u8> {
    let primes: Vec<i128> = bfv.primes().take(bfv.fresh_limbs()).map(i128::from).collect();
    let (n, (last, others)) = (bfv.degree() as i128, primes.split_last().unwrap());
    // This also leaves the largest remainder when the last prime is dropped.
    let mask = others.iter().product::<i128>() * 499 / 1000 * last + last / 2;
    let error = |j| if j < n / 2 { -n / 2 } else { n / 2 };
    let c0 = primes
        .iter()
        .flat_map(|&q| (0..n).map(move |j| (error(j) - mask % q * (2 * j + 2 - n)).rem_euclid(q)));
    let c1 = primes.iter().flat_map(|&q| (0..n).map(move |_| mask % q));
    let mut zero = Vec::new();
    seal::write_ciphertext(bfv, &bfv.zero_ciphertext(), Version::DEFAULT, &mut zero);
    with_words(zero, c0.chain(c1).map(|word| word as u64).collect())
}

/// The numbers whose plaintext has the largest coefficients, with the error's signs.
fn worst_plain() -> String {
    let plan = build("degree 8192; input x; output x").plan;
    let (bfv, t) = (plan.parameters(), plan.parameters().plain_modulus());
    let coefficient = |j: usize| [t / 2, 0, t / 2 + 1][(j.cmp(&4096) as i8 + 1) as usize];
    let slots = BatchEncoder::new(bfv)
        .unwrap()
        .decode(&bfv.plaintext((0..8192).map(coefficient).collect()).unwrap());
    let centred = |&x: &u64| (x as i64 - if x > t / 2 { t as i64 } else { 0 }).to_string();
    format!("plain w[4096] = {}", slots[..4096].iter().map(centred).collect::<Vec<_>>().join(","))
}

/// The bits of budget that the output has beyond those that the bound promises.
fn slack(
    built: Built,
    key: fn(&Parameters) -> SecretKey,
    query: impl Fn(&Client, &Plan) -> Vec<u8>,
) -> f64 {
    let plan = &built.plan;
    let (bfv, secret) = (plan.parameters(), key(plan.parameters()));
    let copy =
        seal::read_secret_key(bfv, &seal::write_secret_key(&secret, Version::DEFAULT)).unwrap();
    let client = Client::with_key(copy, plan.clone());
    let reply = answer(&built, &client, query(&client, plan));

    let output = &plan.parse_reply(&reply).unwrap()[0];
    assert!(secret.decrypt(output).coefficients().iter().all(|&m| m == 0), "it decrypts wrongly");
    secret.noise_budget_vartime(output) - plan.noise_budgets().next().unwrap()
}

#[test]
fn the_worst_inputs_come_close_to_the_bound_and_stay_within_it() {
    let multiply_plain = format!("slots 4096; {}; y = multiply_plain x w", worst_plain());
    for (steps, most_slack) in [
        ("y = negate x", 0.1),
        ("y = add x x", 0.1),
        ("y = multiply_plain x -30000", 0.1),
        ("plain c = 32768; y = multiply_plain x c", 0.1),
        (&multiply_plain, 0.1),
        ("y = switch_modulus x", 0.1),
        ("y = square x", 1.1),
        ("p = multiply x x; y = relinearise p", 1.1),
        // A key's errors are drawn at random, so these are not the worst.
        ("slots 2; y = rotate x 1", 10.0),
    ] {
        let built = build(&format!("degree 8192; input x; {steps}; output y"));
        let slack = slack(built, all_ones_key, |_, plan| worst_ciphertext(plan.parameters()));
        println!("{slack:.2} bits of slack for {:.40}", steps.rsplit("; ").next().unwrap());
        assert!((0.0..most_slack).contains(&slack), "{slack} bits of slack for {steps:.60}");
    }
}

#[test]
fn the_deepest_circuit_decrypts_under_the_worst_secret_and_a_random_one() {
    let random = |bfv: &Parameters| SecretKey::generate(bfv).unwrap();
    for key in [all_ones_key, random] {
        let zero = [[("x0".into(), vec![Number::Whole(0)])].into()];
        let slack = slack(build(&squarings(8)), key, |client, plan| {
            client.query(&checked(plan.circuit(), &zero)).unwrap()
        });
        println!("{slack:.0} bits of slack after 8 squarings");
        assert!(slack > 0.0);
    }
}
