//! Building datasets with partitions: the guide, a build that is killed, and audits.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use quoth_store::Store;
use rustix::process::Signal;
use serde_json::json;

use crate::guides::commands;
use crate::support::{Dev, Finished, Process, eventually, program, repository};

/// Lists three objects under any prefix, and serves two of them, but only to the source's credentials.
const BUCKET: &str = r"
import http.server
OBJECTS = {'a.csv': 'k,v\na,1\n', 'b.csv': 'k,v\nb,2\n'}
class Bucket(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        item = '<Contents><Key>export/%s</Key><Size>8</Size><LastModified>2027-01-01T00:00:00Z</LastModified></Contents>'
        listing = '<ListBucketResult>%s</ListBucketResult>' % ''.join(item % name for name in ['b.csv', '_SUCCESS', 'a.csv'])
        body = listing if 'list-type' in self.path else OBJECTS.get(self.path.split('/')[-1])
        self.send_response(200 if body and 'Credential=SOURCE/' in self.headers['authorization'] else 403)
        self.send_header('content-length', len(body or ''))
        self.end_headers()
        self.wfile.write((body or '').encode())
server = http.server.ThreadingHTTPServer(('127.0.0.1', 0), Bucket)
print(f'listening on http://127.0.0.1:{server.server_port}', flush=True)
server.serve_forever()";

fn callers() -> String {
    let rows: String = (0..300).map(|number| format!("0{number},caller {number}\n")).collect();
    format!("phone,name\n{rows}")
}

/// The file of each partition's only shard.
fn shards(dev: &Dev, name: &str) -> Vec<PathBuf> {
    let folder = dev.dir().join("store");
    let files = Store::folder(folder.clone()).files_of(&dev.latest_manifest(name)).unwrap();
    files.shards.iter().map(|file| folder.join(Store::file_name(file.shard.root))).collect()
}

#[test]
fn the_guides_dataset_is_served_and_audits_name_its_partitions() {
    let dev = Dev::start(&[]);
    dev.write("callers.csv", callers());
    let script = commands(&repository().join("docs/publishers/partitions.md")).join("\n");
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", &format!("PATH=$0:$PATH\n{script}")])
        .arg(program("quoth").parent().unwrap());
    shell.env("QUOTH_CONFIG", dev.dir().join("quoth.toml")).current_dir(dev.path(""));
    let printed = Finished::of(&mut shell).expect(0, "").stdout;
    for line in ["estimates for one query", "learns 4 bits", "unchanged: callers version 1"] {
        assert!(printed.contains(line), "{printed}");
    }
    assert!(
        dev.quoth("get callers 07 --max-revealed-bits 4").expect(0, "").stdout.contains("caller 7")
    );
    // The workers' reports are gone, or they would be orphans.
    dev.quoth("prune callers").expect(0, "");
    dev.quoth("publish --name callers --gather 00 --partitions 4").refused(2, "");
    dev.quoth("publish callers.csv --name callers --partitions 3").refused(2, "a power of two");

    let plan = dev.quoth("plan callers.csv --partitions 2 --json").expect(0, "").json().remove(0);
    let bits =
        plan["by_partitions"].as_array().unwrap().iter().map(|it| it["revealed_bits"].clone());
    assert_eq!(
        (json!(bits.collect::<Vec<_>>()), &plan["partitions"]),
        (json!([0, 1, 2, 4, 6, 8]), &json!(2))
    );

    dev.write("other.csv", callers().replace("caller 7\n", "someone else\n"));
    let partition = quoth_merkle_commit::Digest::of(b"07").0[0] >> 4;
    let mismatch = dev.quoth("audit callers other.csv").expect(4, "").stdout;
    assert!(mismatch.contains(&format!("partition {partition}: ")), "{mismatch}");
    let files = shards(&dev, "callers");
    fs::remove_file(&files[3]).unwrap();
    fs::copy(&files[4], &files[5]).unwrap();
    let verdict = dev.quoth("audit callers callers.csv").expect(0, "").stdout;
    assert!(
        verdict.contains("partition 3 is missing") && verdict.contains("partition 5 is swapped"),
        "{verdict}"
    );
    assert!(dev.quoth("doctor").stdout.contains("a shard of callers: partition 3"));
    dev.quoth("audit callers callers.csv --store nowhere").expect(0, "");
    dev.quoth("audit callers other.csv --store nowhere").expect(4, "");
}

#[test]
fn a_build_that_is_killed_resumes() {
    let dev = Dev::start(&[]);
    dev.publish("model", callers(), "--partitions 16");
    let files = shards(&dev, "model");
    files.iter().for_each(|file| fs::remove_file(file).unwrap());
    // Looking for this partition in the store blocks, so the build cannot end before it is killed.
    Finished::of(Command::new("mkfifo").arg(&files[15])).expect(0, "");
    let publish = ["publish", "model", "--name", "data", "--partitions", "16", "--json"];
    let mut publisher = Process::spawn(dev.command(&publish).stderr(Stdio::null()));
    let journal = dev.dir().join("oprf/pending/data/partitions.journal");
    eventually("the other partitions are stored", || {
        fs::read_to_string(&journal).is_ok_and(|it| it.lines().count() == 16 && it.ends_with('}'))
    });
    assert!(!publisher.stop(Signal::KILL).success());
    assert_eq!(fs::metadata(&journal).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!dev.quoth("list").expect(0, "").stdout.contains("data"));

    fs::remove_file(&files[15]).unwrap();
    let inodes = || -> BTreeMap<_, _> {
        files[..15].iter().map(|it| (it, fs::metadata(it).unwrap().ino())).collect()
    };
    let before = inodes();
    let report =
        dev.quoth_with(&publish).expect(0, "15 of 16 partitions were already stored").json();
    assert_eq!([&report[0]["partitions"], &report[0]["revealed_bits"]], [16, 4]);
    assert_eq!(dev.latest_manifest("data").partitions, dev.latest_manifest("model").partitions);
    assert!(inodes() == before && !journal.parent().unwrap().exists());
}

#[test]
fn workers_build_a_set_from_a_buckets_prefix_with_no_signing_key() {
    let dev = Dev::start(&[]);
    let bucket = Process::start(Command::new("python3").args(["-c", BUCKET]).stderr(Stdio::null()));
    let keys = dev.dir().join("oprf/keys");
    let key = dev.quoth_with(&["key", "new-oprf", keys.to_str().unwrap()]).expect(0, "").stdout;
    let signing_key = dev.dir().join(dev.config().publish.unwrap().key);
    fs::rename(&signing_key, dev.path("hidden")).unwrap();
    let work = |worker| {
        let options =
            "--name set --mode set --key k --value v --batch 1 --partitions 4 --report part";
        let line = format!(
            "publish s3://bucket/export/ {options} --oprf-key {} --worker {worker}/2",
            key.trim()
        );
        let mut quoth = dev.command(&line.split(' ').collect::<Vec<_>>());
        for (prefix, id) in [("", "STORE"), ("QUOTH_SOURCE_", "SOURCE")] {
            let settings =
                [("ENDPOINT", bucket.address()), ("ACCESS_KEY_ID", id), ("SECRET_ACCESS_KEY", "s")];
            quoth.envs(settings.map(|(name, value)| (format!("{prefix}AWS_{name}"), value)));
        }
        Finished::of(&mut quoth).expect(0, "");
        let report: serde_json::Value = serde_json::from_slice(&dev.read("part")).unwrap();
        report["part"].as_str().unwrap().to_owned()
    };
    let parts = [work(0), work(1)];
    fs::rename(dev.path("hidden"), signing_key).unwrap();

    let gather = |parts: &[String]| {
        dev.quoth(&format!(
            "publish --name set --gather {} --wait --report result",
            parts.join(",")
        ))
    };
    gather(&parts[..1]).refused(2, "the part of worker 1 of 2 is missing");
    assert!(String::from_utf8(dev.read("result")).unwrap().contains(r#""status":"failed""#));
    assert!(gather(&parts).expect(0, "").stdout.starts_with("published set version 1: 2 items"));
    dev.write("items", "b\nc\n");
    let found = dev.quoth("intersect set items --max-revealed-bits 2").expect(0, "").stdout;
    assert!(found.contains('b') && !found.contains('c'), "{found}");

    dev.write("whole.csv", "k,v\na,1\nb,2\n");
    dev.quoth("audit set whole.csv").expect(0, "applying the OPRF");
    fs::remove_dir_all(keys).unwrap();
    dev.quoth("audit set whole.csv").expect(0, "applying the server's OPRF");
    dev.quoth("audit set whole.csv --store nowhere").refused(2, "takes their list");
}
