//! Clients' files: lists, tables and address books.

use std::io::Cursor;

use clap::Parser;
use quoth_ingest::{Bytes, Fault, Item, ItemsError, ReadError};

use crate::Command;

const PHONES: &str = "--normalize e164:GB";

/// Each item as `line:text`, with a `!` after one whose row is at fault.
fn read(
    file: impl AsRef<[u8]>,
    options: &str,
    key_parts: usize,
) -> Result<Vec<String>, ItemsError> {
    let command = Command::parse_from(["test"].into_iter().chain(options.split_whitespace()));
    let file = Bytes::from_reader(Cursor::new(file.as_ref().to_vec()), 1 << 20, true)?;
    let items = quoth_ingest::items(file, &command.file, command.normalize, key_parts)?;
    let show = |Item { line, text, fault }| format!("{line}:{text}{}", fault.map_or("", |_| "!"));
    Ok(items.into_iter().map(show).collect())
}

#[track_caller]
fn gives(file: impl AsRef<[u8]>, options: &str, expected: &[&str]) {
    assert_eq!(read(file, options, 1).unwrap(), expected);
}

#[test]
fn a_line_of_spaces_is_an_item_where_every_byte_counts() {
    for rule in ["exact", "sha1", "ntlm"] {
        gives(" a\r\n\r\n  \r\n#b", &format!("--normalize {rule}"), &["1: a", "3:  ", "4:#b"]);
    }
    gives(" a\n\n  \n#b", "", &["1: a", "4:#b"]);
    gives("a\n#b\n", "--comment #", &["1:a"]);
    gives("", "", &[]);
}

#[test]
fn a_table_is_never_read_as_lines_unless_the_caller_says_so() {
    for table in [
        "name,phone\nAnn,1\n",
        "name;phone\nAnn;1\n",
        "Ann\t1\nBob\t2\n",
        "My contacts\nas of May\nby name\nname|phone\nAnn|1\n",
        "\"Ann\"\n\"Bob\"\n",
        "{\"phone\": \"1\"}\n",
    ] {
        assert_eq!(read(table, "", 1), Err(ItemsError::UnchosenColumn), "{table:?}");
        assert_eq!(read(table, "--lines", 1).unwrap().len(), table.lines().count());
    }
    for binary in [
        &include_bytes!("../samples/staff.xlsx")[..],
        include_bytes!("../samples/staff-zstd.parquet"),
    ] {
        assert_eq!(read(binary, "", 1), Err(ItemsError::UnchosenColumn));
    }
    gives("Bond, J\n", "", &["1:Bond, J"]);
    gives("a\nb,c\nd\ne\n", "--normalize sha1", &["1:a", "2:b,c", "3:d", "4:e"]);
}

#[test]
fn a_table_gives_its_cells_however_it_was_saved() {
    let options = "--key Phone --normalize e164:GB";
    gives(
        "name,phone\n\"Office, London\",+44 20\nNone,\nname,phone\nDesk,*611\n",
        options,
        &["2:+44 20", "5:*611"],
    );
    gives("\u{feff}My contacts\r\n\r\nname;phone\r\nDesk;202\r\n", options, &["4:202"]);
    gives("{\"name\":\"Desk\",\"phone\":\"202\"}\n", options, &["1:202"]);
    gives(b"name,phone\n\xc4\xee\xec,202\n", "--key phone --encoding windows-1251", &["2:202"]);
    gives(
        "name,home,work\nAnn,1 ::: 2,3\n",
        &format!("--key home --key work {PHONES}"),
        &["2:1", "2:2", "2:3"],
    );
    let sheet = read(include_bytes!("../samples/staff.xlsx"), "--key id", 1).unwrap();
    assert!(sheet[0].ends_with(":007"), "{sheet:?}");
}

#[test]
fn a_row_whose_cells_have_moved_spoils_only_itself() {
    gives(
        "name,phone\nOffice, London,1\nDesk,2\nAnn,3\n",
        "--key phone",
        &["2: London!", "3:2", "4:3"],
    );
}

#[test]
fn a_first_row_is_dropped_only_if_it_is_known_to_be_a_header() {
    let (logins, options) = ("site,hunter\nother,secret\n", "--key 2 --normalize sha1");
    let doubt = ReadError::Line { line: 1, fault: Fault::HeaderOrRecord };
    assert_eq!(read(logins, options, 1), Err(doubt.into()));
    gives(logins, &format!("{options} --no-header"), &["1:hunter", "2:secret"]);
    gives("name,email\nAnn,a@b.example\n", "--key 2 --normalize email", &["2:a@b.example"]);
}

#[test]
fn a_key_of_several_parts_is_a_line_or_several_columns() {
    assert_eq!(read("north,2\nsouth,1\n", "", 2).unwrap(), ["1:north,2", "2:south,1"]);
    let table = "code,rate,region\n2,0.1,\"far, north\"\n";
    assert_eq!(read(table, "--key region --key code", 2).unwrap(), ["2:\"far, north\",2"]);
    assert_eq!(read(table, "--key region", 2), Err(ItemsError::KeyCount(2)));
    assert_eq!(read(table, "", 2), Err(ItemsError::UnchosenColumn));
}

#[test]
fn a_list_of_domains_loses_its_comments_and_no_other_line() {
    let list = "# hosts\n0.0.0.0 a.example b.example # two\n||c.example^\nhttps://d.example/##x\n127.0.0.1\n";
    let expected =
        ["2:a.example", "2:b.example", "3:c.example", "4:https://d.example/##x", "5:127.0.0.1"];
    gives(list, "--normalize domain", &expected);
    gives(
        "http://a.example/x;y\nhttps://b.example/;\n",
        "--normalize domain",
        &["1:http://a.example/x;y", "2:https://b.example/;"],
    );
}

#[test]
fn an_address_book_gives_the_property_that_the_rule_is_for() {
    let cards = "begin:vcard\nVERSION:2.1\nFN:Bond\\, J\nN;ENCODING=QUOTED-PRINTABLE:=C3=\n=A9\nTEL;CELL:1\n\
        NOTE:call\n TEL:9\nTEL:\nEND:VCARD\n\nBEGIN:VCARD\nVERSION:4.0\n\
        item1.tel;VALUE=uri;LABEL=\"at: work\":tel:+2\n\t3;ext=4\nEMAIL:a@b.example\nEND:VCARD";
    gives(cards, PHONES, &["6:1", "14:tel:+23;ext=4"]);
    gives(cards, "--key phone", &["6:1", "14:tel:+23;ext=4"]);
    gives(cards, "--normalize email", &["16:a@b.example"]);
    gives(cards, "--key name", &["3:Bond, J"]);
    gives(cards, "--key n", &["4:é"]);
    let encoded = "BEGIN:VCARD\nFN;CHARSET=windows-1251;QUOTED-PRINTABLE:=E4=\n =E0\nPHOTO:AA==\nFN;QUOTED-PRINTABLE:=E4\nEND:VCARD";
    gives(encoded, "--key fn", &["2:д а", "5:=E4!"]);
    assert_eq!(read(cards, "", 1), Err(ItemsError::UnchosenProperty));
    assert_eq!(read(cards, "--key mobile", 1), Err(ItemsError::NoSuchProperty("MOBILE".into())));
    let cut_off = ReadError::Line { line: 2, fault: Fault::UnendedCard };
    assert_eq!(read("BEGIN:VCARD\nTEL:+44 77", PHONES, 1), Err(cut_off.into()));
}
