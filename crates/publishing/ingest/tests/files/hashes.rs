use std::fs;

use quoth_ingest::{Fault, LeftOut, Records, Row};
use quoth_records::{BadKey, Normalization};

use crate::formats::sample;
use crate::{fails, gives, keys_in_first_release, reading};

#[test]
fn a_range_files_name_is_the_start_of_its_hashes() {
    let ntlm = b"7EAEE8FB117AD06BDD830B7586C:42\r\n000000000000000000000000001:0".to_vec();
    for (name, file, rule) in
        [("5BAA6.txt", sample("ranges/5BAA6.txt"), "sha1"), ("8846f", ntlm, "ntlm")]
    {
        let (folder, options) =
            (tempfile::tempdir().unwrap(), format!("--mode set --value count --normalize {rule}"));
        let path = folder.path().join(name);
        fs::write(&path, &file).unwrap();
        let mut records = Records::open(&path, reading(&options)).unwrap();
        let key = rule.parse::<Normalization>().unwrap().apply("password").unwrap();
        let rows: Vec<_> = records.by_ref().collect();
        assert_eq!(rows, [Ok(Row::Record { line: 1, key, value: b"42".into() })]);
        assert_eq!(Vec::from_iter(records.left_out().iter()), [(LeftOut::Padding, 1, 2)]);
        fails(&file, &options, 1, Fault::UnnamedRange);
    }
}

#[test]
fn a_list_of_ntlm_hashes_is_not_taken_for_sha1() {
    gives(
        sample("ntlm.txt"),
        "--mode set --normalize ntlm",
        &["8846f7eaee8fb117ad06bdd830b7586c="],
    );
    fails(sample("ntlm.txt"), "--mode set --normalize sha1", 1, BadKey::Sha1.into());
}

#[test]
fn the_first_release_published_a_count_of_zero() {
    let hash = "a".repeat(40);
    let keys = keys_in_first_release(
        format!("{hash}:0\n"),
        "--normalize sha1",
        r#"{"format":"hash-count"}"#,
    );
    assert_eq!(keys, [hash]);
}

#[test]
fn a_first_row_that_may_hold_a_password_is_not_shown() {
    for options in ["--key password --normalize sha1", "--key password --normalize ntlm"] {
        let message =
            crate::read("shop,ann,hunter2\nbank,ann,other\n", options).unwrap_err().to_string();
        assert!(
            message.contains("no column \"password\"") && !message.contains("hunter2"),
            "{message}"
        );
    }
}
