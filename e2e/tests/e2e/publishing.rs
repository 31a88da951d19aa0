//! The publisher's commands.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::{Dev, NodeProcess, Process, eventually, program, repository};

fn numbered(count: usize, value: &str) -> String {
    (0..count).fold("k,v\n".to_owned(), |file, number| file + &format!("{number},{value}\n"))
}

fn versions(dev: &Dev, name: &str) -> Vec<String> {
    let listed = dev.quoth(&format!("list {name} --json")).expect(0, "").json();
    listed
        .iter()
        .map(|line| format!("{} {}", line["version"], line["state"].as_str().unwrap()))
        .collect()
}

fn shard_files(dev: &Dev) -> Vec<std::path::PathBuf> {
    fs::read_dir(dev.dir().join("store"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|file| file.path())
        .collect()
}

#[test]
fn a_plan_and_a_dry_run_say_what_publishing_does_and_change_nothing() {
    let dev = Dev::start(&[]);
    dev.write("data", numbered(3000, "value"));
    for options in ["--shards 2", "--mode set --key k --batch 50"] {
        let plan = dev.quoth(&format!("plan data {options} --config nowhere")).expect(0, "").stdout;
        let dry = dev
            .quoth(&format!("publish data --name data --dry-run {options}"))
            .expect(0, "")
            .stdout;
        assert!(
            plan.starts_with("3000 ") && plan.contains("first, on line 2: key \"0\""),
            "{plan}"
        );
        assert!(dry.starts_with("would publish data version 1: 3000 "), "{dry}");
    }
    assert_eq!(dev.quoth("list --json").expect(0, "").stdout, "");
    assert!(shard_files(&dev).is_empty() && !dev.dir().join("oprf").exists());

    let planned = dev.quoth("plan data --shards 2 --json").expect(0, "").json().remove(0);
    let dry = dev.quoth("publish data --name data --dry-run --shards 2").expect(0, "").stdout;
    let published = dev.quoth("publish data --name data --shards 2").expect(0, "").stdout;
    assert_eq!(published, dry.replace("would publish", "published"));
    let stored = 15 + planned["rows"].as_u64().unwrap() * planned["row_bytes"].as_u64().unwrap();
    let size = |root| dev.dir().join(format!("store/{root}.shard")).metadata().unwrap().len();
    assert!(dev.latest_manifest("data").shards.iter().map(|it| size(it.root)).eq([stored; 2]));
    let listed = dev.quoth("list --json").expect(0, "").json().remove(0);
    assert_eq!(
        [&listed["mode"], &listed["records"], &listed["shards"]],
        [&json!("keyword"), &json!(3000), &json!(2)]
    );
}

#[test]
fn unchanged_input_does_nothing_and_a_large_loss_needs_force() {
    let dev = Dev::start(&[]);
    for (name, options) in [("table", "--value v"), ("set", "--mode set --value v --batch 2")] {
        dev.publish(name, "k,v\na,1\nb,2\nc,3\nd,4\ne,5\n", options);
        let reordered = "K;V\r\ne;5\r\nd;4\r\nc;3\r\nb;2\r\na;1\r\na;1\r\n";
        let stored = shard_files(&dev);
        stored
            .iter()
            .filter(|_| name == "table")
            .for_each(|file| fs::write(file, "quoth/v1/shard\ncut short").unwrap());
        assert!(
            dev.publish(name, reordered, options)
                .stdout
                .starts_with(&format!("unchanged: {name} version 1"))
        );
        assert_eq!((versions(&dev, name), shard_files(&dev)), (vec!["1 live".to_owned()], stored));

        dev.write("short", "k,v\na,1\nb,2\n");
        let publish_short = |more: &str| {
            dev.quoth(&format!("publish short --name {name} {options} --overlap 0{more}"))
        };
        publish_short("").refused(2, "short has 2 records, and the live version 5; give --force");
        dev.publish(name, "k,v\na,1\nb,2\nc,3\nd,4\ne,changed\n", options);
        publish_short(" --force").expect(0, "");
        assert_eq!(versions(&dev, name), ["1 retired", "2 retired", "3 live"]);
    }
    fs::remove_dir_all(dev.dir().join("oprf/cache")).unwrap();
    let again = |batch| {
        dev.quoth(&format!("publish short --name set --mode set --value v --batch {batch}"))
            .expect(0, "")
            .stdout
    };
    assert!(again(2).starts_with("unchanged") && again(3).starts_with("published"));
}

#[test]
fn a_typo_in_a_servers_url_stops_only_the_commands_that_call_servers() {
    let dev = Dev::start(&[]);
    dev.write_config("typo.toml", "psi = \"http://", "psi = \"");
    dev.write("table", "k,v\na,1\n");
    dev.quoth("publish table --name table --config typo.toml").expect(0, "");
    dev.quoth("get table a --config typo.toml").refused(2, "is unusable");
    dev.quoth("revoke dataset table --config typo.toml").expect(0, "");
    assert!(dev.quoth("list --config typo.toml").expect(0, "").stdout.contains("revoked"));
}

#[test]
fn a_diff_of_a_set_asks_for_the_store_before_it_spends_any_quota() {
    let dev = Dev::start(&[]);
    dev.publish("set", "a\nb\n", "--mode set --batch 2");
    let config = fs::read_to_string(dev.dir().join("quoth.toml")).unwrap();
    dev.write("auditor.toml", config.split_once("[publish]").unwrap().0);
    dev.write("set", "a\nc\n");
    let refusal = dev.quoth("diff set set --config auditor.toml").expect(2, "--store");
    assert!(!refusal.stderr.contains("OPRF"), "{refusal:?}");
}

#[test]
fn a_diff_shows_what_would_change_and_a_rollback_undoes_it() {
    let dev = Dev::start(&[]);
    dev.write("items", "a\nc\n");
    for (name, options, ask, old) in [
        ("table", "--value v", "get table a b", "a\t1\nb\t2\n"),
        ("set", "--mode set --value v --batch 2", "intersect set items", "a\t1\n"),
    ] {
        dev.publish(name, "k,v\na,1\nb,2\n", options);
        dev.quoth(&format!("rollback {name}")).refused(2, "no such version");
        let diff = || dev.quoth(&format!("diff {name} {name}")).expect(0, "").stdout;
        assert_eq!(diff(), "no difference from version 1\n");
        dev.write(name, "k,v\na,9\nc,3\n");
        assert!(diff().starts_with(
            "1 in the file but not published: line 3\n1 published with another value: line 2\n"
        ));

        dev.publish(name, "k,v\na,9\nc,3\n", options);
        dev.quoth(&format!("rollback {name} --wait --overlap 0")).expect(0, "");
        assert_eq!(dev.quoth(ask).expect(0, "").stdout, old);
        dev.write("original", "k,v\na,1\nb,2\n");
        assert!(
            dev.quoth(&format!("audit {name} original")).expect(0, "").stdout.contains("version 3")
        );
    }
    dev.write("empty", "");
    dev.quoth("publish empty --name set --mode set").refused(2, "give --force");
    dev.publish("set", "k,v\na,1\n", "--mode set --value v --rotate-key");
    dev.quoth("rollback set").refused(2, "has been rotated");
    dev.quoth("revoke dataset table").expect(0, "");
    assert_eq!(versions(&dev, "table"), ["1 revoked", "2 revoked", "3 revoked"]);
    dev.quoth("rollback table --to 2").refused(2, "was revoked");
    dev.quoth("rollback table --to 2 --force --wait").expect(0, "");
    assert_eq!(dev.quoth("get table a").expect(0, "").stdout, "a\t9\n");
    fs::remove_dir_all(dev.dir().join("store")).unwrap();
    dev.quoth("rollback table --force").refused(2, "its rows were lost");
}

#[test]
fn history_survives_a_rotation_and_doubts_a_revoked_key() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,good\n", "--value v");
    dev.publish("data", "k,v\na,bad\n", "--value v --overlap 3600");
    let key = dev.dir().join("keys/publisher.key");
    dev.quoth_with(&["key", "rotate", key.to_str().unwrap()]).expect(0, "");
    dev.quoth("rollback data --wait --overlap 0").expect(0, "");
    assert_eq!(dev.quoth("get data a").expect(0, "").stdout, "a\tgood\n");

    let thief = dev.quoth("key new thief.key --name thief").expect(0, "").stdout;
    dev.quoth(&format!("grant publisher {} --all-datasets", thief.trim())).expect(0, "");
    dev.write_config("thief.toml", key.to_str().unwrap(), "thief.key");
    dev.publish("data", "k,v\na,forged\n", "--value v --config thief.toml");
    dev.quoth("revoke key thief").expect(0, "");
    dev.publish("data", "k,v\na,mended\n", "--value v");
    assert_eq!(versions(&dev, "data")[3..], ["4 revoked", "5 live"]);
    dev.quoth("rollback data").refused(2, "the key that signed it, was revoked");
}

