//! The guard that keeps these tests from running programs built from other sources.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Finished, repository};

fn guard(checkout: &Path, action: &str) -> Finished {
    Finished::of(Command::new("bash").arg(checkout.join("scripts/fresh-bin.sh")).arg(action))
}

#[test]
fn an_edit_to_a_program_makes_bin_stale_and_an_edit_to_a_test_does_not() {
    let scratch = tempfile::tempdir().unwrap();
    let checkout = scratch.path();
    let mut copy = Command::new("sh");
    copy.args(["-c", r#"git ls-files -z | xargs -0 cp --parents -t "$0""#]).arg(checkout);
    Finished::of(copy.current_dir(repository())).expect(0, "");
    let program = checkout.join("bin/quoth");
    let build = || {
        guard(checkout, "prepare").expect(0, "");
        fs::write(&program, "").unwrap();
    };

    build();
    for file in ["README.md", "e2e/tests/e2e/main.rs", "services/shard-store/store_test.go"] {
        fs::write(checkout.join(file), "edited").unwrap();
    }
    guard(checkout, "check").expect(0, "");
    guard(checkout, "prepare").expect(0, "");
    assert!(program.exists());

    let sources = "cli/src/main.rs Cargo.lock proto/quoth/v1/quoth.proto merkle-commit/server/new.go \
        client-sdk/js/src/client.ts client-sdk/js/page/index.html appliance/build.sh";
    for file in sources.split_whitespace() {
        fs::write(checkout.join(file), "edited").unwrap();
        guard(checkout, "check").expect(1, "make test-programs");
        guard(checkout, "prepare").expect(0, "");
        assert!(!program.exists(), "a program outlived an edit to {file}");
        build();
    }
}
