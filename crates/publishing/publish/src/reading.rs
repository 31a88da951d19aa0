//! Reads a source's files into one table of records.

use std::io::{Read, Write};
use std::path::Path;

use quoth_ingest::{Bytes, Purpose, ReadError, Reading, Records, Rejected, Row};
use quoth_merkle_commit::Digest;
use quoth_records::{Columns, Found, Given, Normalization, Schema};

use crate::settings::column_changes;
use crate::spool::{Record, Spool};
use crate::{Content, Files, Mode, Source, SourceError};

/// A source of which some files have been read.
struct Reader<'a, OnRejected> {
    source: &'a Source,
    content: Content,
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
        let content = Self::empty(source.mode, files.clone())?;
        let (mut reader, mut hashes) =
            (Reader { source, content, on_rejected, rows: 0 }, Vec::new());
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
                None => copy_raw(bytes, &mut reader.content.spool)?,
            });
            Ok(())
        })?;

        let mut content = reader.content;
        content.sha256 = match hashes[..] {
            [only] => only,
            _ => Digest::of(&hashes.iter().flat_map(|hash| hash.0).collect::<Vec<_>>()),
        };
        content.spool.resolve(source.duplicates, &content.schema.values, files)?;
        if content.spool.length == 0 && source.mode != Mode::Set {
            return Err(SourceError::Empty);
        }
        Ok(content)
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
        let Source { columns, normalization, max_bytes, is_encoding_inherited, .. } =
            self.source.clone();
        let reading = Reading { purpose, columns, normalization, max_bytes, is_encoding_inherited };
        let (mut rows, rows_before) = (Records::new(bytes, reading)?, self.rows);
        let schema = self.schema(&rows);
        if rows_before == 0 {
            self.content.schema = schema.clone();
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
        self.content.left_out.append(&rows.left_out(), lines_before);
        Ok(rows.finish()?)
    }

    fn add(&mut self, row: Row, lines_before: u64) -> Result<(), SourceError> {
        match row {
            Row::Record { line, mut key, value } => {
                if self.source.mode == Mode::Index {
                    key = Normalization::index_key(self.rows);
                }
                self.content.spool.push(&Record { line: lines_before + line, key, value })?;
            }
            Row::Rejected(rejected) => {
                self.content.rejected += 1;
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
            duplicates: *duplicates,
            columns: Columns { found, ..rows.columns().clone() },
        }
    }

    /// Files must have the same columns, but may have been saved in different ways. The manifest
    /// then has only the publisher's options, and an auditor's command settles each file again.
    fn agree_with(&mut self, other: &Schema) -> Result<(), SourceError> {
        let schema = &mut self.content.schema;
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
        spool.write_all(&buffer[..length])?;
    }
    Ok(bytes.finish()?)
}