#[test]
fn shards_follow_from_a_memory_limit() {
    let dev = Dev::start(&[]);
    let value = "x".repeat(200);
    dev.write("items", "7\nnobody\n2999\n");
    for (name, count, options, limit, ask) in [
        ("table", 30_000, "--value v", 110 << 20, "get table 7 2999"),
        ("set", 12_000, "--mode set --value v --batch 3", 120 << 20, "intersect set items"),
    ] {
        dev.write(name, numbered(count, &value));
        let planned = dev
            .quoth(&format!("plan {name} {options} --memory {limit} --json"))
            .expect(0, "")
            .json()
            .remove(0);
        assert!(
            planned["shards"].as_u64() > Some(1) && planned["memory_bytes"].as_u64() <= Some(limit),
            "{planned}"
        );
        dev.quoth(&format!("publish {name} --name {name} {options} --memory {limit} --wait"))
            .expect(0, "");
        assert_eq!(
            dev.quoth(&format!("list {name} --json")).json()[0]["shards"],
            planned["shards"]
        );
        assert_eq!(dev.quoth(ask).expect(0, "").stdout, format!("7\t{value}\n2999\t{value}\n"));
        dev.quoth(&format!("plan {name} {options} --memory 1MiB"))
            .refused(2, "no number of shards fits");
    }
}

