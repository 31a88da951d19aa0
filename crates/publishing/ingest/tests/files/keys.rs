//! Files of keys to delete: lists, and tables with the key's columns.

use quoth_ingest::Bytes;

use super::*;

const HASH: &str = "5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8";

/// The keys in a file, for a dataset that was published from this source with these options.
fn keys(source: &str, options: &str, file: &str) -> Result<Vec<String>, ReadError> {
    let bytes = |text: &str| Bytes::from_reader(Cursor::new(text.to_owned()), u64::MAX, true);
    let published = Records::new(bytes(source)?, reading(options)).unwrap();
    let dataset = Columns { found: Some(published.found().clone()), ..published.columns().clone() };
    let key = |row| match row? {
        Row::Record { key, .. } => Ok(String::from_utf8(key).unwrap()),
        Row::Rejected(rejected) => Err(rejected.into()),
    };
    Records::keys(bytes(file)?, reading(options), &dataset)?.map(key).collect()
}

#[test]
fn a_list_keeps_its_first_line_and_a_table_loses_only_its_header() {
    let titled = "Staff\n\nname,id,city\nAnn,a,Oslo\n";
    for options in ["--key id", "--key 2", "--key id --header-line 3 --value city"] {
        for file in [
            "a\nb\n",
            "\u{feff}a\r\n\r\nb",
            "id\na\nb\n",
            "ID;why\na;left\nb;asked\n",
            "name,id,city\nAnn,a,Oslo\nBo,b,Rome\n",
            "\nwhen\tid\n1\ta\n2\tb\n",
            "{\"id\":\"a\"}\n{\"why\":1,\"id\":\"b\"}\n",
        ] {
            assert_eq!(keys(titled, options, file).unwrap(), ["a", "b"], "{options}: {file:?}");
        }
        for empty in ["", "\n", "id\n", "name,id,city\n"] {
            assert_eq!(keys(titled, options, empty).unwrap(), [""; 0], "{options}: {empty:?}");
        }
    }
}

#[test]
fn a_key_with_no_name_is_taken_from_where_the_source_had_it() {
    for (source, options, table) in [
        ("1,x\n2,y\n", "--no-header --key 2", "7,a\n"),
        ("x;1\ny;2\n", "--no-header --value 2", "a;7\n"),
        ("x,1\ny,2\n", "--mode set", "a,7\n"),
        ("id,v\nx,1\n", "--mode set --key 1", "id,v\na,7\n"),
    ] {
        assert_eq!(keys(source, options, table).unwrap(), ["a"], "{options}");
        assert_eq!(keys(source, options, "a\nb\n").unwrap(), ["a", "b"], "{options}");
    }
    let counted = format!("{HASH}:3\n");
    for options in ["--normalize sha1", "--normalize sha1 --mode set"] {
        let stored = keys(&counted, options, HASH).unwrap();
        assert_eq!(stored.len(), 1);
        assert_eq!(keys(&counted, options, &counted).unwrap(), stored, "{options}");
    }
}

#[test]
fn a_table_without_the_keys_columns_is_refused_unless_its_lines_are_keys() {
    let (source, names) = ("id,city\nx,Oslo\n", "Doe, Jo\nRoe, Al\n");
    let refusal = |names: &[&str]| {
        Err(ReadError::NoKeyColumns(names.iter().map(ToString::to_string).collect()))
    };
    for rows in [names, "a,Oslo\n", "a\tOslo\n"] {
        assert_eq!(keys(source, "", rows), refusal(&["id"]), "{rows:?}");
    }
    assert_eq!(keys(source, "", "key,city\na,Oslo\n"), refusal(&["id"]));
    assert_eq!(keys("x\ny\n", "--mode set", names), refusal(&[]));
    assert_eq!(keys("x\n", "--mode set --lines", names).unwrap(), ["Doe, Jo", "Roe, Al"]);

    let both = "--key id --key city";
    assert_eq!(keys(source, both, "city,id\nOslo,x\n").unwrap(), ["x,Oslo"]);
    assert_eq!(keys(source, both, "x\n"), refusal(&["id", "city"]));
}

#[test]
fn lines_above_a_header_are_refused_since_they_may_be_keys() {
    for (file, line) in [("a\nb\n\nid\nc\n", 4), ("Leavers in May\n\nwhen,id\n1,a\n2,b\n", 3)] {
        let refusal = ReadError::Line { line, fault: quoth_ingest::Fault::AboveHeader };
        assert_eq!(keys("id,city\nx,Oslo\n", "", file), Err(refusal), "{file:?}");
    }
}
