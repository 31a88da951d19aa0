//! The log server and its witnesses must get the state root that a Rust reader gets.
//!
//! `PARITY_ENTRIES=66000` makes the long histories that long, so that a second level of tiles fills.

use quoth_merkle_commit::log::{Limits, Registry, StateMap};
use quoth_merkle_commit::tree::{Tree, leaf_hash};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::history::{self, Author, ORIGIN};
use crate::oracle::Oracle;

/// Go updates its map as it goes, and now and then carries on from a snapshot. Rust builds it afresh.
pub fn agrees(oracle: &mut Oracle, registry: &Registry, log: &[Vec<u8>], rng: &mut StdRng) -> bool {
    let tree = Tree::new(log.iter().map(|entry| leaf_hash(entry)).collect());
    let agrees = oracle.state_root() == StateMap::of(registry, log, &tree).root();
    if rng.random_bool(0.1) {
        oracle.restart();
    }
    agrees
}

/// An undamaged history in which versions pile up and tiles fill. It stops at the given size.
pub fn run_long_case(case: u64, size: usize, oracle: &mut Oracle) {
    let rng = &mut StdRng::seed_from_u64(case);
    let (mut author, mut log) = (Author::default(), Vec::new());
    let mut registry = Registry::new(ORIGIN.into(), history::root().clone());
    oracle.begin(Limits::default());
    while log.len() < size {
        let (signer, entry) = author.next_of_long_history(log.len(), &registry, rng);
        let Ok(signed) = entry.sign(signer) else { continue };
        if oracle.replay(&signed) != "ok" {
            continue;
        }
        registry.apply(&signed).unwrap();
        log.push(signed);
        let is_by_full_tile = [255, 0, 1].contains(&(log.len() % 256)) && size - log.len() < 600;
        if is_by_full_tile || rng.random_ratio(150, size.max(150) as u32) {
            let agrees = agrees(oracle, &registry, &log, rng);
            assert!(agrees, "long case {case}: the states differ at {} entries", log.len());
        }
    }
}
