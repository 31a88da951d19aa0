//! Reads the files of `--upsert` and `--delete`.

use quoth_ingest::{Purpose, ReadError, Records, Row, Tally};
use quoth_records::{Columns, Duplicates, Schema};

use super::Options;
use crate::changes::Changes;
use crate::content::Stored;
use crate::duplicates::Unresolved;
use crate::publish_error::require;
use crate::{
    ChangeError, ChangeFiles, Content, Files, Mode, Progress, PublishError, Source, SourceError,
};

impl Options {
    /// These options have been filled in from the live version, which has this mode and schema.
    pub(crate) fn read_changes(
        &self,
        ChangeFiles { upsert, delete }: &ChangeFiles,
        mode: Mode,
        live: &Schema,
        progress: &dyn Progress,
    ) -> Result<Changes, PublishError> {
        require(self.files.is_empty(), "give either a whole file, or --upsert and --delete")?;
        let from_stdin = upsert.iter().chain(delete).filter(|path| path.as_os_str() == "-");
        require(from_stdin.count() <= 1, "only one file of changes can be standard input")?;
        let source = Source { may_be_empty: true, ..self.source()? };
        // Under another rule, the keys would name other records or none.
        if (source.mode, source.normalization) != (mode, live.normalization) {
            let differs = if source.mode == mode { "the rule for keys" } else { "the mode" };
            return Err(ChangeError::OtherSettings(vec![format!("{differs} differs")]).into());
        }
        let files = |paths: &[_]| {
            (!paths.is_empty()).then(|| Files::new(paths, self.roots.clone())).transpose()
        };
        let (upsert, delete) = (files(upsert)?, files(delete)?);
        let overwrites = |files: &Files| self.rejects.as_ref().is_some_and(|it| files.include(it));
        require(!delete.as_ref().is_some_and(overwrites), "--rejects names a file of deletions")?;

        let deletions = delete.map(|files| {
            let parts = source.columns.keys.len().max(1);
            let rule = format!("a key of this dataset has {} parts", live.key_parts);
            require(parts == live.key_parts, rule)?;
            let read = || read_keys(&files, &source, &live.columns).map_err(|it| files.blame(it));
            let keys = progress.step(&format!("reading {}", files.name().display()), read)?;
            keys.notes().for_each(|note| progress.note(&note));
            Ok::<_, PublishError>(keys)
        });
        let deletions = deletions.transpose()?;
        let upserts = upsert.map(|files| self.read_files(&files, &source, progress)).transpose()?;
        Ok(Changes { upserts, deletions })
    }
}

/// A bad row is always an error, since passing over it would leave a record that was meant to go.
fn read_keys(files: &Files, source: &Source, live: &Columns) -> Result<Content, SourceError> {
    let purpose = if source.mode == Mode::Set { Purpose::Set } else { Purpose::Keyword };
    let (mut keys, mut left_out) = (Unresolved::new(Duplicates::First), Tally::default());
    let read = |bytes, lines_before| {
        let mut rows = Records::keys(bytes, source.reading(purpose), live)?;
        for row in &mut rows {
            match row {
                Err(ReadError::Empty) => {}
                row => match row? {
                    Row::Record { line, key, .. } => keys.push(lines_before + line, &key, &[])?,
                    Row::Rejected(rejected) => return Err(ReadError::from(rejected).into()),
                },
            }
        }
        left_out.append(&rows.left_out(), lines_before);
        Ok(())
    };
    files.read_each(source.max_bytes, |_| true, read)?;
    let schema = Schema::raw();
    let (keys, sample) = keys.resolve(&schema.values, files)?;
    let (mode, files, stored) = (source.mode, files.clone(), Stored::Keyed(keys));
    let (sha256, rejected, applied) = Default::default();
    Ok(Content { schema, mode, sha256, files, rejected, left_out, applied, sample, stored })
}
