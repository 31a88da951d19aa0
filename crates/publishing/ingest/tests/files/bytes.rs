use std::io::{self, Cursor, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use quoth_ingest::{Bytes, Fault, ReadError, Reading};
use quoth_merkle_commit::Digest;

use crate::formats::sample;
use crate::{CLEAN, fails, gives, is_clean, keys_in_first_release, open, read, reading, stream};

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn zstd(content: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(content.as_ref(), 1).unwrap()
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

#[test]
fn a_byte_order_mark_names_the_encoding_or_else_the_option_does() {
    for (order, label) in
        [(u16::to_le_bytes as fn(u16) -> [u8; 2], "utf-16le"), (u16::to_be_bytes, "utf-16be")]
    {
        is_clean(utf16(&format!("\u{feff}{CLEAN}"), order), "");
        is_clean(utf16(&format!("\u{feff}{CLEAN}"), order), "--encoding gbk");
        is_clean(utf16(CLEAN, order), &format!("--encoding {label}"));
        fails(utf16(CLEAN, order), "", 1, Fault::NotText);
    }
    is_clean(format!("\u{feff}{CLEAN}"), "--encoding windows-1252");
    is_clean(encoding_rs::WINDOWS_1252.encode(CLEAN).0, "--encoding latin1");
    gives(sample("short-words-1251.csv"), "--encoding windows-1251", &["дом=да", "кот=нет"]);
    assert_eq!(read(CLEAN, "--encoding morse"), Err(ReadError::UnknownEncoding("morse".into())));
}

#[test]
fn bytes_that_the_encoding_does_not_have_are_refused_with_their_line() {
    fails(sample("short-words-1251.csv"), "", 2, Fault::Encoding("UTF-8"));
    assert!(Fault::Encoding("UTF-8").to_string().contains("--encoding"));
    let late = [b"k,v\n", "a,ë\n".repeat(500).as_bytes(), b"b,\x805\n"].concat();
    fails(late, "", 502, Fault::Encoding("UTF-8"));
    let odd = [utf16("\u{feff}k,v\na,1", u16::to_le_bytes), vec![b'2']].concat();
    fails(odd, "", 2, Fault::Encoding("UTF-16LE"));
    fails(b"k,v\na,1\nb,\x81\n", "--encoding shift_jis", 3, Fault::Encoding("Shift_JIS"));
}

#[test]
fn an_inherited_encoding_is_not_applied_to_utf8() {
    let count = |file: &[u8]| {
        let reading = Reading { is_encoding_inherited: true, ..reading("--encoding windows-1251") };
        stream(Cursor::new(file.to_vec()), reading)?
            .try_fold(0, |count, row| row.map(|_| count + 1))
    };
    let fault = Fault::InheritedEncoding("windows-1251");
    assert_eq!(count("k,v\na,1\nдом,да\n".as_bytes()), Err(ReadError::Line { line: 3, fault }));
    assert_eq!(count("\u{feff}k,v\nдом,да\n".as_bytes()), Ok(1));
    // The last line happens to be UTF-8 too.
    assert_eq!(count(&encoding_rs::WINDOWS_1251.encode("k,v\nдом,да\nЕё,1\n").0), Ok(2));
}

#[test]
fn an_encoding_that_the_first_release_detected_is_still_read() {
    let keys =
        |file, label| keys_in_first_release(file, "", &format!(r#"{{"encoding":"{label}"}}"#));
    assert_eq!(keys(b"k,v\nZo\xeb,1\n".to_vec(), "windows-1252"), ["Zoë"]);
    assert_eq!(keys(utf16("k,v\nZo\u{fffd},1\n", u16::to_be_bytes), "utf-16be"), ["Zo\u{fffd}"]);
}

#[test]
fn compression_is_undone_and_a_cut_file_is_noticed() {
    let (start, end) = CLEAN.split_at(20);
    for compress in [gzip, zstd] as [fn(Vec<u8>) -> Vec<u8>; 2] {
        is_clean([compress(start.into()), compress(end.into())].concat(), "");
        is_clean(compress(sample("staff-snappy.parquet")), "");
        let whole = compress(CLEAN.into());
        for length in 4..whole.len() {
            assert!(matches!(read(&whole[..length], ""), Err(ReadError::Damaged { .. })));
        }
    }
}

#[test]
fn a_stream_may_arrive_one_byte_at_a_time() {
    struct Trickle(Cursor<Vec<u8>>);
    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            (&mut self.0).take(1).read(buffer)
        }
    }
    let crlf = CLEAN.replace('\n', "\r\n");
    for file in [utf16(&format!("\u{feff}{crlf}"), u16::to_le_bytes), gzip(&crlf), crlf.into()] {
        let records = stream(Trickle(Cursor::new(file)), reading("")).unwrap();
        assert_eq!(records.collect::<Result<_, _>>(), open(CLEAN, "").map(|clean| clean.rows));
    }
}

#[test]
fn endless_input_meets_a_limit() {
    let error = |start: &'static str, byte| {
        let records = stream(start.as_bytes().chain(io::repeat(byte)), reading(""));
        records.and_then(|records| records.collect::<Result<Vec<_>, _>>()).unwrap_err()
    };
    assert_eq!(error("k,v\n", b'x'), ReadError::Line { line: 2, fault: Fault::LineTooLong });
    assert_eq!(error("", 0), ReadError::Line { line: 1, fault: Fault::NotText });
    assert!(matches!(
        error("k,v\na,1", b'\n'),
        ReadError::Line { fault: Fault::TooManyBlanks, .. }
    ));
    let many = format!("k,v\n{}", "a,1\n".repeat(100_000));
    assert_eq!(read(zstd(many), "--max-bytes 100000"), Err(ReadError::TooLarge(100_000)));
}

#[test]
fn raw_records_are_decompressed_only_on_request() {
    let file = gzip([7; 100]);
    let content = |max_bytes, decompress| -> Result<Vec<u8>, ReadError> {
        let mut bytes = Bytes::from_reader(Cursor::new(file.clone()), max_bytes, decompress)?;
        let mut content = Vec::new();
        bytes.read_to_end(&mut content)?;
        assert_eq!(bytes.finish(), Ok(Digest::of(&file)));
        Ok(content)
    };
    assert_eq!(content(100, true), Ok(vec![7; 100]));
    assert_eq!(content(100, false), Ok(file.clone()));
    assert_eq!(content(99, true), Err(ReadError::TooLarge(99)));
}

#[test]
fn a_clients_list_is_read_verbatim() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&utf16("\u{feff}# a \r\n \r\n\"b,c", u16::to_le_bytes)).unwrap();
    assert_eq!(
        quoth_ingest::lines(file.path(), quoth_ingest::DEFAULT_MAX_BYTES),
        Ok(vec![(1, "# a ".into()), (3, "\"b,c".into())])
    );
}
