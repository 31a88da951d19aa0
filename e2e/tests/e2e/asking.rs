//! Apps ask with the files that they have: address books, tables, passwords and URLs.

use std::path::Path;

use quoth_client::{BadKey, Bundle, Client, Error, Kind, Membership, Value};
use quoth_merkle_commit::Digest;
use serde_json::json;

use crate::support::Dev;

const DESK: &str = "(202) 555-0143";

fn copy_samples(dev: &Dev) {
    for name in ["members.csv", "address-book.txt", "address-book.csv", "address-book.vcf"] {
        let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name);
        std::fs::copy(sample, dev.path(name)).unwrap();
    }
}

#[tokio::test]
async fn an_address_book_is_read_in_the_callers_region_and_no_bad_number_spoils_it() {
    let dev = Dev::start(&[]);
    copy_samples(&dev);
    let options = "--key phone --value name --wait --normalize e164:GB";
    dev.quoth(&format!("publish members.csv --name members --mode set --batch 10 {options}"))
        .expect(0, "");
    dev.quoth(&format!("publish members.csv --name stored {options}/v1")).expect(0, "");

    let list = dev.quoth("intersect members address-book.txt --region US --save saved");
    let found = "(202) 555-0143\tDesk\n202-555-0143 x12\tDesk\n+52 1 55 5555 0143\tMexico\n011 44 7700 900123\tLondon\n";
    assert_eq!((list.code, &list.stdout[..]), (0, found));
    let places: Vec<_> =
        list.stderr.lines().filter_map(|line| line.split_once(" is invalid: ")).collect();
    assert_eq!(places.iter().map(|it| it.0).collect::<Vec<_>>(), ["line 3", "line 4", "line 6"]);
    // A bundle names each number with its calling code, so that it means the same to every reader.
    let proven = "+12025550143\tDesk\n+12025550143\tDesk\n+52 1 55 5555 0143\tMexico\n+447700900123\tLondon\n";
    assert_eq!(dev.quoth("verify saved").expect(0, "").stdout, proven);

    dev.write_config("dev, here/us.toml", "format = 1", "format = 1\nregion = \"US\"");
    for file in ["address-book.csv --key phone", "address-book.vcf"] {
        let arguments = format!("intersect members {file}");
        let arguments: Vec<_> =
            arguments.split(' ').chain(["--config", "dev, here/us.toml"]).collect();
        let found = dev.quoth_with(&arguments).expect(0, "").stdout;
        assert_eq!(found, "(202) 555-0143\tDesk\n+44 7700 900123\tLondon\n");
    }
    dev.quoth("intersect members address-book.csv --region US").refused(2, "--key");
    dev.quoth("intersect members address-book.txt --region UK").refused(2, "no region \"UK\"");

    let nowhere =
        dev.quoth("intersect members address-book.txt --json").expect(0, "--region").json();
    let cause = BadKey::NoRegion.to_string();
    assert_eq!(
        [&nowhere[0]["status"], &nowhere[0]["cause"], &nowhere[0]["line"]],
        [&json!("invalid"), &json!(cause), &json!(1)]
    );
    assert_eq!(nowhere.iter().filter(|it| it["status"] == "found").count(), 1);
    let fetched =
        dev.quoth("intersect members ftp://ann:secret@example.org/a").expect(2, "https://");
    assert!(!fetched.stderr.contains("secret"), "{fetched:?}");
    dev.write("empty.csv", "name,phone\n");
    dev.quoth("intersect members empty.csv --key phone").expect(0, "no item");
    dev.write("national.txt", DESK);
    dev.quoth("intersect members national.txt").refused(2, "every item is invalid");

    // A dataset under the rule's first version keeps it, and `get` prints every answer before it fails.
    let asked =
        dev.quoth("get stored --file address-book.txt --region US").expect(2, "line 5 is invalid");
    let values: Vec<_> =
        asked.stdout.lines().map(|line| line.split_once('\t').unwrap().1).collect();
    assert_eq!(
        values,
        ["Desk", "(invalid)", "(invalid)", "(invalid)", "(invalid)", "(absent)", "London"]
    );

    // Release 0.1.0 named a national number in a bundle as it was typed, and read it as the publisher's.
    dev.quoth("get stored +447700900123 --save older").expect(0, "");
    let (header, mut bundle) = (Bundle::STARTS[2], dev.read("older"));
    let claim = bundle.windows(13).rposition(|it| it == b"+447700900123").unwrap();
    bundle[claim..][..13].copy_from_slice(b"07700-900-123");
    let body = &bundle[header.len() + 32..];
    dev.write("older", [header, &Digest::of(body).0, body].concat());
    assert_eq!(dev.quoth("verify older").expect(0, "").stdout, "07700-900-123\tLondon\n");

    let client = Client::new(dev.config()).unwrap();
    let matches = client.get_batch("stored", &[DESK, "+1 202 555 0143"]).await.unwrap();
    let desk = Some(Value::Text("Desk".into()));
    assert_eq!(
        matches.items,
        [Membership::Invalid(BadKey::NoRegion), Membership::Found(desk.clone())]
    );
    assert!(matches!(client.get("stored", DESK).await, Err(Error::BadInput(_))));
    let american = client.in_region("US".parse().unwrap());
    assert_eq!(american.get("stored", DESK).await.unwrap().value, desk);

    let listed = client.datasets().await.unwrap().into_iter().map(|it| {
        let latest = it.versions.unwrap().remove(0);
        (it.name.to_string(), latest.kind(), String::from(latest.rule().unwrap()))
    });
    let expected = [("members", Kind::Set, "e164:GB/v2"), ("stored", Kind::Lookup, "e164:GB/v1")];
    assert!(listed.eq(expected.map(|(name, kind, rule)| (name.into(), kind, rule.into()))));
}

#[test]
fn a_blocklist_covers_the_hosts_below_its_domains() {
    let dev = Dev::start(&[]);
    let list = "ads.example\ndeep.ads.example\nb.c.d.e.f.g.h.example\n";
    dev.publish("listed", list, "--lines --normalize domain");
    dev.publish("private", list, "--mode set --normalize domain --batch 64");
    dev.publish(
        "passwords",
        "088fb1a4ab057f4fcf7d487006499060c7fe5773\n",
        "--lines --normalize sha1",
    );
    let urls = "https://x.deep.ads.example/a?b\ngoodads.example\n*\n1.2.3.4.5.6.7.8.ads.example\na.b.c.d.e.f.g.h.example\n";
    dev.write("urls", urls);
    for (command, code) in [("get listed --file", 2), ("intersect private", 0)] {
        let answers = dev
            .quoth(&format!("{command} urls --parents --json"))
            .expect(code, "line 5 is unresolved");
        let answers: Vec<_> =
            answers.json().iter().map(|it| json!([it["status"], it["matched"]])).collect();
        let expected = json!([
            ["found", "deep.ads.example"],
            ["absent", null],
            ["invalid", null],
            ["found", "ads.example"],
            ["unresolved", null]
        ]);
        assert_eq!(json!(answers), expected, "{command}");
    }
    dev.quoth("get listed www.ads.example").expect(1, "");
    dev.quoth("get listed www.ads.example --parents --save saved").expect(0, "");
    let proven = dev.quoth("verify saved").expect(0, "").stdout;
    assert_eq!(proven, "www.ads.example\t(absent)\nads.example\t{}\nexample\t(absent)\n");

    dev.quoth("get passwords a --parents").refused(2, "not domains");
    dev.write("spaces", "\n   \n");
    assert_eq!(dev.quoth("get passwords --file spaces").expect(0, "").stdout, "   \t{}\n");
}
