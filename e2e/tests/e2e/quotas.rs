//! The limit on guesses at a set.

use std::fs;

use base64::prelude::*;
use quoth_merkle_commit::Manifest;
use rustix::process::Signal;
use serde_json::json;

use crate::support::{Dev, NodeProcess, Process, eventually, http};

/// The generator of ristretto255.
pub const ELEMENT: &str = "e2f2ae0a6abc4e71a884a961c500515f58e30b6aa582dd8db6a65945e08d2d76";

/// The sets `a` and `b`, and a node to serve them from.
struct Sets {
    node: NodeProcess,
    dev: Dev,
}

impl Sets {
    fn new() -> Self {
        let dev = Dev::start(&[]);
        for name in ["a", "b"] {
            dev.publish(name, "item\n", "--mode set --batch 3");
        }
        Self { node: NodeProcess::start(&dev, "attester", &[]), dev }
    }

    fn serve(&self, options: &str) -> Process {
        let options = format!("--oprf-keys=oprf/keys {options}");
        let options: Vec<_> = options.split_whitespace().collect();
        let server = self.dev.replica("psi", &self.node, &options);
        let ready = format!("http://{}/readyz", server.address());
        eventually("it was ready", || http(&ready, None).0 == 200);
        server
    }
}

/// The status of a request for the OPRF of a set's first version, or of `NAME@VERSION`.
fn post(server: &Process, set: &str, identity: &str, blinded: &[u8]) -> u16 {
    let (set, version) = set.split_once('@').unwrap_or((set, "1"));
    let request = ureq::post(format!("http://{}/v1/datasets/{set}/oprf", server.address()));
    let request = request.header("caller", identity).config().http_status_as_error(false).build();
    let body = json!({ "version": version, "blinded": BASE64_STANDARD.encode(blinded) });
    request.send(body.to_string()).unwrap().status().as_u16()
}

/// Asks about three items.
fn ask(server: &Process, set: &str, identity: &str) -> u16 {
    post(server, set, identity, &hex::decode(ELEMENT).unwrap().repeat(3))
}

#[test]
fn a_quota_counts_items_for_each_identity_and_set_and_fails_closed() {
    let sets = Sets::new();
    let server = sets.serve(
        "--quota=7 --identity-header=caller --quota-for=auditor=9 --quota-for=2001:db8::5=9",
    );
    for (identity, statuses) in [
        ("ann", [200, 200, 429, 429]),
        ("auditor", [200, 200, 200, 429]),
        ("2001:db8::5", [200, 200, 200, 429]),
        ("", [401; 4]),
    ] {
        assert_eq!(statuses.map(|_| ask(&server, "a", identity)), statuses, "{identity}");
    }
    assert_eq!(ask(&server, "b", "ann"), 200);

    // With no gateway, a caller is its address, whatever it says.
    let (server, dev) = (sets.serve("--quota=7 --quota-window=1h"), &sets.dev);
    assert_eq!(["x", "y", "z"].map(|identity| ask(&server, "a", identity)), [200, 200, 429]);
    let (url, own) = (dev.config().servers.psi.unwrap(), format!("http://{}", server.address()));
    dev.write_config("dev, here/replica.toml", &url, &own);
    dev.write("items", "item\nother\n");
    let intersect = ["intersect", "a", "items", "--config", "dev, here/replica.toml"];
    dev.quoth_with(&intersect).refused(3, "the quota of 7 items in 1h");

    let server = sets.serve("--quota=7 --quota-window=1s");
    eventually("the quota was spent", || ask(&server, "b", "") == 429);
    eventually("a new window opened", || ask(&server, "b", "") == 200);

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    assert_eq!(ask(&sets.serve(&format!("--quota-store=rediss://{closed}")), "a", ""), 503);
}

#[test]
fn with_no_option_there_is_a_quota_and_it_survives_a_crash() {
    let sets = Sets::new();
    let mut server = sets.serve("");
    // Items count even if they are malformed, which spares the test their evaluation.
    let spend = |server: &Process| post(server, "a", "", &[0; 32 * 10_000]);
    assert_eq!([(); 10].map(|()| spend(&server)), [400; 10]);
    assert_eq!(ask(&server, "a", ""), 429);

    server.stop(Signal::KILL);
    let server = sets.serve("");
    assert_eq!(["a", "b"].map(|set| ask(&server, set, "")), [429, 200]);
    assert_eq!(ask(&sets.serve("--quota unlimited"), "a", ""), 200);

    // Damaged counts must not pass for unspent ones.
    for file in fs::read_dir(sets.dev.path("state/quoth/quota/v1")).unwrap() {
        fs::write(file.unwrap().path(), "{").unwrap();
    }
    assert_eq!(ask(&server, "a", ""), 503);
    let unwritable = ["--oprf-keys=oprf/keys", "--quota-state=trust.toml"];
    assert_eq!(sets.dev.replica("psi", &sets.node, &unwritable).greeting, "");
}

#[test]
fn a_count_follows_the_key_and_not_the_name_or_the_version() {
    let sets = Sets::new();
    sets.dev.publish("a", "item\nother\n", "--overlap 3600");
    sets.dev.publish("a", "item\nother\n", "--overlap 3600 --rotate-key");
    let server = sets.serve("--quota=3");
    assert_eq!(["a@1", "a@2", "a@3", "a@3"].map(|set| ask(&server, set, "")), [200, 429, 200, 429]);
}

#[test]
fn a_whole_ipv6_site_has_a_ceiling() {
    let sets = Sets::new();
    let server = sets.serve("--quota=3 --identity-header=caller --quota-for=2001:db8:1:ff::=3");
    let from = |subnet: &str| ask(&server, "a", &format!("2001:db8:{subnet}::1"));
    // What a subscriber was refused costs its neighbours nothing.
    assert_eq!(["1:0"; 3].map(from), [200, 429, 429]);
    let statuses: Vec<_> = (1..=10).map(|subnet| from(&format!("1:{subnet}"))).collect();
    assert_eq!(statuses, [200, 200, 200, 200, 200, 200, 200, 200, 200, 429]);
    assert_eq!(["1:ff", "2:0"].map(from), [200, 200]);
}

#[test]
fn a_copy_of_a_sets_manifest_under_another_name_is_not_served() {
    let sets = Sets::new();
    let dev = &sets.dev;
    dev.log_manifest(&Manifest { name: "copy".parse().unwrap(), ..dev.latest_manifest("a") });

    let server = sets.serve("--quota=3");
    assert_eq!(["a", "a", "copy"].map(|set| ask(&server, set, "")), [200, 429, 404]);
    dev.quoth("intersect copy a").refused(3, "its OPRF key belongs to another dataset");
    let key_file = |set| {
        let latest = dev.quoth(&format!("list {set} --json")).json().pop().unwrap();
        latest["oprf_key_file"].as_str().map(str::to_owned)
    };
    assert!(dev.dir().join("oprf/keys").join(key_file("a").unwrap()).is_file());
    assert_eq!(key_file("copy"), None);

    // Nor does the name's next version take that key over.
    dev.publish("copy", "other\n", "--overlap 0");
    assert!(key_file("copy").is_some_and(|own| Some(own) != key_file("a")));
    assert_eq!(dev.quoth("intersect copy copy").expect(0, "").stdout, "other\n");
    dev.quoth("rollback copy --force").refused(2, "belongs to another dataset");
}
