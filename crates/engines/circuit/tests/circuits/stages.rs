//! Circuits that are cut into stages, and the refresh between them.

use quoth_circuit::{Client, Evaluator, Plan};
use quoth_language::{Number, Values};
use quoth_lattice::seal;
use quoth_refresh::{MAX_CIPHERTEXTS, RefreshError, Refresher};
use quoth_scheme::Plan as _;
use serde_json::json;

use crate::manifests::manifest;
use crate::{assert_refused, checked, evaluate_whole, squarings, try_build};

const PRODUCTS: &str =
    "arithmetic modular; input x; y = x; for i from 1 to 100; y = y * x; end; output y";

fn x(number: i64) -> Values {
    [("x".into(), vec![number])].into()
}

#[test]
fn a_hundred_products_in_a_row_give_the_right_answer_in_a_small_ring() {
    assert_refused(try_build(PRODUCTS, false), 5, "; `--refresh` lifts this limit");
    let inputs = [3, -2, 12345, 0, 32768];
    let power = |x: i64| ((0..100).fold(x, |y, _| y * x % 65537) + 65537 + 32768) % 65537 - 32768;
    for (setting, degree) in [("", 8192), ("degree 4096; ", 4096)] {
        let built = try_build(&format!("{setting}{PRODUCTS}"), true).unwrap();
        println!("{} stages at degree {degree}", built.plan.stages());
        assert_eq!(built.plan.settings().degree, degree);
        let outputs = evaluate_whole(&built, &inputs.map(x));
        assert_eq!(Vec::from_iter(outputs.iter().map(|it| it["y"][0])), inputs.map(power));
    }
}

#[test]
fn a_circuit_is_cut_only_if_it_must_be() {
    let stages = |text: &str| try_build(text, true).unwrap().plan.stages();
    assert_eq!(stages(&squarings(8)), 1);
    assert_eq!(stages(&squarings(9)), 3);
    let rounds = "input x from 0.00 to 9.99; r = round(x); y = r";
    assert_eq!(stages(&format!("{rounds}; output y")), 1);
    assert_eq!(stages(&format!("{rounds} + 1; output y")), 2);
    assert_refused(try_build(&format!("{rounds} + 1; output y"), false), 3, "needs `--refresh`");
    assert_refused(try_build(&PRODUCTS.replace("100", "900"), true), 5, "at most 256 stages");
    let wide = "input x; v = zeros(70); for i from 0 to 69; v[i] = round(x * 0.1 * i); end; y = sum(v); output y";
    assert_refused(try_build(wide, true), 6, "over 64 ciphertexts");
}

#[test]
fn a_manifest_must_name_refreshes_just_if_they_are_needed_and_with_its_own_modulus() {
    let good = manifest(&try_build(PRODUCTS, true).unwrap().plan);
    assert_eq!(Plan::from_manifest(&good).unwrap().to_parameters(), good.parameters);
    assert_eq!(good.parameters["format"], 3);
    let mut shallow = manifest(&try_build(&PRODUCTS.replace("100", "2"), true).unwrap().plan);
    assert!(Refresher::from_manifest(&good).is_ok() && Refresher::from_manifest(&shallow).is_err());

    let (mut other_modulus, mut keyless) = (good.clone(), good.clone());
    other_modulus.parameters["refresh"]["plain_modulus"] = json!(786433);
    keyless.parameters.as_object_mut().unwrap().remove("refresh");
    shallow.parameters["refresh"] = good.parameters["refresh"].clone();
    for (bad, cause) in
        [(other_modulus, "its one modulus"), (keyless, "too deep"), (shallow, "needs no refresh")]
    {
        assert!(Plan::from_manifest(&bad).unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn a_refresh_takes_whatever_a_ciphertext_holds_and_refuses_only_by_shape() {
    let built = try_build(PRODUCTS, true).unwrap();
    let (plan, client) = (&built.plan, Client::generate(built.plan.clone()).unwrap());
    let (evaluator, refresher) = (
        Evaluator::new(plan.clone(), &built.rows).unwrap(),
        Refresher::new(plan.parameters().clone()).unwrap(),
    );
    let stage = evaluator.stage(0).unwrap();
    let query = stage
        .parse_query(&client.query(&checked(plan.circuit(), &[Number::of_values(&x(3))])).unwrap())
        .unwrap();
    let noisy = stage
        .answer(&stage.parse_keys(&client.evaluation_keys().unwrap()).unwrap(), vec![query])
        .remove(0);
    let refresh =
        |query: &[u8]| refresher.answer(&client.secret(), &[query]).map(|mut it| it.remove(0));

    let fresh = refresh(&noisy).unwrap();
    assert_ne!(fresh, refresh(&noisy).unwrap());
    assert!(noisy.len() + fresh.len() <= plan.peak_bytes());
    let key = seal::read_secret_key(plan.parameters(), &client.secret()).unwrap();
    let (ciphertexts, _) =
        seal::read_ciphertexts(plan.parameters(), &fresh, 2, plan.parameters().fresh_limbs())
            .unwrap();
    assert!(ciphertexts.iter().all(|it| key.noise_budget_vartime(it) > 58.0));

    // Under another key the same bytes decrypt to noise, and that must not show.
    let stranger = Client::generate(plan.clone()).unwrap();
    assert_eq!(refresher.answer(&stranger.secret(), &[&noisy]).unwrap()[0].len(), fresh.len());
    for (place, byte) in [(0, 0), (0, 9), (1, 4), (2, 19)] {
        let mut bad = noisy.clone();
        bad[place] = byte;
        assert!(matches!(refresh(&bad), Err(RefreshError::Format(_))), "{place}");
    }
    assert!(refresh(&noisy[..noisy.len() - 1]).is_err());
    let many = vec![&noisy[..]; MAX_CIPHERTEXTS / 2 + 1];
    assert!(matches!(refresher.answer(&client.secret(), &many), Err(RefreshError::TooMany)));
    assert!(matches!(refresh(&many.concat()), Err(RefreshError::TooMany)));
}

#[test]
fn rounding_agrees_with_division() {
    for (modulus, digits) in [65537, 1_099_511_922_689]
        .into_iter()
        .flat_map(|it| (0..=18).map(move |digits| (it, digits)))
    {
        let (divisor, half) = (10i64.pow(digits), modulus / 2);
        let edges =
            [0, 1, half, divisor / 2 - 1, divisor / 2, divisor, 3 * (divisor / 2), 7 * divisor - 1];
        let random = (0..1000).map(|_| rand::random_range(0..=half));
        let numbers = Vec::from_iter(
            edges
                .into_iter()
                .filter(|it| (0..=half).contains(it))
                .chain(random)
                .flat_map(|it| [it, -it]),
        );
        let mut residues = Vec::from_iter(numbers.iter().map(|it| it.rem_euclid(modulus) as u64));
        quoth_refresh::round(&mut residues, modulus as u64, digits as u8);
        let rounded = |it: &i64| {
            (it.signum() * ((it.abs() + divisor / 2) / divisor)).rem_euclid(modulus) as u64
        };
        assert_eq!(residues, Vec::from_iter(numbers.iter().map(rounded)));
    }
}
