use quoth_language::{InputError, Source, Values};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{build, evaluate_whole, squarings, try_build};

const SCORING: &str = include_str!("../../../../../examples/circuits/scoring.circuit");
const LOGISTIC: &str = include_str!("../../../../../examples/circuits/logistic.circuit");

#[track_caller]
fn assert_refused(text: &str, line: u64, cause: &str) {
    crate::assert_refused(try_build(text, false), line, cause);
}

fn many(count: usize, statement: impl Fn(usize) -> String) -> String {
    (1..=count).map(|i| statement(i) + "; ").collect()
}

#[test]
fn a_cycle_is_refused_with_its_line_and_its_members() {
    assert_refused("input x; a = add a x; output a", 2, "cyclic: a needs a");
    assert_refused(
        "input x; a = add x c; b = negate a; c = add b x; output c",
        3,
        "a needs c needs b needs a",
    );
}

#[test]
fn ill_typed_steps_are_refused_with_their_line() {
    for (step, cause) in [
        ("add x w", "add takes a ciphertext second"),
        ("add x 3", "add takes a ciphertext second"),
        ("add_plain x x", "add_plain takes a plain or a number second"),
        ("negate w", "negate takes a ciphertext first"),
        ("multiply x p", "p is a product"),
        ("square p", "p is a product"),
        ("rotate p 1", "p is a product"),
        ("relinearise x", "x is no product"),
        ("add x low", "x and low are at different levels"),
        ("multiply low x", "low and x are at different levels"),
    ] {
        let text = format!(
            "slots 2; input x; plain w = 1; p = square x; low = switch_modulus x; y = {step}; output y; output p; z = add_plain low w; output z"
        );
        assert_refused(&text, 6, &format!("ill-typed: {cause}"));
    }
    assert_refused("input x; plain w = 1; output w; output x", 3, "ill-typed");
}

#[test]
fn a_circuit_that_is_too_deep_is_refused_at_the_step_that_goes_over() {
    assert_eq!(build(&squarings(8)).plan.settings().degree, 16384);
    assert_refused(&squarings(20), 18, "too deep: at worst, the noise of s9");
    assert_refused(&format!("degree 4096; {}", squarings(2)), 5, "at degree 4096");
    let switches = many(20, |i| format!("x{i} = switch_modulus x{}", i - 1));
    assert_refused(&format!("input x0; {switches}output x20"), 13, "too deep");
}

#[test]
fn a_circuit_that_is_too_large_is_refused_at_the_line_that_goes_over() {
    let chain = |count| {
        format!("input x0; {}output x{count}", many(count, |i| format!("x{i} = negate x{}", i - 1)))
    };
    assert_eq!(build(&chain(1000)).plan.circuit().program.step_count(), 1000);
    assert_refused(&chain(1001), 1002, "at most 1000 steps");
    assert_refused(&many(65, |i| format!("input x{i}")), 65, "at most 64 inputs");
    assert_refused(&many(999, |i| format!("x{i:039} = negate x{i:039}")), 529, "shorten the names");

    let rotations = |count| {
        let steps = many(count, |i| format!("x{i} = rotate x{} {i}", i - 1));
        format!("slots 64; input x0; {steps}output x{count}")
    };
    assert_refused(&rotations(33), 35, "at most 32 different distances");
    let deep = squarings(8).replace("output x8", "a = rotate x8 1; b = rotate a 2; output b");
    assert_refused(&format!("slots 4; {deep}"), 20, "the inputs and keys come to over 31 MiB");
    let outputs = many(40, |i| format!("y{i} = negate x8; output y{i}"));
    assert_refused(
        &squarings(8).replace("output x8", &outputs),
        72,
        "the outputs come to over 63 MiB",
    );
}

