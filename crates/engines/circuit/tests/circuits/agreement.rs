//! Seeded random programs against plain arithmetic, on each engine that accepts them.

use quoth_language::{CircuitError, Numbers};

use crate::random::{ARITHMETIC, Case, OPERATIONS};
use crate::{evaluate, evaluate_sequestered, try_build, try_sequester};

/// Runs the programs that an engine accepts, and sees that enough of them used each operation.
#[track_caller]
fn assert_agreement(
    seeds: std::ops::Range<u64>,
    operations: usize,
    engine: impl Fn(&Case) -> Result<Option<Vec<Numbers>>, CircuitError>,
) {
    let mut accepted = Vec::new();
    for seed in seeds.clone() {
        let case = Case::new(seed, operations);
        let outputs = match engine(&case) {
            Ok(Some(outputs)) => outputs,
            Ok(None) => continue,
            Err(CircuitError { cause, .. }) if cause.starts_with("too ") => continue,
            Err(error) => panic!("seed {seed}: {error}\n{}", case.text),
        };
        for (found, expected) in outputs.iter().zip(&case.outputs) {
            for (name, numbers) in expected {
                let found = Vec::from_iter(found[name].iter().map(|it| it.to_f64()));
                assert_eq!(found, *numbers, "seed {seed}, {name} of\n{}", case.text);
            }
        }
        accepted.push(case.text);
    }
    println!("{} of {} programs were accepted", accepted.len(), seeds.count());
    assert!(accepted.len() >= 30);
    for operation in &OPERATIONS[..operations] {
        assert!(accepted.iter().any(|text| text.contains(operation)), "no program has {operation}");
    }
}

#[test]
fn under_bfv() {
    assert_agreement(0..40, ARITHMETIC, |case| {
        Ok(Some(evaluate(&try_build(&case.text, false)?, &case.inputs)))
    });
}

#[test]
fn with_refreshes() {
    assert_agreement(100..260, ARITHMETIC + 1, |case| {
        let built = try_build(&format!("degree 8192\n{}", case.text), true)?;
        Ok((built.plan.stages() > 1).then(|| evaluate(&built, &case.inputs)))
    });
}

#[test]
fn sequestered() {
    for (seeds, operations) in [(0..150, ARITHMETIC + 1), (1000..3000, OPERATIONS.len())] {
        assert_agreement(seeds, operations, |case| {
            Ok(Some(evaluate_sequestered(&try_sequester(&case.text)?, &case.inputs)))
        });
    }
}
