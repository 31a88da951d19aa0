//! A program that calls the library gets the guards of `quoth publish` without asking for them.

#[expect(dead_code, reason = "other tests use the rest")]
mod site;

use std::fs;

use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::log::{Revocation, Statement, Subject};
use quoth_publish::{
    Auditor, DatasetMode, Deployment, Files, GuardError, Leeway, OprfFolder, Overrides,
    PublishError, Request, Silent,
};
use quoth_records::Normalization;
use quoth_sets::oprf::{Input, Output, PublicKey};

use site::{Site, as_set, data, oprf_key};

const FOUR: &str = "k,v\na,1\nb,2\nc,3\nd,4\n";
const FORCE: Overrides = Overrides { force: true, change_settings: false };
const CHANGE_SETTINGS: Overrides = Overrides { force: false, change_settings: true };

impl Site {
    fn revoked_versions(&self) -> Vec<bool> {
        let (_, history) = self.publisher.log.read().unwrap();
        history.of(&data()).iter().map(|version| version.was_revoked).collect()
    }
}

impl Deployment for &Site {
    type Error = PublishError;

    fn store(&self) -> Result<quoth_store::Store, PublishError> {
        Ok(quoth_store::Store::folder(self.folder.path().join("store")))
    }

    fn oprf(&self, key: PublicKey, inputs: &[Input]) -> Result<Vec<Output>, PublishError> {
        let key = self.publisher.oprf.key(key)?;
        Ok(inputs.iter().map(|input| key.evaluate(input)).collect())
    }
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(outcome: Result<T, PublishError>) -> GuardError {
    match outcome {
        Err(PublishError::Guard(refusal)) => refusal,
        other => panic!("no guard refused it: {other:?}"),
    }
}

#[test]
fn losing_over_half_of_the_records_takes_force() {
    for mode in [|_: &mut Request| (), as_set] {
        let site = Site::new();
        site.publish("a\nb\nc\nd\n", |it| {
            it.options.reading.lines = true;
            mode(it);
        })
        .unwrap();
        let loss = refusal(site.publish("a\n", |it| it.overrides = CHANGE_SETTINGS));
        assert!(matches!(loss, GuardError::Loss { now: 1, before: 4, .. }), "{loss}");
        assert_eq!(site.publish("a\n", |it| it.overrides = FORCE).unwrap().version, 2);
    }
}

#[test]
fn options_that_are_left_out_come_from_the_latest_version() {
    let site = Site::new();
    let first =
        site.publish(FOUR, |it| it.options.normalize = Some(Normalization::Casefold.into()));
    let same = site.publish("k,v\nA,1\nB,2\nC,3\nD,4\n", |_| ());
    assert_eq!(same.unwrap(), first.unwrap());
    assert_eq!(site.revoked_versions().len(), 1);
}

#[test]
fn options_that_the_command_line_would_refuse_are_refused_here_too() {
    let site = Site::new();
    let in_the_clear = site.publish("a\n", |it| {
        as_set(it);
        (it.options.scheme, it.options.reply_size) = ("mine".parse().ok(), Some(1));
    });
    assert_eq!(in_the_clear.unwrap_err().to_string(), "--scheme takes no --mode");
    let misspelt = site.publish(FOUR, |it| it.unset = vec!["values".into()]);
    assert_eq!(misspelt.unwrap_err().to_string(), "cannot unset values");
}

#[test]
fn a_set_becomes_public_only_with_change_settings() {
    let site = Site::new();
    site.publish(FOUR, |it| {
        it.options.reading.key = vec!["k".into()];
        as_set(it);
    })
    .unwrap();
    let make_public = |overrides| {
        site.publish(FOUR, |it| {
            (it.options.mode, it.overrides) = (Some(DatasetMode::Keyword), overrides);
        })
    };
    let change = refusal(make_public(FORCE)).to_string();
    assert!(change.contains("it would become PUBLIC"), "{change}");
    assert_eq!(fs::read_dir(site.folder.path().join("store")).unwrap().count(), 1);

    make_public(CHANGE_SETTINGS).unwrap();
    site.revoke();
    assert!(matches!(refusal(site.publish(FOUR, |_| ())), GuardError::OncePrivate(_, 2)));
}

#[test]
fn a_set_keeps_its_oprf_key_until_it_is_rotated() {
    let site = Site::new();
    let first = oprf_key(&site.publish("a\nb\n", as_set).unwrap());
    assert_eq!(oprf_key(&site.publish("a\nc\n", |_| ()).unwrap()), first);
    assert_ne!(oprf_key(&site.publish("a\nc\n", |it| it.rotate_key = true).unwrap()), first);

    assert!(matches!(refusal(site.rollback(Overrides::default())), GuardError::RotatedOprfKey));
    assert_eq!(site.rollback(FORCE).unwrap(), 2);
}

#[test]
fn a_dataset_cannot_take_over_the_oprf_key_of_another() {
    let site = Site::new();
    let owner = site.publish("a\nb\n", |it| {
        it.name = "owner".parse().unwrap();
        as_set(it);
    });
    let copy = Manifest { name: data(), ..owner.unwrap() };
    site.log(&site.publisher.key, Subject::Dataset(data()), Statement::Manifest(copy.to_json()));

    assert_ne!(oprf_key(&site.publish("a\nb\n", |_| ()).unwrap()), oprf_key(&copy));
    assert!(matches!(refusal(site.rollback(FORCE)), GuardError::ForeignOprfKey));
}

#[test]
fn a_rollback_brings_back_revoked_content_only_by_force() {
    let site = Site::new();
    site.publish(FOUR, |_| ()).unwrap();
    site.revoke();
    site.publish("k,v\na,5\n", |_| ()).unwrap();
    assert!(matches!(refusal(site.rollback(Overrides::default())), GuardError::Revoked(1)));
    assert_eq!(site.rollback(FORCE).unwrap(), 1);
    assert_eq!(site.revoked_versions(), [true, false, false]);
}

#[test]
fn revoking_a_key_marks_its_versions_unless_it_was_rotated() {
    let theft = Revocation { reason: "stolen".into() };
    for (revocation, was_revoked) in [(theft, true), (Revocation::rotation("successor"), false)] {
        let site = Site::new();
        site.publish(FOUR, |_| ()).unwrap();
        let key = Subject::Key(site.publisher.key.public().label());
        site.log(&site.root, key, Statement::Revocation(revocation));
        assert_eq!(site.revoked_versions(), [was_revoked]);
    }
}

#[test]
fn an_auditor_without_the_oprf_key_learns_which_items_differ() {
    let site = Site::new();
    let manifest = &site.publish("a\nb\nc\n", as_set).unwrap();
    let (oprf, leeway) = (OprfFolder(site.folder.path().join("none")), Leeway::default());
    let auditor = Auditor { manifest, deployment: &site, oprf, leeway, progress: &Silent };
    let file = site.folder.path().join("file");
    assert!(auditor.compare(&Files::at(&file).unwrap()).unwrap().outcome.is_ok());

    fs::write(&file, "a\nx\nc\n").unwrap();
    assert!(auditor.compare(&Files::at(&file).unwrap()).unwrap().outcome.is_err());
    let diff =
        || auditor.diff(&auditor.compare(&Files::at(&file).unwrap()).unwrap()).unwrap().lines;
    assert_eq!(
        diff(),
        [
            "1 in the file but not published: line 2",
            "other items may be published but not in the file; counting them takes the OPRF key"
        ]
    );
    fs::write(&file, "a\nc\n").unwrap();
    assert!(diff()[0].contains("so the set holds more items"));
}

#[test]
fn a_long_value_that_would_inflate_every_reply_has_to_be_allowed_once() {
    for (mode, bytes) in [(DatasetMode::Keyword, 1_000_000), (DatasetMode::Set, 20_000)] {
        let site = Site::new();
        let publish = |rows: &str, is_allowed| {
            site.publish(&format!("{FOUR}{rows}"), |request| {
                (request.options.mode, request.options.allow_long_values) =
                    (Some(mode), is_allowed);
                request.options.reading.value = vec!["v".into()];
            })
        };
        let long = format!("e,{}\n", "x".repeat(bytes));
        publish("e,5\n", false).unwrap();
        let Err(PublishError::File { source, .. }) = publish(&long, false) else {
            panic!("{mode:?}")
        };
        let message = source.to_string();
        assert!(
            message.starts_with(&format!("line 6: values of up to {bytes} bytes")),
            "{message}"
        );
        assert!(message.ends_with("--allow-long-values"), "{message}");
        publish(&long, true).unwrap();
        assert_eq!(publish(&format!("{long}f,6\n"), false).unwrap().version, 3);
    }
    // A value that fits in the row which is fetched anyway costs nothing.
    Site::new().publish(&format!("{FOUR}e,{}\n", "x".repeat(3000)), |_| {}).unwrap();
}

#[test]
fn a_rule_that_is_named_without_a_version_keeps_the_datasets() {
    let publish = |site: &Site, rule: &str, name| {
        let manifest = site.publish(&format!("phone,name\n07911 123456,{name}\n"), |request| {
            request.options.normalize = rule.parse().ok();
        });
        manifest.map(|manifest| manifest.records["normalization"].clone())
    };
    assert_eq!(publish(&Site::new(), "e164:GB", "Ann").unwrap(), "e164:GB/v2");
    let site = Site::new();
    for (rule, name) in [("e164:GB/v1", "Ann"), ("e164:GB", "Bo"), ("", "Cy")] {
        assert_eq!(publish(&site, rule, name).unwrap(), "e164:GB/v1");
    }
    let refusal = publish(&site, "e164:GB/v2", "Di").unwrap_err().to_string();
    assert!(refusal.ends_with("rule: was e164:GB/v1, and would be e164:GB/v2"), "{refusal}");
}

/// Whether an auditor finds that the text is what the manifest commits to.
fn passes_audit(site: &Site, manifest: &Manifest, text: &str) -> bool {
    let (oprf, leeway) = (OprfFolder(site.folder.path().join("none")), Leeway::default());
    let auditor = Auditor { manifest, deployment: site, oprf, leeway, progress: &Silent };
    let file = site.folder.path().join("copy");
    fs::write(&file, text).unwrap();
    auditor.compare(&Files::at(&file).unwrap()).unwrap().outcome.is_ok()
}

#[test]
fn a_version_of_the_first_release_matches_its_records_however_they_are_saved() {
    // That release took the repeated header for a record, and wrote no `reader`.
    let site = Site::new();
    let mut manifest = site.publish("id,v\na,1\nk,v\n", |_| ()).unwrap();
    manifest.records["columns"].as_object_mut().unwrap().remove("reader").unwrap();
    for copy in ["k,v\na,1\nk,v\n", "k;v\na;1\nk;v\n", "id;v\na;1\nid;v\nk;v\n"] {
        assert!(passes_audit(&site, &manifest, copy), "{copy}");
    }
    assert!(!passes_audit(&site, &manifest, "k;v\na;2\nk;v\n"));
}

#[test]
fn an_audit_fails_if_the_manifest_miscounts_the_parts_of_a_key() {
    let site = Site::new();
    let mut manifest = site.publish(FOUR, |_| ()).unwrap();
    assert!(passes_audit(&site, &manifest, FOUR));
    // Clients could then ask for none of the keys.
    manifest.records["key_parts"] = 2.into();
    assert!(!passes_audit(&site, &manifest, FOUR));
}