#[test]
fn other_mistakes_are_named() {
    for (text, line, cause) in [
        ("", 1, "no `output`"),
        ("format 2; tomorrow's syntax", 1, "does not know format 2"),
        ("input x; y = cube x; output y", 2, "\"x\" is out of place"),
        ("input x; y = add x; output y", 2, "add takes two operands"),
        ("input x; y = add x z; output y", 2, "\"z\" is not defined"),
        ("input x; x = negate x; output x", 2, "defined on line 1 too"),
        ("input x; y = negate x; output x", 2, "y is never used"),
        ("input x; plain w = 1; output x", 2, "w is never used"),
        ("input x; output x; output x", 3, "an output already"),
        ("input x = a; input a; output x", 2, "two inputs are called a"),
        ("slots 2; input x[3]", 2, "`slots` is 2"),
        ("slots 3", 1, "power of two"),
        ("slots 2; slots 4", 2, "set twice"),
        ("arithmetic modular; arithmetic modular", 2, "set twice"),
        ("arithmetic saturating", 1, "expected"),
        ("modulus 65539; input x; output x", 1, "1 modulo 8192"),
        ("bits 41; input x; output x", 1, "at most 40"),
        ("degree 1024; input x; output x", 1, "must be one of"),
        ("input é", 1, "is not a name"),
        ("slots 4; input x; y = rotate x 4; output y", 3, "not from -3 to 3"),
        ("slots 4; plain w[3] = 1, 2", 2, "w[3] has 2 numbers"),
        ("slots 4; plain w = 1, 2", 2, "write `plain w[2]`"),
        ("slots 4; plain w[2] = 1,000", 2, "\"000\" is not a number"),
        (
            "slots 4; plain w[3] = 1,; 2,; 32769; input x; y = add_plain x w; output y",
            4,
            "not from -32768 to 32768",
        ),
        ("input x; y = add_plain x 32769; output y", 2, "not from -32768 to 32768"),
        ("input x; plain w; y = add_plain x w; output y", 2, "w has no numbers"),
    ] {
        assert_refused(text, line, cause);
    }
}

#[test]
fn layout_comments_and_the_order_of_steps_do_not_change_the_result() {
    let untidy = "output y [ 2 ] # the result\r\n\n y=add_plain\ts, w\ns = rotate x -1\nplain w[3]=+1,\n  # more\n -2 3\ninput x[3]\nslots 4";
    let outputs = evaluate_whole(&build(untidy), &[Values::from([("x".into(), vec![10, 20, 30])])]);
    assert_eq!(outputs, [Values::from([("y".into(), vec![1, 8])])]);
}

#[test]
fn damaged_text_is_refused_or_built_and_never_panics() {
    let mut rng = StdRng::seed_from_u64(1);
    let texts =
        [SCORING, LOGISTIC].map(|it| Vec::from_iter(it.split_inclusive([' ', '\n', '[', '('])));
    let accepted = texts.iter().cycle().take(5000).filter(|&words| {
        let mut damaged = words.clone();
        for _ in 0..2 {
            damaged[rng.random_range(0..words.len())] = words[rng.random_range(0..words.len())];
        }
        Source::parse(&damaged.concat()).is_ok_and(|it| quoth_sequestered::Plan::build(&it).is_ok())
    });
    assert!((1..2500).contains(&accepted.count()));
}

#[test]
fn inputs_must_be_exactly_those_of_the_circuit() {
    let built = build("slots 2; input x; output x");
    let check = |values: &[(&str, &[i64])]| {
        let values = values.iter().map(|&(name, numbers)| (name.to_owned(), numbers.to_vec()));
        crate::check(built.plan.circuit(), &values.collect())
    };
    assert_eq!(check(&[("x", &[-32768, 32768])]), Ok(()));
    assert_eq!(check(&[]), Err(InputError::Missing("x".into())));
    assert_eq!(check(&[("x", &[0, 0]), ("y", &[])]), Err(InputError::Unknown("y".into())));
    assert!(matches!(check(&[("x", &[0])]), Err(InputError::Length { .. })));
    for number in [32769, -32769, i64::MIN] {
        assert!(matches!(check(&[("x", &[0, number])]), Err(InputError::Range { .. })));
    }
}
