//! The guide to erasing a person, taken at its word.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use quoth_client::{Client, Config, Membership, Value};
use quoth_merkle_commit::io::{FolderLog, LocalWitness, now};
use quoth_merkle_commit::{Digest, Manifest};
use quoth_sets::named_key;
use quoth_sets::oprf::Input;

use crate::guides::commands;
use crate::support::{Dev, Finished, Process, program, repository};
use crate::trust::site::{ADMIN, Site};

const PERSON: &str = "ann@example.org";
const TOWN: &str = "Llanfairpwllgwyngyll";
/// Only a broken test runs into it.
const MAX_QUERIES: usize = 5000;

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.is_file().then(|| path.to_owned())),
    }
}

/// The deployment's folders in which the person shows, in the clear or hashed.
fn search(dev: &Dev) -> Vec<String> {
    let (hash, input) = (Digest::of(PERSON.as_bytes()), Input::item(PERSON.as_bytes()));
    let hex = hash.to_string();
    let traces = [PERSON.as_bytes(), TOWN.as_bytes(), &hash.0[..8], hex.as_bytes(), &input.0];
    let has_trace = |file: &PathBuf| {
        let bytes = fs::read(file).unwrap_or_default();
        traces.iter().any(|trace| bytes.windows(trace.len()).any(|window| window == *trace))
    };
    let files = files_under(&dev.dir()).into_iter().chain([dev.path("dev.log")]).filter(has_trace);
    let folder = |file: PathBuf| file.parent().unwrap().file_name().unwrap().display().to_string();
    let mut folders: Vec<_> = files.map(folder).collect();
    folders.sort();
    folders
}

/// A set's rows are encrypted, so no search of bytes finds an item there. This counts the files
/// from which one could be read: the version's shards and its key.
fn set_files(dev: &Dev, set: &Manifest) -> usize {
    let key = format!("oprf/keys/{}", named_key(set).unwrap().file_name());
    let files = set.shards.iter().map(|shard| format!("store/{}.shard", shard.root)).chain([key]);
    files.filter(|file| dev.dir().join(file).exists()).count()
}

