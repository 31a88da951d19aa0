//! Small Parquet files that ask for gigabytes, and honest ones that come close to doing so.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::{WriterProperties, WriterVersion};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::parser::parse_message_type;

use crate::{gives, read};

const MIB: usize = 1 << 20;
const TEXT: &str = "required binary v (UTF8);";
const LIST: &str = "repeated binary v (UTF8);";
const INDEX: &str = "--mode index";

fn writer(fields: &str, properties: WriterProperties) -> SerializedFileWriter<Vec<u8>> {
    let schema = parse_message_type(&format!("message m {{ {fields} }}")).unwrap();
    SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties)).unwrap()
}

/// One row group, with the same pages in each column. The headers and the footer all claim that
/// the content takes ten bytes.
fn file(fields: &str, rows: u64, codec: Compression, pages: &[Page]) -> Vec<u8> {
    let mut chunk = TrackedWrite::new(Vec::new());
    for page in pages {
        let page = CompressedPage::new(page.clone(), 10);
        SerializedPageWriter::new(&mut chunk).write_page(page).unwrap();
    }
    let chunk = Bytes::from(chunk.into_inner().unwrap());
    let mut file = writer(fields, WriterProperties::default());
    let columns = file.schema_descr().columns().to_vec();
    let mut group = file.next_row_group().unwrap();
    for column in columns {
        let metadata = ColumnChunkMetaData::builder(column)
            .set_compression(codec)
            .set_total_compressed_size(chunk.len() as i64)
            .set_total_uncompressed_size(10);
        let closed = ColumnCloseResult {
            bytes_written: chunk.len() as u64,
            rows_written: rows,
            metadata: metadata.build().unwrap(),
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        group.append_column(&chunk, closed).unwrap();
    }
    group.close().unwrap();
    file.into_inner().unwrap()
}

fn data(num_values: usize, encoding: Encoding, content: &[u8]) -> Page {
    Page::DataPage {
        buf: Bytes::copy_from_slice(content),
        num_values: num_values as u32,
        encoding,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    }
}

fn dictionary(num_values: usize, content: &[u8]) -> Page {
    let (buf, num_values) = (Bytes::copy_from_slice(content), num_values as u32);
    Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false }
}

