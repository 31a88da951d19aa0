//! The language, the checks on manifests and rows, and the bound on noise.

mod language;
mod manifests;
mod noise;
mod wrap;

use quoth_circuit::{Built, Source};

/// Statements are separated by semicolons here, to keep the cases short.
fn lines(text: &str) -> String {
    text.replace("; ", "\n")
}

#[track_caller]
fn build(text: &str) -> Built {
    Source::parse(&lines(text)).unwrap().build()
}

/// Squares and relinearises `x0` this many times, on two lines each after the first.
fn squarings(count: usize) -> String {
    let steps = (1..=count).map(|i| format!("s{i} = square x{}; x{i} = relinearise s{i}; ", i - 1));
    format!("input x0; {}output x{count}", steps.collect::<String>())
}
