use quoth_ingest::{Fault, MAX_KEY_BYTES, MAX_VALUE_BYTES, ReadError, Row};
use quoth_records::{BadKey, Columns, ValueFormat};

use crate::formats::sample;
use crate::{CLEAN, fails, gives, is_clean, open, read};

#[test]
fn the_same_records_come_out_however_they_were_saved() {
    for file in [
        CLEAN,
        "\u{feff}id,name,city\r\n007,\"Bond, J\",\r\n1E5,Zoë,\"two\r\nlines\"",
        "id,name,city\r007,\"Bond, J\",\r1E5,Zoë,\"two\rlines\"\r\u{1a}",
        "id;name;city\n007;Bond, J\n1E5;Zoë;\"two\nlines\"\n",
        "sep=;\nid;name;city\n007;Bond, J;\n1E5;Zoë;\"two\nlines\"\n",
        "\n\"id\"\t\"name\"\tcity\n 007 \tBond, J\t\n\t\n\n1E5\tZoë\t\"two\nlines\"\n \n",
        "id | name    | city\n007 | Bond, J |\n1E5 | Zoë     | \"two\nlines\"\n",
        "id, name, city\n007, \"Bond, J\", \n1E5, Zoë, \"two\nlines\"\n",
        ",id,name,city,,\n,007,\"Bond, J\",,,\n,1E5,Zoë,\"two\nlines\",,\n,,,,,\n",
        &format!("Staff list\n{CLEAN}"),
        &format!("Staff,,\n,,\n{CLEAN}"),
        &format!("Staff list\nExported, at noon\n\n{CLEAN}"),
    ] {
        is_clean(file, "");
        is_clean(file.replace("name", "NAME"), "--key ID --value name --value city");
    }
    is_clean(format!("a \"stray,\"quote\nx,y,z\n{CLEAN}"), "--header-line 3");
    is_clean(format!("! one\n{CLEAN}! two\n"), "--comment !");
    gives("\"Bond, J\",007\nZoë,1E5\n", "--no-header --key 2", &["007=Bond, J", "1E5=Zoë"]);
}

#[test]
fn plain_csv_is_stored_and_described_as_in_the_first_release() {
    let outcome =
        open(include_str!("../../../../../e2e/tests/fixtures/v1/people.csv"), "").unwrap();
    let value = b"Zo\xc3\xab\xffOslo".to_vec();
    assert_eq!(outcome.rows[0], Row::Record { line: 2, key: b"00123".to_vec(), value });
    assert_eq!(outcome.values, ValueFormat::Fields(vec!["name".into(), "city".into()]));
    assert_eq!(outcome.columns, Columns { delimiter: Some(','), ..Columns::default() });
}

#[test]
fn a_broken_line_is_named() {
    let too_many = Fault::FieldCount { found: 3, expected: 2 };
    for (file, line, fault) in [
        ("k,v\r\n\r\na,\"1\r\n2\"\r\nb,1,2\r\n", 5, too_many.clone()),
        ("k,v\na,1,2\n", 2, too_many),
        ("k,v\na,1\nb;2\n", 3, Fault::FieldCount { found: 1, expected: 2 }),
        ("k,v\na,1\nb", 3, Fault::CutShort),
        ("k,v\na,1\nb,\"2\nc,3\n", 3, Fault::UnclosedQuote),
        ("k,v\na,\"open\nb,plain\nc,\"Smith\"\n", 2, Fault::UnclosedQuote),
        ("\"k,v\na,1\n", 1, Fault::UnclosedQuote),
        ("k,v\n ,1\n", 2, Fault::EmptyKey),
        ("k,v\na,\0\n", 2, Fault::NotText),
        (&format!("k,v\na,{}\n", "x".repeat(MAX_VALUE_BYTES + 1)), 2, Fault::ValueTooLong),
        (&format!("k,v\n{},1\n", "x".repeat(MAX_KEY_BYTES + 1)), 2, Fault::KeyTooLong),
        (&format!("k,v\na{}\n", ",".repeat(20_000)), 2, Fault::TooManyFields),
        (&format!("k,v,\n{}b,1,2\n", "a,1,\n".repeat(200)), 202, Fault::UnnamedColumn(3)),
    ] {
        fails(file, "", line, fault);
    }
    for empty in ["", "\n\n", "k,v\n", "\u{feff}"] {
        assert_eq!(read(empty, ""), Err(ReadError::Empty));
    }
}

