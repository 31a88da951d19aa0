//! What a server needs to be one pod among many: a share of the work, a memory budget and a quota.

use serde_json::{Value, json};

use crate::support::{Dev, NodeProcess, Process, eventually, http};

/// The generator of ristretto255, three times.
const THREE_ITEMS: &str = "4vKuCmq8TnGohKlhxQBRX1jjC2qlgt2NtqZZReCNLXbi8q4KarxOcaiEqWHFAFFfWOMLaqWC3Y22pllF4I0tduLyrgpqvE5xqISpYcUAUV9Y4wtqpYLdjbamWUXgjS12";

fn get(server: &Process, path: &str) -> (u16, String) {
    http(&format!("http://{}{path}", server.address()), None)
}

/// Each shard's dataset, version, number and state.
fn shards(server: &Process) -> Vec<String> {
    let listing: Value = serde_json::from_str(&get(server, "/v1/datasets").1).unwrap();
    let describe = |it: &Value| {
        let [dataset, version, state] =
            ["dataset", "version", "state"].map(|f| it[f].as_str().unwrap());
        format!("{dataset} {version} {} {state}", it["shard"].as_u64().unwrap_or(0))
    };
    listing["shards"].as_array().into_iter().flatten().map(describe).collect()
}

#[test]
fn a_replica_holds_its_own_shard_and_only_the_versions_that_fit() {
    let dev = Dev::start(&[]);
    let node = NodeProcess::start(&dev, "attester", &[]);
    dev.publish("other", "key,value\na,1\n", "");
    let needed = dev.quoth("list --json").json()[0]["enclave_bytes"].as_u64().unwrap() >> 20;
    let budget = format!("--enclave-memory={}", needed * 3 / 2);
    let replica = dev.replica("pir", &node, &["--dataset=ours", "--shard=1", &budget]);
    let await_shards =
        |wanted: &[&str]| eventually(&wanted.join(", "), || shards(&replica) == wanted);

    dev.publish("ours", "key,value\na,1\n", "--shards 2");
    await_shards(&["ours 1 1 STATE_READY"]);
    dev.publish("ours", "key,value\na,2\n", "--shards 2 --overlap 3600");
    await_shards(&["ours 1 1 STATE_READY", "ours 2 1 STATE_LOADING"]);
    let request = json!({ "version": "2", "nonce": "A".repeat(43), "queries": [""] }).to_string();
    let url = format!("http://{}/v1/datasets/ours/shards/1/exchange", replica.address());
    eventually("it waited", || {
        http(&url, Some(request.as_bytes())).1.contains("waiting for memory")
    });
    assert_eq!(get(&replica, "/readyz").0, 200);
    assert_eq!(dev.quoth("list --live --json").json().len(), 3);

    dev.publish("ours", "key,value\na,3\n", "--shards 2 --overlap 0");
    await_shards(&["ours 3 1 STATE_READY"]);
    assert!(
        get(&replica, "/metrics").1.contains("quoth_shard_version{dataset=\"ours\",shard=\"1\"} 3")
    );
    dev.quoth("revoke dataset ours").expect(0, "");
    eventually("it was no longer ready", || get(&replica, "/readyz").0 == 503);
}

#[test]
fn a_quota_counts_items_for_each_identity_and_set_and_fails_closed() {
    let dev = Dev::start(&[]);
    let node = NodeProcess::start(&dev, "attester", &[]);
    for name in ["a", "b"] {
        dev.publish(name, "item\n", "--mode set --batch 3");
    }
    let start = |options: &str| {
        let options = format!("--oprf-keys=oprf/keys --quota=7 {options}");
        let replica = dev.replica("psi", &node, &options.split(' ').collect::<Vec<_>>());
        eventually("it was ready", || get(&replica, "/readyz").0 == 200);
        replica
    };
    let ask = |replica: &Process, set: &str, identity: &str| {
        let request = ureq::post(format!("http://{}/v1/datasets/{set}/oprf", replica.address()));
        let request =
            request.header("caller", identity).config().http_status_as_error(false).build();
        let body = json!({ "version": "1", "blinded": THREE_ITEMS }).to_string();
        request.send(body).unwrap().status().as_u16()
    };

    let replica = start("--identity-header=caller --quota-for=auditor=9 --quota-for=2001:db8::5=9");
    for (identity, statuses) in [
        ("ann", [200, 200, 429, 429]),
        ("auditor", [200, 200, 200, 429]),
        ("2001:db8::5", [200, 200, 200, 429]),
        ("", [401; 4]),
    ] {
        assert_eq!(statuses.map(|_| ask(&replica, "a", identity)), statuses, "{identity}");
    }
    assert_eq!(ask(&replica, "b", "ann"), 200);

    // With no gateway, a caller is its address, whatever it says.
    let replica = start("--quota-window=1h");
    assert_eq!(["x", "y", "z"].map(|identity| ask(&replica, "a", identity)), [200, 200, 429]);
    let (url, own) = (dev.config().servers.psi.unwrap(), format!("http://{}", replica.address()));
    dev.write_config("dev, here/replica.toml", &url, &own);
    dev.write("items", "item\nother\n");
    let intersect = ["intersect", "a", "items", "--config", "dev, here/replica.toml"];
    dev.quoth_with(&intersect).refused(3, "the quota of 7 items in 1h");

    let replica = start("--quota-window=1s");
    eventually("the quota was spent", || ask(&replica, "a", "") == 429);
    eventually("a new window opened", || ask(&replica, "a", "") == 200);

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    assert_eq!(ask(&start(&format!("--quota-store=rediss://{closed}")), "a", ""), 503);
}
