//! Audits of versions that are no longer live, and what scripts read with `--json`.

use std::fs;
use std::process::Command;

use quoth_merkle_commit::io::now;
use serde_json::{Value, json};

use crate::support::{Dev, Finished};

const FIRST: &str = "name,city\nann,Rome\nbo,Lund\ncy,Oslo\n";
const SECOND: &str = "name,city\nann,Rome\nbo,Paris\ndi,Bern\n";

/// Runs a command with `--json`. Its exit code must be the same without that.
#[track_caller]
fn report(dev: &Dev, command: &str, code: i32) -> Vec<Value> {
    let start = now();
    let objects = dev.quoth(&format!("{command} --json")).expect(code, "").json();
    for object in &objects {
        let time = humantime::parse_rfc3339(object["time"].as_str().unwrap()).unwrap();
        let time = time.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs();
        assert!((start..=now()).contains(&time), "{object}");
    }
    dev.quoth(command).expect(code, "");
    objects
}

#[track_caller]
fn assert_has(object: &Value, fields: Value) {
    for (name, value) in fields.as_object().unwrap() {
        assert_eq!(&object[name], value, "{name} in {object}");
    }
}

/// The objects of `verify --json`, with only the fields that `get` and `intersect` print.
pub fn as_asked(verified: Finished) -> Vec<Value> {
    let mut objects = verified.json();
    for object in objects.iter_mut().filter_map(Value::as_object_mut) {
        object.retain(|name, _| !["time", "dataset", "commitment", "nodes"].contains(&&name[..]));
    }
    objects
}

fn commitments(dev: &Dev, name: &str) -> Vec<Value> {
    let listed = dev.quoth(&format!("list {name} --json")).expect(0, "").json();
    listed.iter().map(|version| version["manifest"].clone()).collect()
}

/// The settings of someone who has no publisher's files.
fn write_auditors_config(dev: &Dev) {
    let config = fs::read_to_string(dev.dir().join("quoth.toml")).unwrap();
    // `quoth dev` writes no `store` of its own, which clients of 0.1.0 would refuse.
    let (settings, store) = (config.split_once("[publish]").unwrap().0, dev.dir().join("store"));
    dev.write("auditor.toml", format!("store = {store:?}\n{settings}"));
}

#[test]
fn any_version_can_be_audited_even_once_its_shards_are_gone() {
    let dev = Dev::start(&[]);
    write_auditors_config(&dev);
    dev.write("first", FIRST);
    dev.publish("people", FIRST, "");
    dev.quoth("get people bo --save saved").expect(0, "");
    let first_shard = format!("store/{}.shard", dev.latest_manifest("people").shards[0].root);
    dev.publish("people", SECOND, "--overlap 0");
    let [first, second] = &commitments(&dev, "people")[..] else { panic!() };

    let mismatch = &report(&dev, "audit people first --config auditor.toml", 4)[0];
    assert_has(mismatch, json!({"dataset": "people", "version": 2, "commitment": second}));
    assert_has(mismatch, json!({"status": "mismatch", "state": "live", "matches_version": 1}));
    assert_has(mismatch, json!({"added": [4], "changed": [3], "removed": 1}));
    assert_eq!(
        mismatch["details"][0],
        "the file is version 1 (retired); audit that with --version 1"
    );
    dev.write("neither", FIRST.replace("Oslo", "Riga"));
    assert_eq!(report(&dev, "audit people neither", 4)[0]["matches_version"], Value::Null);
    let differences = &report(&dev, "diff people neither --version 1", 0)[0];
    assert_has(differences, json!({"status": "mismatch", "state": "retired", "changed": [4]}));
    let same = json!({"status": "match", "added": [], "changed": [], "removed": 0});
    assert_has(&report(&dev, "diff people people", 0)[0], same);

    let key = dev.quoth("key new auditor.key --name auditor").expect(0, "").stdout;
    let sign = "audit people first --version 1 --sign auditor.key";
    let [verdict, refusal] = &report(&dev, sign, 2)[..] else { panic!() };
    assert_has(verdict, json!({"status": "match", "signed_by": null}));
    assert_has(refusal, json!({"status": "failed", "exit_code": 2, "commitment": first}));
    dev.quoth(&format!("grant auditor {}", key.trim())).expect(0, "");
    assert!(dev.quoth(sign).expect(0, "").stdout.ends_with("; the version stays retired\n"));
    let logged = &dev.quoth("log show audit --json").expect(0, "").json()[0];
    assert_has(logged, json!({"honoured": true, "version": 1, "commitment": first}));
    assert_eq!(report(&dev, sign, 0)[0]["signed_by"], logged["signer"]);

    fs::remove_file(dev.dir().join(first_shard)).unwrap();
    dev.quoth("audit people first --version 1").expect(0, "");
    dev.quoth("audit people neither --version 1").expect(4, "`quoth prune` may have deleted");
    dev.quoth("diff people neither --version 1").refused(2, "`quoth prune` may have deleted");
    dev.quoth("replay saved").refused(2, "--source");
    dev.quoth("replay saved --source first").expect(0, "");

    dev.quoth("revoke dataset people").expect(0, "");
    dev.quoth("audit people people").refused(4, "choose one, such as --version 2");
    let said = dev.quoth("audit people people --version 2").expect(0, "").stdout;
    assert!(said.starts_with("the file matches people version 2 (revoked), "), "{said}");

    // An auditor of a set depends on the server's having the version's OPRF key.
    dev.publish("set", "a\nb\n", "--mode set --batch 2");
    dev.write("earlier", "a\nb\n");
    dev.publish("set", "a\nb\nc\n", "--overlap 0");
    assert_eq!(report(&dev, "audit set earlier --config auditor.toml", 4)[0]["matches_version"], 1);
    dev.quoth("audit set earlier --version 1 --config auditor.toml").expect(0, "");
    dev.quoth("revoke dataset set").expect(0, "");
    dev.quoth("audit set earlier --version 1 --config auditor.toml").refused(2, "no longer served");
    dev.quoth("audit set earlier --version 1").expect(0, "");
}

