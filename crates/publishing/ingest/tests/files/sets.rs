use quoth_ingest::ReadError;
use quoth_records::{Columns, ValueFormat};

use crate::{CLEAN, gives, open, read};

#[test]
fn a_file_with_no_options_is_a_list_or_pairs_with_no_header() {
    let list = "\"a\n\n b\nc,d\n";
    gives(list, "--mode set", &["\"a=", "b=", "c,d="]);
    assert_eq!(open(list, "--mode set").unwrap().columns.delimiter, Some(Columns::LINES));
    for pairs in ["a, 1\nb,2,3\nc\n", "Item,Label\r\na,1\r\nb,\"2,3\"\r\nc,\r\n"] {
        gives(pairs, "--mode set", &["a=1", "b=2,3", "c="]);
        assert_eq!(open(pairs, "--mode set").unwrap().values, ValueFormat::Text);
    }
    gives("item,label\n", "--mode set --no-header", &["item=label"]);
    gives("a,1\nb,2\n", "--mode set --lines", &["a,1=", "b,2="]);
    assert_eq!(read(CLEAN, "--mode set"), Err(ReadError::UnchosenColumns(3)));
}

#[test]
fn only_named_columns_become_labels() {
    gives(CLEAN, "--mode set --key name", &["Bond, J=", "Zoë="]);
    gives(CLEAN, "--mode set --value name", &["007=Bond, J", "1E5=Zoë"]);
}

#[test]
fn a_set_may_be_empty() {
    for (file, options) in [("", ""), ("\n", "--key id --value name"), ("id,name\n", "--key id")] {
        let outcome = open(file, &format!("--mode set {options}")).unwrap();
        assert_eq!((outcome.rows, outcome.values), (Vec::new(), ValueFormat::Fields(Vec::new())));
    }
}
