use quoth_client_core::{Exchange, Level, Response, VerifyError};
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::{Audit, Lapse, LogError, Role, Statement, Subject};
use quoth_merkle_commit::tree::leaf_hash;
use quoth_merkle_commit::{Digest, Manifest, Shard};
use quoth_scheme::PlanError;
use quoth_wire::RunningEnclave;
use serde_json::json;

use crate::support::{Lab, Served};

const REFUSED: Result<Level, VerifyError> = Err(VerifyError::Transcript);

fn answered_by(lab: &Lab, enclave: &RunningEnclave) -> Result<Level, VerifyError> {
    lab.verdict(|exchange| vec![Served::answer_with(enclave, exchange, &exchange.calls()[0])])
}

#[track_caller]
fn assert_load_refused(lab: &Lab, manifest: &Manifest, shard: u32, rows: &[u8], cause: &str) {
    let refusal = lab.launch(manifest, shard, rows).err().expect("the enclave started").to_string();
    assert!(refusal.contains(cause), "{refusal}");
}

#[test]
fn an_unlisted_misnamed_or_revoked_enclave_is_refused() {
    let mut lab = Lab::new();
    let released = Digest::of(&lab.executable);
    lab.executable.push(0);
    let served = lab.serve_data();
    let verdict = || answered_by(&lab, &served.enclaves[0]);

    assert_eq!(verdict(), Err(VerifyError::Enclave(Lapse::Unlisted)));
    assert_eq!(lab.verdict_with_receipt(&served, |receipt| receipt.enclave = released), REFUSED);
    lab.release(&lab.platform, &lab.executable, "apsi");
    assert_eq!(verdict(), Err(VerifyError::EnclaveScheme));
    lab.release(&lab.platform, &lab.executable, quoth_sealpir::SCHEME);
    assert_eq!(verdict(), Ok(Level::Host));
    lab.revoke(Subject::Enclave(Digest::of(&lab.executable)));
    assert_eq!(verdict(), Err(VerifyError::Enclave(Lapse::Revoked)));
}

#[test]
fn another_dataset_version_or_parameter_set_is_refused() {
    let lab = Lab::new();
    let old = lab.serve_data();
    let other = lab.serve("other", 1, Lab::build(7, 1));
    assert_eq!(answered_by(&lab, &other.enclaves[0]), REFUSED, "the same rows under another name");

    let mut unsigned_digits = old.manifest.clone();
    unsigned_digits.parameters["digits"] = json!("unsigned");
    assert_eq!(answered_by(&lab, &lab.launch(&unsigned_digits, 0, &old.rows[0]).unwrap()), REFUSED);

    let asked_before = lab.lookup("data", &["0"]);
    let responses = old.answer(asked_before.exchange());
    let new = lab.serve("data", 2, Lab::build(8, 1));
    assert_eq!(answered_by(&lab, &old.enclaves[0]), REFUSED);
    assert_eq!(answered_by(&lab, &new.enclaves[0]), Ok(Level::Host));
    assert_eq!(lab.verify(asked_before, responses).err(), Some(VerifyError::Retired));
}

#[test]
fn an_enclave_holds_nothing_but_the_committed_rows() {
    let lab = Lab::new();
    let Served { manifest, rows, .. } = lab.serve("data", 1, Lab::build(7, 2));
    let mut altered = rows[0].clone();
    *altered.last_mut().unwrap() ^= 1;

    let mismatch = "does not hash to the root";
    assert_load_refused(&lab, &manifest, 0, &Lab::build(8, 2).table.shards[0], mismatch);
    assert_load_refused(&lab, &manifest, 0, &altered, mismatch);
    assert_load_refused(&lab, &manifest, 0, &rows[1], mismatch);
    assert_load_refused(&lab, &manifest, 0, &rows[0][1..], "shorter");
    assert_load_refused(&lab, &manifest, 0, &rows[0].repeat(500), "longer");
    assert_load_refused(&lab, &manifest, 2, &rows[0], "no such shard");
}

