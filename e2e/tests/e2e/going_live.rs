//! A version that is not served never takes its dataset down, and one that is served ends the others.

use std::time::Duration;
use std::{fs, thread};

use quoth_merkle_commit::io::{Log, now};
use serde_json::Value;

use crate::support::{Dev, NodeProcess, Process, eventually, http};

/// When each version up to `latest` ends, if anything ends it.
fn ends(dev: &Dev, latest: u64) -> Vec<Option<u64>> {
    let (registry, name) =
        (Log::from(dev.folder_log()).registry().unwrap(), "data".parse().unwrap());
    (1..=latest).map(|version| registry.retires_at(&name, version)).collect()
}

fn answer(dev: &Dev) -> String {
    dev.quoth("get data a").expect(0, "").stdout
}

/// The versions that a server holds.
fn held(server: &Process) -> Vec<String> {
    let listing = http(&format!("http://{}/v1/datasets", server.address()), None).1;
    let listing: Value = serde_json::from_str(&listing).unwrap();
    let shards = listing["shards"].as_array().into_iter().flatten();
    let ready = shards.filter(|it| it["state"] == "STATE_READY");
    ready.map(|it| it["version"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn versions_that_cannot_be_loaded_leave_the_served_one_live() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "--value v");
    dev.write_config("lost.toml", "/store\"", "/lost\"");
    let publish_lost = |value: u64, options: &str| {
        dev.write("data", format!("k,v\na,{value}\n"));
        dev.quoth(&format!(
            "publish data --name data --config lost.toml --wait-timeout 1 {options}"
        ))
    };

    publish_lost(2, "--overlap 1")
        .expect(0, "version 1 stays live until you run `quoth retire data`");
    publish_lost(3, "--overlap 1 --wait").expect(3, "version 1 stays live");
    dev.quoth("retire data").refused(2, "the server holds version 1 of data, and no later one");
    dev.quoth("retire data --before 4").refused(2, "the latest version of data is 3");
    // This server answers, but not for lookups.
    dev.write_config("astray.toml", &dev.url(), &dev.config().servers.circuit.unwrap());
    dev.quoth("retire data --config astray.toml").refused(2, "no server was seen to hold data");
    assert_eq!(ends(&dev, 3), [None; 3]);
    assert_eq!(answer(&dev), "a\t1\n");

    // Publishing the same file again puts its shard in the right store, and finishes the job.
    dev.quoth("publish data --name data --no-retire").expect(0, "");
    eventually("the new version was served", || answer(&dev) == "a\t3\n");
    assert_eq!(ends(&dev, 3), [None; 3]);
    let started = now();
    dev.quoth("publish data --name data").expect(0, "");
    let [Some(first), Some(second), None] = ends(&dev, 3)[..] else {
        panic!("one was not retired")
    };
    assert!(first == second && (started + 60..=now() + 60).contains(&first));

    let said = dev.quoth("retire data --overlap 0").expect(0, "").stdout;
    assert_eq!(said, "retired the versions of data before 3\n");
    assert_eq!(dev.quoth("list data --live --json").json().len(), 1);
    assert!(dev.quoth("retire data").expect(0, "").stdout.starts_with("unchanged"));
}

#[test]
fn a_version_that_loads_slowly_leaves_the_served_one_live() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "--value v");
    dev.publish("other", "k,v\nb,1\n", "--value v");
    dev.write("data", "k,v\na,2\n");
    let said = dev.quoth("publish data --name data --dry-run").expect(0, "").stdout;
    let root = &said.split_once("shard 0: root ").unwrap().1[..64];
    // A server that opens this pipe waits until the shard is written to it.
    let pipe = dev.dir().join(format!("store/{root}.shard"));
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    dev.write_config("slow.toml", "/store\"", "/slow\"");

    dev.quoth("publish data --name data --config slow.toml --overlap 1 --wait-timeout 2")
        .expect(0, "the server has not loaded it in 2 s");
    assert_eq!((ends(&dev, 1), answer(&dev)), (vec![None], "a\t1\n".to_owned()));
    // The load holds up nothing else.
    dev.publish("other", "k,v\nb,2\n", "");

    // `retire` gives a server that is about to catch up a moment.
    let shard = fs::read(dev.dir().join(format!("slow/{root}.shard"))).unwrap();
    thread::spawn(move || {
        thread::sleep(Duration::from_secs(1));
        fs::write(pipe, shard).unwrap();
    });
    assert!(dev.quoth("retire data").expect(0, "").stdout.contains("retire in 60 s"));
    assert_eq!(answer(&dev), "a\t2\n");
}

#[test]
fn unretired_versions_do_not_pile_up() {
    let dev = Dev::start(&[]);
    let node = NodeProcess::start(&dev, "attester", &[]);
    dev.publish("data", "k,v\na,1\n", "--value v");
    let needed = dev.quoth("list --json").json()[0]["enclave_bytes"].as_u64().unwrap() >> 20;
    let for_two = format!("--enclave-memory={}", needed * 5 / 2);
    let replica = dev.replica("pir", &node, &["--dataset=data", &for_two]);
    for version in ["2", "3"] {
        dev.publish("data", format!("k,v\na,{version}\n"), "--no-retire");
        eventually("it held the first and the last", || held(&replica) == ["1", version]);
    }

    // A publisher who has no server to ask keeps the last version to fall back on, and no other.
    let config = fs::read_to_string(dev.dir().join("quoth.toml")).unwrap();
    let blind = config.split_inclusive('\n').filter(|line| !line.contains("http://"));
    dev.write("blind.toml", String::from_iter(blind));
    dev.write("data", "k,v\na,4\n");
    dev.quoth("publish data --name data --config blind.toml --overlap 1")
        .expect(0, "no server was seen to hold data, so version 3 stays live");
    assert!(matches!(ends(&dev, 4)[..], [Some(_), Some(_), None, None]));
    eventually("it held the last two", || held(&replica) == ["3", "4"]);
}
