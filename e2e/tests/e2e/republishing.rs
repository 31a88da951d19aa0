//! A dataset's next version: options that were left out, settings that change, and races.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Stdio};

use quoth_merkle_commit::Manifest;
use quoth_publish::{OprfFolder, Options, Progress, PublishError, Publisher, Request};

use crate::support::{Dev, Finished, repository};

/// Of `password` and `hunter2`.
const HASHES: [&str; 2] =
    ["5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8", "F3BBBD66A63D4BF1747940578EC3D0103530E21D"];

fn try_publish(dev: &Dev, name: &str, content: impl AsRef<[u8]>, options: &str) -> Finished {
    dev.write("next", content);
    dev.quoth(format!("publish next --name {name} --wait --overlap 0 {options}").trim())
}

fn count_versions(dev: &Dev, name: &str) -> usize {
    dev.quoth(&format!("list {name} --json")).json().len()
}

fn store_holds(dev: &Dev, text: &str) -> bool {
    let files = fs::read_dir(dev.dir().join("store")).unwrap();
    let mut shards = files.map(|file| fs::read(file.unwrap().path()).unwrap());
    shards.any(|shard| shard.windows(text.len()).any(|bytes| bytes == text.as_bytes()))
}

/// Publishes from a pipe, which delivers the file only after `meanwhile` has run.
fn publish_slowly(dev: &Dev, options: &str, content: &str, meanwhile: impl FnOnce()) -> Finished {
    let pipe = dev.path("pipe");
    Finished::of(Command::new("mkfifo").arg(&pipe)).expect(0, "");
    let arguments = format!("publish pipe {options}");
    let mut command = dev.command(&arguments.split(' ').collect::<Vec<_>>());
    let slow = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // Opening a pipe waits for its reader.
    let mut file = File::options().write(true).open(&pipe).unwrap();
    meanwhile();
    file.write_all(content.as_bytes()).unwrap();
    drop(file);
    fs::remove_file(pipe).unwrap();
    Finished::from(slow.wait_with_output().unwrap())
}

#[test]
fn a_set_stays_a_set_under_its_rule_even_after_a_revocation() {
    let dev = Dev::start(&[]);
    dev.write("passwords", "password\nhunter2\nsafe\n");
    let found = || dev.quoth("intersect breached passwords").expect(0, "").stdout;
    let options = "--mode set --normalize sha1 --value count --batch 3";
    let first = dev.publish("breached", format!("{}:1\n", HASHES[0]), options).stdout;
    let summary = "mode: set; key: \"hash\"; rule: sha1; values: \"count\"\nprivate: ";
    assert!(first.contains(summary), "{first}");

    let both = format!("{}:2\n{}:31337313373\n", HASHES[0], HASHES[1]);
    let next = try_publish(&dev, "breached", &both, "");
    let next = next.expect(0, &format!("as in version 1: {options}"));
    assert!(next.stdout.contains(summary), "{next:?}");
    assert_eq!(found(), "password\t2\nhunter2\t31337313373\n");
    assert!(try_publish(&dev, "breached", &both, "").stdout.starts_with("unchanged"));

    dev.quoth("revoke dataset breached").expect(0, "");
    try_publish(&dev, "breached", &both, "--rotate-key").expect(0, "");
    assert_eq!(found(), "password\t2\nhunter2\t31337313373\n");
    assert!(!store_holds(&dev, "31337313373"));
}

