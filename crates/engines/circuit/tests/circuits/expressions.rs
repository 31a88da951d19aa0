//! Expressions, decimals, ranges, loops and branches, as an analyst writes them.

use quoth_language::{InputError, Number, Numbers};

use crate::{assert_refused, build, evaluate, evaluate_sequestered, try_build, try_sequester};

fn x(numbers: &[f64]) -> Numbers {
    [("x".into(), numbers.iter().copied().map(Number::Real).collect())].into()
}

fn shown(outputs: &[Numbers]) -> String {
    Vec::from_iter(outputs[0]["y"].iter().map(Number::to_string)).join(" ")
}

#[test]
fn arithmetic_is_the_same_on_both_engines() {
    for (text, given, expected) in [
        ("input x; y = x * 3 + 1", &[30_000.0][..], "90001"),
        ("input x; y = -x ^ 2 - 2 ^ 3 ^ 2 * -1", &[3.0], "503"),
        ("input x; y = 10 - x - 1", &[3.0], "6"),
        ("input x from 0.0 to 1.0; y = x + 0.2", &[0.1], "0.3"),
        ("input x decimals 2; plain w = 1.25e-1; y = w * x / 5", &[-1.01], "-0.02525"),
        (
            "input x[3]; plain w[3] = 0.5, -2, 1; y = dot(x, w) + sum(x + 1)",
            &[1.0, 2.0, 3.0],
            "8.5",
        ),
        ("input x[3]; y = x - x[2] * rotate(x, -1)", &[1.0, 2.0, 3.0], "-8 -1 -3"),
        ("input x[2]; plain k = 2; y = [x[1], 7, k * k, sum(x)]", &[5.0, 6.0], "6 7 4 11"),
        ("slots 4; input x; y = sum(x + 1) + length(x)", &[1.0, 2.0, 3.0, 4.0], "18"),
        ("slots 1; input x; plain w = 3; y = [x, x + 1, x * w]", &[7.0], "7 8 21"),
        ("slots 2; input x[1]; y = [x[0], x[1] + 1, x[0] * 3]", &[7.0], "7 1 21"),
        ("input x decimals 2; y = x * 0.35 + 1", &[30_000.1], "10501.035"),
        ("input x[2] from -9.99 to 9.99; y = round(x, 1)", &[-0.25, 0.04], "-0.3 0.0"),
        (
            "input x; y = 0; for i from 1 to 4; if i % 2 == 0; y = y + i * x; else; y = y - x; end; end",
            &[2.0],
            "8",
        ),
        ("input x; y = x; for i from 1 to 0; y = 0; end", &[2.0], "2"),
        ("y = double +; 1; input x; double = add x x", &[2.0], "5"),
        ("input x; sum = x + 1; end = square sum; y = sum(end) * sum", &[2.0], "27"),
    ] {
        let (text, inputs) = (format!("{text}; output y"), [x(given)]);
        assert_eq!(shown(&evaluate(&build(&text), &inputs)), expected, "{text}");
        assert_eq!(
            shown(&evaluate_sequestered(&try_sequester(&text).unwrap(), &inputs)),
            expected,
            "{text}"
        );
    }
}

#[test]
fn the_sequestered_engine_compares_chooses_and_divides() {
    for (text, given, expected) in [
        ("input x[3]; y = (x > 1) + 2 * (x <= 2) + 4 * (x != 3)", &[1.0, 2.0, 3.0][..], "6 7 1"),
        ("input x[3]; y = not x == 1 and x < 3 or x == 0", &[0.0, 1.0, 2.0], "1 0 1"),
        ("input x[2] decimals 1; y = if(x < 0, abs(x), 7)", &[-1.5, 0.0], "1.5 7.0"),
        ("input x[3]; y = [min(x), max(x), max(x[0], 2, x[1])]", &[1.0, -4.0, 3.0], "-4 3 2"),
        ("input x[2]; y = [x[0] // x[1], x[0] % x[1]]", &[7.0, -2.0], "-4 -1"),
        ("input x[2]; y = round(x[0] / x[1], 3)", &[2.0, 3.0], "0.667"),
        (
            "input float x[3]; y = 1 / x * (x != 0.5)",
            &[0.0, 1e-320, -4.0],
            "Infinity Infinity -0.25",
        ),
        ("input float x; plain float w = 1e-300; y = x * w * 1e-20", &[3.0], "3e-320"),
        ("input float x; y = if(-x, 1, x / x)", &[0.0], "NaN"),
    ] {
        let text = format!("{text}; output y");
        assert_eq!(
            shown(&evaluate_sequestered(&try_sequester(&text).unwrap(), &[x(given)])),
            expected,
            "{text}"
        );
        assert!(
            try_build(&text, true).err().unwrap().cause.contains("needs `--engine sequestered`"),
            "{text}"
        );
    }
}

