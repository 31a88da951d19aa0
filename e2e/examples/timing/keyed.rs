//! The work of the enclaves that hold a key, each through the call that its enclave makes.

use std::cell::RefCell;
use std::hint::black_box;

use quoth_circuit::Built;
use quoth_language::{Number, Source};
use quoth_lattice::seal::{self, Version};
use quoth_lattice::{BatchEncoder, SecretKey};
use quoth_refresh::{Refresher, write_noisy};
use quoth_sequestered::{Client, Evaluator, Plan};

use crate::POOL;
use crate::dudect::measure;

const WHOLE: &str = "input a from -30000000 to 30000000\ninput b from 1 to 30000000";
const FLOATS: &str = "input float a\ninput float b";

/// Between them, these use every operation. Each must read both `a` and `b`.
const ON_WHOLE_NUMBERS: [&str; 18] = [
    "a + b",
    "a - b",
    "a * b",
    "-a + b",
    "abs(a) + b",
    "min(a, b)",
    "max(a, b)",
    "a // b",
    "a % b",
    "round(a * b * 0.001)",
    "a < b",
    "a <= b",
    "a == b",
    "a != b",
    "a and b - 1",
    "a or b - 1",
    "if(a, a, b)",
    "float(a) + b",
];
const ON_FLOATS: [&str; 9] = [
    "a + b",
    "a - b",
    "a * b",
    "a / b",
    "abs(a) < b",
    "round(a) < b",
    "a <= b",
    "a == b",
    "a / b * (b / a)",
];

/// Draws two operands, which are always the same unless it is told to vary them.
type Operands = fn(bool) -> [f64; 2];

/// Zero and 1 are quick in a processor's division, and make every comparison go one way.
fn whole(varies: bool) -> [f64; 2] {
    let magnitude = || f64::from(rand::random_range(0..30_000_000) >> rand::random_range(0..26));
    if varies {
        [magnitude().copysign(rand::random_range(-1.0..1.0)), magnitude() + 1.0]
    } else {
        [0.0, 1.0]
    }
}

fn subnormal(varies: bool) -> [f64; 2] {
    let tiny = || f64::from_bits(rand::random::<u64>() >> rand::random_range(12..64));
    if varies {
        [tiny(), [tiny(), 0.5 + rand::random::<f64>()][rand::random_range(0..2)]]
    } else {
        [1.0; 2]
    }
}

/// With zeros and the largest exponents, so that results are infinite and NaN too.
fn any_float(varies: bool) -> [f64; 2] {
    let any = || {
        Some(f64::from_bits(rand::random())).filter(|it| it.is_finite() && rand::random_ratio(7, 8))
    };
    [(); 2].map(|()| if varies { any().unwrap_or(0.0) } else { 1.0 })
}

/// Says whether the time of a refresh, with or without rounding, depends on the key or the slots.
pub fn refresh() -> bool {
    let source = Source::parse("degree 8192\ninput x from 0 to 9999\ny = x * x\noutput y").unwrap();
    let bfv = Built::new(&source, false).unwrap().plan.parameters().clone();
    let (encoder, refresher) =
        (BatchEncoder::new(&bfv).unwrap(), Refresher::new(bfv.clone()).unwrap());
    let request = |is_random: bool, digits| {
        let mut secret =
            seal::write_secret_key(&SecretKey::generate(&bfv).unwrap(), Version::DEFAULT).to_vec();
        let words = secret.len() - 8 * bfv.degree() * bfv.primes().count();
        secret[words..].iter_mut().for_each(|byte| *byte *= u8::from(is_random));
        let slot = |_| rand::random_range(..bfv.plain_modulus()) * u64::from(is_random);
        let message = encoder.encode(&Vec::from_iter((0..bfv.degree()).map(slot))).unwrap();
        let fresh = seal::read_secret_key(&bfv, &secret).unwrap().encrypt(&message).unwrap();
        let mut query = Vec::new();
        write_noisy(&bfv, &bfv.expand_seed(fresh).into(), digits, &mut query);
        (secret, query)
    };
    let leaks = [("refresh, by key and slots", 0), ("refresh and round, by key and slots", 3)].map(
        |(name, digits)| {
            let pools =
                [(); POOL].map(|()| [false, true].map(|is_random| request(is_random, digits)));
            let draw =
                |is_random: bool| pools[rand::random_range(..POOL)][usize::from(is_random)].clone();
            measure(name, draw, |(secret, query)| refresher.answer(secret, &[query]).unwrap())
        },
    );
    leaks.contains(&true)
}

/// Says whether the time of any operation depends on its operands.
pub fn sequestered() -> bool {
    let classes: [(_, _, &[&str], Operands); 3] = [
        ("whole", WHOLE, &ON_WHOLE_NUMBERS, whole),
        ("subnormal", FLOATS, &ON_FLOATS, subnormal),
        ("float", FLOATS, &ON_FLOATS, any_float),
    ];
    let mut leaks = false;
    for (class, inputs, expressions, operands) in classes {
        for expression in expressions {
            leaks |= operation(
                &format!("sequestered, {class}: {expression}"),
                inputs,
                expression,
                operands,
                0,
            );
        }
    }
    leaks
}

/// The test must notice 32 multiplications more in a query of 4,096 evaluations.
pub fn control() -> bool {
    operation("control: sequestered, and a planted leak", WHOLE, "a + b", whole, 32)
}

fn operation(
    name: &str,
    inputs: &str,
    expression: &str,
    operands: Operands,
    planted: usize,
) -> bool {
    let (plan, rows) =
        Plan::build(&Source::parse(&format!("{inputs}\ny = {expression}\noutput y")).unwrap())
            .unwrap();
    let (client, evaluator) =
        (Client::generate(plan.clone()).unwrap(), Evaluator::new(plan.clone(), &rows).unwrap());
    let query = |varies| {
        let named = |_| {
            ["a", "b"]
                .map(String::from)
                .into_iter()
                .zip(operands(varies).map(|it| vec![Number::Real(it)]))
                .collect()
        };
        let evaluations = (0..plan.evaluations_per_query())
            .map(named)
            .map(|it| plan.circuit().check_inputs(&it).unwrap());
        client.query(&Vec::from_iter(evaluations)).unwrap()
    };
    let (pools, secret) = ([(); POOL].map(|()| [false, true].map(query)), client.secret());
    // Where a query lies shows by a few nanoseconds, so the two classes keep changing places.
    let pools = pools.map(|pair| RefCell::new((pair, false)));
    let draw = |varies: bool| {
        let (pair, is_swapped) = &mut *pools[rand::random_range(..POOL)].borrow_mut();
        if rand::random() {
            let [one, other] = pair.clone();
            pair[0].copy_from_slice(&other);
            pair[1].copy_from_slice(&one);
            *is_swapped ^= true;
        }
        (pair[usize::from(varies ^ *is_swapped)].clone(), planted * usize::from(varies))
    };
    measure(name, draw, |(query, steps)| {
        let reply = evaluator.answer(&secret, &[query]).unwrap();
        (reply, (0..*steps).fold(3usize, |x, _| black_box(x.wrapping_mul(x))))
    })
}
