//! What a server needs to be one pod among many: a share of the work and a memory budget.

use serde_json::{Value, json};

use crate::support::{Dev, NodeProcess, Process, eventually, http};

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
