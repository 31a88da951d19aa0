//! Files that are published whole, and not as records.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use quoth_merkle_commit::Name;
use quoth_publish::{Build, Outside};
use quoth_records::{Columns, Opaque};

use super::{Engine, Mode, SourceArguments};

impl SourceArguments {
    /// Whether the file is of a kind that has no records: a circuit, or an outside scheme's.
    pub(super) fn is_whole(&self) -> bool {
        let is_named_so =
            self.mode.is_none() && self.file.extension().is_some_and(|it| it == "circuit");
        self.scheme.is_some() || self.mode == Some(Mode::Circuit) || is_named_so
    }

    /// Builds the file if it is of such a kind.
    pub fn build_whole(&self) -> Result<Option<Build>> {
        if !self.is_whole() {
            return Ok(None);
        }
        let is_for_records = self.reading.columns() != Columns::default()
            || self.normalize.is_some()
            || self.duplicates.is_some()
            || self.rejects.is_some()
            || self.layout.is_some()
            || self.engine() != Engine::Sealpir
            || self.dimensions.is_some()
            || self.shards.is_some_and(|shards| shards != 1);
        ensure!(
            !is_for_records,
            "options for columns, keys, engines, layouts and shards are not for circuits or --scheme"
        );
        let build = match &self.scheme {
            Some(scheme) => self.outside(scheme.clone())?.build(&self.file, self.record_size),
            None if self.record_size.is_some() || self.batch.is_some() || self.params.is_some() => {
                bail!("--record-size, --batch and --params are not for circuits")
            }
            None if self.reply_size.is_some() => bail!("--reply-size is for --scheme"),
            None => Build::circuit(&self.file),
        };
        let build = self.in_file(build)?;
        let needed = ByteSize(build.plan.cost().memory_bytes);
        ensure!(
            needed.0 <= self.memory(),
            "its enclave would take about {needed}, which is over --memory"
        );
        Ok(Some(build))
    }

    fn outside(&self, scheme: Name) -> Result<Outside> {
        let read = |path: &Path| {
            let parsed = || -> Result<_> { Ok(serde_json::from_slice(&fs::read(path)?)?) };
            parsed().with_context(|| path.display().to_string())
        };
        let inherited = self.inherited.parameters.clone().unwrap_or(serde_json::json!({}));
        let parameters = self.params.as_deref().map_or(Ok(inherited), read)?;
        let reply_size = self.reply_size.context("--scheme needs --reply-size")?;
        let messages = Opaque::new(self.batch.map_or(1, NonZeroUsize::get), reply_size);
        let (queries, bytes) = (Opaque::MAX_QUERIES, ByteSize(Opaque::MAX_BYTES as u64));
        let messages = messages.with_context(|| {
            format!("--batch is at most {queries}, and that many replies at most {bytes}")
        })?;
        Ok(Outside { scheme, parameters, messages })
    }
}
