//! libFuzzer, on the target that `QUOTH_FUZZ_TARGET` names. It first writes that target's seeds
//! into the folder `seeds`.

#![no_main]

use std::sync::LazyLock;
use std::{env, fs};

use quoth_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("QUOTH_FUZZ_TARGET").unwrap_or_default();
    let found = TARGETS.iter().find(|target| target.name == name);
    found.unwrap_or_else(|| panic!("the targets are {:?}", TARGETS.map(|target| target.name)))
});

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| {
    (TARGET.run)(input);
});

/// Running the seeds also makes the target's tables, outside libFuzzer's time limit.
fn start() {
    // libFuzzer's hook aborts even on the panics of libraries, which the file readers contain.
    drop(std::panic::take_hook());
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        assert!((TARGET.run)(seed), "seed {number} is refused");
        fs::write(format!("seeds/{number}"), seed).expect("the folder `seeds` can be written");
    }
}
