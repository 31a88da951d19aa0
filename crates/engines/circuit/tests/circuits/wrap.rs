//! No result wraps around silently.

use quoth_circuit::{Evaluator, Plan};
use quoth_language::{InputError, Number, RowsError, Values};
use quoth_scheme::Plan as _;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;

use crate::manifests::manifest;
use crate::{build, check, evaluate_whole as evaluate, squarings};

const WEIGHTED: &str = "input x; plain w = 45; y = multiply_plain x w; output y";

fn x(numbers: &[i64]) -> Values {
    Values::from([("x".into(), numbers.to_vec())])
}

fn could_wrap(name: &str) -> Result<(), InputError> {
    let remedy = "more `bits` or `arithmetic modular`";
    Err(InputError::CouldWrap { name: name.into(), largest: "32768".into(), remedy })
}

fn without_bounds(plan: &Plan) -> Plan {
    let mut manifest = manifest(plan);
    manifest.parameters["format"] = json!(1);
    manifest.parameters.as_object_mut().unwrap().remove("bounds");
    Plan::from_manifest(&manifest).unwrap()
}

#[test]
fn each_operation_is_taken_up_to_the_end_of_the_range_and_no_further() {
    for (steps, last, step) in [
        ("y = add x x", 16384, 1),
        ("y = add x x", -16384, -1),
        ("n = negate x; y = subtract x n", 16384, 1),
        ("y = add_plain x 768", 32000, 1),
        ("y = subtract_plain x 768", -32000, -1),
        ("y = multiply_plain x -3", 10922, 1),
        ("y = square x", -181, -1),
        ("n = negate x; p = multiply x n; r = relinearise p; y = switch_modulus r", 181, 1),
        ("plain w = 45; y = multiply_plain x w", -512, -1),
        ("plain w = -700; y = add_plain x w", 31744, 1),
        ("plain w = 100; d = subtract_plain x w; y = square d", 53, 1),
        ("plain w = 100; d = add_plain x w; s = square d; y = subtract_plain s 32768", 128, 1),
    ] {
        let plan = build(&format!("input x; {steps}; output y")).plan;
        assert_eq!(check(plan.circuit(), &x(&[last])), Ok(()), "{steps}");
        assert_eq!(check(plan.circuit(), &x(&[last + step])), could_wrap("y"), "{steps}");
    }
}

#[test]
fn a_wrap_that_cannot_change_an_output_is_harmless() {
    let cancels = build("input x; s = square x; t = add s x; y = subtract t s; output y");
    assert_eq!(evaluate(&cancels, &[x(&[30_000])])[0]["y"], [30_000]);

    let plan = build("slots 2; input x; s = add x x; y = rotate s 1; output y[1]").plan;
    assert_eq!(check(plan.circuit(), &x(&[30_000, 1])), Ok(()));
    assert_eq!(check(plan.circuit(), &x(&[1, 30_000])), could_wrap("y"));

    let plan = build("slots 2; input x; plain w[1] = 9; y = multiply_plain x w; output y").plan;
    assert_eq!(check(plan.circuit(), &x(&[1, 30_000])), Ok(()));
}

#[test]
fn numbers_beyond_128_bits_are_refused_unless_they_are_multiplied_by_zero() {
    let two = Values::from([("x0".into(), vec![2])]);
    assert_eq!(check(build(&squarings(7)).plan.circuit(), &two), could_wrap("x7"));
    let erased = squarings(7).replace("output x7", "y = multiply_plain x7 0; output y");
    assert_eq!(check(build(&erased).plan.circuit(), &two), Ok(()));
}

#[test]
fn a_modular_circuit_wraps_and_its_manifest_bounds_nothing() {
    let built = build(&format!("{WEIGHTED}; arithmetic modular"));
    assert_eq!(evaluate(&built, &[x(&[1000])])[0]["y"], [45_000 - 65537]);
    let read = Plan::from_manifest(&manifest(&built.plan)).unwrap();
    assert!(read.circuit().program.modular.is_some() && read.circuit().bounds().count() == 0);
}

