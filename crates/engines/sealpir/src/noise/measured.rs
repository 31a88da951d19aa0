//! Real ciphertexts against the worst plaintexts known, at the longest sides.

use quoth_lattice::{Ciphertext, Coefficients, GaloisKey, Ntt, Plaintext, PlaintextMatrix, seal};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::bound::Model;
use super::operator::MeanNoise;
use crate::client::{Client, selection};
use crate::columns::{Selection, shrink};
use crate::expansion::{expand, galois_element};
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

/// Fresh keys, and a query for a position.
fn request(client: &Client, position: usize, side: usize) -> (Vec<GaloisKey>, Ciphertext<Ntt>) {
    let bfv = parameters();
    let elements: Vec<usize> = (0..rounds(side)).map(galois_element).collect();
    let keys = client.evaluation_keys(rounds(side)).unwrap();
    let query = client.secret.encrypt(&selection(position, side)).unwrap();
    (seal::read_galois_keys(bfv, &keys, &elements).unwrap(), bfv.to_ntt(bfv.expand_seed(query)))
}

fn selector(client: &Client, position: usize, side: usize, digits: Digits) -> Vec<Ciphertext<Ntt>> {
    let (keys, query) = request(client, position, side);
    expand(query, side, &keys, digits)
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
fn inner_budgets(side: usize, digits: Digits, sent: Sent, trials: usize) -> [Vec<Option<f64>>; 4] {
    let columns = worst_columns(side);
    let matrix =
        PlaintextMatrix::build(parameters(), side, 4, |row, column| columns[column][row].clone())
            .unwrap();
    let mut budgets: [Vec<Option<f64>>; 4] = Default::default();
    for trial in 0..trials {
        let (client, position) = (Client::generate().unwrap(), (side - 1) * trial / (trials - 1));
        let products = matrix.multiply(selector(&client, position, side, digits), 0..side, 0..4);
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
        let model = Model::new(digits.max_side(), digits);
        // The last modulus switch alone leaves about eight bits.
        let deviation = model.linear.hypot(model.bilinear) + Model::limit() / 256.0;
        for budgets in inner_budgets(digits.max_side(), digits, shrink, 24) {
            let noises: Vec<f64> = budgets
                .iter()
                .map(|b| Model::limit() / b.expect("a wrong decryption").exp2())
                .collect();
            let typical = noises.iter().sum::<f64>() / noises.len() as f64;
            assert!(typical < 2.0 * deviation, "the model understates the noise");
        }
    }
}

#[test]
fn they_decrypt_when_trimmed_too() {
    let side = Digits::Centred.max_side();
    let model = Model::new(side, Digits::Centred).trimmed();
    for budgets in inner_budgets(side, Digits::Centred, trimmed, 12) {
        let noise =
            |budget: &Option<f64>| Model::limit() / budget.expect("a wrong decryption").exp2();
        let typical = budgets.iter().map(noise).sum::<f64>() / budgets.len() as f64;
        assert!(typical < model.bounded + model.bilinear, "the model understates the noise");
    }
}

/// Why SEAL's own digits are not used at every size. About one key in five fails outright, and
/// half come within a bit of it.
#[test]
fn a_crafted_database_exhausts_unsigned_digits_at_a_side_of_512() {
    let [.., crafted] = inner_budgets(512, Digits::Unsigned, shrink, 60);
    assert!(crafted.iter().any(|budget| budget.is_none_or(|bits| bits < 1.0)));
}

#[test]
fn the_outer_layer_decrypts_at_the_longest_sides() {
    let formats: [(Selection, Sent); 3] = [
        (Selection::for_seal(Digits::Centred), shrink),
        (Selection::for_seal(Digits::Unsigned), shrink),
        (Selection::compact(Digits::Centred.max_side(), 1), trimmed),
    ];
    for (format, sent) in formats {
        let (client, side) = (Client::generate().unwrap(), format.digits.max_side());
        // The first dimension's outputs look uniform, as any ciphertexts do.
        let columns = selector(&client, 0, side, format.digits);
        let (keys, query) = request(&client, side - 1, side);
        let digits = (format.decompose)(&shrink(columns[side - 1].clone()));
        for (reply, digit) in format.select(query, &keys, &columns, 1).into_iter().zip(digits) {
            assert!(budget(&client, sent(reply), &digit).expect("a wrong decryption") > 2.0);
        }
    }
}

#[test]
fn late_rounds_select_every_column_of_every_span() {
    let client = Client::generate().unwrap();
    for (side, span) in [(15, 1), (29, 3), (61, 2)] {
        let format = Selection::compact(side, span);
        let columns = selector(&client, 0, side + span - 1, Digits::Centred);
        for home in (0..side).rev().step_by(side / 15) {
            let (keys, query) = request(&client, home, side);
            let replies = format.select(query, &keys, &columns, span).into_iter();
            let decrypted = replies.map(|reply| (*client.secret.decrypt(&trimmed(reply))).clone());
            let digits = |column: &Ciphertext<Ntt>| compact::decompose(&shrink(column.clone()));
            assert!(
                decrypted.eq(columns[home..][..span].iter().flat_map(digits)),
                "{home} of {side}"
            );
        }
    }
}
