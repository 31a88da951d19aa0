use quoth_client_core::{Level, VerifyError};
use quoth_merkle_commit::log::{Platform, Statement, Subject};
use rustix::process::Signal;

use super::quotes::qualifying_data;
use crate::support::{Dev, Lab, Served};

/// Quotes the right exchange over other PCRs. Also returns the quote's digest of their values.
fn quoting(lab: &Lab, served: &Served, pcrs: &str) -> (Result<Level, VerifyError>, Vec<u8>) {
    let verdict = lab.verdict_with_receipt(served, |receipt| {
        lab.sign_as_root(
            receipt,
            &Lab::quote_command(Lab::KEY, pcrs, &qualifying_data(lab, receipt)),
        );
    });
    (verdict, lab.dev.read("attest").last_chunk::<32>().unwrap().to_vec())
}

#[test]
fn the_selection_must_be_exactly_the_platforms() {
    let mut dev = Dev::start(&[]);
    dev.tpm2("pcrallocate sha256:all+sha512:all");
    dev.process.stop(Signal::TERM);
    dev.start_again();
    let lab = Lab::on(dev);
    let served = lab.serve_data();

    let (honest, good_digest) = quoting(&lab, &served, Lab::PCRS);
    assert_eq!(honest, Ok(Level::Host));
    assert_eq!(quoting(&lab, &served, "sha256:none").0, Err(VerifyError::NoPcrs));
    assert_eq!(quoting(&lab, &served, "sha256:0,2,4,7").0, Err(VerifyError::UnknownBoot));
    // Other PCRs that hold the same bytes give the same digest, so only the selection tells.
    for relabelled in ["sha256:0,2,4,7,8,9,11,12,16,23", "sha512:0,2,4,7,8"] {
        assert_eq!(
            quoting(&lab, &served, relabelled),
            (Err(VerifyError::UnknownBoot), good_digest.clone())
        );
    }
}

#[test]
fn a_platform_entry_with_no_pcrs_matches_nothing() {
    let lab = Lab::new();
    let served = lab.serve_data();
    let empty = Platform { level: Level::Sealed, sha256_pcrs: Default::default() };
    lab.append(&lab.platform, Subject::Platform(Lab::name("good")), Statement::Platform(empty));
    assert_eq!(quoting(&lab, &served, "sha256:none").0, Err(VerifyError::NoPcrs));
    assert_eq!(quoting(&lab, &served, Lab::PCRS).0, Err(VerifyError::UnknownBoot));
}

#[test]
fn another_boot_or_a_platform_that_is_not_the_nodes_is_refused() {
    let lab = Lab::new();
    let served = lab.serve_data();
    let verdict = || lab.verdict(|exchange| served.answer(exchange));

    lab.list_node(&lab.platform, |node| node.platforms = vec![Lab::name("other")]);
    assert_eq!(verdict(), Err(VerifyError::UnknownBoot));
    lab.list_node(&lab.platform, |_| {});
    assert_eq!(verdict(), Ok(Level::Host));
    lab.dev.tpm2(&format!("pcrextend 4:sha256={}", "ab".repeat(32)));
    assert_eq!(verdict(), Err(VerifyError::UnknownBoot));
}

#[test]
fn a_revoked_platform_is_refused() {
    let lab = Lab::new();
    let served = lab.serve_data();
    lab.revoke(Subject::Platform(Lab::name("good")));
    assert_eq!(lab.verdict(|exchange| served.answer(exchange)), Err(VerifyError::UnknownBoot));
}

#[test]
fn a_lookup_has_the_level_of_its_weakest_shard() {
    let mut lab = Lab::new();
    lab.policy.min_level = Level::Dev;
    let mut served = lab.serve("data", 1, Lab::build(7, 2));
    // Another build of the enclave, which only a key that is capped at `dev` vouches for.
    let capped = Lab::key("capped");
    lab.grant_platform(&capped, Level::Dev);
    lab.executable.push(0);
    lab.release(&capped, &lab.executable, quoth_sealpir::SCHEME);
    served.enclaves[1] = lab.launch(&served.manifest, 1, &served.rows[1]).unwrap();
    assert_eq!(lab.verdict(|exchange| served.answer(exchange)), Ok(Level::Dev));
}

#[test]
fn dev_or_host_is_not_accepted_as_sealed() {
    let mut lab = Lab::new();
    lab.policy.min_level = Level::Sealed;
    let served = lab.serve_data();
    let verdict = || lab.verdict(|exchange| served.answer(exchange));
    let only = |found| Err(VerifyError::Level { found, required: Level::Sealed });

    for level in [Level::Dev, Level::Host] {
        lab.list_platform(&lab.platform, level);
        assert_eq!(verdict(), only(level));
    }

    // Three keys vouch for a receipt, and the weakest sets its level.
    let keys = ["platforms", "nodes", "releases"].map(Lab::key);
    keys.iter().for_each(|key| lab.grant_platform(key, Level::Sealed));
    lab.list_platform(&keys[0], Level::Sealed);
    lab.list_node(&keys[1], |_| {});
    lab.release(&keys[2], &lab.executable, quoth_sealpir::SCHEME);
    for key in &keys {
        assert_eq!(verdict(), Ok(Level::Sealed));
        lab.grant_platform(key, Level::Host);
        assert_eq!(verdict(), only(Level::Host));
        lab.grant_platform(key, Level::Sealed);
    }
}
