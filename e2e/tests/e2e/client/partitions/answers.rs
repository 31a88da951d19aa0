//! Every engine's answers, through the command line and the Rust SDK.

use std::sync::Arc;

use quoth_client::{Client, Membership};
use quoth_client_core::{BlindedItems, Keys, Lookup, RequestError};
use quoth_sets::oprf::Input;
use serde_json::json;

use super::{RECORDS, found, keys_for, keys_in, records};
use crate::support::Dev;

const NEEDS_CONSENT: &str = "learn 2 bits about each key, and max_revealed_bits is 0";

/// Asks for present and absent keys, out of order and with one repeated, and checks the evidence.
fn assert_answers(dev: &Dev, name: &str, command: &str) {
    let mut keys = keys_for(&[3, 0, 3, 1]);
    let absent = [3, 2].map(|it| keys_in(it, 4).nth(RECORDS).unwrap());
    keys.extend(absent.iter().chain([&keys[0].clone()]).cloned());
    dev.write("keys", keys.join("\n"));
    let line = |key: &String| match absent.contains(key) {
        true => format!("{key}\t(absent)\n"),
        false => format!("{key}\t{}\n", key.replace('k', "v")),
    };

    dev.quoth(command).refused(2, NEEDS_CONSENT);
    dev.quoth(&format!("{command} --max-revealed-bits 1")).refused(2, "set max_revealed_bits to 2");
    let asked = dev.quoth(&format!("{command} --max-revealed-bits 2 --json --save saved"));
    assert_eq!(asked.json().len(), keys.len(), "{asked:?}");
    for (key, answer) in keys.iter().zip(asked.json()) {
        let value = (!absent.contains(key)).then(|| key.replace('k', "v"));
        let status = if value.is_some() { "found" } else { "absent" };
        let fields = ["key", "status", "value", "proven", "revealed_bits"].map(|it| &answer[it]);
        assert_eq!(json!(fields), json!([key, status, value, true, 2]));
    }

    // Neither an auditor nor a health check has any key to reveal.
    let verified = dev.quoth("verify saved").expect(0, "learned up to 2 bits about each key");
    assert_eq!(verified.stdout, keys.iter().map(line).collect::<String>());
    // A stateless enclave takes seconds to load each partition again.
    if !name.ends_with("quick") {
        dev.quoth("replay saved").expect(0, "");
    }
    assert_eq!(
        dev.quoth(&format!("probe {name} --json")).expect(0, "").json()[0]["revealed_bits"],
        0
    );
}

#[tokio::test]
async fn lookups_are_right_with_both_engines_and_raw_queries_are_refused() {
    let dev = Dev::start(&[]);
    for (name, options) in [("data", "--shards 2"), ("quick", "--engine stateless")] {
        dev.publish(name, records("v"), &format!("--value value --partitions 4 {options}"));
        assert_answers(&dev, name, &format!("get {name} --file keys"));
        let listed = dev.quoth(&format!("list {name} --json")).json().remove(0);
        let fields = ["partitions", "revealed_bits", "records"].map(|it| &listed[it]);
        assert_eq!(json!(fields), json!([4, 2, RECORDS]));
    }
    dev.write_config("allowing.toml", "format = 1", "format = 1\nmax_revealed_bits = 2");
    let asked = dev.quoth("get data k7 --config allowing.toml").expect(0, "up to 2 bits");
    assert_eq!(asked.stdout, "k7\tv7\n");
    dev.quoth("get data k7 --config allowing.toml --max-revealed-bits 0").refused(2, NEEDS_CONSENT);
    dev.quoth("exchange data --query keys --reply reply --config allowing.toml")
        .refused(2, "the dataset has partitions");

    let mut config = dev.config();
    (config.max_revealed_bits, config.reuse_keys) = (2, true);
    let (client, keys) = (Client::new(config).unwrap(), keys_for(&[2, 1]));
    for name in ["data", "quick", "quick"] {
        let matches = client.get_batch(name, &keys).await.unwrap();
        assert_eq!(matches.items, [found(&keys[0]), found(&keys[1])]);
    }
    let dataset = client.versions("data").await.unwrap().remove(0);
    assert_eq!((dataset.partitions(), dataset.records()), (4, Some(RECORDS as u64)));
    let lookup = Lookup::new(dataset.clone(), Arc::new(Keys::generate(&dataset).unwrap()), &keys);
    assert_eq!(lookup.err(), Some(RequestError::Partitioned));
}

#[tokio::test]
async fn intersections_are_right_with_both_engines() {
    let dev = Dev::start(&[]);
    for (name, options) in [("set", "--batch 2"), ("set-quick", "--engine stateless")] {
        dev.publish(
            name,
            records("v"),
            &format!("--mode set --value value --partitions 4 {options}"),
        );
        assert_answers(&dev, name, &format!("intersect {name} keys"));
    }
    let client = Client::new(dev.config()).unwrap();
    let set = client.versions("set").await.unwrap().remove(0);
    assert_eq!(client.oprf(&set, vec![Input::item(b"k7")]).await.unwrap().len(), 1);
    assert_eq!(BlindedItems::new(set, &["k7"]).err(), Some(RequestError::Partitioned));

    let mut config = dev.config();
    config.max_revealed_bits = 2;
    let client = Client::new(config).unwrap();
    for name in ["set", "set-quick"] {
        let matches = client.intersect(name, &[""; 0]).await.unwrap();
        assert_eq!((matches.items, matches.proof.receipts.len()), (Vec::<Membership<_>>::new(), 1));
    }
}
