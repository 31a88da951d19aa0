//! Many keys in one call, and the sizes of a lookup's messages.

use std::collections::BTreeMap;

use quoth_client::{Client, Error, Membership};
use quoth_client_core::VerifyError;
use quoth_records::Schema;
use quoth_rows::Batch;
use quoth_scheme::ReplyError;
use quoth_scheme::lookup::{LookupEngine, Options};
use quoth_sealpir::Plan;
use serde_json::json;

use crate::support::{Built, Dev, Lab, Table};

const ANSWERED: &str = "quoth_quote_batch_size_sum";

fn numbered(records: usize) -> String {
    (0..records).fold("k,v\n".to_owned(), |file, i| file + &format!("{i},value {i}\n"))
}

fn spaced(keys: impl IntoIterator<Item = impl ToString>) -> String {
    keys.into_iter().map(|key| key.to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn sixty_four_keys_take_one_call_which_can_be_verified_replayed_and_audited() {
    let dev = Dev::start(&[]);
    dev.publish("data", numbered(600), "--value v --batch 64");
    let (keys, before) = (spaced((0..64).map(|i| 10 * i)), dev.metric(ANSWERED));
    let got = dev.quoth(&format!("get data {keys} --save bundle")).expect(1, "").stdout;
    assert_eq!(dev.metric(ANSWERED) - before, 1.0);
    let line = |i| if i < 600 { format!("{i}\tvalue {i}") } else { format!("{i}\t(absent)") };
    assert!(got.lines().eq((0..64).map(|i| line(10 * i))), "{got}");
    assert_eq!(dev.quoth("get data 7").expect(0, "").stdout, "7\tvalue 7\n");

    assert_eq!(dev.quoth("verify bundle").expect(0, "").stdout, got);
    dev.quoth("replay bundle --source data").expect(0, "");
    dev.quoth("audit data data").expect(0, "");
    dev.write("copy", numbered(600).replace("value 5\n", "other\n"));
    assert!(dev.quoth("audit data copy").expect(4, "").stdout.ends_with("another value: line 7\n"));

    let plan = |options| dev.quoth(&format!("plan data --json {options}")).json().remove(0);
    let (alone, batched) = (plan("--dimensions 2"), plan("--batch 64"));
    assert_eq!([&alone["batch"], &batched["batch"]], [&json!(1), &json!(64)]);
    assert_eq!(batched["query_bytes"], 96 * alone["query_bytes"].as_u64().unwrap());
    for options in ["--dimensions 1", "--record-size 1 --layout sealpir"] {
        dev.quoth(&format!("plan data --batch 64 {options}")).refused(2, "batches need two");
    }
}

/// Four keys with the same three buckets, of which one must go without.
fn crowded(plan: &Plan) -> Vec<String> {
    // Each bucket is then two homes, a line apart.
    assert_eq!(plan.sides(), [8, 8]);
    let mut groups = BTreeMap::<_, BTreeMap<_, _>>::new();
    let mut keys = (0..).map(|number: u64| number.to_string());
    let full = keys.find_map(|key| {
        let places = plan.table().locate_all(key.as_bytes());
        let homes: Vec<_> = places.iter().map(|at| at.home % (plan.table().rows() / 3)).collect();
        let group =
            groups.entry(homes.iter().map(|home| home & !8).collect::<Vec<_>>()).or_default();
        group.insert(homes, key);
        (group.len() == 4).then(|| group.values().cloned().collect())
    });
    full.unwrap()
}

#[test]
fn a_key_without_room_is_unresolved_and_never_absent() {
    let dev = Dev::start(&[]);
    dev.publish("data", numbered(3), "--value v --batch 64");
    let (runtime, client) =
        (tokio::runtime::Runtime::new().unwrap(), Client::new(dev.config()).unwrap());
    let dataset = runtime.block_on(client.versions("data")).unwrap().remove(0);
    let mut keys = crowded(&Plan::from_manifest(dataset.manifest()).unwrap());
    keys.extend(vec![keys[0].clone(); 60]);

    let asked = format!("get data {} --json --save bundle", spaced(&keys));
    let lines = dev.quoth(&asked).expect(2, "key 4 is unresolved").json();
    let unresolved = (0..64).filter(|&i| lines[i]["status"] == "unresolved");
    assert!(unresolved.eq([3]));
    assert_eq!(dev.quoth("verify bundle").expect(0, "").stdout.lines().count(), 63);
    assert_eq!(
        runtime.block_on(client.get_batch("data", &keys)).unwrap().items[3],
        Membership::Unresolved
    );
    let refusal = runtime.block_on(client.get_many("data", &keys));
    assert!(
        matches!(refusal, Err(Error::BadInput(cause)) if cause.contains("key 4 is unresolved"))
    );
    let saved = runtime.block_on(client.get_many_and_save("data", &keys)).unwrap();
    assert!(matches!(saved.outcome, Err(Error::BadInput(_))));
    assert_eq!(client.verify(saved.bundle).unwrap().answers.len(), 63);
}

#[test]
fn a_reply_that_root_swaps_into_a_bucket_fails_though_no_key_needs_it() {
    let lab = Lab::new();
    let data: Vec<u8> = (0..700_000).map(|i| (i % 251) as u8).collect();
    let options = Options { batch: Batch::new(64).ok(), ..Options::default() };
    let table = Table::by_index(&data, 100, options).unwrap();
    let schedule = table.plan.cheapest_schedule(&vec![vec![0; 8]; 64]);
    let needed = schedule.keys[0].as_ref().unwrap().0;
    let served = lab.serve("data", 1, Built { table, schema: Schema::raw() });

    let lookup = lab.lookup("data", &["0"; 64]);
    let mut replies = served.answer(lookup.exchange()).remove(0).replies;
    replies[(needed + 1) % 96] = replies[needed].clone();
    let response = lab.forge(lookup.exchange(), &lookup.exchange().calls()[0], replies, vec![]);
    let outcome = lab.verify(lookup, vec![response]).unwrap().decrypt();
    assert_eq!(outcome.err(), Some(VerifyError::Reply(ReplyError::Path)));
}

#[test]
fn a_query_and_its_reply_take_under_200_kb() {
    let lab = Lab::new();
    let data: Vec<u8> = (0..1_000_000).map(|i| (i % 251) as u8).collect();
    let table = Table::by_index(&data, 100, Options::default()).unwrap();
    let served = lab.serve("data", 1, Built { table, schema: Schema::raw() });
    let lookup = lab.lookup("data", &["9999"]);
    let responses = served.answer(lookup.exchange());
    let bytes = lookup.exchange().calls()[0].queries[0].len() + responses[0].replies[0].len();
    let items = lab.verify(lookup, responses).unwrap().decrypt().unwrap().items;
    assert_eq!(items, [Some(quoth_client::Value::Raw(data[999_900..].to_vec())).into()]);
    assert_eq!(bytes, 166_024);
}
