//! Each target accepts its seeds, and survives the same damage to them in every run.

use std::panic::catch_unwind;

use quoth_fuzz::{TARGETS, Target};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const CASES: u64 = 400;

#[test]
fn no_parser_panics_or_accepts_a_lie() {
    std::thread::scope(|scope| {
        for target in &TARGETS {
            scope.spawn(|| try_out(target));
        }
    });
}

fn try_out(Target { name, seeds, run }: &Target) {
    let (seeds, mut refused) = (seeds(), 0);
    for (number, seed) in seeds.iter().enumerate() {
        assert!(run(seed), "{name} refuses seed {number}");
    }
    for case in 0..CASES {
        let rng = &mut StdRng::seed_from_u64(case);
        let mut input = seeds.choose(rng).unwrap().clone();
        (0..rng.random_range(1..4)).for_each(|_| damage(&mut input, rng));
        let accepted = catch_unwind(|| run(&input));
        refused += u64::from(!accepted.unwrap_or_else(|_| panic!("{name} fails case {case}")));
    }
    assert!(refused > CASES / 10, "{name} refuses only {refused} damaged inputs");
}

fn damage(input: &mut Vec<u8>, rng: &mut StdRng) {
    // Headers hold most of the structure.
    let reach = if rng.random() { input.len().min(128) } else { input.len() };
    let start = rng.random_range(0..=reach);
    let end = input.len().min(start + rng.random_range(1..9));
    let (removed, inserted) = match rng.random_range(0..6) {
        0 => (start..input.len(), vec![]),
        1 => (start..end, vec![]),
        2 => (start..start, input[start..end].to_vec()),
        3 => (start..end, vec![*[0, 0xff, b'0', b'9'].choose(rng).unwrap(); end - start]),
        4 => (start..start, vec![rng.random()]),
        _ => (start..end.min(start + 1), vec![rng.random()]),
    };
    input.splice(removed, inserted);
}
