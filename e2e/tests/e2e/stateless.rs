//! The stateless engine, through the real programs. A shard takes seconds to load, so each test
//! asks much of few.

use std::thread;

use quoth_client_core::{Bundle, Lookup, Response, Value, VerifyError};
use quoth_merkle_commit::{Digest, Manifest};
use quoth_publish::{Content, Mode, Plan, Source, SourceError};
use quoth_records::Opaque;
use quoth_scheme::{PlanError, ReplyError};
use quoth_wire::{Outcome, kind};

use crate::support::{Dev, Lab, Served};

const PEOPLE: &str = "email,city\nann@example.org,Oslo\nbob@example.org,Zürich\n";
const OPTIONS: &str = "--key email --value city --normalize email";

#[test]
fn every_command_works_after_a_change_of_engine() {
    let dev = Dev::start(&[]);
    dev.publish("people", PEOPLE, OPTIONS);
    let published =
        dev.publish("people", PEOPLE, &format!("{OPTIONS} --engine stateless --shards 2"));
    assert!(published.stdout.starts_with("published people version 2: 2 records"));

    let got = dev.quoth(
        "get people BOB@example.org eve@example.org ann@example.org --json --explain --save b",
    );
    let answers = got.expect(1, "every row's Merkle path").json();
    let answers: Vec<_> =
        answers.iter().map(|it| (it["version"].as_u64(), it["value"].as_str())).collect();
    assert_eq!(answers, [Some("Zürich"), None, Some("Oslo")].map(|value| (Some(2), value)));
    let cached =
        ["hit", "miss"].map(|it| format!("quoth_key_cache_lookups_total{{result=\"{it}\"}}"));
    assert_eq!(cached.map(|series| dev.metric(&series)), [0.0; 2]);

    assert!(dev.quoth("verify b").expect(0, "").stdout.contains("Zürich"));
    assert!(
        dev.quoth("replay b --source people").expect(0, "").stdout.contains("is the right one")
    );
    assert!(dev.quoth("probe people").expect(0, "").stdout.contains("version 2 verified"));
    dev.quoth("audit people people").expect(0, "");
    dev.write("altered", PEOPLE.replace("Oslo", "Bergen"));
    assert!(dev.quoth("audit people altered").expect(4, "").stdout.contains("MISMATCH"));
    let listed = dev.quoth("list --json").expect(0, "").json();
    let listed = listed.iter().find(|it| it["scheme"] == "stateless").unwrap();
    assert_eq!((&listed["mode"], &listed["records"]), (&"keyword".into(), &2.into()));
    assert!((100 << 20..128 << 20).contains(&listed["enclave_bytes"].as_u64().unwrap()));
    dev.quoth("exchange people --query people --reply r").refused(2, "has the scheme stateless");

    let plan = |options: &str| dev.quoth(&format!("plan people {OPTIONS} {options}"));
    let trade = plan("--engine stateless --json").expect(0, "").json().remove(0);
    let [sealpir, stateless] = [0, 1].map(|index| &trade["engines"][index]);
    assert_eq!((&stateless["engine"], &stateless["keys_bytes"]), (&"stateless".into(), &0.into()));
    assert_eq!(stateless["reply_bytes"], trade["reply_bytes"]);
    assert!(sealpir["reply_bytes"].as_u64() > stateless["reply_bytes"].as_u64());
    assert!(plan("--shards 1").expect(0, "").stdout.contains("conditional estimate"));
    for options in ["--mode set --batch 8", "--dimensions 1", "--batch 8"] {
        plan(&format!("--engine stateless {options}")).refused(2, "--engine stateless takes no");
    }
    plan("--engine stateless --memory 100MiB").refused(2, "no number of shards");
}

/// The dataset `data`, whose record `i` is 100 times the byte `i`.
fn serve() -> (Lab, Served) {
    let lab = Lab::new();
    lab.dev.write("data", (0..=255).flat_map(|byte| [byte; 100]).collect::<Vec<u8>>());
    let content = Content::read(&lab.dev.path("data"), &Source::new(Mode::Fixed(100))).unwrap();
    let build = Lab::build_with("stateless", &content, Default::default());
    lab.release(&lab.platform, &lab.stateless_executable, quoth_stateless::SCHEME);
    let served = lab.serve_build("data", &build);
    (lab, served)
}

