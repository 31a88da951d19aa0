//! `quoth init --gateway`, and the log, the witnesses and the store that run with what it writes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use quoth_client::Config;
use serde_json::Value;

use crate::support::{Process, eventually, http, repository};
use crate::trust::site::Site;

const INIT: &str =
    "init --dir site --origin example.org/q --level sealed --gateway https://q.example/";
const OUTSIDE_URL: &str = "https://witness.example";
const READ_TOKEN: &str = "a-token-that-only-reads";

/// The chart's pods as plain processes, and one witness outside.
struct Cluster {
    log: Option<Process>,
    own_witness: Option<Process>,
    outside_witness: Process,
    objects: Value,
    site: Site,
}

impl Cluster {
    /// Takes the steps in the guide's order.
    fn new() -> Self {
        let site = Site::new();
        let key = site.ok("key new outside.key --name witness=1 --witness");
        let said = site.ok(&format!("{INIT} --witness {key}={OUTSIDE_URL}"));
        let keys = said.split_once("--key FILE ").unwrap().1.lines().next().unwrap();
        let outside = format!("--dir=outside --key=outside.key {keys}");
        let outside_witness = start(&site, "quoth-witness", &outside);
        let objects = serde_json::from_slice(&site.read("site/kubernetes.json")).unwrap();
        let mut cluster = Self { log: None, own_witness: None, outside_witness, objects, site };
        for (object, file) in [("quoth-log-keys", "log.key"), ("quoth-witness-key", "witness.key")]
        {
            cluster.site.write(file, cluster.value(object, file));
        }
        cluster.restart("");
        cluster
    }

    /// What the ConfigMap or Secret of this name holds.
    fn files(&self, name: &str) -> &Value {
        let mut objects = self.objects["items"].as_array().unwrap().iter();
        let object = objects.find(|it| it["metadata"]["name"] == name).unwrap();
        object.get("data").unwrap_or(&object["stringData"])
    }

    fn value(&self, object: &str, file: &str) -> &str {
        self.files(object)[file].as_str().unwrap()
    }

    fn stop(&mut self) {
        (self.log, self.own_witness) = (None, None);
    }

    fn restart(&mut self, log_flags: &str) {
        self.stop();
        let (site, log_key) = (&self.site, self.value("quoth-witnesses", "log-key"));
        let keys =
            format!("--log-key={log_key} --root-key={}", self.value("quoth-trust", "root-key"));
        let own = format!("--dir=volumes/witness --key=witness.key {keys}");
        let own = start(site, "quoth-witness", &own);
        let witnesses = (self.value("quoth-witnesses", "witnesses"))
            .replace("http://quoth-witness:7884", &url(&own))
            .replace(OUTSIDE_URL, &url(&self.outside_witness));
        site.write("witnesses", witnesses);
        let mut serve = format!(
            "serve --dir=volumes/log --key=log.key --witnesses=witnesses --root-key={} {log_flags}",
            self.value("quoth-trust", "root-key")
        );
        for name in ["entry-0", "entry-1", "entry-2"] {
            site.write(name, self.value("quoth-trust", name));
            serve += &format!(" --first-entry={name}");
        }
        let log = start(site, "quoth-log", &serve);
        for file in ["site/quoth.toml", "site/client.toml"] {
            let old = Config::load(&site.path(file)).unwrap().log;
            site.edit(file, &format!("{old:?}"), &format!("{:?}", url(&log)));
        }
        (self.log, self.own_witness) = (Some(log), Some(own));
    }

    fn start_store(&self) -> Process {
        self.site.write("reader", READ_TOKEN);
        let tokens = "--token-file=site/keys/store.token --read-token-file=reader";
        let flags = format!("--dir=shards {tokens} --config=site/client.toml");
        let store = start(&self.site, "quoth-store", &flags);
        self.site.edit("site/quoth.toml", "https://q.example/store", &url(&store));
        store
    }