#[test]
fn checks_name_the_version_and_the_node_whether_they_pass_or_fail() {
    let dev = Dev::start(&[]);
    let copied =
        Command::new("cp").arg("-a").args([dev.dir().join("log"), dev.path("old")]).status();
    assert!(copied.unwrap().success());
    dev.publish("people", FIRST, "");
    dev.quoth("get people bo --save saved").expect(0, "");
    let commitment = &commitments(&dev, "people")[0];
    let version = || json!({"dataset": "people", "version": 1, "commitment": commitment});

    for (command, status) in
        [("probe people", "verified"), ("verify saved", "found"), ("replay saved", "match")]
    {
        let [object] = &report(&dev, command, 0)[..] else { panic!("{command}") };
        assert_has(object, version());
        assert_has(object, json!({"status": status, "nodes": ["dev"]}));
    }
    let [unknown, served] = &report(&dev, "probe nothing people", 2)[..] else { panic!() };
    assert_has(unknown, json!({"dataset": "nothing", "status": "failed", "exit_code": 2}));
    assert_eq!(served["status"], "verified");
    dev.write("cut", &dev.read("saved")[..1000]);
    for command in ["verify cut", "replay cut"] {
        let failure = json!({"status": "failed", "exit_code": 4, "dataset": null});
        assert_has(&report(&dev, command, 4)[0], failure);
    }

    dev.write_config("strict.toml", "/store\"", "/elsewhere\"");
    let checks = report(&dev, "doctor --config strict.toml", 3);
    let lacking: Vec<_> = checks.iter().filter(|check| check["status"] == "lacks").collect();
    let [shard] = lacking[..] else { panic!("{lacking:?}") };
    assert_has(shard, version());
    assert!(shard["message"].as_str().unwrap().starts_with("a shard of people"));
    assert_has(&checks[0], json!({"section": "machine", "status": "ok"}));

    let watch = "log watch --once --dir monitor";
    let entries = report(&dev, watch, 0);
    assert_has(entries.last().unwrap(), version());
    assert_eq!(entries.iter().find(|entry| entry["type"] == "node").unwrap()["node"], "dev");
    dev.write_config("old.toml", &dev.config().log, dev.path("old").to_str().unwrap());
    let alarm = &report(&dev, &format!("{watch} --config old.toml"), 4)[0];
    let evidence = alarm["evidence"].as_str().unwrap();
    let finding = String::from_utf8(dev.read(&format!("{evidence}/finding.txt"))).unwrap();
    assert!(finding.contains("rolled back") && alarm["status"] == "failed", "{alarm}");
}
