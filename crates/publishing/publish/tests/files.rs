//! Records that mean the same commit to the same rows, and repeated keys follow their policy.

use std::io::Read;

use quoth_merkle_commit::Digest;
use quoth_publish::{Build, Content, Mode, Plan, Sizing, Source, SourceError};
use quoth_records::{Duplicates, Value};
use quoth_registry::DEFAULT_LOOKUP_ENGINE;

const CLEAN: &str = "id,name\n007,\"Bond, J\"\n1E5,Zoë\n";

fn build_with(file: impl AsRef<[u8]>, source: &Source) -> Result<Build, SourceError> {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&path, file).unwrap();
    let content = Content::read(&path, source)?;
    content.build(content.pack(DEFAULT_LOOKUP_ENGINE, Default::default(), Sizing::Shards(1))?)
}

fn build(file: impl AsRef<[u8]>) -> Result<Build, SourceError> {
    build_with(file, &Source::new(Mode::Keyword))
}

fn root(build: Result<Build, SourceError>) -> Digest {
    build.unwrap().manifest("name".parse().unwrap(), 1).shards[0].root
}

fn get(build: &Build, key: &str) -> Value {
    let (Plan::Lookup(plan), mut rows) = (&build.plan, Vec::new()) else { panic!("not a set") };
    build.shards[0].reader().unwrap().read_to_end(&mut rows).unwrap();
    let stored = plan.table().read(&plan.table().locate(key.as_bytes()), &[rows]);
    build.schema.decode(&stored.unwrap()).unwrap()
}

#[test]
fn the_same_records_give_the_same_root_however_they_were_saved_or_ordered() {
    let utf16: Vec<u8> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [
        "\u{feff}id,name\r\n007,\"Bond, J\"\r\n1E5,Zoë".as_bytes(),
        "ID;Name\n1E5;Zoë\n007;Bond, J\n".as_bytes(),
        "\n\"id\"\t\"name\"\n 007 \tBond, J\n\t\n\n1E5\tZoë\n1E5\tZoë\n".as_bytes(),
        "{\"id\":\"1E5\",\"name\":\"Zoë\"}\n{\"id\":\"007\",\"name\":\"Bond, J\"}\n".as_bytes(),
        "id|name\n007|Bond, J\n1E5|Zoë\n".as_bytes(),
        &utf16,
    ] {
        assert_eq!(root(build(file)), root(build(CLEAN)), "{file:?}");
    }
    assert_ne!(root(build(CLEAN.replace("007", "7"))), root(build(CLEAN)));
    assert!(build("k,v\n").is_err() && build_with("", &Source::new(Mode::Fixed(1))).is_err());
}

#[test]
fn repeated_keys_follow_the_policy_after_normalisation() {
    let with = |file: &str, policy| {
        let mut source = Source::new(Mode::Keyword);
        (source.duplicates, source.columns.values) = (policy, vec!["v".into()]);
        build_with(file, &source).map(|build| get(&build, "é")).map_err(|error| error.to_string())
    };
    let under = |policy| with("k,v\né,2\nb,0\né,2\n e\u{301},1\n", policy);
    let text = |text: &str| Value::Text(text.into());
    let conflict = under(Duplicates::Error).unwrap_err();
    assert!(
        conflict.starts_with("lines 2 and 5 give the key \"é\" different values, \"2\" and \"1\"")
    );
    assert_eq!([under(Duplicates::First), under(Duplicates::Last)], [Ok(text("2")), Ok(text("1"))]);
    assert_eq!(under(Duplicates::All), Ok(Value::List(vec![text("1"), text("2")])));

    let long = format!("k,v\né,{0}1\né,{0}2\n", "x".repeat(600_000));
    assert!(
        with(&long, Duplicates::All).unwrap_err().starts_with("line 2: the values of this key")
    );
}

#[test]
fn a_list_that_no_enclave_would_load_is_not_built() {
    let rows: String = (0..5000).map(|value| format!("key,{value}\n")).collect();
    let mut source = Source::new(Mode::Keyword);
    source.duplicates = Duplicates::All;
    let refusal = build_with(format!("k,{}\n{rows}", "n".repeat(20_000)), &source).err().unwrap();
    assert!(refusal.to_string().starts_with("line 2: a key has so many values"), "{refusal}");
}
