//! Sets, through the command line, the Rust SDK and REST.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use base64::prelude::*;
use quoth_client::{Client, Membership, Value};
use quoth_sets::oprf::{Blinded, Input};
use rustix::process::Signal;
use serde_json::{Value as Json, json};

use crate::support::{CRAMPED_TABLE, Dev, http};

fn intersect(dev: &Dev, name: &str, items: &str) -> String {
    dev.write("items", items);
    dev.quoth(&format!("intersect {name} items")).expect(0, "").stdout
}

#[test]
fn lists_pairs_and_tables_are_read_as_their_owners_mean_them() {
    let dev = Dev::start(&[]);
    let asked = "\u{feff}b\r\n\r\n first \r\nitem\r\na,b\r\nb\r\n\"q\r\nnobody";
    let cases = [
        ("first\na,b\n\n\"q\nlast\nfirst\n", "", " first \na,b\n\"q\n"),
        ("a,b\nfirst,x\n", "--lines", "a,b\n"),
        ("first, one\nb,two, three\nc\n", "", "b\ttwo, three\n first \tone\nb\ttwo, three\n"),
        ("Item,Label\nfirst,\n", "", " first \t\n"),
        ("item,secret\nfirst,hidden\n", "--key item", " first \n"),
        ("first;1;2\n", "--no-header --value 3 --value 2", " first \t{\"3\":\"2\",\"2\":\"1\"}\n"),
        ("first,2\nfirst,1\n", "--duplicates all", " first \t[\"1\",\"2\"]\n"),
        ("", "", ""),
        ("item,label\n", "--value label", ""),
    ];
    for (number, (file, options, expected)) in cases.into_iter().enumerate() {
        let name = format!("set{number}");
        dev.publish(&name, file, format!("--mode set --batch 3 {options}").trim());
        assert_eq!(intersect(&dev, &name, asked), expected, "{file:?}");
    }
    assert_eq!(intersect(&dev, "set0", ""), "");
}

#[test]
fn json_has_a_line_for_each_item_and_labels_keep_their_length() {
    let dev = Dev::start(&[]);
    let long = "é".repeat(32 << 10);
    dev.publish(
        "set",
        format!("k,v\nlong,{long}\nnone,\nspaces,\" \n \"\n"),
        "--mode set --value v --allow-long-values",
    );
    dev.write("items", "long\nmissing\nnone\nspaces\n");
    let found = |key, value| json!({"key": key, "status": "found", "value": value, "version": 1, "level": "dev", "proven": true, "revealed_bits": 0});
    let absent = json!({"key": "missing", "status": "absent", "version": 1, "level": "dev", "proven": true, "revealed_bits": 0});
    assert_eq!(
        dev.quoth("intersect set items --json --explain").expect(0, "OPRF").json(),
        [found("long", &long[..]), absent, found("none", ""), found("spaces", " \n ")]
    );

    dev.write("cramped.json", CRAMPED_TABLE);
    let members: String = (0..60).map(|number| format!("{number}\n")).collect();
    dev.publish("cramped", &members, "--mode set --params cramped.json --batch 4")
        .expect(0, "carry no proof");
    let lines = dev.quoth("intersect cramped cramped --json").expect(0, "").json();
    let count = |status: &str| lines.iter().filter(|line| line["status"] == status).count();
    assert!(count("unresolved") > 0 && count("unresolved") + count("found") == 60);
    assert!(lines.iter().all(|line| line["proven"] == false));
    dev.quoth("intersect cramped cramped --explain --save b")
        .expect(0, "is unresolved")
        .expect(0, "proven    no");
    assert_eq!(dev.quoth("verify b").expect(0, "says nothing of what was asked").stdout, "");
}