/// Asks both datasets about someone else until told to stop. Returns the versions that answered.
fn keep_asking(dev: &Dev, stop: &AtomicBool) -> Vec<[u64; 2]> {
    let client = Client::new(dev.config()).unwrap();
    let ask = async || {
        let town = Some(Value::Text("Rome".into()));
        let answer = client.get("people", "bob@example.org").await.unwrap();
        let matches = client.intersect("members", &["bob@example.org"]).await.unwrap();
        assert_eq!((&answer.value, &matches.items[0]), (&town, &Membership::Found(town.clone())));
        // The pause leaves some CPU for other tests.
        tokio::time::sleep(Duration::from_millis(50)).await;
        [answer.proof, matches.proof].map(|proof| proof.dataset.manifest().version)
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let turns = (0..MAX_QUERIES).take_while(|_| !stop.load(Ordering::Relaxed));
    let mut versions: Vec<_> = turns.map(|_| runtime.block_on(ask())).collect();
    versions.push(runtime.block_on(ask()));
    versions
}

fn follow_the_guide(dev: &Dev) -> String {
    let mut script = commands(&repository().join("docs/publishers/erasing.md"));
    script.retain(|line| !line.starts_with("kubectl"));
    for line in script.iter_mut().filter(|line| line.starts_with("quoth prune")) {
        line.push_str(" && echo complete || echo exit $?");
    }
    let script = script.join("\n").replace("--overlap 60", "--overlap 5");
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", &format!("PATH=$0:$PATH\n{script}")])
        .arg(program("quoth").parent().unwrap());
    shell.env("QUOTH_CONFIG", dev.dir().join("quoth.toml")).current_dir(dev.path(""));
    Finished::of(&mut shell).expect(0, "for the overlap to end").stdout
}

#[test]
fn after_the_guides_steps_nothing_of_the_person_is_left_and_no_query_has_failed() {
    let (dev, stop) = (Dev::start(&[]), AtomicBool::new(false));
    let file = format!("email,town\nbob@example.org,Rome\n{PERSON},{TOWN}\ncat@example.org,Lima\n");
    for (name, options) in [("people", ""), ("members", " --mode set --batch 1")] {
        dev.write(&format!("{name}.csv"), &file);
        let publish = format!("publish {name}.csv --name {name} --key email --value town --wait");
        dev.quoth(&(publish + options)).expect(0, "");
    }
    dev.quoth("get people bob@example.org --save bundle").expect(0, "");
    let [people, members] = ["people", "members"].map(|name| dev.latest_manifest(name));
    // A killed publisher leaves files like these.
    let store = dev.dir().join("store");
    for orphan in [".tmpAb12Cd".to_owned(), format!("{}.shard", Digest::of(b"unlogged"))] {
        fs::copy(store.join(format!("{}.shard", people.shards[0].root)), store.join(orphan))
            .unwrap();
    }
    assert_eq!(search(&dev), ["cache", "store", "store", "store", "store"]);
    assert_eq!(set_files(&dev, &members), 2);

    let (printed, versions) = std::thread::scope(|scope| {
        let client = scope.spawn(|| keep_asking(&dev, &stop));
        let printed = scope.spawn(|| follow_the_guide(&dev)).join();
        stop.store(true, Ordering::Relaxed);
        (printed.unwrap(), client.join().unwrap())
    });
    assert_eq!((versions[0][1], versions.last()), (1, Some(&[2, 2])));
    assert_eq!((search(&dev), set_files(&dev, &members)), (Vec::new(), 0));
    // Both datasets' prunes see the orphans, until the last one deletes them.
    let ends = printed.lines().filter(|line| *line == "complete" || line.starts_with("exit"));
    assert_eq!(Vec::from_iter(ends), ["exit 1", "exit 1", "complete"]);
    assert!(dev.quoth("prune people").expect(0, "").stdout.contains("nothing to delete"));
    let page = fs::read_to_string(repository().join("docs/publishers/erasing.md")).unwrap();
    let shown = page.split("```").find_map(|block| block.strip_prefix("text\n")).unwrap();
    assert!(shown.lines().all(|line| printed.contains(line.trim())), "{printed}");

    dev.quoth(&format!("get people {PERSON}")).expect(1, "");
    dev.quoth("rollback people").refused(2, "version 1 was pruned");
    dev.quoth("rollback members --force").refused(2, "version 1 was pruned");
    dev.quoth("replay bundle").expect(2, "`quoth prune` may have deleted");
    dev.quoth("verify bundle").expect(0, "");
    assert_eq!(dev.latest_manifest("people").version, 2);
    dev.quoth("prune people --store .").refused(2, "if this is the right store");
    prune_over_http(&dev);
}

/// Prunes a revoked dataset through `quoth-store`, with the token that a cluster's Job has.
fn prune_over_http(dev: &Dev) {
    for token in ["writer", "reader", "pruner"] {
        dev.write(token, token.repeat(4));
    }
    let mut store = Command::new(program("quoth-store"));
    store.args(["--token-file=writer", "--read-token-file=reader", "--prune-token-file=pruner"]);
    store.args(["--listen=127.0.0.1:0", "--dir"]).arg(dev.dir().join("store"));
    let store = Process::start(store.current_dir(dev.path("")));
    let prune = |options| dev.quoth(&format!("prune people --json --store {options}"));
    let url = format!("http://{}", store.address());

    let people = dev.latest_manifest("people");
    let files = [people.shards[0].root, quoth_publish::KeyList::name_in(&people).unwrap()];
    dev.quoth("revoke dataset people").expect(0, "");
    prune(url.clone()).expect(2, "read-only");
    prune(format!("{url} --store-token reader")).expect(2, "refuses the token");
    prune(format!("{} --store-token pruner", dev.url())).expect(2, "does not list its shards");

    let lines = prune(format!("{url} --store-token pruner")).expect(0, "").json();
    let listed = dev.quoth("list people --json").expect(0, "").json();
    let expected = serde_json::json!([{
        "time": lines[0]["time"], "dataset": "people", "version": 2, "commitment": listed[1]["manifest"],
        "status": "deleted", "files": files.map(quoth_store::Store::file_name),
    }]);
    assert_eq!(serde_json::json!(lines), expected);
    assert_eq!(listed[1]["state"], "revoked");
    assert_eq!(files_under(&dev.dir().join("store")).len(), 1);
}

#[test]
fn a_prune_waits_until_a_log_that_lags_has_caught_up() {
    let site = Site::new();
    site.ok("publish people.csv --name people");
    site.write("people.csv", "id,name\n8,Bob\n");
    site.ok("publish people.csv --name people --overlap 0");
    let Config { trust, log, .. } = site.config();
    let witness =
        LocalWitness { key: site.key("witness"), state: site.path(".quoth/witness.state") };
    let (folder, key) = (site.path(".quoth/log"), site.key("log"));
    let folder = FolderLog { folder, origin: trust.origin, key, root: trust.root_key, witness };
    folder.open().unwrap().refresh(now() - 600).unwrap();

    let web = Process::start(&mut site.command("quoth", "web --listen 127.0.0.1:0"));
    site.write(".quoth/web.toml", site.read(ADMIN));
    let by_url = format!("log = \"http://{}/log\"", web.address());
    site.edit(".quoth/web.toml", &format!("log = \"{log}\""), &by_url);
    let mut prune = site.command("quoth", "prune people --config .quoth/web.toml");
    let mut prune = prune.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(prune.stderr.take().unwrap()).lines();
    let first_note = notes.next().unwrap().unwrap();

    site.ok("rollback people --overlap 0");
    let printed = Finished::from(prune.wait_with_output().unwrap()).expect(0, "").stdout;
    assert_eq!(first_note, "waiting for the log's next cosignature");
    assert_eq!(
        printed,
        "people version 2: deleted 1 shard, 1 key list\npeople version 3: left 1 shard, 1 key list (it is live)\n"
    );
}
