use quoth_ingest::{RejectsFile, Row};

use crate::{open, read};

#[test]
fn rejected_rows_open_in_a_spreadsheet_as_text() {
    let file = "k,v\na,1\n00123,1E5,=1+1\n,\"\u{1b}[2J\n\u{202e};@x\"\nb,2\n";
    let mut rejects = RejectsFile::new(Vec::new(), false).unwrap();
    let mut kept = Vec::new();
    for row in open(file, "").unwrap().rows {
        match row {
            Row::Record { line, .. } => kept.push(line),
            Row::Rejected(rejected) => rejects.add(None, &rejected).unwrap(),
        }
    }
    assert_eq!(kept, [2, 6]);
    assert_eq!(
        String::from_utf8(rejects.finish().unwrap()).unwrap(),
        "\u{feff}line,cause,fields\n\
         3,\"there are 3 fields, and the table has 2\",'00123,'1E5,'=1+1\n\
         4,the key is empty,','\\u001b[2J\\n\\u202e;'@x\n"
    );
}

#[test]
fn errors_never_hold_a_control_character() {
    for (file, options) in [
        ("k,\u{1b}[2J\u{9b}\na,1\n", "--value absent"),
        ("k,\u{1b},\u{1b}\na,1,2\n", ""),
        ("{\"k\":1,\"\\u001b\":1,\"\\u001b\":2}", ""),
        ("{\"k\":1}\n\"\u{9b}\"", ""),
    ] {
        let message = read(file, options).unwrap_err().to_string();
        assert!(message.contains("\\u") && !message.contains(char::is_control), "{message:?}");
    }
}
