//! Publishers' files: those that mean the same commit to the same rows, and broken ones say where.

use quoth_merkle_commit::Digest;
use quoth_pir::Options;
use quoth_publish::{Build, Fault, Source, SourceError};
use quoth_records::{Columns, Duplicates, Normalization, Value};

const CLEAN: &str = "id,name\n007,\"Bond, J\"\n1E5,Zoë\n";

fn build_with(
    file: impl AsRef<[u8]>,
    columns: Columns,
    duplicates: Duplicates,
) -> Result<Build, SourceError> {
    let source = Source::Keyword { columns, normalization: Normalization::Text, duplicates };
    Build::new(file.as_ref(), source, Options::default())
}

fn build(file: impl AsRef<[u8]>) -> Result<Build, SourceError> {
    build_with(file, Columns::default(), Duplicates::Error)
}

fn root(build: Result<Build, SourceError>) -> Digest {
    build.unwrap().table.plan.roots()[0]
}

fn get(build: &Build, key: &str) -> Value {
    let (plan, location) = (&build.table.plan, build.table.plan.locate(key.as_bytes()));
    let rows = &build.table.shards[0][location.home * plan.row_bytes()..];
    build.schema.decode(&plan.extract(&location, rows).unwrap().unwrap()).unwrap()
}

fn value_column(wanted: &str) -> Columns {
    Columns { values: vec![wanted.into()], ..Columns::default() }
}

#[test]
fn the_same_records_give_the_same_root_however_they_were_saved() {
    for file in [
        "\u{feff}id,name\r\n007,\"Bond, J\"\r\n1E5,Zoë",
        "id,name\r007,\"Bond, J\"\r1E5,Zoë\r",
        "id;name\n1E5;Zoë\n007;Bond, J\n",
        "\n\"id\"\t\"name\"\n 007 \tBond, J\n\t\n\n1E5\tZoë\n1E5\tZoë\n",
        "id|name\n007|Bond, J\n1E5|Zoë\n",
    ] {
        assert_eq!(root(build(file)), root(build(CLEAN)), "{file:?}");
    }
    let no_header = Columns { no_header: true, key: Some("2".into()), ..Columns::default() };
    assert_eq!(
        root(build_with("\"Bond, J\",007\nZoë,1E5\n", no_header, Duplicates::Error)),
        root(build(CLEAN))
    );
    assert_ne!(root(build(CLEAN.replace("007", "7"))), root(build(CLEAN)));
}

#[test]
fn a_broken_line_is_named() {
    let long = format!("k,v\na,{}\n", "x".repeat((1 << 20) + 1));
    let cases: [(&[u8], u64, Fault); 8] = [
        (b"k,v\r\n\r\na,\"1\r\n2\"\r\nb\r\n", 5, Fault::FieldCount { found: 1, expected: 2 }),
        (b"k,v\na,1,2\n", 2, Fault::FieldCount { found: 3, expected: 2 }),
        (b"k,v\na,1\nb,\"2\nc,3\n", 3, Fault::UnclosedQuote),
        (b"k,v\na,\"open\nb,plain\nc,\"Smith\"\n", 2, Fault::UnclosedQuote),
        (b"\"k,v\na,1\n", 1, Fault::UnclosedQuote),
        (b"k,v\n ,1\n", 2, Fault::EmptyKey),
        (b"k,v\na,1\nb,Zo\xeb\n", 3, Fault::NotUtf8),
        (long.as_bytes(), 2, Fault::ValueTooLong),
    ];
    for (file, line, fault) in cases {
        assert_eq!(build(file).err(), Some(SourceError::Line { line, fault }));
    }
    for empty in ["", "\n\n", "k,v\n", "\u{feff}"] {
        assert_eq!(build(empty).err(), Some(SourceError::Empty));
    }
    assert_eq!(build(b"\xff\xfek\0,\0v\0").err(), Some(SourceError::NotText));
}

#[test]
fn columns_are_chosen_by_name_or_number_and_never_guessed() {
    let file = "k,Name,name,2020,x,x\na,1,2,3,4,5\n";
    let pick = |wanted| {
        build_with(file, value_column(wanted), Duplicates::Error).map(|build| get(&build, "a"))
    };
    for (wanted, expected) in [("Name", "1"), ("name", "2"), ("2020", "3"), ("6", "5"), ("K", "a")]
    {
        assert_eq!(pick(wanted), Ok(Value::Text(expected.into())));
    }
    assert_eq!(pick("NAME"), Err(SourceError::AmbiguousColumn("NAME".into())));
    assert_eq!(build(file).err(), Some(SourceError::AmbiguousColumn("x".into())));
    assert!(
        ["0", "7", "city"]
            .iter()
            .all(|wanted| matches!(pick(wanted), Err(SourceError::NoSuchColumn { .. })))
    );
}

#[test]
fn quotes_inside_a_field_stay_text() {
    let build = build_with(
        "k,v\na,5\" disk\nb,\"\"\"x\"\"\"\nc,\"\"\n",
        value_column("v"),
        Duplicates::Error,
    )
    .unwrap();
    assert_eq!(
        ["a", "b", "c"].map(|key| get(&build, key)),
        ["5\" disk", "\"x\"", ""].map(|text| Value::Text(text.into()))
    );
}

#[test]
fn an_ambiguous_delimiter_is_asked_for_and_recorded() {
    let columns = |delimiter| Columns { delimiter, no_header: true, ..value_column("2") };
    let with =
        |delimiter| build_with("apple;1,50\npear;2,75\n", columns(delimiter), Duplicates::Error);
    assert_eq!(with(None).err(), Some(SourceError::AmbiguousDelimiter(',', ';')));
    assert_eq!(with(Some('é')).err(), Some(SourceError::BadDelimiter));
    assert_eq!(get(&with(Some(';')).unwrap(), "apple"), Value::Text("1,50".into()));
    assert_eq!(build("k,a\tv,b\n1,2\t3,4\n").unwrap().schema.columns.delimiter, Some('\t'));
}

#[test]
fn blank_records_never_shift_the_numbers_of_an_index() {
    let numbered = |file: &str| {
        Build::new(file.as_bytes(), Source::Index(value_column("1")), Options::default())
    };
    for file in ["a,b\nzero,0\n,\n\ntwo,2\n,\n", "a\r\n\"ze\r\nro\"\r\n\"\"\r\ntwo\r\n\r\n"] {
        let build = numbered(file).unwrap();
        assert_eq!(
            (build.records, get(&build, "\0\0\0\0\0\0\0\u{2}")),
            (3, Value::Text("two".into()))
        );
    }
    assert_eq!(
        numbered("a\nzero\n\ntwo\n").err(),
        Some(SourceError::Line { line: 3, fault: Fault::EmptyLine })
    );
}

#[test]
fn repeated_keys_follow_the_policy_after_normalisation() {
    let under = |policy| {
        build_with("k,v\né,2\nb,0\né,2\n e\u{301},1\n", value_column("v"), policy)
            .map(|build| get(&build, "é"))
    };
    let text = |text: &str| Value::Text(text.into());
    assert_eq!(
        under(Duplicates::Error),
        Err(SourceError::Conflict { key: "é".into(), first: 2, second: 5 })
    );
    assert_eq!([under(Duplicates::First), under(Duplicates::Last)], [Ok(text("2")), Ok(text("1"))]);
    assert_eq!(under(Duplicates::All), Ok(Value::List(vec![text("1"), text("2")])));
}
