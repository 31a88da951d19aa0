//! Each operation against the processor's own, and the checks on manifests and messages.

use quoth_language::{Float, Number, Operator, RowsError, Source};
use quoth_merkle_commit::Manifest;
use quoth_scheme::Plan as _;
use quoth_sequestered::{Client, Evaluator, LANES, MessageError, Plan, SCHEME, operate};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

type Native<Result> = fn(f64, f64) -> Result;

/// Both operands come from `word`, and `expected` gives `None` where no result is promised.
#[track_caller]
fn assert_agrees(
    operator: Operator,
    word: fn(&mut StdRng) -> i64,
    expected: impl Fn(i64, i64) -> Option<i64>,
) {
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..30_000 {
        let a = [(); LANES].map(|()| word(&mut rng));
        // Close operands cancel, and so reach the cases that far ones miss.
        let b = a.map(|a| {
            if rng.random_ratio(1, 4) {
                a ^ word(&mut rng) & (i64::MIN | 7 << 51 | 3)
            } else {
                word(&mut rng)
            }
        });
        for (lane, found) in operate(operator, &a, &b, &a).into_iter().enumerate() {
            let expected = expected(a[lane], b[lane]).unwrap_or(found);
            let are_nan = matches!(operator, Operator::Float(_))
                && [found, expected].iter().all(|&it| real(it).is_nan());
            assert!(
                found == expected || are_nan,
                "{operator:?} of {:#x} and {:#x}: {found:#x}",
                a[lane],
                b[lane]
            );
        }
    }
}

fn integer(rng: &mut StdRng) -> i64 {
    match rng.random_range(0..20) {
        0 => i64::MAX,
        1 => -i64::MAX,
        _ => rng.random::<i64>() >> rng.random_range(0..64),
    }
}

/// Zeros, subnormals, infinities, NaNs and short fractions are all likely.
fn float(rng: &mut StdRng) -> i64 {
    let near = [0, 1, 500, 970, 1023, 1075, 1536, 2047][rng.random_range(0..8)];
    let exponent: i64 =
        (near + (rng.random_range(-64..64) >> rng.random_range(0..8))).clamp(0, 2047);
    let mask = match rng.random_range(0..3) {
        0 => -1 << rng.random_range(0..56),
        1 => !(-1 << rng.random_range(0..56)),
        _ => -1,
    };
    let fraction = if rng.random_ratio(1, 8) { mask } else { rng.random::<i64>() & mask };
    rng.random::<i64>() & i64::MIN | exponent << 52 | fraction & ((1 << 52) - 1)
}

fn real(bits: i64) -> f64 {
    f64::from_bits(bits as u64)
}

#[test]
fn floats_have_the_bits_that_the_processor_gives() {
    let arithmetic: [(_, Native<f64>); 6] = [
        (Float::Add, |a, b| a + b),
        (Float::Subtract, |a, b| a - b),
        (Float::Multiply, |a, b| a * b),
        (Float::Divide, |a, b| a / b),
        (Float::Abs, |a, _| a.abs()),
        (Float::Round, |a, _| a.round()),
    ];
    for (operator, native) in arithmetic {
        assert_agrees(Operator::Float(operator), float, |a, b| {
            Some(native(real(a), real(b)).to_bits() as i64)
        });
    }
    let relations: [(_, Native<bool>); 3] = [
        (Float::Less, |a, b| a < b),
        (Float::LessOrEqual, |a, b| a <= b),
        (Float::Equal, |a, b| a == b),
    ];
    for (operator, native) in relations {
        assert_agrees(Operator::Float(operator), float, |a, b| {
            Some(native(real(a), real(b)).into())
        });
    }
    assert_agrees(Operator::ToFloat, integer, |a, _| Some((a as f64).to_bits() as i64));
}

#[test]
fn division_rounds_down_and_rounding_goes_away_from_zero() {
    let floor = |a: i64, b: i64| {
        Some((i128::from(a) * i128::from(b.signum())).checked_div_euclid(i128::from(b).abs())?
            as i64)
    };
    assert_agrees(Operator::Quotient, integer, floor);
    assert_agrees(Operator::Remainder, integer, |a, b| {
        Some(a.wrapping_sub(floor(a, b)?.wrapping_mul(b)))
    });
    assert_agrees(Operator::Round, integer, |a, b| {
        (b > 0).then(|| {
            a.signum() * ((i128::from(a).abs() + i128::from(b / 2)) / i128::from(b)) as i64
        })
    });
}

fn build() -> (Plan, Vec<u8>) {
    Plan::build(&Source::parse("input x from 0 to 9\nplain w = 3\ny = x > w\noutput y").unwrap())
        .unwrap()
}

#[test]
fn a_message_that_was_altered_reflected_or_made_under_another_key_is_refused() {
    let (plan, rows) = build();
    let (client, evaluator) =
        (Client::generate(plan.clone()).unwrap(), Evaluator::new(plan.clone(), &rows).unwrap());
    let inputs =
        plan.circuit().check_inputs(&[("x".into(), vec![Number::Whole(4)])].into()).unwrap();
    let answer =
        |query: &[u8]| evaluator.answer(&client.secret(), &[query]).map(|mut it| it.remove(0));
    let query = client.query(&[inputs]).unwrap();
    let reply = answer(&query).unwrap();
    assert_eq!(client.open(&reply, 1).unwrap()[0]["y"], [Number::Whole(1)]);
    assert_eq!([query.len(), client.query(&[]).unwrap().len()], [plan.sizes().query_bytes; 2]);
    assert_eq!(reply.len(), plan.sizes().reply_bytes);
    assert_ne!(answer(&query).unwrap()[12..], reply[12..]);

    let mut altered = query.clone();
    altered[20] ^= 1;
    let strangers = Client::generate(plan.clone()).unwrap().query(&[]).unwrap();
    for forged in [altered, reply, strangers] {
        assert_eq!(answer(&forged), Err(MessageError::Forged));
    }
    assert_eq!(answer(&query[1..]), Err(MessageError::Size));
    assert_eq!(evaluator.answer(&[0; 16], &[&query]), Err(MessageError::Key));
    assert!(client.open(&query, 1).is_err());
}

#[test]
fn a_manifest_and_its_rows_are_checked_whatever_the_publisher_signed() {
    let (plan, _) = build();
    let good = Manifest {
        format: Manifest::FORMAT,
        name: "circuit".parse().unwrap(),
        version: 1,
        published_at: 0,
        overlap_seconds: 0,
        scheme: SCHEME.parse().unwrap(),
        parameters: plan.to_parameters(),
        records: json!({}),
        source_sha256: None,
        partitions: None,
        row_bytes: 8,
        shards: vec![plan.shard()],
    };
    assert_eq!(Plan::from_manifest(&good).unwrap().to_parameters(), good.parameters);
    for (statement, cause) in [
        ("y = x > w # and more", "standard way"),
        ("y = x[x] + w", "not oblivious"),
        ("y = w // x", "could divide by zero"),
        ("y = (x + w) ^ 20", "too large"),
    ] {
        let mut bad = good.clone();
        bad.parameters["circuit"][2] = json!(statement);
        assert!(Plan::from_manifest(&bad).unwrap_err().to_string().contains(cause), "{statement}");
    }
    assert!(Plan::from_manifest(&Manifest { row_bytes: 16, ..good }).is_err());
    let load = |word: i64| Evaluator::new(plan.clone(), &word.to_le_bytes()).err();
    assert_eq!(
        [-4, 5, i64::MIN].map(load),
        [None, Some(RowsError::OverBound("w".into())), Some(RowsError::OverBound("w".into()))]
    );
}