#[test]
fn a_branch_a_loop_bound_or_an_index_that_depends_on_a_secret_is_refused_with_its_line() {
    for (statements, cause) in [
        ("if x[0] > 1; y = 1; end", "a branch depends on a secret input; write `y = if("),
        ("for i from 0 to x[0]; y = y + 1; end", "a loop's bound depends on a secret input"),
        ("for i from y to 3; y = y + 1; end", "a loop's bound depends on a secret input"),
        ("z = x[y]", "an index depends on a secret input"),
        ("x[y * 0] = 1", "an index depends on a secret input"),
        ("z = rotate(x, y)", "a distance depends on a secret input"),
        ("z = 2 ^ y", "an exponent depends on a secret input"),
        ("z = x[k]", "an index depends on a plain"),
    ] {
        let text = format!("input x[4]; plain k = 1; y = x[1]; {statements}; output y");
        assert_refused(try_sequester(&text), 4, &format!("not oblivious: {cause}"));
        assert_refused(try_build(&text, true), 4, cause);
    }
}

#[test]
fn mistakes_are_named_with_their_line() {
    let nested = format!("y = {}x{}", "(".repeat(100), ")".repeat(100));
    let folds = format!("z = zeros(8192); z[0] = min(min({}z)); y = x + z[0]", "z, ".repeat(1000));
    let held = format!("input z[8192]; y = max({}z)[0] + x", "-z, ".repeat(200));
    for (statements, line, cause) in [
        ("y = x + * 2", 2, "\"*\" is out of place"),
        ("y = (x + 2", 2, "expected `)`"),
        ("y = 3x", 2, "\"3x\" is not a number"),
        ("y = x − 1", 2, "\"−\" is out of place"),
        ("y = x * 0,5", 2, "\",\" is out of place"),
        ("y = [1, 1,000]", 2, "\"000\" is not a number"),
        ("y = 0 < x < 5", 2, "comparisons do not chain"),
        ("y = min(x, 12,500)", 2, "12,500 could be one number or two"),
        ("slots 4; y = min(x)", 3, "min would count the zeros that `slots` pads"),
        (
            "y = s; s = x; for i from 1 to 2; s = s * 2; end",
            2,
            "s changes, so it cannot be used before",
        ),
        (&folds, 3, "the loops run for too long"),
        (&held, 3, "numbers are needed at once"),
        ("y = SUM(x)", 2, "\"SUM\" is no function; there are abs"),
        ("y = dot(x)", 2, "write dot(VECTOR, VECTOR)"),
        ("y = x + [1, 2]", 2, "one vector has 3 numbers, and another 2"),
        ("y = x[3]", 2, "the index 3 is not from 0 to 2"),
        ("y = x[0.5]", 2, "an index must be one whole number"),
        ("y = x / 0", 2, "divides by zero"),
        ("y = x; y = y + 1", 3, "y is defined on line 2 too; only a block can change it"),
        ("y[0] = 1", 2, "\"y\" is not defined; start it with `zeros`"),
        ("y = x; for i from 1 to 2; y = y + i", 5, "that of line 3 has had no `end`"),
        ("y = x; end", 3, "\"end\" is out of place"),
        ("y = x; for i from 1 to 2; i = 3; end", 4, "i counts a loop"),
        ("y = x; for i from 1 to 2; input z; end", 4, "cannot be inside a block"),
        (
            "y = z; t = x; for i from 1 to 2; t = t * 2; end; z = t",
            7,
            "z is used above this line, and needs t",
        ),
        ("y = x; for i from 0 to 9000000000000000000; end", 3, "the loops run for too long"),
        ("y = x; for i from 0 to 300000; y = -y; end", 4, "at most 262144 operations"),
        ("y = x * 0.1 ^ 10 * 0.3 ^ 9", 2, "has 19 decimal places"),
        ("y = x * 10 ^ 19", 2, "over 18 digits"),
        (&nested, 2, "nested too deeply"),
        ("input z from 5 to 1; y = x + z", 2, "there is no number from \"5\" to \"1\""),
        (
            "plain w decimals 1 = 0.25; y = x + w",
            2,
            "\"0.25\" does not fit numbers with 1 decimal place",
        ),
    ] {
        assert_refused(try_sequester(&format!("input x[3]; {statements}; output y")), line, cause);
    }
}

