//! New versions while clients keep asking, and publishers that die.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use quoth_client::{Client, Membership, Value};

use crate::support::{Dev, eventually, http, program};

/// Only a broken test runs into it.
const MAX_QUERIES: usize = 20_000;

fn file(version: u64, records: usize) -> String {
    (0..records).fold("k,v\n".to_owned(), |file, key| file + &format!("{key},{key} in {version}\n"))
}

/// Asks until told to stop. Returns the versions that answered.
fn keep_asking(dev: &Dev, name: &str, stop: &AtomicBool) -> Vec<u64> {
    let (client, runtime) =
        (Client::new(dev.config()).unwrap(), tokio::runtime::Runtime::new().unwrap());
    let ask = async |key: String| {
        let (value, proof) = if name == "set" {
            let mut matches = client.intersect(name, &[&key]).await.unwrap();
            let Membership::Found(label) = matches.items.remove(0) else {
                panic!("{key} is missing")
            };
            (label, matches.proof)
        } else {
            client.get(name, &key).await.map(|answer| (answer.value, answer.proof)).unwrap()
        };
        let version = proof.dataset.manifest().version;
        assert_eq!(value, Some(Value::Text(format!("{key} in {version}"))));
        version
    };
    let turns = (0..MAX_QUERIES).take_while(|_| !stop.load(Ordering::Relaxed));
    turns.map(|turn| runtime.block_on(ask((turn % 500).to_string()))).collect()
}

#[test]
fn ten_updates_under_steady_load_lose_no_query_and_give_no_wrong_answer() {
    let (dev, stop) = (Dev::start(&[]), AtomicBool::new(false));
    let update = |version, overlap| {
        dev.publish(
            "table",
            file(version, 500),
            &format!("--value v --shards 2 --overlap {overlap}"),
        );
        dev.publish(
            "set",
            file(version, 500),
            &format!("--mode set --value v --batch 1 --overlap {overlap}"),
        );
    };
    update(1, 0);
    std::thread::scope(|scope| {
        let clients =
            ["table", "table", "set"].map(|name| scope.spawn(|| keep_asking(&dev, name, &stop)));
        let updates = scope.spawn(|| (2..=11).for_each(|version| update(version, 5))).join();
        stop.store(true, Ordering::Relaxed);
        updates.unwrap();
        for mut versions in clients.map(|client| client.join().unwrap()) {
            versions.dedup();
            assert!(versions.len() > 3, "the load did not span the updates: {versions:?}");
        }
    });
    let servers = dev.config().servers;
    for server in [servers.pir, servers.psi].map(Option::unwrap) {
        eventually("only the last version was held", || {
            let held = http(&format!("{server}/v1/datasets"), None).1;
            held.matches("\"version\"").count() == held.matches("\"version\":\"11\"").count()
        });
    }
}

#[test]
fn a_publisher_killed_at_any_point_leaves_a_whole_version_and_the_next_run_finishes() {
    const KILLS: u32 = 12;
    let dev = Dev::start(&[]);
    dev.write("item", "7\n");
    for (name, options, ask) in [
        ("table", "--value v --shards 3", "get table 7"),
        ("set", "--mode set --value v --batch 1", "intersect set item"),
    ] {
        let command = format!("publish {name} --name {name} {options}");
        let assert_serves = |allowed: &[u64]| {
            let answer = dev.quoth(&format!("{ask} --json")).expect(0, "").json().remove(0);
            let version = answer["version"].as_u64().unwrap();
            assert!(
                allowed.contains(&version) && answer["value"] == format!("7 in {version}"),
                "{answer}"
            );
        };
        dev.publish(name, file(1, 1000), options);
        let mut took = Duration::ZERO;
        for (version, step) in (2..).zip(0..=KILLS) {
            dev.write(name, file(version, 1000));
            let mut publisher = Command::new(program("quoth"));
            publisher
                .args(command.split(' '))
                .env("QUOTH_CONFIG", dev.dir().join("quoth.toml"))
                .current_dir(dev.path(""));
            let (started, mut publisher) = (
                Instant::now(),
                publisher.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
            );
            // The first run is whole, and says how long the others have. They die nearer and nearer
            // to the end, where the writes are.
            if step > 0 {
                std::thread::sleep(took.mul_f64((f64::from(step) / f64::from(KILLS)).sqrt()));
                publisher.kill().unwrap();
            }
            publisher.wait().unwrap();
            took = if step == 0 { started.elapsed() } else { took };

            assert_serves(&[version - 1, version]);
            dev.quoth(&format!("{command} --wait")).expect(0, "");
            assert_serves(&[version]);
        }
    }
}

#[test]
fn a_version_that_was_logged_but_never_witnessed_is_finished_by_the_next_run() {
    let dev = Dev::start(&[]);
    dev.publish("table", file(1, 9), "--value v");
    let checkpoint = dev.dir().join("log/checkpoint");
    let old = std::fs::read(&checkpoint).unwrap();
    dev.write("table", file(2, 9));
    dev.quoth("publish table --name table --value v").expect(0, "");
    std::fs::write(checkpoint, old).unwrap();

    assert!(dev.publish("table", file(2, 9), "--value v").stdout.starts_with("unchanged"));
    assert_eq!(dev.quoth("get table 7").expect(0, "").stdout, "7\t7 in 2\n");
}
