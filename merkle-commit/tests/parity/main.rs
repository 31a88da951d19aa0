//! Fuzzes the log server's rules against those of the Rust writers and readers.
//!
//! Each case is a short history of signed entries, many of them damaged on purpose. Both sides must
//! admit exactly the same ones. Some entries go in as if an earlier release had admitted them, and
//! the server must then know whether readers honour them. Both must also get the same state root.
//!
//! `PARITY_SECONDS=60` tries random cases for that long, and `PARITY_CASE=N` only that one.

mod damage;
mod history;
mod oracle;
mod state;

use std::collections::BTreeMap;
use std::env;
use std::time::Instant;

use quoth_merkle_commit::log::{Objection, Refusal, Registry};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use history::{Author, NOW, ORIGIN};
use oracle::Oracle;

const FIXED_CASES: u64 = 300;
const STEPS: usize = 48;
const LONG_CASES: u64 = 3;
const LONG_ENTRIES: u64 = 530;
const VERDICTS: [&str; 9] = [
    "expired",
    "full",
    "ok",
    "padded",
    "refused",
    "repeated",
    "skipped",
    "spent",
    "unknown-manifest",
];

#[test]
fn go_and_rust_give_every_entry_the_same_verdict() {
    let (mut oracle, mut counts, started) = (Oracle::start(), BTreeMap::new(), Instant::now());
    if let Some(case) = setting("PARITY_CASE") {
        return run_case(case, &mut oracle, &mut counts);
    }
    (0..FIXED_CASES).for_each(|case| run_case(case, &mut oracle, &mut counts));
    while started.elapsed().as_secs() < setting("PARITY_SECONDS").unwrap_or(0) {
        run_case(rand::random(), &mut oracle, &mut counts);
    }
    println!("{} entries: {counts:?}", counts.values().sum::<u64>());
    assert!(counts.keys().eq(VERDICTS), "some rule was never reached");
}

#[test]
fn go_and_rust_get_the_same_state_from_a_long_history() {
    let (mut oracle, started) = (Oracle::start(), Instant::now());
    let mut run = |case| {
        let size = setting("PARITY_ENTRIES").unwrap_or(LONG_ENTRIES);
        state::run_long_case(case, size as usize, &mut oracle);
    };
    if let Some(case) = setting("PARITY_CASE") {
        return run(case);
    }
    (0..LONG_CASES).for_each(&mut run);
    while started.elapsed().as_secs() < setting("PARITY_SECONDS").unwrap_or(0) {
        run(rand::random());
    }
}

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().unwrap())
}

fn run_case(case: u64, oracle: &mut Oracle, counts: &mut BTreeMap<String, u64>) {
    let rng = &mut StdRng::seed_from_u64(case);
    let (mut author, limits) = (Author::default(), history::limits(rng));
    let mut registry = Registry::with_limits(ORIGIN.into(), history::root().clone(), limits);
    let mut log = Vec::new();
    oracle.begin(limits);
    for step in 0..STEPS {
        let (signer, entry) = author.next(step, &registry, rng);
        // Without the first grants, little else would get past the check of its signer.
        let is_spared = step < history::KEYS.len() && rng.random_bool(0.9);
        let signed =
            if is_spared { entry.sign(signer).ok() } else { damage::sign(entry, signer, rng) };
        let Some(signed) = signed else { continue };
        let mut next = registry.clone();
        let is_new = rng.random_bool(0.8);
        let (go, rust) = if is_new {
            (oracle.admit(&signed), next.admit(&signed, NOW))
        } else {
            (oracle.replay(&signed), next.apply(&signed).map_err(Objection::Refused))
        };
        let (verdict, text) = (go.split(' ').next().unwrap(), String::from_utf8_lossy(&signed));
        let agree = match (verdict, word(&rust)) {
            ("skipped", found) => found == "refused",
            // Readers forgive more than the server has ever admitted.
            ("refused", _) if !is_new => true,
            ("ok", found) => found == "ok" && (!is_new || any_build_reads(&text)),
            // An entry with two faults may be refused for either.
            (_, "ok") => false,
            ("refused", _) | (_, "refused") => true,
            (verdict, found) => verdict == found,
        };
        assert!(agree, "case {case}, step {step}: Go says {go}, and Rust {rust:?}, to\n{text}");
        *counts.entry(verdict.to_owned()).or_default() += 1;
        match (verdict, rust) {
            ("skipped", Err(Objection::Refused(Refusal::RootNotUnderstood))) => return,
            ("ok" | "skipped", _) => registry = next,
            _ => continue,
        }
        log.push(signed.clone());
        let agrees = state::agrees(oracle, &registry, &log, rng);
        assert!(agrees, "case {case}, step {step}: the states differ after\n{text}");
    }
}

/// A client of an earlier release reads the body with `serde_json` alone.
fn any_build_reads(entry: &str) -> bool {
    serde_json::from_str::<serde_json::Value>(entry.split('\n').nth(6).unwrap()).is_ok()
}

fn word(verdict: &Result<(), Objection>) -> &'static str {
    match verdict {
        Ok(()) => "ok",
        Err(Objection::Refused(_)) => "refused",
        Err(Objection::GrantExpired) => "expired",
        Err(Objection::Padded(_)) => "padded",
        Err(Objection::UnknownManifest) => "unknown-manifest",
        Err(Objection::Repeated) => "repeated",
        Err(Objection::BudgetSpent(_)) => "spent",
        Err(Objection::LogFull) => "full",
    }
}
