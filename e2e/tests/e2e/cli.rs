//! `quoth publish`, `get` and `exchange`, as a script would use them.

use std::fs;
use std::process::Command;

use base64::prelude::*;
use serde_json::json;
use sha3::digest::ExtendableOutput;

use crate::support::{Dev, Finished, Process, program, repository};

const PEOPLE: &str = "id,name,city\n00123,Zoë,\"Oslo, NO\"\n1E5,\"two\nlines\",\u{1b}[2J\u{9b}\n";

#[test]
fn keys_are_found_or_absent_in_input_order() {
    let dev = Dev::start(&[]);
    dev.publish("people", PEOPLE, "");
    dev.publish("names", PEOPLE, "--key NAME --value 1");

    let answers =
        dev.quoth_with(&["get", "people", "123", " 00123 ", "1E5", "--json"]).expect(1, "");
    assert_eq!(
        answers.json(),
        [
            json!({"key": "123", "status": "absent", "version": 1, "level": "dev", "proven": true, "revealed_bits": 0}),
            json!({"key": " 00123 ", "status": "found", "value": {"name": "Zoë", "city": "Oslo, NO"}, "version": 1, "level": "dev", "proven": true, "revealed_bits": 0}),
            json!({"key": "1E5", "status": "found", "value": {"name": "two\nlines", "city": "\u{1b}[2J\u{9b}"}, "version": 1, "level": "dev", "proven": true, "revealed_bits": 0}),
        ]
    );
    assert_eq!(dev.quoth("get names Zoe\u{308} --json").expect(0, "").json()[0]["value"], "00123");

    let text = dev.quoth("get people 1E5 --explain").expect(0, "released enclave").stdout;
    assert_eq!(text, "1E5\t{\"name\":\"two\\nlines\",\"city\":\"\\u001b[2J\\u009b\"}\n");
}

#[test]
fn keys_come_from_standard_input_however_their_file_was_saved() {
    let dev = Dev::start(&[]);
    dev.publish("names", "k,v\nZoë,1\n-,2\na b,3\n", "--value v");
    let get = |input: &[u8], keys: &[&str]| {
        dev.write("keys", input);
        let mut command = dev.command(&[&["get", "names"], keys].concat());
        Finished::of(command.stdin(fs::File::open(dev.path("keys")).unwrap()))
    };
    let windows = "\u{feff}Zoë\r\n\r\n-\r\n \r\na b\r\nc\r\n";
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in ["Zoë\n-\na b\nc".as_bytes(), windows.as_bytes(), &utf16] {
        assert_eq!(get(input, &["-"]).expect(1, "").stdout, "Zoë\t1\n-\t2\na b\t3\nc\t(absent)\n");
    }
    get(b"\n\n", &["-"]).refused(2, "standard input holds no key");
    get(b"Zoe\nab\0c\n", &["-"]).refused(2, "standard input: line 2");
    get(b"Zoe\n", &["a b", "-"]).refused(2, "so give no other");
}

#[test]
fn records_are_found_by_index_across_shards_and_calls() {
    let dev = Dev::start(&[]);
    let data: Vec<u8> = (0..70 * 300).map(|i| (i % 251) as u8).collect();
    dev.publish("raw", &data, "--mode index --record-size 300 --shards 3");
    let keys: Vec<String> = (0..=70).map(|index| index.to_string()).collect();
    let answers = dev.quoth(&format!("get raw --json {}", keys.join(" "))).expect(1, "").json();
    for (answer, record) in answers.iter().zip(data.chunks(300)) {
        assert_eq!(answer["value_base64"], BASE64_STANDARD.encode(record));
    }
    assert_eq!(answers[70]["status"], "absent");
    assert_eq!(dev.metric("quoth_exchanges_total{code=\"Ok\"}"), 6.0, "two calls to each shard");

    dev.publish("lines", PEOPLE, "--mode index --value city");
    assert_eq!(dev.quoth("get lines 0 2").expect(1, "").stdout, "0\tOslo, NO\n2\t(absent)\n");
    let cause = "key 2 is invalid: the keys of an index dataset are whole numbers";
    assert_eq!(
        dev.quoth("get lines 0 first").expect(2, cause).stdout,
        "0\tOslo, NO\nfirst\t(invalid)\n"
    );
}

#[test]
fn long_values_and_repeated_keys_come_back_whole() {
    let dev = Dev::start(&[]);
    let long = "0123456789".repeat(20_000);
    dev.publish(
        "all",
        format!("k,v\na,{long}\nb,2\nb,1\n"),
        "--value v --duplicates all --allow-long-values",
    );
    let answers = dev.quoth("get all a b --json").expect(0, "").json();
    assert_eq!([&answers[0]["value"], &answers[1]["value"]], [&json!([long]), &json!(["1", "2"])]);
}

#[test]
fn a_new_version_is_served_at_once_and_the_old_one_is_dropped() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,old\n", "--value v");
    dev.publish("data", "k,v\na,new\n", "--value v --overlap 0");
    let answer = dev.quoth("get data a --json").expect(0, "").json().remove(0);
    assert_eq!([&answer["value"], &answer["version"]], [&json!("new"), &json!(2)]);
    let ready = |version| {
        dev.metric(&format!(
            "quoth_shard_ready{{dataset=\"data\",version=\"{version}\",shard=\"0\"}}"
        ))
    };
    assert_eq!([ready(1), ready(2)], [0.0, 1.0]);
}

