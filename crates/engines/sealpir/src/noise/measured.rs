//! Real ciphertexts against the worst plaintexts known, at the longest sides.

use quoth_lattice::{Ciphertext, Coefficients, Ntt, Plaintext, PlaintextMatrix, seal};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::bound::Model;
use super::operator::MeanNoise;
use crate::client::{Client, selection};
use crate::columns::{Selection, shrink};
use crate::expansion::expand;
use crate::keys::{EvaluationKeys, KeyedRounds, galois_element};
use crate::plan::{Digits, rounds};
use crate::{DEGREE, PLAIN_MODULUS, compact, packing, parameters};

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

/// Which rounds of a side have a key.
type Keyed = fn(usize) -> KeyedRounds;

fn fresh_keys(client: &Client, side: usize, for_side: Keyed) -> EvaluationKeys {
    let elements: Vec<usize> = (0..rounds(side)).map(galois_element).collect();
    let keys = client.evaluation_keys(rounds(side)).unwrap();
    let keys = seal::read_galois_keys(parameters(), &keys, &elements).unwrap();
    EvaluationKeys { for_side, ..EvaluationKeys::of_every_round(keys) }
}

fn query(client: &Client, position: usize, side: usize) -> Ciphertext<Ntt> {
    let query = client.secret.encrypt(&selection(position, side)).unwrap();
    parameters().to_ntt(parameters().expand_seed(query))
}

/// Ciphertexts that look uniform, as the first dimension's outputs do.
fn any_columns(client: &Client, count: usize) -> Vec<Ciphertext<Ntt>> {
    (0..count).map(|_| query(client, 0, 2)).collect()
}

/// What a client is given of a ciphertext.
type Sent = fn(Ciphertext<Ntt>) -> Ciphertext<Coefficients>;

fn trimmed(ciphertext: Ciphertext<Ntt>) -> Ciphertext<Coefficients> {
    let digits = compact::decompose(&shrink(ciphertext));
    compact::compose([&digits[0], &digits[1], &digits[2]])
}

/// The noise budget left, or `None` if the ciphertext decrypts wrongly.
fn budget(
    client: &Client,
    ciphertext: Ciphertext<Coefficients>,
    expected: &Plaintext,
) -> Option<f64> {
    (*client.secret.decrypt(&ciphertext) == *expected)
        .then(|| client.secret.noise_budget_vartime(&ciphertext))
}