#[test]
fn an_altered_c1_reply_or_seed_is_refused_before_decrypting() {
    let (lab, served) = serve();
    let verified_after = |alter: &dyn Fn(&Lookup, &mut Response)| {
        let lookup = lab.lookup("data", &["7"]);
        let mut responses = served.answer(lookup.exchange());
        alter(&lookup, &mut responses[0]);
        lab.verify(lookup, responses)
    };
    let (honest, bundle) = verified_after(&|_, _| {}).unwrap().decrypt_and_save();
    assert_eq!(honest.unwrap().items, [Some(Value::Raw(vec![7; 100])).into()]);

    // A saved row that says something else, in a bundle whose own hash is put right.
    let mut body = bundle.to_bytes().split_off(Bundle::STARTS[0].len() + size_of::<Digest>());
    let record = body.windows(100).rposition(|bytes| bytes == [7; 100]).unwrap();
    body[record] = 8;
    let doctored =
        Bundle::parse(&[Bundle::STARTS[0], &Digest::of(&body).0, &body].concat()).unwrap();
    assert_eq!(doctored.verify(lab.trust(), &lab.policy).err(), Some(ReplyError::Path.into()));

    // The lowest bits of c1 and of c2. Either reply would decrypt to the right row.
    for byte in [1, 1 + 14_336] {
        let refusal = verified_after(&|_, response| response.replies[0][byte] ^= 1).err();
        assert_eq!(refusal, Some(VerifyError::Transcript));
    }
    // Root on the node can sign a c1 of its choice. Then the path fails.
    let forged = verified_after(&|lookup, response| {
        let (exchange, mut replies) = (lookup.exchange(), response.replies.clone());
        replies[0][7] ^= 0x40;
        *response = lab.forge(exchange, &exchange.calls()[0], replies, vec![]);
    });
    assert_eq!(forged.unwrap().decrypt().err(), Some(ReplyError::Path.into()));

    let mut chosen = served.manifest.clone();
    (chosen.name, chosen.parameters["seed"]) =
        (Lab::name("chosen"), Digest([7; 32]).to_string().into());
    lab.list(&chosen);
    assert_eq!(lab.dataset("chosen").err(), Some(PlanError::Inconsistent("seed").into()));

    // Records like an outside scheme's must not get the manifest past the engine's checks.
    let opaque = Opaque::new(1, 100).unwrap().to_json();
    let disguised = Manifest { version: 2, records: opaque.clone(), ..chosen };
    lab.list(&disguised);
    assert_eq!(lab.dataset("chosen").err(), Some(PlanError::Inconsistent("seed").into()));
    assert_eq!(Plan::from_manifest(&disguised).err(), Some(PlanError::Inconsistent("seed")));
    // With sound parameters it is still a dataset for lookups, whose records nobody can read.
    let unreadable = Manifest { version: 2, records: opaque, ..served.manifest.clone() };
    lab.list(&unreadable);
    assert_eq!(lab.dataset("data").err(), Some(VerifyError::UnknownSchema));
    assert!(matches!(Source::of(&unreadable), Err(SourceError::UnknownManifest(_))));
}

#[test]
fn exchanges_that_wait_together_get_what_each_would_alone() {
    let (lab, served) = serve();
    let lookups: Vec<_> =
        (1..=12).map(|key| lab.lookup("data", &vec![&*key.to_string(); 1 + key % 2])).collect();
    let responses: Vec<_> = thread::scope(|scope| {
        let served = &served;
        let ask = |lookup| {
            let spoilt = [(kind::KEYS, &[][..]), (kind::QUERY, &[1, 2, 3][..])];
            let spoilt = scope.spawn(move || {
                served.enclaves[0].exchange(&Default::default(), [0; 32], spoilt).unwrap()
            });
            (spoilt, scope.spawn(move || served.answer(Lookup::exchange(lookup))))
        };
        let under_way: Vec<_> = lookups.iter().map(ask).collect();
        let finished = under_way.into_iter().map(|(spoilt, honest)| {
            let (replies, attestation) = spoilt.join().unwrap();
            assert!(
                matches!(attestation.outcome, Outcome::Rejected(why) if why.contains("3 bytes"))
            );
            assert!(replies.is_empty());
            honest.join().unwrap()
        });
        finished.collect()
    });
    for (key, (lookup, responses)) in (1..).zip(lookups.into_iter().zip(responses)) {
        assert!(responses[0].replies == served.answer(lookup.exchange())[0].replies);
        let items = lab.verify(lookup, responses).unwrap().decrypt().unwrap().items;
        assert_eq!(items, vec![Some(Value::Raw(vec![key; 100])).into(); 1 + usize::from(key) % 2]);
    }
}
