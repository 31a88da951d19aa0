//! A client that reads the log's state by proof.

use std::fs;

use quoth_client::Client;
use quoth_client_core::{Config, Event, Options};
use quoth_merkle_commit::log::{StateMap, tiles};
use quoth_merkle_commit::{Digest, Manifest, Shard};

use super::driver::{lookup, send, session};
use crate::support::Dev;

/// Looks a key up as a new client, and gives the log's paths in order, with `call` for each request
/// to the server. `host` may answer in place of the log's folder.
fn requests(dev: &Dev, key: &str, host: impl FnMut(&str) -> Option<Event>) -> Vec<String> {
    requests_under(dev.config(), dev, key, host)
}

fn requests_under(
    mut config: Config,
    dev: &Dev,
    key: &str,
    mut host: impl FnMut(&str) -> Option<Event>,
) -> Vec<String> {
    const LOG: &str = "http://log.invalid/";
    let mut paths = Vec::new();
    config.log = LOG.into();
    let outcome = lookup(&session(config), Options::default(), &[key]).run(|_, request| {
        let path = request.url.strip_prefix(LOG);
        paths.push(path.unwrap_or("call").to_owned());
        let Some(path) = path else { return Some(send(request)) };
        let file =
            || fs::read(dev.dir().join("log").join(path)).map_or(Event::Missing, Event::Bytes);
        Some(host(path).unwrap_or_else(file))
    });
    outcome.unwrap().result.unwrap();
    paths
}

fn replays(paths: &[String]) -> bool {
    paths.iter().any(|path| path.starts_with("tile/entries/"))
}

#[tokio::test]
async fn a_client_replays_only_if_it_must_and_fetches_the_same_for_any_key() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "--value v");
    let paths = requests(&dev, "a", |_| None);
    assert!(!replays(&paths));
    assert_eq!(paths, requests(&dev, "absent", |_| None));

    // Released clients refuse a setting that they do not know, so the default is not written.
    let mut wary = dev.config();
    assert!(!serde_json::to_string(&wary).unwrap().contains("replay_log"));
    wary.replay_log = true;
    let replayed = requests_under(wary, &dev, "a", |_| None);
    assert!(replays(&replayed) && !replayed.iter().any(|path| path.starts_with("tile/state/")));

    // The log moves on during the call, and deletes the file that would prove the node.
    let mut swept = paths.last().cloned();
    let again = requests(&dev, "a", |path| swept.take_if(|it| it == path).map(|_| Event::Missing));
    let count = |wanted| again.iter().filter(|path| *path == wanted).count();
    assert_eq!((count(tiles::CHECKPOINT), count("call")), (2, 1));

    // The witness has cosigned the checkpoint, but has not signed its state.
    let signed = fs::read_to_string(dev.dir().join("log/checkpoint")).unwrap();
    let plain = format!("{}\n", signed.trim_end().rsplit_once('\n').unwrap().0);
    let host = |path: &str| (path == tiles::CHECKPOINT).then(|| Event::Bytes(plain.clone().into()));
    assert!(replays(&requests(&dev, "a", host)));

    // The server has no rows for any version that a proof lists.
    let first = dev.latest_manifest("data");
    for version in 2..=5 {
        let shards = vec![Shard { root: Digest([7; 32]), ..first.shards[0] }];
        dev.log_manifest(&Manifest { version, shards, overlap_seconds: u64::MAX, ..first.clone() });
    }
    assert!(replays(&requests(&dev, "a", |_| None)));
    let listed = Client::new(dev.config()).unwrap().datasets().await.unwrap();
    assert_eq!(listed[0].versions.as_ref().unwrap().len(), 5);
}

#[test]
fn a_bundle_holds_only_its_own_subjects_and_a_monitor_exposes_a_false_state() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "--value v");
    dev.publish("unrelated", "k,v\na,1\n", "--value v");
    dev.quoth("get data a --save honest.bundle").expect(0, "");
    let bundle = dev.read("honest.bundle");
    assert!(bundle.starts_with(b"quoth/v3/bundle\n"));
    let text = String::from_utf8_lossy(&bundle);
    assert!(text.contains("dataset/data") && !text.contains("unrelated"));
    assert_eq!(dev.quoth("verify honest.bundle").expect(0, "").stdout.trim(), "a\t1");

    // The log and its witness sign the state from before a revocation, for one client.
    let log = dev.folder_log();
    let before = fs::read_to_string(log.folder.join(".roots")).unwrap()[..64].parse().unwrap();
    dev.quoth("revoke dataset data").expect(0, "");
    let head = fs::read(log.folder.join(".head")).unwrap();
    let checkpoint = log.trust().open(&head).unwrap();
    let sign = |root| {
        let now = quoth_merkle_commit::io::now();
        let cosignature = log.witness.key.cosign(checkpoint.text().as_bytes(), now).unwrap();
        let lines =
            [&log.key, &log.witness.key].map(|it| it.sign_state(&checkpoint, root).unwrap());
        [head.clone(), cosignature, lines.concat()].concat()
    };
    dev.write("false.checkpoint", sign(before));
    let watch =
        |options: &str| dev.quoth(format!("log watch --once --dir monitor {options}").trim());
    watch("--compare honest.bundle").expect(0, "");
    assert!(dev.path("monitor/entries.log").exists());
    watch("--compare false.checkpoint").expect(4, "signed a false state");
    fs::write(log.folder.join(tiles::CHECKPOINT), sign(StateMap::of_leaves([]).root())).unwrap();
    watch("").expect(4, "signed a false state");
}
