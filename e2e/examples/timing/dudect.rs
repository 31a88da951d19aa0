//! A test for a secret in a running time, after dudect (Reparaz, Balasch and Verbauwhede, 2017).
//!
//! Each operation runs on a fixed secret and on a random one, in random order, again and again.
//! A t-test is made of the differences, whole and with the widest cut off at several points.
//! Unlike dudect it pairs the runs, because a virtual machine's drift would hide a small leak.

use std::hint::black_box;
use std::time::{Duration, Instant};

const TIME_EACH: Duration = Duration::from_secs(20);
/// A quick operation has been measured often enough by then.
const MAX_PAIRS: usize = 100_000;
const KEPT_SHARES: [f64; 5] = [1.0, 0.99, 0.9, 0.75, 0.5];
/// dudect's threshold for a leak.
const LEAK: f64 = 10.0;

/// Prints a line, and says whether the time depends on the secret.
pub fn measure<Secret, Output>(
    name: &str,
    secret: impl Fn(bool) -> Secret,
    operation: impl Fn(&Secret) -> Output,
) -> bool {
    if !name.starts_with("control")
        && std::env::args().nth(1).is_some_and(|word| !name.contains(&word))
    {
        return false;
    }
    let time = |is_random| {
        let (input, began) = (black_box(secret(is_random)), Instant::now());
        let _output = black_box(operation(&input));
        began.elapsed()
    };
    let (start, mut times, mut gaps) = (Instant::now(), Vec::new(), Vec::new());
    while start.elapsed() < TIME_EACH && times.len() < MAX_PAIRS {
        let (is_random, mut pair) = (rand::random::<bool>(), [Duration::ZERO; 2]);
        for class in [is_random, !is_random] {
            pair[usize::from(class)] = time(class);
        }
        times.push(pair[1]);
        gaps.push(pair[1].as_secs_f64() - pair[0].as_secs_f64());
    }
    times.sort();
    gaps.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
    let worst = KEPT_SHARES.map(|share| student(&gaps[..(share * gaps.len() as f64) as usize]));
    let t = worst.into_iter().fold(0.0, f64::max);
    println!("{name:<44}{:>10}{:>12.1?}{t:>8.1}", times.len(), times[times.len() / 2]);
    t > LEAK
}

/// How far the mean is from zero, in standard errors.
fn student(gaps: &[f64]) -> f64 {
    let count = gaps.len() as f64;
    let mean = gaps.iter().sum::<f64>() / count;
    let variance = gaps.iter().map(|gap| (gap - mean).powi(2)).sum::<f64>() / (count - 1.0);
    mean.abs() / (variance / count).sqrt()
}
