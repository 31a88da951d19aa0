//! What a caller's key means: its region, its parts and its parent domains.

use quoth_records::{BadKey, ChosenRule, Lineage, Normalization, Schema, join_key};

fn schema(rule: &str, key_parts: usize) -> Schema {
    Schema { normalization: rule.parse().unwrap(), key_parts, ..Schema::raw() }
}

fn stored(schema: &Schema, key: &str, region: Option<&str>) -> Result<String, BadKey> {
    let key = schema.spell_out(key, region.map(|code| code.parse().unwrap()))?;
    Ok(String::from_utf8(schema.stored_key(&key)?).unwrap())
}

#[test]
fn a_national_number_is_the_callers_and_never_the_publishers() {
    for rule in ["e164:GB/v1", "e164:GB/v2"] {
        let british = schema(rule, 1);
        assert_eq!(stored(&british, "(202) 555-0143", Some("US")).unwrap(), "+12025550143");
        assert_eq!(stored(&british, "011 44 7700 900123", Some("us")).unwrap(), "+447700900123");
        assert_eq!(stored(&british, "+44 7700 900123", None).unwrap(), "+447700900123");
        for national in ["(202) 555-0143", "07700 900123", "0044 7700 900123"] {
            assert_eq!(stored(&british, national, None), Err(BadKey::NoRegion));
        }
        assert_eq!(stored(&british, "Voicemail", None), Err(BadKey::Phone));
    }
}

#[test]
fn a_caller_in_the_publishers_region_gets_every_pinned_case() {
    let cases: serde_json::Value =
        serde_json::from_str(include_str!("normalization.json")).unwrap();
    let cases: Vec<(String, String, Option<String>)> =
        serde_json::from_value(cases["client"].clone()).unwrap();
    for (rule, key, expected) in cases {
        let region = rule.strip_prefix("e164:").map(|rest| &rest[..2]);
        assert_eq!(stored(&schema(&rule, 1), &key, region).ok(), expected, "{rule} {key:?}");
    }
}

#[test]
fn a_rule_without_a_version_keeps_the_datasets() {
    let chosen = |name: &str, current: Option<&str>| {
        let current = current.map(|name| name.parse::<Normalization>().unwrap());
        String::from(name.parse::<ChosenRule>().unwrap().for_dataset(current))
    };
    assert_eq!(chosen("e164:GB", None), "e164:GB/v2");
    assert_eq!(chosen("e164:gb", Some("e164:GB/v1")), "e164:GB/v1");
    assert_eq!(chosen("e164:GB/v2", Some("e164:GB/v1")), "e164:GB/v2");
    assert_eq!(chosen("e164:US", Some("e164:GB/v1")), "e164:US/v2");
    assert!("e164:GB/v3".parse::<ChosenRule>().is_err());
}

#[test]
fn each_part_of_a_key_is_normalised_and_no_two_keys_join_alike() {
    let pairs = schema("casefold", 2);
    assert_eq!(stored(&pairs, " North , 2", None).unwrap(), "north,2");
    assert_eq!(
        stored(&pairs, "\"A,b\",\"say \"\"c\"\"\"", None).unwrap(),
        "\"a,b\",\"say \"\"c\"\"\""
    );
    assert_eq!(stored(&pairs, "two\nlines,", None).unwrap(), "two\nlines,");
    assert_ne!(join_key(&["a,b", "c"]), join_key(&["a", "b,c"]));
    assert_eq!(join_key(&["a,b"]), "a,b");
    for bad in ["", "north", "north,2,3", "north\t2", "north,\"2"] {
        assert_eq!(stored(&pairs, bad, None), Err(BadKey::Parts(2)), "{bad:?}");
    }
    assert_eq!(Schema::from_json(&pairs.to_json()).unwrap(), pairs);
    assert!(Schema::from_json(&schema("text", 0).to_json()).is_err());
    let calls = schema("e164:GB", 2);
    assert_eq!(
        stored(&calls, "202 555 0143,+44 7700 900123", Some("US")).unwrap(),
        "+12025550143,+447700900123"
    );
}

#[test]
fn a_host_is_the_one_that_a_browser_would_connect_to() {
    for text in [
        "WWW.Ads.example.",
        "www.ads.example:8080/x?u=https://good.example",
        "https://good.example@www.ads.example/",
        "https://www.ads.example\\@good.example/",
        "https://www.ads.example#@good.example",
        " http://www.ads.%65xample ",
    ] {
        assert_eq!(
            Lineage::of(text).unwrap().names,
            ["www.ads.example", "ads.example", "example"],
            "{text}"
        );
    }
    assert_eq!(Lineage::of("http://0xC0.0.2.1/").unwrap().names, ["192.0.2.1"]);
    for bad in
        ["", "two words", "*.ads.example", "file:///etc/hosts", "https://a b/", "http://[::1]/"]
    {
        assert_eq!(Lineage::of(bad), Err(BadKey::Host), "{bad}");
    }
}

#[test]
fn a_host_with_too_many_labels_keeps_its_shortest_parents() {
    assert!(Lineage::of("1.2.3.4.5.6.ads.example").unwrap().is_whole);
    let Lineage { names, is_whole } = Lineage::of("a.b.1.2.3.4.5.ads.example").unwrap();
    assert_eq!((names.len(), is_whole), (Lineage::NAMES, false));
    assert_eq!(names[..2], ["a.b.1.2.3.4.5.ads.example", "1.2.3.4.5.ads.example"]);
}
