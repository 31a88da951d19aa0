//! Real ciphertexts against the worst plaintexts known, at the longest sides.

use quoth_lattice::{Ciphertext, GaloisKey, Ntt, Plaintext, PlaintextMatrix, seal};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::bound::Model;
use super::operator::MeanNoise;
use crate::client::{Client, selection};
use crate::expansion::{expand, galois_element};
use crate::plan::{Digits, rounds};
use crate::server::select_columns;
use crate::{DEGREE, PLAIN_MODULUS, packing, parameters};

const PATTERNS: [&str; 4] = ["random", "constant", "alternating", "crafted"];
const HIGHEST: u64 = (PLAIN_MODULUS - 1) / 2;
const LOWEST: u64 = HIGHEST + 1;

/// One column for each pattern.
fn worst_columns(side: usize) -> [Vec<Plaintext>; 4] {
    let mut rng = StdRng::seed_from_u64(side as u64);
    let mut random = || (0..DEGREE).map(|_| rng.random_range(0..PLAIN_MODULUS)).collect();
    let columns: [Vec<Vec<u64>>; 4] = [
        (0..side).map(|_| random()).collect(),
        vec![vec![HIGHEST; DEGREE]; side],
        (0..side).map(|row| vec![[HIGHEST, LOWEST][row % 2]; DEGREE]).collect(),
        crafted_column(side),
    ];
    columns.map(|column| column.into_iter().map(packing::plaintext).collect())
}

/// Climbs to the signs that collect the most of the unsigned digits' mean in the constant term.
/// It needs no knowledge of any key.
fn crafted_column(side: usize) -> Vec<Vec<u64>> {
    let operator = MeanNoise::new(side);
    let signs = |errors| -> Vec<Vec<f64>> {
        operator
            .apply(&errors)
            .iter()
            .map(|poly| poly.iter().map(|x| x.signum()).collect())
            .collect()
    };
    let best = (0..10)
        .fold(signs(operator.resonant_errors()), |column, _| signs(operator.transpose(column)));
    // The constant term of a product pairs x^i with x^-i, which is -x^(N-i).
    let coefficient = |signs: &[f64], i: usize| if i == 0 { signs[0] } else { -signs[DEGREE - i] };
    let extreme = |sign: f64| if sign > 0.0 { HIGHEST } else { LOWEST };
    best.iter().map(|signs| (0..DEGREE).map(|i| extreme(coefficient(signs, i))).collect()).collect()
}

fn selector(client: &Client, position: usize, side: usize, digits: Digits) -> Vec<Ciphertext<Ntt>> {
    let bfv = parameters();
    let elements: Vec<usize> = (0..rounds(side)).map(galois_element).collect();
    let keys = client.evaluation_keys(rounds(side)).unwrap();
    let keys: Vec<GaloisKey> = seal::read_galois_keys(bfv, &keys, &elements).unwrap();
    let query = client.secret.encrypt(&selection(position, side)).unwrap();
    expand(bfv.to_ntt(bfv.expand_seed(query)), side, &keys, digits)
}

/// The noise budget left, or `None` if the ciphertext decrypts wrongly.
fn budget(client: &Client, ciphertext: Ciphertext<Ntt>, expected: &Plaintext) -> Option<f64> {
    let ciphertext = parameters().switch_to_last_level(parameters().to_coefficients(ciphertext));
    (*client.secret.decrypt(&ciphertext) == *expected)
        .then(|| client.secret.noise_budget_vartime(&ciphertext))
}

/// For each pattern, the budget under each of `trials` fresh keys.
fn inner_budgets(side: usize, digits: Digits, trials: usize) -> [Vec<Option<f64>>; 4] {
    let columns = worst_columns(side);
    let matrix =
        PlaintextMatrix::build(parameters(), side, 4, |row, column| columns[column][row].clone())
            .unwrap();
    let mut budgets: [Vec<Option<f64>>; 4] = Default::default();
    for trial in 0..trials {
        let (client, position) = (Client::generate().unwrap(), (side - 1) * trial / (trials - 1));
        let products = matrix.multiply(selector(&client, position, side, digits));
        for ((budgets, product), column) in budgets.iter_mut().zip(products).zip(&columns) {
            budgets.push(budget(&client, product, &column[position]));
        }
    }
    for (pattern, budgets) in PATTERNS.iter().zip(&budgets) {
        let least = budgets.iter().flatten().copied().fold(f64::MAX, f64::min);
        let failures = budgets.iter().filter(|budget| budget.is_none()).count();
        println!(
            "{digits:?} {side} {pattern}: least budget {least:.1} bits, {failures} failures in {trials}"
        );
    }
    budgets
}

#[test]
fn the_worst_plaintexts_decrypt_at_the_longest_sides_within_the_model() {
    for digits in [Digits::Centred, Digits::Unsigned] {
        let model = Model::new(digits.max_side(), digits);
        // The last modulus switch alone leaves about eight bits.
        let deviation = model.linear.hypot(model.bilinear) + Model::limit() / 256.0;
        for budgets in inner_budgets(digits.max_side(), digits, 24) {
            let noises: Vec<f64> = budgets
                .iter()
                .map(|b| Model::limit() / b.expect("a wrong decryption").exp2())
                .collect();
            let typical = noises.iter().sum::<f64>() / noises.len() as f64;
            assert!(typical < 2.0 * deviation, "the model understates the noise");
        }
    }
}

/// Why SEAL's own digits are not used at every size. About one key in five fails outright, and
/// half come within a bit of it.
#[test]
fn a_crafted_database_exhausts_unsigned_digits_at_a_side_of_512() {
    let [.., crafted] = inner_budgets(512, Digits::Unsigned, 60);
    assert!(crafted.iter().any(|budget| budget.is_none_or(|bits| bits < 1.0)));
}

#[test]
fn the_outer_layer_decrypts_at_the_longest_sides() {
    let bfv = parameters();
    for digits in [Digits::Centred, Digits::Unsigned] {
        let (client, side) = (Client::generate().unwrap(), digits.max_side());
        // The first dimension's outputs look uniform, as any ciphertexts do.
        let columns = selector(&client, 0, side, digits);
        let last = bfv.switch_to_last_level(bfv.to_coefficients(columns[side - 1].clone()));
        let replies = select_columns(&selector(&client, side - 1, side, digits), columns, 1);
        for (reply, digit) in replies.into_iter().zip(packing::decompose(&last)) {
            assert!(budget(&client, reply, &digit).expect("a wrong decryption") > 2.0);
        }
    }
}