    #[track_caller]
    fn admin(&self, arguments: &str, code: i32, cause: &str) -> String {
        self.site.exits(&format!("--config site/quoth.toml {arguments}"), code, cause)
    }

    fn checkpoint(&self) -> String {
        http(&format!("{}/checkpoint", url(self.log.as_ref().unwrap())), None).1
    }
}

fn start(site: &Site, name: &str, arguments: &str) -> Process {
    let arguments: Vec<_> = arguments.split_whitespace().chain(["--listen=127.0.0.1:0"]).collect();
    Process::start(site.command(name, &arguments.join(" ")).stderr(Stdio::null()))
}

fn url(process: &Process) -> String {
    format!("http://{}", process.address())
}

#[test]
fn a_cluster_does_without_an_outside_witness_only_when_told_to() {
    let site = Site::new();
    let [key, other] =
        ["a", "b"].map(|it| site.ok(&format!("key new {it}.key --name {it} --witness")));
    let (witness, root) =
        (format!("--witness {key}={OUTSIDE_URL}"), site.ok("key show .quoth/keys/root.key"));
    site.write("empty.pem", "");
    for (flags, cause) in [
        (String::new(), "--no-outside-witness"),
        (format!("{witness} --no-outside-witness"), "cannot be used with"),
        (format!("{witness} --pir https://p.example"), "cannot be used with"),
        (format!("{witness} --ca-file empty.pem"), "no PEM certificate"),
        (format!("--witness {key}"), "KEY=URL"),
        (format!("--witness {key}=witness.example"), "starts with http"),
        (format!("--witness {key}=https://"), "malformed"),
        (format!("--witness {key}=https://me:secret@witness.example"), "no user"),
        (format!("--witness {root}={OUTSIDE_URL}"), "not a witness's"),
        (format!("{witness} --witness {key}=https://other.example"), "an earlier one"),
        (format!("{witness} --witness {other}={OUTSIDE_URL}/"), "an earlier one"),
    ] {
        site.refuses(format!("{INIT} {flags}").trim(), 2, cause);
    }
    site.refuses(&format!("init --dir site --origin o {witness}"), 2, "--gateway");

    let two = format!("{witness} --witness {other}=https://other.example");
    for (flags, count) in [("--no-outside-witness", 1), (&two, 3)] {
        site.ok(&format!("{INIT} {flags}"));
        let trust = Config::load(&site.path("site/client.toml")).unwrap().trust;
        assert_eq!([trust.witnesses.len(), trust.witness_quorum.get()], [count; 2]);
        fs::remove_dir_all(site.path("site")).unwrap();
    }
}

#[test]
fn the_cluster_gets_a_capped_key_and_its_log_and_store_take_a_publication() {
    let mut cluster = Cluster::new();
    // The second start must add nothing.
    cluster.restart("");
    let (site, _store) = (&cluster.site, cluster.start_store());
    let mode = fs::metadata(site.path("site/kubernetes.json")).unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0);
    let holds = |objects: &Value, role| {
        objects.to_string().contains(site.text(&format!("site/keys/{role}.key")).trim())
    };
    assert_eq!(
        ["root", "publisher", "platform", "cluster"].map(|role| holds(&cluster.objects, role)),
        [false, false, false, true]
    );
    assert!(!holds(cluster.files("quoth-log-keys"), "witness"));
    assert!(!holds(cluster.files("quoth-witness-key"), "log"));

    let grants = site.json("--config site/quoth.toml log status");
    assert_eq!(grants.iter().map(|it| &it["state"]).collect::<Vec<_>>(), ["live"; 3]);
    site.write("pcrs", format!("0={}", "1".repeat(64)));
    let add = "platform add p --pcrs pcrs --sign site/keys/cluster.key --level";
    cluster.admin(&format!("{add} sealed"), 2, "no level above host");
    cluster.admin(&format!("{add} host"), 0, "");
    let enroll = "node enroll 127.0.0.1:1 --name n --platform p --ek-roots pcrs --any-tpm";
    cluster.admin(enroll, 2, "--any-tpm is for level dev");

    site.write("data.csv", "key,value\na,1\n");
    cluster.admin("publish data.csv --name data", 0, "");
    cluster.admin("diff data data.csv", 0, "");
    site.write("site/keys/store.token", "not the token of this store");
    site.write("data.csv", "key,value\na,2\n");
    cluster.admin("publish data.csv --name data", 2, "refuses the token");
    assert_eq!(site.json("--config site/quoth.toml list")[0]["version"], 1);
}

