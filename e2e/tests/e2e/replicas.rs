//! What a server needs to be one pod among many: a share of the work, a memory budget and a quota.

use quoth_client::{Client, Error, Protocol};
use quoth_merkle_commit::io::now;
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

#[tokio::test]
async fn a_spent_quota_is_an_error_of_its_own_that_says_when_it_resets_and_is_not_retried() {
    let dev = Dev::start(&[]);
    let node = NodeProcess::start(&dev, "attester", &[]);
    dev.publish("set", "item\n", "--mode set --batch 3");
    // A client would wait out so short a window, if it took the server to be busy.
    let options = ["--oprf-keys=oprf/keys", "--quota=1", "--quota-window=1s"];
    let replica = dev.replica("psi", &node, &options);
    eventually("it was ready", || get(&replica, "/readyz").0 == 200);
    let (mut config, url) = (dev.config(), format!("http://{}", replica.address()));
    dev.write_config("replica.toml", &config.servers.psi.replace(url.clone()).unwrap(), &url);

    for protocol in [Protocol::Grpc, Protocol::Rest] {
        config.protocol = protocol;
        let (client, before) = (Client::new(config.clone()).unwrap(), now());
        let error = client.intersect("set", &["item", "other"]).await.unwrap_err();
        let resets_at = error.quota_spent().unwrap().resets_at;
        assert!(matches!(error, Error::Unavailable(_)) && (before..now() + 3).contains(&resets_at));
    }
    dev.write("items", "item\nother\n");
    dev.quoth("intersect set items --config replica.toml").refused(3, "the quota is spent until 2");
    let refusals = "quoth_oprf_requests_total{code=\"ResourceExhausted\"} 3\n";
    assert!(get(&replica, "/metrics").1.contains(refusals));
}