/// For each pattern, the budget under each of `trials` fresh keys.
fn inner_budgets(
    side: usize,
    digits: Digits,
    keyed: Keyed,
    sent: Sent,
    trials: usize,
) -> [Vec<Option<f64>>; 4] {
    let columns = worst_columns(side);
    let matrix =
        PlaintextMatrix::build(parameters(), side, 4, |row, column| columns[column][row].clone())
            .unwrap();
    let mut budgets: [Vec<Option<f64>>; 4] = Default::default();
    for trial in 0..trials {
        let (client, position) = (Client::generate().unwrap(), (side - 1) * trial / (trials - 1));
        let (keys, query) = (fresh_keys(&client, side, keyed), query(&client, position, side));
        let mut vectors = [expand(query, side, &keys.steps(side), digits)];
        matrix.multiply(&mut vectors, 0..side, 0..4);
        let [products] = vectors;
        for ((budgets, product), column) in budgets.iter_mut().zip(products).zip(&columns) {
            budgets.push(budget(&client, sent(product), &column[position]));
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
        let side = digits.max_side();
        let model = Model::new(side, digits, KeyedRounds::every(side));
        // The last modulus switch alone leaves about eight bits.
        let deviation = model.linear.hypot(model.bilinear) + Model::limit() / 256.0;
        for budgets in inner_budgets(side, digits, KeyedRounds::every, shrink, 24) {
            let noises: Vec<f64> = budgets
                .iter()
                .map(|b| Model::limit() / b.expect("a wrong decryption").exp2())
                .collect();
            let typical = noises.iter().sum::<f64>() / noises.len() as f64;
            assert!(typical < 2.0 * deviation, "the model understates the noise");
        }
    }
}

/// The longest side with each of the longest steps.
#[test]
fn they_decrypt_when_trimmed_and_with_the_fewest_keys_too() {
    for side in [128, 256, Digits::Centred.max_side()] {
        let model = Model::new(side, Digits::Centred, KeyedRounds::fewest(side)).trimmed();
        for budgets in inner_budgets(side, Digits::Centred, KeyedRounds::fewest, trimmed, 12) {
            let noise =
                |budget: &Option<f64>| Model::limit() / budget.expect("a wrong decryption").exp2();
            let typical = budgets.iter().map(noise).sum::<f64>() / budgets.len() as f64;
            assert!(typical < model.bounded + model.bilinear, "the model understates the noise");
        }
    }
}

/// Why SEAL's own digits are not used at every size. About one key in five fails outright, and
/// half come within a bit of it.
#[test]
fn a_crafted_database_exhausts_unsigned_digits_at_a_side_of_512() {
    let [.., crafted] = inner_budgets(512, Digits::Unsigned, KeyedRounds::every, shrink, 60);
    assert!(crafted.iter().any(|budget| budget.is_none_or(|bits| bits < 1.0)));
}

#[test]
fn the_outer_layer_decrypts_at_the_longest_sides() {
    let (client, side) = (Client::generate().unwrap(), Digits::Centred.max_side());
    let [every, fewest] =
        [KeyedRounds::every, KeyedRounds::fewest].map(|keyed| fresh_keys(&client, side, keyed));
    let steps = [every.steps(side), every.steps(Digits::Unsigned.max_side()), fewest.steps(side)];
    let formats: [(Selection, Sent); 4] = [
        (Selection::for_seal(&steps[0], Digits::Centred), shrink),
        (Selection::for_seal(&steps[1], Digits::Unsigned), shrink),
        (Selection::compact(&steps[0], side, 1), trimmed),
        (Selection::compact(&steps[2], side, 1), trimmed),
    ];
    let columns = any_columns(&client, side);
    for (format, sent) in formats {
        let side = format.digits.max_side();
        let selectors = format.selectors(query(&client, side - 1, side), side);
        let digits = (format.decompose)(&shrink(columns[side - 1].clone()));
        for (reply, digit) in format.select(&selectors, &columns[..side], 1).into_iter().zip(digits)
        {
            assert!(budget(&client, sent(reply), &digit).expect("a wrong decryption") > 2.0);
        }
    }
}

#[test]
fn late_rounds_select_every_column_of_every_span() {
    let client = Client::generate().unwrap();
    let shapes = [(3, 1), (7, 1), (15, 1), (29, 3), (61, 2), (118, 1), (130, 2)];
    for (keyed, (side, span)) in shapes.into_iter().flat_map(|shape| {
        [KeyedRounds::every as Keyed, KeyedRounds::fewest].map(|keyed| (keyed, shape))
    }) {
        let (keys, columns) =
            (fresh_keys(&client, side, keyed), any_columns(&client, side + span - 1));
        let steps = keys.steps(side);
        let format = Selection::compact(&steps, side, span);
        for home in (0..side).rev().step_by((side / 15) | 1) {
            let selectors = format.selectors(query(&client, home, side), side);
            let replies = format.select(&selectors, &columns, span).into_iter();
            let decrypted = replies.map(|reply| (*client.secret.decrypt(&trimmed(reply))).clone());
            let digits = |column: &Ciphertext<Ntt>| compact::decompose(&shrink(column.clone()));
            assert!(
                decrypted.eq(columns[home..][..span].iter().flat_map(digits)),
                "{home} of {side}"
            );
        }
    }
}

#[test]
fn the_fewest_keys_expand_a_query_to_a_single_one_at_every_number_of_rounds() {
    let client = Client::generate().unwrap();
    for side in [1, 2, 3, 6, 13, 21, 64, 65, 200, 257] {
        let (keys, position) = (fresh_keys(&client, side, KeyedRounds::fewest), side * 2 / 3);
        let vector =
            expand(query(&client, position, side), side, &keys.steps(side), Digits::Centred);
        let plaintexts = vector.into_iter().map(|it| (*client.secret.decrypt(&shrink(it))).clone());
        let constant = |index| {
            let mut coefficients = vec![0; DEGREE];
            coefficients[0] = u64::from(index == position);
            packing::plaintext(coefficients)
        };
        assert!(plaintexts.eq((0..side).map(constant)), "a side of {side}");
    }
}