#[test]
fn bad_rows_stop_a_publication_unless_they_have_a_file_to_go_to() {
    let dev = Dev::start(&[]);
    dev.write(
        "calls.csv",
        "Callers\n\nphone;name\n07911 123456;Ann\n4.47911E+11;=1+1\n+44 20 7946 0000;\u{1b}[2JBo\n",
    );
    let publish =
        "publish calls.csv --name calls --key phone --value name --normalize e164:GB --wait";
    dev.quoth(publish).refused(2, "calls.csv: line 5");
    dev.quoth(&format!("{publish} --rejects calls.csv")).refused(2, "the file that is being read");
    dev.write("precious", "a key");
    dev.quoth(&format!("{publish} --rejects precious")).refused(2, "would be overwritten");
    dev.quoth(&format!("{publish} --rejects bad.csv --dry-run")).expect(0, "");
    dev.quoth(&format!("{publish} --rejects bad.csv")).expect(0, "1 rejected rows");
    assert!(String::from_utf8(dev.read("bad.csv")).unwrap().contains("4.47911E+11"));
    let found = dev.quoth("get calls +447911123456 020-7946-0000 --region GB").expect(0, "").stdout;
    assert_eq!(found, "+447911123456\tAnn\n020-7946-0000\t\\u001b[2JBo\n");
    dev.quoth("audit calls calls.csv").refused(2, "line 5");
    let audit = dev.quoth("audit calls calls.csv --skip-bad-rows").expect(0, "").stdout;
    assert!(audit.contains("1 bad, and NOT published: line 5"), "{audit}");
}