#[test]
fn the_ranges_choose_the_modulus_and_prove_that_nothing_wraps() {
    let modulus = |most: i64| {
        build(&format!("input x from 0 to {most}; y = x * x; output y"))
            .plan
            .parameters()
            .plain_modulus()
    };
    assert_eq!(modulus(181), 65537);
    for most in [182, 1000, 700_000] {
        let needed = 2 * most * most;
        assert!(
            (needed..needed + needed / 8 + (1 << 20)).contains(&(modulus(most) as i64)),
            "{most}"
        );
    }
    let ends = build("input x from -700000 to 700000; y = -x * x; output y");
    assert_eq!(shown(&evaluate(&ends, &[x(&[700_000.0])])), "-490000000000");

    let square = |most: i64| format!("input x from 0 to {most}; y = x * x; output y");
    assert_refused(try_build(&square(800_000), true), 2, "too large: y could fall outside");
    assert_refused(
        try_build(&format!("bits 16; {}", square(182)), true),
        3,
        "outside -32768 to 32768",
    );
    assert_refused(try_sequester(&square(40_000_000)), 2, "outside -999999999999999 to");
    assert_refused(
        try_sequester("input x from 0 to 9999999; t = x ^ 3; y = t > 0; output y"),
        2,
        "too large: t",
    );
    assert_refused(
        try_sequester("input x from 0 to 9; y = 5 // x; output y"),
        2,
        "y could divide by zero",
    );
    let rounded = "input x from 0.0 to 99999.9; t = x * x; y = round(t) * 0; output y";
    assert_refused(try_build(rounded, true), 2, "too large: t");
}

#[test]
fn an_input_outside_its_range_or_with_more_places_is_bad_input() {
    let built = build("input x from -1.50 to 2; y = x + 1; output y");
    let check = |number: f64| {
        built.plan.circuit().check_inputs(&x(&[number])).err().map(|it| it.to_string())
    };
    assert_eq!([-1.5, 2.0, 0.07].map(check), [None, None, None]);
    for number in [-1.51, 2.01, f64::INFINITY] {
        assert_eq!(
            check(number).unwrap(),
            "the input x has a number that is not from -1.50 to 2.00"
        );
    }
    for number in [0.001, 0.1 + 0.2, f64::NAN] {
        assert_eq!(check(number).unwrap(), "the input x takes only numbers with 2 decimal places");
    }

    let (plan, _) = try_sequester("input x[2]; y = x[0] ^ 2 // x[1]; output y").unwrap();
    let check = |numbers: [f64; 2]| plan.circuit().check_inputs(&x(&numbers)).err();
    assert_eq!(check([3e9, 1e4]), None);
    assert_eq!(check([3.0, 0.0]), Some(InputError::CouldDivideByZero("y".into())));
    assert!(matches!(check([4e9, 1e9]), Some(InputError::CouldWrap { .. })));
}

#[test]
fn the_compiler_relinearises_a_sum_of_products_once_rotates_by_powers_of_two_and_shrinks_the_reply()
{
    let plan = build("input x[8]; y = x[7] + x[3] + sum(x * x + x * 2 * x); output y").plan;
    assert_eq!((plan.relinearises(), plan.galois_elements().len()), (true, 3));
    assert!(!build("input x; y = x * x + x; output y").plan.relinearises());
    let [compiled, as_written] = ["x * x * x", "multiply r x; s = square x; r = relinearise s"]
        .map(|it| build(&format!("bits 16; input x; y = {it}; output y")).plan.reply_bytes());
    assert!(compiled < as_written, "{compiled} and {as_written}");
}