#[test]
fn rows_outside_the_plaintext_space_are_refused_by_enclave_and_client_even_if_signed() {
    let lab = Lab::new();
    let good = Lab::build(7, 1).manifest(Lab::name("data"), 1);
    // Any bytes fit 20-bit values, so the ways out are more bytes or a smaller modulus.
    let row = vec![0xff; 10_241];
    let mut too_wide = Manifest {
        row_bytes: 10_241,
        shards: vec![Shard { rows: 1, root: leaf_hash(&row) }],
        ..good.clone()
    };
    too_wide.parameters["sides"] = json!([2]);
    too_wide.parameters["layout"]["index"]["records"] = json!(1);
    assert_load_refused(&lab, &too_wide, 0, &row, "do not fit the plaintext space");
    lab.list(&too_wide);
    assert_eq!(lab.dataset("data").err(), Some(PlanError::OutsidePlaintextSpace.into()));

    let mut small_modulus = Manifest { version: 2, ..good };
    small_modulus.parameters["plain_modulus"] = json!(65_537);
    assert_load_refused(
        &lab,
        &small_modulus,
        0,
        &Lab::build(7, 1).table.shards[0],
        "not known to be safe",
    );
    lab.list(&small_modulus);
    assert!(matches!(lab.dataset("data"), Err(VerifyError::Parameters(PlanError::Unsafe(_)))));
}

#[test]
fn a_manifest_cannot_write_control_characters_to_a_terminal() {
    let lab = Lab::new();
    let mut manifest = Lab::build(7, 1).manifest(Lab::name("data"), 1);
    manifest.parameters["\u{1b}[2J"] = json!(1);
    lab.list(&manifest);
    lab.dev.write("lab.toml", lab.config_text());
    lab.dev.quoth("get data 0 --config lab.toml").refused(4, "unknown field `\\u001b[2J`");
}

#[test]
fn a_dataset_whose_keys_follow_an_unknown_rule_is_refused() {
    let lab = Lab::new();
    let mut manifest = Lab::build(7, 1).manifest(Lab::name("data"), 1);
    manifest.records["normalization"] = json!("text/v2");
    lab.list(&manifest);
    assert_eq!(lab.dataset("data").err(), Some(VerifyError::UnknownSchema));
}

#[test]
fn a_shard_missing_repeated_or_from_another_version_is_refused() {
    let lab = Lab::new();
    let old = lab.serve("data", 1, Lab::build(7, 2));
    let served = lab.serve("data", 2, Lab::build(7, 2));
    let second_from = |enclave| {
        lab.verdict(|exchange: &Exchange| -> Vec<Response> {
            let answer =
                |enclave, call| Served::answer_with(enclave, exchange, &exchange.calls()[call]);
            vec![answer(&served.enclaves[0], 0), answer(enclave, 1)]
        })
    };
    assert_eq!(second_from(&served.enclaves[1]), Ok(Level::Host));
    assert_eq!(second_from(&served.enclaves[0]), REFUSED);
    assert_eq!(second_from(&old.enclaves[1]), REFUSED);
    assert_eq!(lab.verdict(|exchange| vec![served.answer(exchange).remove(0); 2]), REFUSED);
    for answered in [0, 1] {
        let verdict = lab.verdict(|exchange| served.answer(exchange)[..answered].to_vec());
        assert_eq!(verdict, Err(VerifyError::Incomplete { answered, expected: 2 }));
    }
}

#[test]
fn a_dataset_must_be_audited_as_asked_unrevoked_and_under_a_fresh_log() {
    let mut lab = Lab::new();
    let served = lab.serve_data();
    let (digest, lookup) = (lab.dataset("data").unwrap().digest(), lab.lookup("data", &["0"]));
    let responses = served.answer(lookup.exchange());
    let later = lab.verify_at(now() + 3601, lookup, responses);
    assert!(matches!(later.err(), Some(VerifyError::Log(LogError::Stale { .. }))));

    let auditor = Lab::key("auditor");
    let label = auditor.public().label();
    lab.policy.required_auditors.push(auditor.public().clone());
    lab.grant(&auditor, Role::Auditor);
    assert_eq!(lab.dataset("data").err(), Some(VerifyError::NotAudited(label.clone())));
    lab.append(
        &auditor,
        Subject::Audit(digest, label),
        Statement::Audit(Audit { audited_at: now() }),
    );
    assert_eq!(answered_by(&lab, &served.enclaves[0]), Ok(Level::Host));

    lab.revoke(Subject::Dataset(Lab::name("data")));
    assert_eq!(
        lab.dataset("data").err(),
        Some(VerifyError::Dataset(Lab::name("data"), Lapse::Revoked))
    );
}