#[test]
fn compressed_input_comes_through_a_pipe() {
    let dev = Dev::start(&[]);
    dev.write("people", "{\"mail\": \"Ann@Example.org\", \"id\": \"00123\"}\n");
    let pipe = r#"gzip <people | "$0" publish - --name people --key mail --value id --normalize email --wait"#;
    let mut shell = Command::new("sh");
    shell
        .args(["-c", pipe])
        .arg(program("quoth"))
        .env("QUOTH_CONFIG", dev.dir().join("quoth.toml"));
    assert!(shell.current_dir(dev.path("")).output().unwrap().status.success());
    assert_eq!(
        dev.quoth("get people ann@EXAMPLE.org").expect(0, "").stdout,
        "ann@EXAMPLE.org\t00123\n"
    );
}

#[test]
fn a_replica_loads_its_shards_from_a_web_server() {
    let dev = Dev::start(&[]);
    dev.publish("data", numbered(2000, "found"), "--value v --shards 2");
    let mut web = Command::new(repository().join(".venv/bin/python"));
    web.args(["-u", "-m", "http.server", "--bind", "127.0.0.1", "0"]).current_dir(dev.dir());
    let web = Process::start(web.stderr(Stdio::null()));
    let store = format!("{}store", web.greeting.split(['(', ')']).nth(1).unwrap());

    let node = NodeProcess::start(&dev, "attester", &[]);
    let mut server = Command::new(program("quoth-pir-server"));
    server.args([
        "--listen",
        "127.0.0.1:0",
        "--log",
        "log",
        "--trust",
        "trust.toml",
        "--store",
        &store,
    ]);
    server
        .arg("--attester")
        .arg(&node.attester.0)
        .arg("--enclave")
        .arg(program("quoth-pir-enclave"));
    let server = Process::start(server.current_dir(dev.dir()).stderr(Stdio::null()));
    dev.write_config("replica.toml", &dev.url(), &format!("http://{}", server.address()));
    eventually("the replica answered", || {
        dev.quoth("get data 7 --config replica.toml").stdout == "7\tfound\n"
    });

    let folder = dev.dir().join("store").display().to_string();
    for (location, cause) in [
        (&store[..], "read-only"),
        ("ftp://x", "starts with s3://"),
        ("http://me:secret@127.0.0.1:1", "cannot hold a password"),
    ] {
        dev.write_config("other.toml", &folder, location);
        let refusal = dev.quoth("publish data --name other --config other.toml").expect(2, cause);
        assert!(!refusal.stderr.contains("secret"));
    }
}

#[test]
fn the_listing_names_each_versions_kind_and_programs() {
    let dev = Dev::start(&[]);
    dev.write("file", "a\nb\n");
    dev.write("file.circuit", include_str!("../../../examples/circuits/affine.circuit"));
    let (pir, psi, circuit) = ("quoth-pir-enclave", "quoth-psi-enclave", "quoth-circuit-enclave");
    for (options, expected) in [
        ("file --name a --lines", json!(["lookup", "quoth-pir-server", pir, pir])),
        (
            "file --name b --lines --engine stateless",
            json!(["lookup", "quoth-pir-server", "quoth-stateless-enclave", pir]),
        ),
        ("file --name c --mode set --batch 1", json!(["set", "quoth-psi-server", psi, psi])),
        (
            "file --name cc --mode set --engine stateless",
            json!(["set", "quoth-psi-server", "quoth-stateless-enclave", psi]),
        ),
        ("file.circuit --name d", json!(["circuit", "quoth-circuit-server", circuit, circuit])),
        ("file --name e --scheme mine --reply-size 1", json!(["outside", null, null, null])),
    ] {
        dev.quoth(&format!("publish {options}")).expect(0, "");
        let listed = dev.quoth("list --json").json().pop().unwrap();
        let fields = ["kind", "server", "enclave", "default_enclave"].map(|it| &listed[it]);
        assert_eq!(json!(fields), expected);
        assert_eq!(dev.quoth("log show --last 1 --json").json()[0]["dataset_kind"], expected[0]);
    }
    dev.quoth("revoke dataset a").expect(0, "");
    assert_eq!(dev.quoth("log show --last 1 --json").json()[0].get("dataset_kind"), None);
}