#[test]
fn changed_settings_are_refused_with_old_and_new_and_force_does_not_help() {
    let dev = Dev::start(&[]);
    let table = "email,city,pay\nann@example.org,Oslo,very secret\n";
    dev.publish("set", table, "--mode set --key email --value pay --normalize email --batch 1");
    dev.publish("whole", "email,city\nann@example.org,Oslo\n", "");
    dev.publish("one", "email,city\nann@example.org,Oslo\n", "--value city");
    let moved = "id,email,city\n7,ann@example.org,Oslo\n";
    let circuit = fs::read(repository().join("examples/circuits/affine.circuit"));
    let circuit = String::from_utf8(circuit.unwrap()).unwrap();
    for (name, file, options, change) in [
        (
            "set",
            table,
            "--mode keyword",
            "mode: was set, and would be keyword\n  it would become PUBLIC",
        ),
        ("set", table, "--record-size 1", "mode: was set, and would be index of 1-byte records"),
        ("set", table, "--scheme mine --reply-size 1", "was set, and would be outside scheme mine"),
        ("set", &circuit, "--mode circuit", "mode: was set, and would be circuit"),
        ("set", table, "--normalize text", "rule: was email, and would be text"),
        ("set", table, "--value city", r#"values: was "pay", and would be "city""#),
        ("set", table, "--unset value", r#"values: was "pay", and would be none"#),
        ("set", table, "--duplicates all", "duplicates: was one value for each key"),
        ("whole", table, "", r#"was the fields ["city"], and would be the fields ["city", "pay"]"#),
        ("one", moved, "", r#"key: was "email", and would be "id""#),
    ] {
        let refusal = try_publish(&dev, name, file, format!("--force {options}").trim());
        refusal.expect(2, "give --change-settings").refused(2, change);
        assert_eq!(count_versions(&dev, name), 1);
    }
    assert!(!store_holds(&dev, "very secret"));

    // Naming the same columns in another way changes nothing, and neither does the engine.
    try_publish(&dev, "one", moved, "--key EMAIL --value 3 --engine stateless").expect(0, "");
    assert_eq!(dev.quoth("get one ann@example.org").stdout, "ann@example.org\tOslo\n");

    // What is not named still comes from the latest version.
    try_publish(&dev, "set", table, "--value city --change-settings").expect(0, "--mode set");
    let public = try_publish(&dev, "set", table, "--mode keyword --change-settings").expect(0, "");
    assert!(public.stdout.contains("rule: email; values: \"city\"\nPUBLIC: "), "{public:?}");
    assert_eq!(dev.quoth("get set ANN@example.org").stdout, "ANN@example.org\tOslo\n");

    // A revoked change of that kind is not repeated by default, or by a rollback.
    dev.quoth("revoke dataset set").expect(0, "");
    try_publish(&dev, "set", table, "").refused(2, "was a private set before version 3");
    try_publish(&dev, "set", table, "--mode set --change-settings").expect(0, "");
    dev.quoth("rollback set --force").refused(2, "mode: was set, and would be keyword");
    dev.quoth("rollback set --force --change-settings").expect(0, "");
}

#[test]
fn the_same_file_with_no_options_gives_the_same_version() {
    let dev = Dev::start(&[]);
    dev.write("parameters.json", r#"{"rounds": 3}"#);
    let circuit = fs::read(repository().join("examples/circuits/affine.circuit"));
    let hash_and_count = format!("{}:3\n", HASHES[0]);
    let cases: [(&[u8], &str); 18] = [
        (b"k,v\na,1\na,2\n", "--value v --duplicates last --engine stateless"),
        (b"k,v\na,1\na,2\n", "--duplicates all --shards 2 --batch 4"),
        (b"% note\na,b\nc\n", "--lines --comment % --normalize exact"),
        (b"junk\n1:a\n2:b\n", "--no-header --header-line 2 --delimiter : --key 2 --value 1"),
        (b"k;v,w\na;1,2\n", "--delimiter ;"),
        (b"Smith, John;vip\nDoe, Jane\nRoe, Ann\n", "--mode set --batch 1 --delimiter ;"),
        (hash_and_count.as_bytes(), "--mode set --batch 1 --format csv --key 1 --no-header"),
        (b"k,v\n\x1b$BEl5~\x1b(B,1\n", "--encoding iso-2022-jp"),
        (b"k,v\n\xb6\xab,1\n\xd7\xb4\xcc\xac,2\n", "--encoding gbk"),
        (b"a,b,v\nx,y,1\nz,y,2\nTotal,,3\n", "--key b --key a --totals skip"),
        (b"x,y\n1,2\nk,v\na,1\n", "--header-line 3"),
        (b"k,v\n\xb3\xf3d\x9f,1\n", "--encoding windows-1250"),
        (b"v,w\na,1\n", "--mode index --value w"),
        (b"abcdefgh", "--record-size 4"),
        (b"abcdefgh", "--record-size 2 --layout sealpir --dimensions 2"),
        (b"name\nann\n", "--mode set --header-line 1 --shards 2 --batch 2"),
        (
            b"abcdefgh",
            "--scheme mine --reply-size 9 --batch 2 --record-size 4 --params parameters.json",
        ),
        (&circuit.unwrap(), "--mode circuit"),
    ];
    for (number, (file, options)) in cases.into_iter().enumerate() {
        dev.write("file", file);
        dev.quoth(&format!("publish file --name n{number} {options}")).expect(0, "");
        let again = dev.quoth(&format!("publish file --name n{number}")).expect(0, "");
        assert!(again.stdout.starts_with("unchanged"), "{options}: {again:?}");
    }
}

#[test]
fn a_file_that_was_saved_in_another_way_is_not_read_as_the_last_one_was() {
    let dev = Dev::start(&[]);
    dev.publish("data", b"k,v\n\xb3,1\n", "--encoding windows-1250");
    try_publish(&dev, "data", "k,v\nascii,1\n", "").expect(0, "");
    try_publish(&dev, "data", b"Our towns\n\nk;v\n\xb3\xf3d\x9f;1\nb;2\n", "").expect(0, "");
    let utf8 = |options| try_publish(&dev, "data", "k,v\nłódź,1\nb,2\n", options);
    utf8("").refused(2, "line 2: this looks like UTF-8, but the last version was read as");
    let again = utf8("--encoding utf-8").expect(0, "");
    assert!(again.stdout.starts_with("unchanged"), "{again:?}");

    dev.publish("raw", "abcdefgh", "--record-size 4 --batch 2 --shards 2");
    try_publish(&dev, "raw", "abcdefgh", "--unset batch --shards 1").expect(0, "--record-size 4");
    let manifest = dev.latest_manifest("raw");
    assert!(manifest.parameters["batch"].is_null() && manifest.shards.len() == 1);
}

#[test]
fn a_sets_first_row_never_reaches_the_log_as_a_columns_name() {
    let dev = Dev::start(&[]);
    dev.publish("set", "alice,admin\nbob,guest\n", "--mode set --key 1 --value 2 --batch 1");
    let manifest = dev.latest_manifest("set").to_json();
    assert!(manifest.contains("oprf_key") && !manifest.contains("alice"), "{manifest}");
}

#[test]
fn a_slow_publication_does_not_undo_what_overtook_it() {
    let dev = Dev::start(&[]);
    let overtaken = "since this command started, so nothing was logged";
    let options = "--name set --mode set --batch 1";
    dev.publish("set", "a\n", "--mode set --batch 1");
    let caches = || fs::read_dir(dev.dir().join("oprf/cache")).unwrap().count();

    let rotate = || drop(dev.publish("set", "a\n", "--mode set --batch 1 --rotate-key"));
    publish_slowly(&dev, options, "a\nb\n", rotate).refused(2, overtaken);
    assert_eq!((count_versions(&dev, "set"), caches()), (2, 1));

    // Not even an unchanged file may report a revoked dataset as served.
    let revoke = || drop(dev.quoth("revoke dataset set").expect(0, ""));
    publish_slowly(&dev, options, "a\n", revoke).refused(2, overtaken);
    dev.quoth("intersect set set").refused(4, "was revoked");

    let as_a_set = || drop(dev.publish("new", "a\n", "--mode set --batch 1"));
    publish_slowly(&dev, "--name new", "k,v\na,very secret\n", as_a_set).refused(2, overtaken);
    assert!(!store_holds(&dev, "very secret"));

    // The version that it started from may be a thief's, under an OPRF key that the thief knows.
    let thief = dev.quoth("key new thief.key --name thief").expect(0, "").stdout;
    dev.quoth(&format!("grant publisher {} --dataset new", thief.trim())).expect(0, "");
    let own_key = dev.dir().join("keys/publisher.key");
    dev.write_config("dev, here/thief.toml", own_key.to_str().unwrap(), "../thief.key");
    let config = "dev, here/thief.toml";
    let stolen = ["publish", "new", "--name=new", "--mode=set", "--rotate-key", "--config", config];
    dev.quoth_with(&stolen).expect(0, "");
    let revoke = || drop(dev.quoth("revoke key thief").expect(0, ""));
    publish_slowly(&dev, "--name new --mode set", "a\nb\n", revoke).refused(2, overtaken);

    let unrelated = || drop(dev.publish("other", "k,v\na,1\n", ""));
    publish_slowly(&dev, "--name new --mode set", "a\nb\n", unrelated).expect(0, "");
}

struct RevokeDuringUpload<'a>(&'a Dev);

impl Progress for RevokeDuringUpload<'_> {
    fn start(&self, doing: &str, _: Option<usize>) -> Box<dyn Fn() + Sync> {
        if doing.starts_with("storing the rows") {
            self.0.quoth("revoke dataset data").expect(0, "");
        }
        Box::new(|| ())
    }
}

#[test]
fn a_revocation_during_the_upload_stops_the_version_too() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "");
    let store = quoth_store::Store::folder(dev.dir().join("store"));
    let (key, oprf) = (dev.key("publisher"), OprfFolder(dev.dir().join("oprf")));
    let publisher = Publisher { key, log: dev.folder_log().into(), store, oprf };
    dev.write("next", "k,v\na,2\n");
    let request = Request::new("data".parse().unwrap(), Options::new(dev.path("next")));
    let revoker = RevokeDuringUpload(&dev);
    let outcome = publisher.prepare(request, &revoker).unwrap().commit(0);
    assert!(matches!(outcome, Err(PublishError::Overtaken(_))));
    dev.quoth("get data a").refused(4, "was revoked");
}

#[test]
fn a_manifest_that_does_not_say_what_was_found_still_hands_its_settings_down() {
    let dev = Dev::start(&[]);
    let table = "email,city\nann@example.org,Oslo\n";
    dev.publish("data", table, "--value city --normalize email");
    let names = "Smith, John;vip\nDoe, Jane\nRoe, Ann\n";
    dev.publish("names", names, "--mode set --batch 1 --delimiter ;");
    for name in ["data", "names"] {
        let mut manifest = dev.latest_manifest(name);
        manifest.records["columns"].as_object_mut().unwrap().remove("found").unwrap();
        dev.log_manifest(&Manifest { version: 2, ..manifest });
    }
    try_publish(&dev, "names", names, "").refused(2, "delimiter: was ';', and would be ','");

    for options in ["", "--key email --value 2"] {
        assert!(try_publish(&dev, "data", table, options).stdout.starts_with("unchanged"));
    }
    let refusal = try_publish(&dev, "data", table, "--key city --normalize text");
    refusal.refused(2, r#"key: was column 1, and would be "city""#);
}
