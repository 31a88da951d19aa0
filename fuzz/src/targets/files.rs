//! The files that publishers give and that clients ask with, in every format.
//!
//! An input's first byte chooses the rule for keys, and its second who reads the file.

use std::io::Cursor;

use quoth_ingest::{Bytes, FileOptions, Purpose, ReadError, Records, Row, items};
use quoth_records::Normalization;

use crate::fixtures::read;

const MAX_BYTES: u64 = 16 << 20;
const RULES: [&str; 8] = ["text", "domain", "ntlm", "sha1", "e164:GB", "email", "casefold", "hex"];
const PUBLISHER: [Purpose; 3] = [Purpose::Keyword, Purpose::Index, Purpose::Set];
const CLIENT: u8 = PUBLISHER.len() as u8;

pub fn seeds() -> Vec<Vec<u8>> {
    let samples = [
        ([0, 0], "formulas-computed.xlsx"),
        ([0, 0], "joined-with-total.csv"),
        ([0, 0], "staff-brotli.parquet"),
        ([0, 0], "staff-gzip.parquet"),
        ([0, 0], "staff-lz4.parquet"),
        ([0, 1], "staff-snappy.parquet"),
        ([0, 0], "staff-zstd.parquet"),
        ([0, 1], "staff.xlsx"),
        ([1, 2], "domains-with-notes.txt"),
        ([1, 2], "filters.txt"),
        ([1, 2], "hosts.txt"),
        ([2, 2], "ntlm.txt"),
    ];
    let samples = samples
        .map(|(how, name)| (how, read(&format!("crates/publishing/ingest/tests/samples/{name}"))));
    let others = [
        ([4, CLIENT], read("e2e/tests/samples/address-book.vcf")),
        ([5, CLIENT], b"Ann@Example.org\r\nbo@example.org\n".into()),
        ([6, 0], b"{\"id\": \"A\", \"n\": 1.5}\n{\"id\": \"b\", \"n\": null}\n".into()),
    ];
    samples.into_iter().chain(others).map(|(how, file)| [&how[..], &file].concat()).collect()
}

pub fn run(input: &[u8]) -> bool {
    let &[rule, reader, ref file @ ..] = input else { return false };
    let Some(rule) = RULES.get(usize::from(rule)) else { return false };
    let rule: Normalization = rule.parse().unwrap();
    let Ok(file) = Bytes::from_reader(Cursor::new(file.to_vec()), MAX_BYTES, true) else {
        return false;
    };
    let options = FileOptions { max_bytes: Some(MAX_BYTES), ..FileOptions::default() };
    match PUBLISHER.get(usize::from(reader)) {
        Some(&purpose) => publish(file, &options, purpose, rule).is_ok(),
        None => items(file, &options, rule, 1)
            .map(|items| items.iter().filter(|item| rule.apply(&item.text).is_ok()).count())
            .is_ok(),
    }
}

/// Whatever is stored must pass an enclave's check.
fn publish(
    file: Bytes,
    options: &FileOptions,
    purpose: Purpose,
    rule: Normalization,
) -> Result<(), ReadError> {
    let records = Records::new(file, options.reading(purpose, rule))?;
    let format = records.values().clone();
    for row in records {
        if let Row::Record { value, .. } = row? {
            format.check(Default::default(), &value).unwrap();
        }
    }
    Ok(())
}