/// Steps on two slots, and the same over the integers.
fn random_circuit(rng: &mut StdRng) -> (String, impl Fn([i64; 2]) -> [i128; 2] + use<>) {
    let w = [0; 2].map(|_| rng.random_range(-40..=40i128));
    let mut text = format!("slots 2; input x; plain w[2] = {}, {}; x0 = add_plain x w", w[0], w[1]);
    let operations = ["add", "subtract", "subtract_plain", "multiply_plain", "rotate", "negate"];
    let mut steps = Vec::new();
    for last in 0..5 {
        let (operation, other) = (*operations.choose(rng).unwrap(), rng.random_range(0..=last));
        let operand = match operation {
            "add" | "subtract" => format!("x{other}"),
            "rotate" => "1".to_owned(),
            "negate" => String::new(),
            _ => "w".to_owned(),
        };
        text += &format!("; x{} = {operation} x{last} {operand}", last + 1);
        steps.push((operation, other));
    }
    let exact = move |x: [i64; 2]| {
        let mut wires = vec![[0, 1].map(|slot| i128::from(x[slot]) + w[slot])];
        for &(operation, other) in &steps {
            let (own, other) = (wires[wires.len() - 1], wires[other]);
            wires.push([0, 1].map(|slot| match operation {
                "add" => own[slot] + other[slot],
                "subtract" => own[slot] - other[slot],
                "subtract_plain" => own[slot] - w[slot],
                "multiply_plain" => own[slot] * w[slot],
                "rotate" => own[1 - slot],
                _ => -own[slot],
            }));
        }
        wires[wires.len() - 1]
    };
    (text + "; output x5", exact)
}

#[test]
fn whatever_inputs_pass_give_the_result_of_integer_arithmetic() {
    let (mut rng, mut passed, mut refused) = (StdRng::seed_from_u64(1), 0, 0);
    for _ in 0..30 {
        let (text, exact) = random_circuit(&mut rng);
        let built = build(&text);
        let mut number = || rng.random_range(-32768..=32768i64) >> rng.random_range(0..12);
        let (taken, left): (Vec<_>, Vec<_>) = (0..200)
            .map(|_| [number(), number()])
            .partition(|input| check(built.plan.circuit(), &x(input)).is_ok());
        let outputs = evaluate(&built, &taken.iter().map(|input| x(input)).collect::<Vec<_>>());
        for (&input, output) in taken.iter().zip(outputs) {
            assert!(output["x5"].iter().map(|&it| i128::from(it)).eq(exact(input)), "{text}");
        }
        (passed, refused) = (passed + taken.len(), refused + left.len());
    }
    assert!(passed > 1000 && refused > 1000, "{passed} passed and {refused} were refused");
}

#[test]
fn the_manifest_shows_only_a_power_of_two_and_the_enclave_holds_the_numbers_to_it() {
    let built = build(WEIGHTED);
    assert!(built.plan.circuit().bounds().eq([("w", Number::Whole(64))]));
    for other in ["-64", "33"] {
        let other = build(&WEIGHTED.replace("45", other)).plan;
        assert_eq!(other.to_parameters(), built.plan.to_parameters());
    }
    let load = |residue: u64| Evaluator::new(built.plan.clone(), &residue.to_le_bytes()).err();
    assert_eq!([64, 65537 - 64].map(load), [None, None]);
    for residue in [65, 65537 - 65] {
        assert_eq!(load(residue), Some(RowsError::OverBound("w".into())));
    }
    for bounds in [json!([-64]), json!([32769]), json!([64, 64]), json!([])] {
        let mut manifest = manifest(&built.plan);
        manifest.parameters["bounds"] = bounds;
        assert!(Plan::from_manifest(&manifest).is_err(), "{}", manifest.parameters);
    }
}

#[test]
fn without_bounds_the_servers_inputs_are_taken_to_be_as_large_as_can_be() {
    let plan = without_bounds(&build(WEIGHTED).plan);
    assert_eq!(check(plan.circuit(), &x(&[-1])), Ok(()));
    let refusal = InputError::NoBounds { name: "y".into(), largest: "32768".into() };
    assert_eq!(check(plan.circuit(), &x(&[2])), Err(refusal));
}

#[test]
fn the_safe_magnitude_is_where_refusals_start() {
    assert_eq!(build(WEIGHTED).plan.circuit().safe_units(), Some(512));
    assert_eq!(build("input x; output x").plan.circuit().safe_units(), Some(32768));
    let text = "input x; plain w = 150; d = subtract_plain x w; y = square d; output y";
    assert_eq!(build(text).plan.circuit().safe_units(), None);
}

#[test]
fn a_version_takes_anothers_inputs_if_it_has_the_same_steps_and_no_larger_bound() {
    let latest = build(WEIGHTED).plan;
    let takes = |old, new| {
        build(&WEIGHTED.replace(old, new)).plan.circuit().takes_every_input_of(latest.circuit())
    };
    assert!(takes("45", "-60") && takes("45", "3"));
    assert!(!takes("45", "65") && !takes("multiply", "add"));
    assert!(!without_bounds(&latest).circuit().takes_every_input_of(latest.circuit()));
}
