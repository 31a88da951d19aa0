//! `quoth init --gateway`, and the log and the store that the chart runs with what it writes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{Dev, Process, program};

#[test]
fn the_cluster_gets_a_capped_key_and_its_log_and_store_take_a_publication() {
    let dev = Dev::start(&[]);
    let init = "init --dir site --origin example.org/q --level sealed --gateway https://q.example/";
    dev.quoth(&format!("{init} --pir https://p.example")).refused(2, "cannot be used with");
    dev.write("empty.pem", "");
    dev.quoth(&format!("{init} --ca-file empty.pem")).refused(2, "no PEM certificate");
    dev.quoth(init).expect(0, "");

    let objects = String::from_utf8(dev.read("site/kubernetes.json")).unwrap();
    let mode = fs::metadata(dev.path("site/kubernetes.json")).unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0);
    let holds = |role| {
        let key = fs::read_to_string(dev.path(&format!("site/keys/{role}.key"))).unwrap();
        objects.contains(key.trim())
    };
    assert_eq!(
        ["root", "publisher", "platform", "cluster"].map(holds),
        [false, false, false, true]
    );
    let objects: Value = serde_json::from_str(&objects).unwrap();
    let trust = |name: &str| objects["items"][0]["data"][name].as_str().unwrap();

    let start = |name, arguments: &str| {
        let mut command = Command::new(program(name));
        command.args(arguments.split(' ')).arg("--listen=127.0.0.1:0");
        Process::start(command.current_dir(dev.path("")).stderr(Stdio::null()))
    };
    let mut serve = format!(
        "serve --dir=log --key=site/keys/log.key --own-witness=site/keys/witness.key --root-key={}",
        trust("root-key")
    );
    for name in ["entry-0", "entry-1", "entry-2"] {
        dev.write(name, trust(name));
        serve += &format!(" --first-entry={name}");
    }
    // The second start must add nothing.
    drop(start("quoth-log", &serve));
    let log = start("quoth-log", &serve);
    let store = start("quoth-store", "--dir=shards --token-file=site/keys/store.token");
    let settings = String::from_utf8(dev.read("site/quoth.toml")).unwrap();
    let direct = settings
        .replace("https://q.example/log", &format!("http://{}", log.address()))
        .replace("https://q.example/store", &format!("http://{}", store.address()));
    dev.write("site/quoth.toml", direct);
    let quoth = |arguments| dev.quoth(&format!("--config site/quoth.toml {arguments}"));

    let grants = quoth("log status --json").expect(0, "").json();
    assert_eq!(grants.iter().map(|it| &it["state"]).collect::<Vec<_>>(), ["live"; 3]);
    dev.write("pcrs", format!("0={}", "1".repeat(64)));
    quoth("platform add p --pcrs pcrs --level sealed --sign site/keys/cluster.key")
        .refused(2, "no level above host");
    quoth("platform add p --pcrs pcrs --level host --sign site/keys/cluster.key").expect(0, "");
    quoth("node enroll 127.0.0.1:1 --name n --platform p --ek-roots pcrs --any-tpm")
        .refused(2, "--any-tpm is for level dev");

    dev.write("data.csv", "key,value\na,1\n");
    quoth("publish data.csv --name data").expect(0, "");
    quoth("diff data data.csv").expect(0, "");
    dev.write("site/keys/store.token", "not the token of this store");
    dev.write("data.csv", "key,value\na,2\n");
    quoth("publish data.csv --name data").expect(2, "refuses the token");
    assert_eq!(quoth("list --json").json()[0]["version"], 1);
}
