use std::io::{Cursor, Write};

use quoth_ingest::{Fault, ReadError, Row};
use quoth_records::{BadKey, Format};
use zip::write::{SimpleFileOptions, ZipWriter};

use crate::{fails, gives, is_clean, open, read};

const HASH: &str = "5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8";

pub fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/samples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn json_lines_give_the_records_of_the_csv() {
    let file = r#"{"id":"007","name":"Bond, J"}

        {"id": "1E5", "name": "Zo\u00eb", "city": "two\nlines"}"#;
    is_clean(file, "");
    is_clean(file.replace("\"1E5\"", "1E5").replace("J\"}", "J\",\"city\":null}"), "");
    is_clean(file.replace("\"city\"", "\"City\"").replace("J\"}", "J\",\"city\":\"\"}"), "");
    assert_eq!(open(file, "").unwrap().columns.format, Some(Format::Jsonl));
    gives(
        r#"{"k":1.50,"v":{"z": [1, " \" "], "a": true}}"#,
        "",
        &[r#"1.50={"z":[1," \" "],"a":true}"#],
    );
}

#[test]
fn the_order_of_json_fields_does_not_depend_on_that_of_the_lines() {
    let lines = [r#"{"k":1,"z":2,"b":3}"#, r#"{"k":4,"b":5}"#, r#"{"k":6,"c":7}"#];
    for order in [[0, 1, 2], [1, 2, 0], [2, 1, 0]] {
        let mut records = read(order.map(|line| lines[line]).join("\n"), "").unwrap();
        records.sort();
        assert_eq!(records, ["1=|2|3", "4=||5", "6=7||"]);
    }
}

#[test]
fn json_that_would_lose_something_is_refused() {
    let start = "{\"k\":1,\"v\":2}\n".repeat(200);
    fails(format!("{start}{{\"k\":1,\"w\":2}}"), "", 201, Fault::NewField("w".into()));
    assert_eq!(read(format!("{start}{{\"k\":1,\"w\":2}}"), "--value v").unwrap()[200], "1=");
    fails("{\"k\":1,\"k\":2}", "", 1, Fault::RepeatedField("k".into()));
    let noted = read(format!("// note\n{start}"), "");
    assert!(matches!(noted, Err(ReadError::Line { line: 1, fault: Fault::NotJson(_) })));
    let cut = read(format!("{start}{{\"k\":1,"), "");
    assert!(matches!(cut, Err(ReadError::Line { line: 201, fault: Fault::NotJson(_) })));
    assert_eq!(read("{\"k\":1,\"v\":2}\n{\"v\":3,\"k\":4}", ""), Err(ReadError::UnchosenKey));
    for whole in ["[\n {\"k\": 1}\n]", "{\n \"k\": 1\n}"] {
        assert!(matches!(read(whole, ""), Err(ReadError::Unsupported(_))));
    }
}

#[test]
fn a_password_list_holds_whole_sha1_hashes() {
    let (list, stored) = (format!("{HASH}:42\r\n"), HASH.to_lowercase());
    gives(&list, "--normalize sha1", &[&format!("{stored}=42")]);
    gives(&list, "--normalize sha1 --mode set", &[&format!("{stored}=")]);
    gives(HASH, "--normalize sha1", &[&format!("{stored}=")]);
    let csv = open(format!("hash,count\n{HASH},42"), "").unwrap();
    assert_eq!(open(&list, "").unwrap().values, csv.values);
    fails(format!("{list}{}:7\n", &HASH[..32]), "--normalize sha1", 2, BadKey::Sha1.into());
    fails(format!("{list}{list}{HASH}:\n"), "", 3, Fault::NotHashCount);
}

#[test]
fn a_phone_number_that_a_spreadsheet_rounded_is_rejected() {
    let file = "phone,name\n07911 123456,Ann\n4.47911E+11,Bo\n";
    fails(file, "--normalize e164:GB", 3, BadKey::Rounded.into());
}

#[test]
fn parquet_gives_the_records_of_the_csv() {
    for codec in ["snappy", "gzip", "zstd", "lz4", "brotli"] {
        is_clean(sample(&format!("staff-{codec}.parquet")), "");
    }
    let record = "4611686018427387904=447911123456|0.5|1.50|2024-02-29|2024-02-29T12:30:00|00ff|\
        00000000-0000-0000-0000-0000000000ff|{\"z\":[1,null],\"a\":\"x\\\"\"}";
    gives(sample("types.parquet"), "", &[record]);
    fails(sample("types.parquet"), "--key rounded", 1, Fault::InexactKey);
}

#[test]
fn a_sheet_gives_the_records_of_the_csv() {
    is_clean(sample("staff.xlsx"), "");
    is_clean(sample("two-sheets.xlsx"), "--sheet staff");
    is_clean(sample("two-sheets.xlsx"), "--sheet 2");
    let sheets = ["Empty", "Staff", "Types"].map(String::from).to_vec();
    assert_eq!(read(sample("two-sheets.xlsx"), ""), Err(ReadError::UnchosenSheet(sheets)));
}

#[test]
fn a_number_is_a_key_only_if_the_sheet_holds_what_was_typed() {
    let show = |row| match row {
        Row::Record { key, value, .. } => Ok(String::from_utf8([key, value].join(&b'=')).unwrap()),
        Row::Rejected(rejected) => Err((rejected.line, rejected.fault)),
    };
    let rows = open(sample("staff.xlsx"), "--sheet Types").unwrap().rows;
    let kept = ["447911123456=0.3", "2024-02-29=2024-02-29T12:30:00", "flag=TRUE"];
    let rejected = (5..=8).map(|line| Err((line, Fault::InexactKey)));
    let expected: Vec<_> = kept.map(|text| Ok(text.into())).into_iter().chain(rejected).collect();
    assert_eq!(rows.into_iter().map(show).collect::<Vec<_>>(), expected);
}

#[test]
fn an_archive_that_is_no_real_workbook_is_refused_unopened() {
    let archive = |name, bytes| {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(&vec![b' '; bytes]).unwrap();
        zip.finish().unwrap().into_inner()
    };
    let cause = |file| read(file, "").unwrap_err().to_string();
    assert!(cause(archive("list.csv", 1)).contains("not an xlsx workbook"));
    assert!(cause(archive("[Content_Types].xml", 32 << 20)).contains("inflates too far"));
    assert_eq!(read(sample("staff.xlsx"), "--max-bytes 9000"), Err(ReadError::TooLarge(9000)));
}

#[test]
fn damage_to_a_binary_file_is_an_error_and_not_a_crash() {
    for name in ["staff.xlsx", "types.parquet"] {
        let file = sample(name);
        assert!(matches!(read(&file[..file.len() - 30], ""), Err(ReadError::Damaged { .. })));
        let damaged = (8..file.len()).step_by(23).map(|position| {
            let mut file = file.clone();
            file[position] ^= 0x55;
            open(file, "")
        });
        let errors: Vec<ReadError> = damaged.filter_map(Result::err).collect();
        assert!(!errors.is_empty());
        assert!(errors.iter().all(|error| !error.to_string().contains(char::is_control)));
    }
}