#[test]
fn whoever_runs_the_cluster_cannot_hide_a_revocation() {
    let mut cluster = Cluster::new();
    cluster.stop();
    cluster.site.copy("volumes", "backup");
    let before = cluster.site.text("backup/log/checkpoint");
    cluster.restart("");
    cluster.admin("revoke key publisher", 0, "");

    // The log and the cluster's own witness both forget it. The old checkpoint is then left to go stale.
    cluster.stop();
    cluster.site.copy("backup", "volumes");
    cluster.restart("--refresh=100ms");
    let metrics = format!("{}/metrics", url(cluster.log.as_ref().unwrap()));
    eventually("the outside witness refused", || {
        http(&metrics, None).1.contains(r#"{code="409",witness="witness=1"}"#)
    });
    assert_eq!(cluster.checkpoint(), before);

    cluster.restart("--refresh=100ms --witness-quorum=1");
    eventually("the cluster cosigned alone", || cluster.checkpoint() != before);
    fs::remove_dir_all(cluster.site.path("site/client-state")).ok();
    cluster.site.exits("--config site/client.toml log status", 4, "1 of the 2 witness signatures");
}

#[test]
fn only_the_shards_of_lookup_datasets_are_read_without_a_token() {
    let cluster = Cluster::new();
    let (site, store) = (&cluster.site, cluster.start_store());
    fs::copy(repository().join("examples/circuits/scoring.circuit"), site.path("a.circuit"))
        .unwrap();
    let publish = |name, arguments| {
        cluster.admin(&format!("publish {arguments} --name {name}"), 0, "");
        let entries = site.json(&format!("--config site/quoth.toml log show dataset/{name}"));
        let root = entries[0]["body"]["shards"][0]["root"].as_str().unwrap();
        format!("{}/{root}.shard", url(&store))
    };
    let set = publish("set", "people.csv --mode set --key id --batch 16");
    let circuit = publish("circuit", "a.circuit");
    let lookup = publish("lookup", "people.csv");
    let status = |request: ureq::RequestBuilder<_>| match request.call() {
        Err(ureq::Error::StatusCode(status)) => status,
        response => response.unwrap().status().as_u16(),
    };
    let (shards, reader) = ([&set, &circuit, &lookup], format!("Bearer {READ_TOKEN}"));
    assert_eq!(shards.map(|it| status(ureq::get(it))), [401, 401, 200]);
    assert_eq!(shards.map(|it| status(ureq::get(it).header("authorization", &reader))), [200; 3]);
    let overwritten = ureq::put(&set).header("authorization", &reader).send("rows");
    assert!(matches!(overwritten, Err(ureq::Error::StatusCode(401))));

    // An auditor has only what apps have.
    site.write("other.csv", "id,name\n7,Bob\n");
    site.edit("site/client.toml", "https://q.example/store", &url(&store));
    let report =
        site.command("quoth", "--config site/client.toml audit lookup other.csv").output().unwrap();
    let said = String::from_utf8([report.stdout, report.stderr].concat()).unwrap();
    assert!(report.status.code() == Some(4) && said.contains("line 2"), "{said}");

    cluster.admin("revoke dataset lookup", 0, "");
    eventually("the revoked dataset was withdrawn", || status(ureq::get(&lookup)) == 401);
}