#[test]
fn microsofts_query_gets_microsofts_reply_and_a_bad_one_gets_no_file() {
    let dev = Dev::start(&[]);
    let mut data = vec![0; 4096 * 288];
    sha3::Shake128::digest_xof("small", &mut data);
    dev.publish("small", &data, "--record-size 288 --layout sealpir");
    let vector = |name| {
        fs::read(repository().join("crates/engines/sealpir/tests/vectors").join(name)).unwrap()
    };
    dev.write("keys", vector("galois.keys"));
    dev.write("query", vector("small.query"));
    dev.write("half", vector("one-dimension.query"));

    dev.quoth("exchange small --keys keys --query half --reply reply")
        .refused(2, "bad query: the SEAL object is truncated");
    dev.quoth("exchange small --keys small --query query --reply reply")
        .refused(2, "bad evaluation keys");
    dev.quoth("exchange small --keys nowhere --query query --reply reply")
        .refused(2, "cannot read nowhere");
    dev.quoth("exchange small --keys /dev/zero --query query --reply reply")
        .refused(2, "a request is at most");
    let proxy = Process::start(Command::new(program("quoth-tamper-proxy")).arg(dev.url()));
    dev.write_config("tampered.toml", &dev.url(), &format!("http://{}", proxy.address()));
    dev.quoth("--config tampered.toml exchange small --keys keys --query query --reply reply")
        .refused(4, "did not sign");
    dev.quoth("--config tampered.toml get small 1").refused(4, "did not sign");
    dev.quoth("exchange small --keys keys --query query --reply reply --version 2")
        .refused(2, "version 2 of small is not live");
    assert!(!dev.path("reply").exists());

    dev.quoth("exchange small --keys keys --query query --reply reply").expect(0, "");
    assert!(dev.read("reply") == vector("small.reply"));
}

#[test]
fn bad_input_exits_2_and_publishes_nothing() {
    let dev = Dev::start(&[]);
    dev.write("people", PEOPLE);
    let header: Vec<String> =
        (0..3000).map(|column| format!("a-long-name-for-column-{column}")).collect();
    dev.write("wide", format!("{}\na,b\n", header.join(",")));
    dev.write("twice", "k,v\na,1\nb,2\na,3\n");
    for (arguments, cause) in [
        ("publish nowhere --name data", "nowhere: No such file"),
        ("publish twice --name data", "twice: lines 2 and 4 give the key \"a\" different values"),
        ("publish people --name data --key phone", "no column \"phone\""),
        ("publish people --name ../data", "a name is 1 to 63"),
        ("publish people --name data --record-size 1000", "not a whole number of records"),
        ("publish people --name data --record-size 0", "outside the range"),
        ("publish people --name data --shards 0", "number of shards"),
        ("publish people --name data --mode index --key id", "for keyword datasets"),
        ("publish people --name data --layout sealpir", "--record-size"),
        ("publish wide --name data", "the manifest's size is out of range"),
        ("get data a", "the dataset data is not in the log"),
        ("get data a --config nowhere", "nowhere does not exist"),
        ("get data a --config people", "people: TOML parse error"),
    ] {
        dev.quoth(arguments).refused(2, cause);
    }
    dev.write_config("typo.toml", "min_level", "min_levle");
    dev.quoth("get data a --config typo.toml").refused(2, "unknown field `min_levle`");
    for table in ["[servers]", "[trust]", "[publish]"] {
        dev.write_config("misplaced.toml", table, &format!("{table}\nmin_level = \"sealed\""));
        dev.quoth("get data a --config misplaced.toml").refused(2, "unknown field `min_level`");
    }
}

#[test]
fn a_software_tpm_does_not_meet_the_default_level() {
    let dev = Dev::start(&[]);
    dev.publish("people", PEOPLE, "");
    dev.write_config("default.toml", "min_level = \"dev\"\n", "");
    dev.quoth("get people 1E5 --config default.toml")
        .refused(4, "holds at level dev, and this client requires host");
}

#[test]
fn a_damaged_or_rolled_back_log_exits_4_and_a_missing_one_3() {
    let dev = Dev::start(&[]);
    dev.publish("people", PEOPLE, "");
    // A copy, since the real log's checkpoint is rewritten on a timer.
    assert!(
        Command::new("cp")
            .arg("-r")
            .args([dev.dir().join("log"), dev.path("copy")])
            .status()
            .unwrap()
            .success()
    );
    dev.write_config("copy.toml", &dev.config().log, "copy");
    dev.write_config("live.toml", "format", "format");
    let get = || dev.quoth("get people 1E5 --config copy.toml");

    let tile = "copy/tile/0/000.p/11";
    let (genuine, checkpoint) = (dev.read(tile), dev.read("copy/checkpoint"));
    dev.write(tile, [&genuine[32..], &genuine[..32]].concat());
    get().refused(4, "do not hash to its checkpoint");
    dev.write(tile, genuine);
    dev.write("copy/checkpoint", &checkpoint[..40]);
    get().refused(4, "checkpoint is malformed");
    dev.write("copy/checkpoint", checkpoint);
    get().expect(0, "");

    dev.publish("more", PEOPLE, "");
    dev.quoth("get people 1E5 --config live.toml").expect(0, "");
    get().refused(4, "rolled back from 12 entries to 11");
    fs::remove_dir_all(dev.path("copy")).unwrap();
    get().refused(3, "cannot fetch");

    let state = fs::read_dir(dev.path("client-state"))
        .unwrap()
        .flatten()
        .find(|file| file.path().extension().unwrap() == "log");
    fs::write(state.unwrap().path(), "garbage").unwrap();
    dev.quoth("get people 1E5 --config live.toml").refused(2, "saved state of the log is damaged");
}
