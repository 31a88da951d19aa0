//! Two servers that each hold half the partitions, behind a gateway that the test plays.

use quoth_client_core::{Event, Options, Request, Serving};

use super::super::driver::{Driver, Stop, roomy_session};
use super::{allowing, ask, body, found, header, keys_for, records, send_elsewhere};
use crate::support::{Dev, NodeProcess, eventually};

#[test]
fn the_keys_are_sent_once_for_all_ranges_and_a_probe_covers_them_all() {
    let dev = Dev::start(&[]);
    let node = NodeProcess::start(&dev, "attester", &[]);
    dev.publish("data", records(&"v".repeat(1000)), "--value value --partitions 4 --shards 2");
    let start = |options: &[&str]| {
        let server = dev.replica("pir", &node, &[&["--dataset=data"], options].concat());
        (format!("http://{}", server.address()), server)
    };
    let (lower, _first) = start(&["--range=0/2"]);
    let (upper, _second) = start(&["--range=1/2", "--keys-from", &lower]);
    let send_to = |url: &str, request: &Request| {
        send_elsewhere(request, &dev.url(), url, request.body.clone())
    };
    let route = |request: &Request| -> Event {
        send_to(
            if header(request, "quoth-partition") < Some("8000") { &lower } else { &upper },
            request,
        )
    };
    let (session, manifest) = (roomy_session(dev.config()), dev.latest_manifest("data"));
    let serving = |gateway: &dyn Fn(&Request) -> Event| {
        let manifest = manifest.clone();
        let machine =
            session.start(Options::default(), async move |it| it.serving(&manifest).await);
        Driver::new(machine).run(|_, request| Some(gateway(request))).unwrap()
    };
    eventually("both ranges were served", || serving(&route) == Serving::Ready);
    assert_eq!(serving(&|request| send_to(&lower, request)), Serving::Loading);
    assert_eq!(serving(&|request| send_to(&upper, request)), Serving::Loading);

    let machine = session.start(Options::default(), async |it| it.probe("data").await);
    let proof = Driver::new(machine).run(|_, request| Some(route(request))).unwrap();
    let probed =
        proof.receipts.iter().map(|it| (it.partition.as_ref().unwrap().number(), it.shard));
    assert_eq!(Vec::from_iter(probed), [(0, 0), (0, 1), (2, 0), (2, 1)]);
    dev.write_config("half.toml", &dev.url(), &lower);
    dev.quoth("probe data --config half.toml").refused(3, "shard 0 of partition 2");

    // Each wave is taken whole before any of it is answered, so its calls are in flight together.
    let keys = keys_for(&[3, 2, 1, 0]);
    let mut driver = ask(&session, allowing(2), "data", &keys);
    for (field, expected) in [
        ("version", vec![Some("0000"), Some("4000"), Some("8000"), Some("c000")]),
        ("evaluationKeys", vec![None]),
        ("evaluationKeysSha256", ["0000", "4000", "8000", "c000"].map(|it| [Some(it); 2]).concat()),
    ] {
        let wave = Vec::from_iter(expected.into_iter().map(|prefix| {
            let Stop::Request(id, request) = driver.advance() else { panic!("it ended early") };
            assert_eq!(header(&request, "quoth-partition"), prefix);
            assert!(body(&request)[field].is_string(), "{prefix:?} has no {field}");
            (id, request)
        }));
        wave.iter().for_each(|(id, request)| driver.complete(*id, route(request)));
    }
    let items = driver.run(|_, _| panic!("it sent more")).unwrap().result.unwrap().items;
    let expected = keys.iter().map(|key| found(&key.replace('k', &"k".repeat(1000))));
    assert_eq!(items, Vec::from_iter(expected));
}