fn prefixed(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

fn varint(number: usize) -> Vec<u8> {
    match number {
        0..128 => vec![number as u8],
        _ => [vec![number as u8 | 128], varint(number >> 7)].concat(),
    }
}

fn run(length: usize, value: u8) -> Vec<u8> {
    [varint(length << 1), vec![value]].concat()
}

/// A page of list elements that are all the dictionary's first value.
fn elements(count: usize, starts_a_row: bool) -> Page {
    let repetitions = [run(1, u8::from(!starts_a_row)), run(count - 1, 1)].concat();
    let content = [prefixed(&repetitions), prefixed(&run(count, 1)), vec![1], run(count, 0)];
    data(count, Encoding::RLE_DICTIONARY, &content.concat())
}

fn zstd_zeros(mebibytes: usize) -> Vec<u8> {
    zstd::bulk::compress(&vec![0; MIB], 1).unwrap().repeat(mebibytes)
}

fn zstd() -> Compression {
    Compression::ZSTD(Default::default())
}

#[track_caller]
fn is_refused(file: Vec<u8>, cause: &str) {
    let message = read(file, INDEX).map(|rows| rows.len()).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn a_huge_page_is_refused_in_every_codec_whatever_its_header_says() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    gzip.write_all(&vec![0; MIB]).unwrap();
    // One literal, and then a match of 1.2 GB.
    let lz4 = [&[0x1f, 0, 1, 0][..], &vec![255; 1200 * MIB / 255], &[0, 0]].concat();
    for (codec, content) in [
        (zstd(), zstd_zeros(1200)),
        (Compression::GZIP(Default::default()), gzip.finish().unwrap().repeat(1200)),
        (Compression::SNAPPY, varint(1200 * MIB)),
        (Compression::LZ4_RAW, lz4),
    ] {
        let page = data(1, Encoding::PLAIN, &content);
        is_refused(file(TEXT, 1, codec, &[page]), "a page of the column \"v\" holds over");
    }
    let pages = [dictionary(1, &zstd_zeros(1200))];
    is_refused(file(TEXT, 1, zstd(), &pages), "write the file again with smaller pages");
}

#[test]
fn pages_count_together_only_while_they_are_held() {
    let page = data(1, Encoding::PLAIN, &zstd_zeros(30));
    let columns: String = (0..40).map(|index| format!("required int32 c{index};")).collect();
    is_refused(file(&columns, 1, zstd(), std::slice::from_ref(&page)), "at the column \"c8\"");

    let long = file("required int32 v;", 10, zstd(), &vec![page; 10]);
    assert_eq!(read(&long, INDEX).unwrap().len(), 10);
    let limited = read(&long, "--mode index --max-bytes 100000000");
    assert_eq!(limited, Err(quoth_ingest::ReadError::TooLarge(100_000_000)));
}

#[test]
fn counts_that_a_page_cannot_hold_are_refused() {
    let plain = |pages: &[Page]| file(TEXT, 1, Compression::UNCOMPRESSED, pages);
    let (most, false_count) = (i32::MAX as usize, "its counts do not fit its content");
    is_refused(plain(&[dictionary(most, &prefixed(b"a"))]), false_count);

    let deltas = |count| [varint(128), varint(4), varint(count), varint(0)].concat();
    let (lengths, prefixes) = (Encoding::DELTA_LENGTH_BYTE_ARRAY, Encoding::DELTA_BYTE_ARRAY);
    is_refused(plain(&[data(1, lengths, &deltas(most))]), false_count);
    is_refused(plain(&[data(1, prefixes, &[deltas(1), deltas(most)].concat())]), false_count);
    is_refused(plain(&[data(most, lengths, &deltas(most))]), "MiB of memory");

    let flags = [dictionary(400 * MIB, &zstd_zeros(50))];
    is_refused(file("required boolean v;", 1, zstd(), &flags), "MiB of memory");
}

#[test]
fn a_list_is_refused_before_its_runs_are_expanded() {
    let list = |value: &[u8], pages: &[Page]| {
        let pages = [&[dictionary(1, &prefixed(value))], pages].concat();
        file(LIST, 1, Compression::UNCOMPRESSED, &pages)
    };
    gives(list(b"a", &[elements(2, true)]), INDEX, &[r#"0=["a","a"]"#]);
    let too_long = "a list or a map in the column \"v\" is too long";
    is_refused(list(b"a", &[elements(2_000_000_000, true)]), too_long);
    is_refused(list(&vec![b'a'; MIB], &[elements(5000, true)]), too_long);
    is_refused(list(&vec![b'a'; MIB], &[elements(20, true)]), "line 1: the row holds over 16 MiB");
    let mut pages = vec![elements(100, false); 50];
    pages[0] = elements(100, true);
    is_refused(list(&vec![b'a'; MIB], &pages), too_long);
}

/// Written as Spark writes version 2, where each value is stored as a change to the one before.
fn lists_of_deltas(rows: usize, row: &[ByteArray]) -> Vec<u8> {
    let properties = WriterProperties::builder()
        .set_writer_version(WriterVersion::PARQUET_2_0)
        .set_dictionary_enabled(false)
        .set_encoding(Encoding::DELTA_BYTE_ARRAY)
        .set_compression(Compression::LZ4);
    let mut file = writer(LIST, properties.build());
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let (present, mut repetitions) = (vec![1; row.len()], vec![1; row.len()]);
    repetitions[0] = 0;
    for _ in 0..rows {
        let column = column.typed::<ByteArrayType>();
        column.write_batch(row, Some(&present), Some(&repetitions)).unwrap();
    }
    column.close().unwrap();
    group.close().unwrap();
    file.into_inner().unwrap()
}

#[test]
fn long_lists_of_deltas_are_read_unless_they_repeat_too_much() {
    let words: Vec<String> = (0..3000).map(|index| format!("word {}", index * index)).collect();
    let row: Vec<ByteArray> = words.iter().map(|word| word.as_str().into()).collect();
    let rows = read(lists_of_deltas(20, &row), INDEX).unwrap();
    assert_eq!(rows[19], format!("19={}", serde_json::to_string(&words).unwrap()));

    is_refused(lists_of_deltas(1, &vec![vec![b'a'; 100_000].into(); 3000]), "is too long to hold");
}

#[test]
fn a_schema_is_refused_before_it_overflows_the_stack_or_the_memory() {
    // These are Thrift's compact protocol, since the crate's writer would overflow too.
    let group = |name: &[u8], children: usize| {
        [b"\x35\x00\x18", &varint(name.len())[..], name, b"\x15", &varint(children * 2), b"\0"]
            .concat()
    };
    let leaf = b"\x15\x02\x25\x00\x18\x01v\0";
    let file = |count, fields: &[Vec<u8>]| {
        let schema = [b"\x15\x02\x19\xfc", &varint(count)[..], &fields.concat()].concat();
        let footer = [&schema[..], b"\x16\0\x19\x0c\0"].concat();
        [b"PAR1\x15", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
    };
    let nested = |depth| file(depth + 1, &[group(b"g", 1).repeat(depth), leaf.to_vec()]);
    assert_eq!(read(nested(99), INDEX), Err(quoth_ingest::ReadError::Empty));
    is_refused(nested(20_000), "nested over 100 deep");
    let fields = [group(b"m", 1), group(&vec![b'g'; MIB], 10_000), leaf.repeat(10_000)];
    is_refused(file(10_002, &fields), "full names are too long");
}