#[test]
fn bad_sets_and_options_are_refused_with_their_cause() {
    let dev = Dev::start(&[]);
    dev.write("weak.json", CRAMPED_TABLE.replace("\"felts_per_item\": 5", "\"felts_per_item\": 2"));
    dev.write("noisy.json", CRAMPED_TABLE.replace("[48]", "[30]"));
    dev.write("insecure.json", CRAMPED_TABLE.replace("[48]", "[60]"));
    for (file, options, cause) in [
        (&b"a,1\nb,2\na,3\n"[..], "--mode set", "lines 1 and 3"),
        (b"a,b,c\n1,2,3\n", "--mode set", "3 columns"),
        (b"a,1\n,2\n", "--mode set", "line 2: the key is empty"),
        (b"a\n\xff\n", "--mode set --encoding utf-8", "line 2: the text is not all in UTF-8"),
        (b"a\n", "--mode set --params weak.json", "false positive with probability 2^-32.0"),
        (b"a\n", "--mode set --params noisy.json", "bits short"),
        (b"a\n", "--mode set --params insecure.json", "60 bits is not secure"),
        (b"a\n", "--mode set --params file", "not an APSI parameter file"),
        (b"a\n", "--mode set --batch 0", "--batch"),
        (b"a\n", "--mode set --shards 0", "shards"),
        (b"a\n", "--mode set --engine sealpir", "--engine sealpir is for lookups"),
        (b"a\n", "--mode set --engine stateless --params weak.json", "takes no"),
        (b"k,v\na,1\n", "--engine apsi", "--engine apsi is for --mode set"),
        (b"a\n", "--mode set --record-size 1", "not for sets"),
        (b"k,v\na,1\n", "--batch 500", "a batch is from 2 to 256 keys"),
    ] {
        dev.write("file", file);
        dev.quoth(&format!("publish file --name set {options}")).refused(2, cause);
    }
    dev.quoth("intersect set file").refused(2, "not in the log");

    dev.publish("name", "k,v\na,1\n", "");
    dev.quoth("intersect name file").refused(2, "not a set");
    dev.publish("name", "a\n", "--mode set --batch 1 --change-settings");
    dev.quoth("get name a").refused(2, "is a set");
    dev.quoth("intersect name missing").refused(2, "missing");
    assert_eq!(intersect(&dev, "name", "a"), "a\n");
}