#[test]
fn a_row_that_may_not_be_the_header_is_asked_about() {
    for file in ["id,\n1,a\n2,b\n", "name\nSmith, J\nDoe, K\n", "On,Monday\nk,v,w\na,1,2\n"] {
        fails(file, "", 1, Fault::TitleOrHeader);
    }
    fails("Who,,Where\nid,name,city\n1,a,b\n", "", 1, Fault::TitleOrHeader);
    gives("id,\n1,a\n2,b\n", "--header-line 1", &["1=a", "2=b"]);
    gives(",name\n0,a\n1,b\n", "", &["0=a", "1=b"]);

    fails("apple\npear\n", "", 1, Fault::HeaderOrRecord);
    fails("00123,Ann\n7,Bo\n", "", 1, Fault::HeaderOrRecord);
    fails("localhost\na.example\n", "--normalize domain", 1, Fault::HeaderOrRecord);
    gives("apple\npear\n", "--no-header", &["apple=", "pear="]);
    gives("apple\npear\n", "--key apple", &["pear="]);
    fails("a.example,ads\nb.example,spam\n", "--normalize domain", 1, Fault::HeaderOrRecord);
}

#[test]
fn the_rule_tells_a_header_from_the_first_key_of_a_list() {
    for file in ["A.example\nb.example.\n", "Domain\na.example\n# ads, spam\nb.example\n"] {
        gives(file, "--normalize domain", &["a.example=", "b.example="]);
    }
    fails("4.47911E+11\n07911 123456\n", "--normalize e164:GB", 1, BadKey::Rounded.into());
}

#[test]
fn columns_are_chosen_by_name_or_number_and_never_guessed() {
    let file = "k,Name,name,2020,x,x\na,1,2,3,4,5\n";
    for (wanted, record) in
        [("Name", "a=1"), ("name", "a=2"), ("2020", "a=3"), ("6", "a=5"), ("K", "a=a")]
    {
        gives(file, &format!("--value {wanted}"), &[record]);
    }
    assert_eq!(read(file, "--value NAME"), Err(ReadError::AmbiguousColumn("NAME".into())));
    assert_eq!(read(file, ""), Err(ReadError::AmbiguousColumn("x".into())));
    for absent in ["0", "7", "city", "a"] {
        let outcome = read(file, &format!("--value {absent}"));
        assert!(matches!(outcome, Err(ReadError::NoSuchColumn { .. })), "{outcome:?}");
    }
}

#[test]
fn a_key_of_several_columns_is_a_row_of_csv() {
    let (file, options) = (sample("two-column-key.csv"), "--key region --key code");
    gives(&file, options, &["north,1=0.10", "north,2=0.12", "south,1=0.20"]);
    gives(
        "a;b;v\n X,y ;\"Z\"\"\";1\n",
        "--key b --key 1 --normalize casefold",
        &[r#""z""","x,y"=1"#],
    );
    fails("region,code,rate\nnorth,1,0\n,2,0\n", options, 3, Fault::EmptyKey);
    assert_eq!(read(&file, "--key code --key 2"), Err(ReadError::RepeatedKey(2)));
}

#[test]
fn a_manifests_columns_are_written_as_they_were_read() {
    let given = r#""delimiter":",","no_header":false"#;
    for json in [
        format!(r#"{{{given},"key":null,"values":[]}}"#),
        format!(
            r#"{{{given},"key":"id","values":[],"found":{{"key":{{"number":1,"name":"id"}},"value":null}}}}"#
        ),
        format!(r#"{{{given},"key":["a","b"],"values":[],"totals":"skip","reader":2}}"#),
    ] {
        let columns: Columns = serde_json::from_str(&json).unwrap();
        assert_eq!(serde_json::to_string(&columns).unwrap(), json);
    }
}

#[test]
fn quotes_and_spaces_inside_a_field_stay_text() {
    let file = "k,v\na,5\" disk\nb,\"\"\"x\"\"\"\nc,\"\"\nd, 1 \n";
    gives(file, "", &["a=5\" disk", "b=\"x\"", "c=", "d= 1 "]);
}

#[test]
fn an_ambiguous_delimiter_is_asked_for_and_recorded() {
    let file = "apple;1,50\npear;2,75\n";
    assert_eq!(read(file, "--no-header"), Err(ReadError::AmbiguousDelimiter(',', ';')));
    assert_eq!(read(file, "--no-header --delimiter é"), Err(ReadError::BadDelimiter));
    gives(file, "--no-header --delimiter ;", &["apple=1,50", "pear=2,75"]);
    assert_eq!(open("k,a\tv,b\n1,2\t3,4\n", "").unwrap().columns.delimiter, Some('\t'));
}

#[test]
fn blank_and_rejected_records_never_shift_the_numbers_of_an_index() {
    for file in ["a,b\nzero,0\n,\n\ntwo,2\n,\n", "a\r\nzero\r\n\"\"\r\ntwo\r\n\r\n"] {
        gives(file, "--mode index --value 1", &["0=zero", "1=", "2=two"]);
    }
    fails("a\nzero\n\ntwo\n", "--mode index --value 1", 3, Fault::EmptyLine);
    fails("\none\n", "--mode index --lines", 1, Fault::EmptyLine);
    let rows = open("a,b\n0,0\n1,1,1\n2,2\n", "--mode index").unwrap().rows;
    assert!(matches!(&rows[..], [_, Row::Rejected(_), Row::Record { key, .. }] if key[7] == 2));
}
