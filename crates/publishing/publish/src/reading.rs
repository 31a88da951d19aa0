//! Reads a source's files into one table of records.

use std::io::Read;
use std::path::Path;

use quoth_ingest::{Bytes, Purpose, ReadError, Records, Rejected, Row, Tally};
use quoth_merkle_commit::Digest;
use quoth_records::{Columns, Found, Given, Normalization, Schema};
use quoth_spool::Spool;

use crate::content::Stored;
use crate::duplicates::Unresolved;
use crate::settings::column_changes;
use crate::{Content, Files, Mode, Source, SourceError};

/// A source of which some files have been read.
struct Reader<'a, OnRejected> {
    source: &'a Source,
    schema: Schema,
    records: Unresolved,
    rejected: u64,
    left_out: Tally,
    on_rejected: OnRejected,
    /// The rows so far, with the rejected ones. In an index, this is the next record's number.
    rows: u64,
}

impl Content {
    /// Reads a file, a folder or a URL, or standard input for `-`. The first bad row is an error.
    pub fn read(path: &Path, source: &Source) -> Result<Self, SourceError> {
        Self::read_with(&Files::at(path)?, source, |rejected| Err(ReadError::from(rejected).into()))
    }

    /// Reads files as one, and lets `on_rejected` decide what to do with each bad row.
    pub fn read_with(
        files: &Files,
        source: &Source,
        on_rejected: impl FnMut(Rejected) -> Result<(), SourceError>,
    ) -> Result<Self, SourceError> {
        let mut reader = Reader {
            source,
            schema: Schema::raw(),
            records: Unresolved::new(source.duplicates),
            rejected: 0,
            left_out: Tally::default(),
            on_rejected,
            rows: 0,
        };
        let (mut raw, mut hashes) = (Spool::default(), Vec::new());
        let purpose = match source.mode {
            Mode::Keyword => Some(Purpose::Keyword),
            Mode::Index => Some(Purpose::Index),
            Mode::Set => Some(Purpose::Set),
            Mode::Fixed(_) | Mode::Microsoft(_) if files.count() == 1 => None,
            Mode::Fixed(_) | Mode::Microsoft(_) => return Err(SourceError::SeveralRawFiles),
        };
        // Raw bytes may start like anything, so only a file's name says that it is compressed.
        let is_compressed = |name: &Path| {
            purpose.is_some() || name.extension().is_some_and(|it| it == "gz" || it == "zst")
        };
        files.read_each(source.max_bytes, is_compressed, |bytes, lines_before| {
            hashes.push(match purpose {
                Some(purpose) => reader.add_rows(bytes, purpose, lines_before)?,
                None => copy_raw(bytes, &mut raw)?,
            });
            Ok(())
        })?;

        let sha256 = Some(match hashes[..] {
            [only] => only,
            _ => Digest::of_parts(hashes),
        });
        let Reader { schema, records, rejected, left_out, .. } = reader;
        let (keyed, sample) = records.resolve(&schema.values, files)?;
        if raw.is_empty() && keyed.count() == 0 && !source.may_be_empty {
            return Err(SourceError::Empty);
        }
        let (mode, files) = (source.mode, files.clone());
        let stored = match mode {
            Mode::Fixed(size) | Mode::Microsoft(size) => Stored::Raw(raw.into(), size),
            Mode::Keyword | Mode::Index | Mode::Set => Stored::Keyed(keyed),
        };
        Ok(Self { schema, mode, sha256, files, rejected, left_out, applied: None, sample, stored })
    }
}

impl<OnRejected: FnMut(Rejected) -> Result<(), SourceError>> Reader<'_, OnRejected> {
    /// Returns the file's hash.
    fn add_rows(
        &mut self,
        bytes: Bytes,
        purpose: Purpose,
        lines_before: u64,
    ) -> Result<Digest, SourceError> {
        let reading = self.source.reading(purpose);
        let (mut rows, rows_before) = (Records::new(bytes, reading)?, self.rows);
        let schema = self.schema(&rows);
        if rows_before == 0 {
            self.schema = schema.clone();
        }
        for row in &mut rows {
            // One part of an export may be empty. An empty source is refused at the end.
            let row = match row {
                Err(ReadError::Empty) => break,
                row => row?,
            };
            if self.rows == rows_before {
                self.agree_with(&schema)?;
            }
            self.add(row, lines_before)?;
        }
        self.left_out.append(&rows.left_out(), lines_before);
        Ok(rows.finish()?)
    }

    fn add(&mut self, row: Row, lines_before: u64) -> Result<(), SourceError> {
        match row {
            Row::Record { line, mut key, value } => {
                if self.source.mode == Mode::Index {
                    key = Normalization::index_key(self.rows);
                }
                self.records.push(lines_before + line, &key, &value)?;
            }
            Row::Rejected(rejected) => {
                self.rejected += 1;
                (self.on_rejected)(Rejected { line: lines_before + rejected.line, ..rejected })?;
            }
        }
        self.rows += 1;
        Ok(())
    }

    /// How one file is read, for the manifest.
    fn schema(&self, rows: &Records) -> Schema {
        let Source { columns: chosen, normalization, duplicates, .. } = self.source;
        let given = Given {
            delimiter: chosen.delimiter.is_some(),
            format: chosen.format.is_some(),
            encoding: chosen.encoding.is_some(),
            header_line: chosen.header_line.is_some(),
        };
        let found = Some(Found { given, ..rows.found().clone() });
        Schema {
            normalization: *normalization,
            key_parts: chosen.keys.len().max(1),
            values: rows.values().clone(),
            record_bytes: None,
            duplicates: *duplicates,
            columns: Columns { found, ..rows.columns().clone() },
        }
    }

    /// Files must have the same columns, but may have been saved in different ways. The manifest
    /// then has only the publisher's options, and an auditor's command settles each file again.
    fn agree_with(&mut self, other: &Schema) -> Result<(), SourceError> {
        let schema = &mut self.schema;
        if schema == other {
            return Ok(());
        }
        let changes = column_changes(schema, other);
        if !changes.is_empty() {
            return Err(SourceError::OtherColumns(changes.join("; ")));
        }
        schema.columns =
            Columns { found: schema.columns.found.take(), ..self.source.columns.clone() };
        Ok(())
    }
}

fn copy_raw(mut bytes: Bytes, spool: &mut Spool) -> Result<Digest, SourceError> {
    let mut buffer = vec![0; 1 << 20];
    while let length @ 1.. = bytes.read(&mut buffer).map_err(ReadError::from)? {
        spool.append(&buffer[..length])?;
    }
    Ok(bytes.finish()?)
}