#[test]
fn outputs_are_cached_in_private_until_the_key_is_rotated() {
    let mut dev = Dev::start(&[]);
    let files = |dev: &Dev, folder: &str| -> Vec<_> {
        fs::read_dir(dev.dir().join("oprf").join(folder))
            .unwrap()
            .flatten()
            .map(|file| file.path())
            .collect()
    };
    let publish = |file: &str, options: &str| {
        let said =
            dev.publish("set", file, format!("--mode set --batch 2 {options}").trim()).stdout;
        let line = said.lines().nth(1).unwrap().split_once("; ").unwrap();
        (line.0.to_owned(), line.1.split(' ').next().unwrap().to_owned())
    };
    let (key, cached) = publish("secret-a\nsecret-b\n", "");
    assert_eq!(cached, "0");
    assert_eq!(publish("secret-a\nsecret-b\nsecret-c\n", ""), (key.clone(), "2".into()));
    for file in [files(&dev, "keys"), files(&dev, "cache")].concat() {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    let cache = &files(&dev, "cache")[0];
    let mut damaged = fs::read(cache).unwrap();
    *damaged.last_mut().unwrap() ^= 1;
    fs::write(cache, damaged).unwrap();
    assert_eq!(publish("secret-a\nsecret-c\n", ""), (key.clone(), "0".into()));

    fs::write(&files(&dev, "keys")[0], "lost").unwrap();
    dev.quoth("publish set --name set --mode set").refused(2, "--rotate-key");
    let (rotated, cached) = publish("secret-a\nsecret-c\n", "--rotate-key --overlap 0");
    assert!(rotated != key && cached == "0" && files(&dev, "cache").len() == 1);

    dev.process.stop(Signal::TERM);
    dev.start_again();
    assert_eq!(intersect(&dev, "set", "secret-b\nsecret-c\n"), "secret-c\n");
    let public = ["store", "log/tile/entries/000.p"]
        .map(|folder| fs::read_dir(dev.dir().join(folder)).unwrap());
    for file in
        public.into_iter().flatten().flatten().map(|file| file.path()).chain([dev.path("dev.log")])
    {
        assert!(!String::from_utf8_lossy(&fs::read(file).unwrap()).contains("secret-"));
    }
}

#[test]
fn each_engine_is_published_audited_replayed_rolled_back_and_rekeyed() {
    let dev = Dev::start(&[]);
    let (first, second) =
        ("apple,red\npear,green\nplum,blue\n", "apple,red\npear,brown\nfig,black\n");
    dev.write_config("keyless.toml", "/oprf\"", "/nowhere\"");
    for engine in ["apsi", "stateless"] {
        let quoth = |command: &str| dev.quoth(&command.replace("SET", engine));
        let ask = || intersect(&dev, engine, "pear\nplum\nfig\npear\n");
        dev.publish(engine, first, &format!("--mode set --engine {engine} --shards 2"));
        assert_eq!(ask(), "pear\tgreen\nplum\tblue\npear\tgreen\n");
        assert_eq!(intersect(&dev, engine, ""), "");
        assert!(dev.publish(engine, first, "").stdout.starts_with("unchanged"));

        dev.write("next", second);
        for config in ["", " --config keyless.toml"] {
            quoth(&format!("audit SET SET{config}")).expect(0, "");
            let said = quoth(&format!("audit SET next{config}")).expect(4, "").stdout;
            assert!(
                said.contains("not published: line 3") && said.contains("another value: line 2"),
                "{said}"
            );
            assert_eq!(
                said.contains("1 published but not in the file"),
                config.is_empty(),
                "{said}"
            );
            assert_eq!(said.contains("takes the OPRF key"), !config.is_empty(), "{said}");
        }
        dev.write("short", "apple,red\n");
        quoth("publish short --name SET").refused(2, "and the live version 3");
        assert_eq!(
            quoth("diff SET short").expect(0, "").stdout,
            "2 published but not in the file\n"
        );

        let said = dev.publish(engine, second, "--overlap 0").stdout;
        assert!(said.contains("2 outputs came from the cache"), "{said}");
        assert_eq!(ask(), "pear\tbrown\nfig\tblack\npear\tbrown\n");
        let answers = quoth("intersect SET items --json --save bundle").expect(0, "").json();
        assert_eq!(crate::reports::as_asked(quoth("verify bundle --json").expect(0, "")), answers);
        for replay in ["replay bundle", "replay bundle --source next"] {
            assert!(quoth(replay).expect(0, "").stdout.contains("is the right one"));
        }

        quoth("rollback SET --overlap 0 --wait").expect(0, "");
        assert_eq!(ask(), "pear\tgreen\nplum\tblue\npear\tgreen\n");
        dev.publish(engine, second, "--rotate-key --overlap 0");
        assert_eq!(ask(), "pear\tbrown\nfig\tblack\npear\tbrown\n");
        assert_eq!(dev.latest_manifest(engine).scheme.as_str(), engine);
        quoth("get SET pear").refused(2, "is a set");
    }
    // The server for lookups has the stateless enclave too, and must not load a set.
    assert!(!http(&format!("{}/v1/datasets", dev.url()), None).1.contains("stateless"));
    dev.publish("stateless", first, "--engine apsi --overlap 0");
    assert_eq!(intersect(&dev, "stateless", "plum"), "plum\tblue\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_sdk_splits_a_large_set_and_sends_it_under_one_receipt() {
    let dev = Dev::start(&[]);
    let pairs: String =
        (0..20_000).map(|number| format!("{},label {number}\n", 3 * number)).collect();
    dev.publish("set", pairs, "--mode set --batch 1000");
    let client = Arc::new(Client::new(dev.config()).unwrap());
    let items: Vec<String> = (0..4500).map(|number| number.to_string()).collect();
    let matches =
        tokio::spawn(async move { client.intersect("set", &items).await }).await.unwrap().unwrap();
    let expected = (0..4500).map(|number| match number % 3 {
        0 => Membership::Found(Some(Value::Text(format!("label {}", number / 3)))),
        _ => Membership::Absent,
    });
    assert!(matches.items.into_iter().eq(expected));
    assert_eq!(matches.proof.receipts.len(), 1);
}

#[test]
fn rest_evaluates_the_oprf_and_refuses_malformed_requests() {
    let dev = Dev::start(&[]);
    dev.publish("set", "a\n", "--mode set");
    dev.publish("table", "k,v\na,1\n", "");
    let server = dev.config().servers.psi.unwrap();
    let post = |url: String, body: Json| http(&url, Some(body.to_string().as_bytes()));
    let oprf = |server: &str, name: &str, version: u64, blinded: &[u8]| {
        let body = json!({"version": version, "blinded": BASE64_STANDARD.encode(blinded)});
        post(format!("{server}/v1/datasets/{name}/oprf"), body)
    };
    let blinded = Blinded::new(vec![Input::item(b"a")]);
    let element = &blinded.requests()[0];
    let exchange = |context: &str, queries: Json| {
        let body = json!({"version": 1, "nonce": BASE64_STANDARD.encode([0; 32]), "evaluationKeys": "Ag==", "context": context, "queries": queries});
        post(format!("{server}/v1/datasets/set/shards/0/exchange"), body)
    };
    for ((status, text), expected, cause) in [
        (oprf(&server, "set", 1, element), 200, "evaluated"),
        (oprf(&server, "set", 1, &element.repeat(16_385)), 400, "1 to 16384 elements"),
        (oprf(&server, "set", 1, &element[1..]), 400, "1 to 16384 elements"),
        (oprf(&server, "set", 1, &[0; 32]), 400, "identity"),
        (oprf(&server, "set", 2, element), 404, "not served"),
        (oprf(&dev.url(), "table", 1, element), 400, "not a set"),
        (exchange("", json!(["AAAA"])), 400, "digest of its OPRF round"),
        (exchange("AAAA", json!(["AAAA"])), 400, "bad query: there are 3 bytes"),
        (exchange("AAAA", json!(vec![""; 65])), 400, "1 to 64 queries"),
    ] {
        assert!(status == expected && text.contains(cause), "{status} {text}");
    }
    let metrics = http(&format!("{server}/metrics"), None).1;
    assert!(metrics.contains("quoth_oprf_bytes_total 32\n"), "{metrics}");
}
